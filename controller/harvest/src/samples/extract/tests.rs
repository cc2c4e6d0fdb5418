use super::*;
use crate::samples::Clues;
use crate::samples::tests::{seeded, tricky_text};
use crate::tree::tests::folder_with;
use fuzzpilot_base::cancel::Cancel;
use miniz_oxide::deflate::compress_to_vec;

#[track_caller]
fn assert_has(blocks: Vec<Vec<u8>>, expected: &[u8]) {
    let shown = Vec::from_iter(blocks.iter().map(|block| block.escape_ascii().to_string()));
    assert!(blocks.iter().any(|block| block == expected), "{shown:?}");
}

#[test]
fn literals_are_joined_and_unescaped() {
    let cases: [(&str, &str, &[u8]); 12] = [
        (
            "c",
            "c = '\"'; f(\"a\\n\" // it's\n \"\\x41\\101\\0\");",
            b"a\nAA\0",
        ),
        (
            "c",
            "x[] = {0x89, 'P', 78, /* G */ 71, 0, 0, 0, 1,};",
            b"\x89PNG\0\0\0\x01",
        ),
        ("cc", "f(R\"x(a\\n)\")x\");", b"a\\n)\""),
        ("rs", "fn f<'a>() { g(r#\"a\"b\"#) }", b"a\"b"),
        ("rs", "g(\"\\u{e9}\")", "é".as_bytes()),
        ("java", "f(\"a\" +\n \"b\");", b"ab"),
        ("go", "f(`a\n\\b`)", b"a\n\\b"),
        ("py", "# it's\nf('''a\n'b' ''')", b"a\n'b' "),
        ("py", "f('89504e47 0d0a1a0a')", b"\x89PNG\r\n\x1a\n"),
        ("lua", "f([=[a]]b]=])", b"a]]b"),
        ("sh", "run <<-'END' | x\none\ntwo\n\tEND\n", b"one\ntwo\n"),
        ("", "$tool '{ a\nb }' file", b"{ a\nb }"),
    ];
    for (extension, text, expected) in cases {
        assert_has(literals::literals(text.as_bytes(), extension), expected);
    }
}

#[test]
fn examples_come_from_every_kind_of_manual() {
    let cases = [
        ("Text\n~~~ x\na < b\n~~~\n", "a < b\n"),
        ("Text::\n\n   one\n\n   two\nText\n", "   one\n\n   two\n"),
        ("Use `f(1)` here.", "f(1)"),
        ("<PRE class=x><b>a</b> &lt; b &amp;lt;</PRE>", "a < b &lt;"),
        ("<screen><![CDATA[<a/>]]></screen>", "<a/>"),
        (".nf\n\\fBa\\fR \\- b\n.fi\n", "a - b\n"),
        ("```\ndb> one\n...   two\nresult\n```\n", "one\n  two\n"),
    ];
    for (text, expected) in cases {
        assert_has(manuals::examples(text.as_bytes()), expected.as_bytes());
    }
}

const MEMBERS: [(&str, &[u8]); 4] = [
    ("./corpus/long", b"the longer one"),
    ("corpus/.env", b"hush"),
    (".git/config", b"hush"),
    ("short", b"short"),
];

fn tar() -> Vec<u8> {
    let mut tar = Vec::new();
    for (name, content) in MEMBERS {
        let (mut header, size) = ([0; 512], format!("{:011o}", content.len()));
        for (at, field) in [(0, name), (124, &size), (156, "0"), (257, "ustar")] {
            header[at..at + field.len()].copy_from_slice(field.as_bytes());
        }
        tar.extend([&header, content].concat());
        tar.resize(tar.len().next_multiple_of(512), 0);
    }
    tar
}

fn gzip(content: &[u8]) -> Vec<u8> {
    [
        &b"\x1f\x8b\x08\x08\0\0\0\0\0\x03name\0"[..],
        &compress_to_vec(content, 1),
    ]
    .concat()
}

fn zip() -> Vec<u8> {
    let (mut zip, mut directory) = (Vec::new(), Vec::new());
    for (name, content) in MEMBERS {
        let (mut entry, packed) = ([0; 46], compress_to_vec(content, 1));
        entry[..4].copy_from_slice(b"PK\x01\x02");
        let fields = [
            (10, 8),
            (20, packed.len()),
            (24, content.len()),
            (28, name.len()),
            (42, zip.len()),
        ];
        for (at, value) in fields {
            entry[at] = value as u8;
        }
        directory.extend([&entry, name.as_bytes()].concat());
        zip.extend([&b"PK\x03\x04"[..], &[0; 26], &packed].concat());
    }
    let start = (zip.len() as u32).to_le_bytes();
    [
        &zip[..],
        &directory,
        b"PK\x05\x06",
        &[0; 12],
        &start,
        &[0; 2],
    ]
    .concat()
}

#[test]
fn archives_give_their_members_but_no_private_ones() {
    for archive in [tar(), gzip(&tar()), zip()] {
        assert_eq!(
            archives::members(&archive, 100),
            [MEMBERS[3].1, MEMBERS[0].1]
        );
        assert_eq!(archives::members(&archive, 5), [MEMBERS[3].1]);
    }
    assert_eq!(archives::members(&gzip(b"alone"), 100), [b"alone"]);
}

fn blocks_of(method: Method, name: &str, content: &[u8]) -> Vec<Vec<u8>> {
    let folder = folder_with(&[(name, content)]);
    let tree = Tree::open(folder.path(), &[], &Cancel::default()).unwrap();
    let format = Format::new(&Clues::default());
    method.read(&tree, &tree.files()[0], 0, &format).blocks
}

#[test]
fn an_archive_with_a_private_member_is_no_input() {
    for archive in [tar(), gzip(&tar()), zip()] {
        assert!(blocks_of(Method::Whole, "a.bin", &archive).is_empty());
    }
    assert!(blocks_of(Method::Members, "a.gz", &gzip(&zip())).is_empty());
    assert_eq!(blocks_of(Method::Whole, "a.gz", &gzip(b"alone")).len(), 1);
}

#[test]
fn an_escaped_key_is_dropped_before_it_is_cut() {
    let code = br#"f("-----BEGIN PRIVATE\040KEY-----\nAAAA"); f("harmless");"#;
    assert_eq!(blocks_of(Method::Literals, "a.c", code), [b"harmless"]);
}

proptest::proptest! {
    #![proptest_config(seeded(400))]

    #[test]
    fn no_text_gives_much_more_than_its_length(text in tricky_text()) {
        let mut found = Vec::from(["c", "py", "lua", "rs", "js"].map(|e| literals::literals(&text, e)));
        found.extend([manuals::examples(&text), scripts::wrapped(&text), scripts::sections(&text)]);
        found.push(scripts::text_runs(&text, &Format::new(&Clues::default())));
        for blocks in found {
            assert!(blocks.concat().len() <= 4 * text.len());
        }
    }

    #[test]
    fn a_damaged_archive_stays_within_the_limit(edits: [(u16, u8); 4], cut: u8) {
        for mut archive in [tar(), zip()] {
            let len = archive.len();
            edits.iter().for_each(|&(at, byte)| archive[usize::from(at) % len] = byte);
            archive.truncate(len.saturating_sub(usize::from(cut) / 8));
            assert!(archives::members(&archive, 10).iter().all(|member| member.len() <= 10));
        }
    }
}
