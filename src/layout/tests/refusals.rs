use super::formats::documented;
use crate::layout::LayoutSpec;

#[test]
fn documented_layouts_are_valid_and_survive_json() {
    for spec in documented() {
        spec.check().unwrap();
        assert_eq!(
            serde_json::from_str::<LayoutSpec>(&serde_json::to_string(&spec).unwrap()).unwrap(),
            spec
        );
    }
}

#[test]
fn errors_name_the_cause() {
    let records =
        |rest: &str| format!(r#"{{"records": {{"length": {{"at": 0, "width": 4}}, {rest}}}}}"#);
    for (json, cause) in [
        ("{}".into(), "the layout is empty"),
        (
            records(r#""header": 2"#),
            "`records.length` does not fit in the header",
        ),
        (
            records(r#""header": 4, "align": 0"#),
            "`records.align` is 0",
        ),
        (
            records(r#""header": 8, "type": {"at": 2, "width": 4}"#),
            "`records.type` overlaps `records.length`",
        ),
        (
            records(r#""header": 8, "last": ["END"]"#),
            "`records.type` is needed",
        ),
        (
            records(r#""header": 8, "type": {"at": 4, "width": 4}, "last": ["END"]"#),
            "\"END\" is not 4 bytes",
        ),
        (
            records(
                r#""header": 4, "checksums": [{"kind": "sum", "field": {"at": -1, "width": 1}}]"#,
            ),
            "does not fit in the trailer",
        ),
        (
            r#"{"directory": {"start": 4, "count": {"at": 0, "width": 4}, "stride": 6,
                "offset": {"at": 0, "width": 4}, "length": {"at": 4, "width": 4}}}"#
                .into(),
            "`directory.length` does not fit in an entry",
        ),
        (
            r#"{"directory": {"count": {"at": 0, "width": 4}, "stride": 8,
                "offset": {"at": 0, "width": 4}, "length": {"at": 4, "width": 4}}}"#
                .into(),
            "`directory.count` must lie before `directory.start`",
        ),
        (
            r#"{"sizes": [{"field": {"at": 0, "width": 9}}]}"#.into(),
            "`sizes.width` is 9",
        ),
        (
            r#"{"sizes": [{"field": {"at": 0, "width": 1, "encoding": "ber"}}]}"#.into(),
            "cannot be leb128, vlq or ber",
        ),
    ] {
        let spec: LayoutSpec = serde_json::from_str(&json).unwrap();
        let message = spec.compile(&[], &[]).unwrap_err().to_string();
        assert!(message.contains(cause), "{message}");
    }
}
