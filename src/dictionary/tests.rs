use super::*;
use crate::rng::Rng;

fn blobs(tokens: &[&str]) -> Vec<Blob> {
    tokens.iter().map(|&token| token.into()).collect()
}

#[test]
fn reads_every_line_form_whatever_the_line_ends() {
    let text =
        "\"a\"\n# note\n\n kw_1 = \"b c\" \nx@0=\"\\x41\\\\\\\"\"\ny[2]=\"q\"q\"\nz@1=\"deep\"\n";
    let expected = blobs(&["a", "b c", "A\\\"", "q\"q"]);
    assert_eq!(parse(text.as_bytes()).unwrap(), expected);
    let windows = format!("\u{feff}{}", text.replace('\n', "\r\n"));
    assert_eq!(parse(windows.as_bytes()).unwrap(), expected);
}

#[test]
fn skips_what_afl_skips() {
    let text = format!("bare\n\"\"\n\"{}\"\n\"a\\nb\té\"\n", "x".repeat(129));
    assert_eq!(parse(text.as_bytes()).unwrap(), blobs(&["anb"]));
}

#[test]
fn a_file_without_tokens_names_its_first_bad_line() {
    let error = parse(b"# words\nSELECT\nFROM\n").unwrap_err();
    assert!(error.to_string().starts_with("line 2: expected"), "{error}");
    assert!(matches!(
        parse(&vec![0; MAX_DICTIONARY_BYTES + 1]),
        Err(DictionaryError::TooLarge)
    ));
}

#[test]
fn loads_levels_and_folders() {
    let folder = tempfile::tempdir().unwrap();
    let path = |name: &str| folder.path().join(name);
    fs::write(path("d"), "\"a\"\nb@1=\"b\"\nc@2=\"c\"").unwrap();
    assert_eq!(load(&path("d")).unwrap(), blobs(&["a"]));
    assert_eq!(load(&path("d@1")).unwrap(), blobs(&["a", "b"]));

    fs::create_dir_all(path("f/inner")).unwrap();
    for (name, token) in [("f/1", "raw\n"), ("f/2", ""), ("f/3", &"x".repeat(129))] {
        fs::write(path(name), token).unwrap();
    }
    assert_eq!(load(&path("f")).unwrap(), blobs(&["raw\n"]));
    assert!(matches!(
        load(&path("f@1")),
        Err(DictionaryError::LevelOnFolder)
    ));
    assert!(
        load(&path("absent"))
            .unwrap_err()
            .to_string()
            .contains("absent")
    );
}

#[test]
fn any_escaped_token_round_trips() {
    let mut rng = Rng::new(1);
    for _ in 0..200 {
        let token: Vec<u8> = (0..rng.between(1, 128)).map(|_| rng.bits() as u8).collect();
        let escaped: String = token.iter().map(|byte| format!("\\x{byte:02X}")).collect();
        assert_eq!(
            parse(format!("\"{escaped}\"").as_bytes()).unwrap(),
            [Blob(token)]
        );
    }
}

#[test]
fn any_quoted_tokens_round_trip() {
    let mut rng = Rng::new(2);
    for _ in 0..200 {
        let mut token = || {
            let length = rng.small(MAX_TOKEN_BYTES);
            let bytes = (0..length).map(|_| match rng.one_in(2) {
                true => *rng.pick(b"\\\"x41# =@\r\n").unwrap(),
                false => rng.bits() as u8,
            });
            Blob(bytes.collect())
        };
        let tokens = [token(), token(), token()];
        let text = tokens.each_ref().map(|token| quote(token)).join("\n");
        let dictionary = parse_up_to(text.as_bytes(), 0).unwrap();
        assert_eq!(
            (dictionary.tokens, dictionary.losses),
            (tokens.to_vec(), vec![])
        );
    }
}

#[test]
fn losses_are_counted_by_cause() {
    let text = "\"a\"\nbare\nb@1=\"b\"\n\"c\\n\"\nbare too\n";
    let losses = parse_up_to(text.as_bytes(), 0).unwrap().losses;
    let found: Vec<_> = (losses.iter())
        .map(|loss| (loss.cause, loss.first_place.as_str(), loss.count))
        .collect();
    let expected = [
        (MALFORMED, "line 2", 2),
        (ABOVE_LEVEL, "line 3", 1),
        (ALTERED, "line 4", 1),
    ];
    assert_eq!(found, expected);
}

#[test]
fn lone_carriage_returns_end_lines_and_utf_16_is_named() {
    assert_eq!(
        parse(b"# note\r\"a\"\r\"b\"\r").unwrap(),
        blobs(&["a", "b"])
    );
    assert!(matches!(
        parse(b"\xff\xfe\"\0a\0\"\0"),
        Err(DictionaryError::Utf16)
    ));
}
