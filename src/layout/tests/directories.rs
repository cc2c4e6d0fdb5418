use super::editing::Rig;
use super::formats::ramp;
use crate::layout::{LayoutSpec, RecordOp, infer};
use crate::rng::Rng;
use serde_json::json;
use std::collections::{BTreeMap, BTreeSet};

/// These are the types and payloads that a directory lists.
pub type Tables = Vec<([u8; 4], Vec<u8>)>;

/// A format with a directory, and a writer and a reader that share no code with the editor.
pub struct Kind {
    pub spec: LayoutSpec,
    pub write: fn(&Tables) -> Vec<u8>,
    pub read: fn(&[u8]) -> Option<Tables>,
}

pub fn tables(names: &[&[u8; 4]], first_len: usize) -> Tables {
    let table = |(at, name): (usize, &&[u8; 4])| (**name, ramp(first_len + 7 * at));
    names.iter().enumerate().map(table).collect()
}

/// A count, sorted entries with a checksum that nobody checks, and payloads padded to four bytes.
pub fn font() -> Kind {
    let write = |tables: &Tables| {
        let mut file = [&b"FONT"[..], &(tables.len() as u16).to_be_bytes(), &[0; 6]].concat();
        let mut payloads = Vec::new();
        for (name, payload) in tables {
            let offset = 12 + 16 * tables.len() + payloads.len();
            let numbers = [
                crc32fast::hash(payload),
                offset as u32,
                payload.len() as u32,
            ];
            file.extend(name);
            file.extend(numbers.map(u32::to_be_bytes).as_flattened());
            payloads.extend(payload);
            payloads.resize(payloads.len().next_multiple_of(4), 0);
        }
        [file, payloads].concat()
    };
    let read = |file: &[u8]| {
        let count = usize::from(u16::from_be_bytes([file[4], file[5]]));
        let table = |entry: &[u8]| {
            let [name, _, offset, len] = *entry.as_chunks::<4>().0.first_chunk()?;
            let [offset, len] = [offset, len].map(|bytes| u32::from_be_bytes(bytes) as usize);
            let is_placed = offset % 4 == 0 && offset >= 12 + 16 * count;
            Some((
                name,
                file.get(offset..offset + len)
                    .filter(|_| is_placed)?
                    .to_vec(),
            ))
        };
        file.get(12..12 + 16 * count)?
            .chunks(16)
            .map(table)
            .collect()
    };
    let spec = json!({"directory": {"start": 12, "count": {"at": 4, "width": 2}, "stride": 16, "align": 4,
        "type": {"at": 0, "width": 4}, "offset": {"at": 8, "width": 4}, "length": {"at": 12, "width": 4}}});
    Kind {
        spec: serde_json::from_value(spec).unwrap(),
        write,
        read,
    }
}

/// The file's size, a count and a pointer to entries that lie behind the payloads.
fn archive() -> Kind {
    let write = |tables: &Tables| {
        let (mut payloads, mut entries) = (Vec::new(), Vec::new());
        for (name, payload) in tables {
            let numbers = [16 + payloads.len() as u32, payload.len() as u32];
            entries.extend(numbers.map(u32::to_le_bytes).as_flattened());
            entries.extend(name);
            payloads.extend(payload);
        }
        let numbers = [
            16 + payloads.len() + entries.len(),
            tables.len(),
            16 + payloads.len(),
        ];
        let numbers = numbers.map(|number| (number as u32).to_le_bytes());
        [b"PACK", numbers.as_flattened(), &payloads, &entries].concat()
    };
    let read = |file: &[u8]| {
        let number = |at: usize| Some(u32::from_le_bytes(*file.get(at..)?.first_chunk()?) as usize);
        let table = |index: usize| {
            let at = number(12)? + 12 * index;
            let payload = file.get(number(at)?..)?.get(..number(at + 4)?)?;
            Some((*file.get(at + 8..)?.first_chunk()?, payload.to_vec()))
        };
        (number(4)? == file.len()).then_some(())?;
        (0..number(8)?).map(table).collect()
    };
    let field = |at: u32| json!({"at": at, "width": 4, "encoding": "le"});
    let spec = json!({"sizes": [{"field": field(4)}], "directory": {"pointer": field(12), "count": field(8),
        "stride": 12, "type": {"at": 8, "width": 4}, "offset": field(0), "length": field(4)}});
    Kind {
        spec: serde_json::from_value(spec).unwrap(),
        write,
        read,
    }
}

fn seeds(kind: &Kind) -> [Vec<u8>; 2] {
    [
        tables(&[b"body", b"head", b"name"], 21),
        tables(&[b"body", b"head", b"kern", b"tail"], 34),
    ]
    .map(|tables| (kind.write)(&tables))
}

#[test]
fn two_small_files_give_their_directory() {
    for kind in [font(), archive()] {
        let [one, other] = seeds(&kind);
        assert_eq!(infer(&[&one, &other]), Some(kind.spec));
    }
}

#[test]
fn an_edit_changes_one_table_and_leaves_the_others_whole() {
    for kind in [font(), archive()] {
        let [seed, donor] = seeds(&kind);
        let (mut rig, mut used) = (Rig::new(&kind.spec, &donor), BTreeSet::new());
        for round in 0..300 {
            let mut file = seed.clone();
            for _ in 0..5 {
                let op = rig.any_op();
                let Some(edited) = rig.apply(op, &file, seed.len() + [3, 200, 9000][round % 3])
                else {
                    continue;
                };
                let before = (kind.read)(&file).unwrap();
                let after = (kind.read)(&edited).unwrap_or_else(|| panic!("{op:?} broke the file"));
                // Entries that share a payload change together.
                let lost = before.iter().filter(|table| !after.contains(table));
                let lost: BTreeSet<_> = lost.map(|(_, payload)| payload).collect();
                assert!(lost.len() <= 1, "{op:?}: {before:?} became {after:?}");
                let is_sorted = |tables: &Tables| tables.is_sorted_by_key(|(name, _)| *name);
                assert!(
                    op == RecordOp::Reorder || !is_sorted(&before) || is_sorted(&after),
                    "{op:?}"
                );
                used.insert(op as u8);
                file = edited;
            }
        }
        assert_eq!(used.len(), 7);
    }
}

#[test]
fn damaged_directories_are_edited_safely() {
    let mut rng = Rng::new(5);
    for kind in [font(), archive()] {
        let [seed, donor] = seeds(&kind);
        let mut rig = Rig::new(&kind.spec, &donor);
        for _ in 0..1500 {
            let mut file = seed.clone();
            for _ in 0..8 {
                if !file.is_empty() {
                    let at = rng.below(file.len());
                    file[at] = [0, 1, 16, rng.bits() as u8][rng.below(4)];
                }
                if rng.one_in(16) {
                    file.truncate(rng.below(file.len() + 1));
                }
                let op = rig.any_op();
                file = rig.apply(op, &file, seed.len() + 300).unwrap_or(file);
            }
        }
    }
}

#[test]
fn edits_go_to_the_type_that_brings_finds() {
    let kind = font();
    let names = [
        b"aaaa", b"bbbb", b"cccc", b"dddd", b"eeee", b"ffff", b"gggg", b"hhhh",
    ];
    let before = tables(&names, 20);
    let (file, mut rig) = ((kind.write)(&before), Rig::new(&kind.spec, &[]));
    let mut edits: BTreeMap<[u8; 4], usize> = BTreeMap::new();
    for _ in 0..2000 {
        let after = rig
            .apply(RecordOp::Edit, &file, 4096)
            .and_then(|edited| (kind.read)(&edited));
        if let Some((name, _)) = after.iter().flatten().find(|table| !before.contains(table)) {
            *edits.entry(*name).or_default() += 1;
            if name == b"ffff" {
                rig.editor.credit(0.1);
            }
        }
    }
    assert!(edits[b"ffff"] > 2 * edits[b"aaaa"], "{edits:?}");
}

#[test]
fn a_size_within_a_payload_grows_with_it() {
    let kind = font();
    let payload = [&[0, 1, 0, 20][..], &[0xee; 20]].concat();
    let (file, mut rig) = (
        (kind.write)(&vec![(*b"list", payload)]),
        Rig::new(&kind.spec, &[]),
    );
    let grown =
        (0..300).filter_map(|_| (kind.read)(&rig.apply(RecordOp::Resize, &file, 4096)?)?.pop());
    let agrees = |(_, payload): &(_, Vec<u8>)| {
        payload.len() > 24 && usize::from(payload[3]) == payload.len() - 4
    };
    assert!(grown.filter(agrees).count() > 20);
}
