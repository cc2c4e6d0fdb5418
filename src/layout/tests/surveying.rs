use super::directories::{Tables, font, tables};
use super::formats::{self, documented};
use crate::blob::Blob;
use crate::layout::{LayoutSpec, Survey, likely_types};
use crate::probe::Outcome;
use std::collections::BTreeSet;

/// Surveys a target that gives the edges of each input. Returns its types and all edges reached.
fn survey(
    layout: &LayoutSpec,
    seed: Vec<u8>,
    words: &[&str],
    target: impl Fn(&[u8]) -> BTreeSet<u32>,
) -> (Vec<Blob>, BTreeSet<u32>) {
    let (seeds, words) = (
        [seed],
        Vec::from_iter(words.iter().copied().map(Blob::from)),
    );
    let mut reached = BTreeSet::new();
    let mut run = |inputs: &[Vec<u8>]| {
        let outcome = |input: &Vec<u8>| {
            let edges = if input.is_empty() {
                Vec::new()
            } else {
                Vec::from_iter(target(input))
            };
            reached.extend(edges.clone());
            Outcome {
                edges,
                ..Outcome::default()
            }
        };
        Some(inputs.iter().map(outcome).collect())
    };
    let mut survey = Survey::new(layout, &seeds);
    let types = survey.find_types(&words, &mut run).unwrap();
    survey.find_payloads(&words, &mut run).unwrap();
    (types, reached)
}

#[test]
fn a_type_is_found_with_the_exact_length_that_it_needs() {
    let target = |file: &[u8]| {
        let edge = |(name, payload): (&[u8], &[u8])| match (name, payload.len()) {
            (b"tIME", 7) => 3,
            (b"tIME", _) => 2,
            _ => u32::from(name[0].is_ascii_uppercase()),
        };
        let chunks = formats::png_chunks(file).expect("lengths and checksums are right");
        chunks
            .into_iter()
            .map(|(name, payload)| edge((name, payload)))
            .collect()
    };
    let (types, edges) = survey(
        &documented()[0],
        formats::png(2),
        &["word", "tIME", "WORD", "longer"],
        target,
    );
    assert_eq!(types, ["tIME".into()]);
    assert!(edges.contains(&3));
}

#[test]
fn a_type_is_paired_with_the_code_that_its_payload_needs() {
    let kind = font();
    let target = |file: &[u8]| {
        let edge = |(name, payload): ([u8; 4], Vec<u8>)| match (&name, &payload[..4]) {
            (b"tone", b"curv") if payload[8..].starts_with(&[0, 0, 0, 2]) => 4,
            (b"tone", b"curv") => 3,
            (b"tone" | b"grid", _) => 2,
            _ => 1,
        };
        (kind.read)(file).unwrap().into_iter().map(edge).collect()
    };
    let seed: Tables = vec![
        (*b"name", b"text....".into()),
        (*b"note", b"text......".into()),
    ];
    let words = ["tone", "list", "curv", "grid"];
    let (types, edges) = survey(&kind.spec, (kind.write)(&seed), &words, target);
    assert_eq!(types, ["tone", "grid"].map(Blob::from));
    assert!(edges.contains(&4));
}

#[test]
fn the_seeds_decide_the_byte_order_of_mined_codes() {
    let kind = font();
    let seeds = [(kind.write)(&tables(&[b"head", b"name"], 9))];
    let words = ["daeh", "head", "eman", "name", "nrek", "kern", "lone", "ab"].map(Blob::from);
    let expected = ["head", "name", "kern", "lone", "ab"].map(Blob::from);
    assert_eq!(likely_types(&kind.spec, &seeds, &words), expected);
    assert_eq!(likely_types(&kind.spec, &[], &words), words);
}
