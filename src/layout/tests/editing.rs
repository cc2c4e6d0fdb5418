use super::formats::{self, documented, formats, ramp, read_all};
use crate::blob::Blob;
use crate::layout::{LayoutSpec, RecordContext, RecordEditor, RecordOp};
use crate::rng::Rng;
use flate2::read::{DeflateDecoder, DeflateEncoder, GzDecoder, ZlibDecoder};
use std::collections::BTreeSet;

/// Flips, inserts or deletes one byte.
fn edit_bytes(bytes: &[u8], out: &mut Vec<u8>, rng: &mut Rng) {
    out.clear();
    out.extend_from_slice(bytes);
    let at = rng.below(out.len());
    match rng.below(3) {
        0 if !out.is_empty() => out[at] ^= 1 << rng.below(8),
        1 if !out.is_empty() => drop(out.remove(at)),
        _ => out.insert(at, rng.bits() as u8),
    }
}

/// A rig applies operators by one layout, with one fragment that is also the partner.
pub struct Rig {
    pub editor: RecordEditor,
    table: Vec<u32>,
    rng: Rng,
    partner: Vec<u8>,
    focus: Option<usize>,
}

impl Rig {
    pub fn new(spec: &LayoutSpec, fragment: &[u8]) -> Self {
        let table = spec
            .compile(&[fragment.into()], &["tEXt", "x", "other"].map(Blob::from))
            .unwrap();
        Self {
            editor: RecordEditor::new(),
            table,
            rng: Rng::new(1),
            partner: fragment.to_vec(),
            focus: None,
        }
    }

    /// Applies `op` to a copy, checking what holds for every input.
    pub fn apply(&mut self, op: RecordOp, input: &[u8], max_len: usize) -> Option<Vec<u8>> {
        let mut data = Vec::with_capacity(max_len);
        data.extend_from_slice(input);
        let context = RecordContext {
            partner: &self.partner,
            max_len,
            focus: self.focus,
        };
        let applied = self.editor.apply(
            op,
            &self.table,
            &mut data,
            context,
            &mut self.rng,
            &mut edit_bytes,
        );
        assert_eq!(data.capacity(), max_len, "{op:?} grew the buffer");
        assert!(
            applied || data == input,
            "{op:?} skipped, but changed the input"
        );
        applied.then_some(data)
    }

    pub fn any_op(&mut self) -> RecordOp {
        *self.rng.pick(&RecordOp::ALL).unwrap()
    }

    fn repaired(&mut self, input: &[u8]) -> Vec<u8> {
        let mut data = input.to_vec();
        self.editor.repair(&self.table, &mut data);
        data
    }
}

#[test]
fn stacked_edits_of_valid_files_stay_valid() {
    for format in formats() {
        let mut rig = Rig::new(&format.spec, &format.files[1]);
        let mut used = BTreeSet::new();
        assert_eq!(
            rig.repaired(&format.files[0]),
            format.files[0],
            "{}",
            format.name
        );
        for round in 0..400 {
            let mut data = format.files[round % 2].clone();
            let max_len = data.len() + [3, 100, 9000][round % 3];
            for _ in 0..4 {
                let op = rig.any_op();
                if let Some(edited) = rig.apply(op, &data, max_len) {
                    assert!(
                        (format.is_valid)(&edited),
                        "{} after {op:?}: {}",
                        format.name,
                        edited.escape_ascii()
                    );
                    used.insert(op as u8);
                    data = edited;
                }
            }
        }
        assert_eq!(
            used.len(),
            7 + usize::from(format.spec.deflate.is_some()),
            "{}",
            format.name
        );
    }
}

#[test]
fn damaged_inputs_are_edited_safely_and_repair_is_idempotent() {
    let mut files: Vec<Vec<u8>> = formats()
        .into_iter()
        .flat_map(|format| format.files)
        .collect();
    files.extend([
        vec![],
        vec![0],
        vec![0; 300],
        vec![0xff; 300],
        ramp(300),
        formats::gzip(&ramp(99)),
        elf(),
    ]);
    let raw = serde_json::from_str(r#"{"deflate": "raw"}"#).unwrap();
    for spec in documented().into_iter().chain([raw]) {
        for file in &files {
            let mut rig = Rig::new(&spec, file);
            let mut data = file.clone();
            for round in 0..60 {
                rig.focus = (round % 3 == 0).then(|| rig.rng.below(400));
                let op = rig.any_op();
                data = rig.apply(op, &data, file.len() + 200).unwrap_or(data);
                if round % 6 == 5 {
                    edit_bytes(&data.clone(), &mut data, &mut rig.rng);
                    data.truncate(file.len() + 200);
                    let once = rig.repaired(&data);
                    assert_eq!(rig.repaired(&once), once);
                }
            }
        }
    }
}

#[test]
fn megabyte_inputs_are_edited_within_their_capacity() {
    let big_chunk = [&formats::png(2)[..33], &[0, 0x0f, 0xf0, 0], b"IDAT"].concat();
    let inputs = [
        vec![],
        vec![0x30; 1 << 20],
        big_chunk,
        formats::gzip(&vec![7; 1 << 19]),
    ];
    let mut applied = 0;
    for spec in documented() {
        for mut input in inputs.clone() {
            input.resize(1 << 20, 0);
            let mut rig = Rig::new(&spec, &input);
            applied += RecordOp::ALL
                .into_iter()
                .filter_map(|op| rig.apply(op, &input, 1 << 20))
                .count();
        }
    }
    assert!(applied > 40, "{applied}");
}

#[test]
fn deflated_edits_inflate_with_right_checksums() {
    type Inflate = fn(&[u8]) -> std::io::Result<Vec<u8>>;
    let text = b"one two three two one two three four".repeat(3);
    let raw = [
        &[0xff; 3][..],
        &read_all(DeflateEncoder::new(&text[..], Default::default())).unwrap(),
    ]
    .concat();
    let [png, .., gzip, _, _] = documented();
    let cases: [(LayoutSpec, Vec<u8>, Inflate); 3] = [
        (png, formats::png(5), |file| {
            read_all(ZlibDecoder::new(formats::png_chunks(file).unwrap()[1].1))
        }),
        (gzip, formats::gzip(&text), |file| {
            read_all(GzDecoder::new(file))
        }),
        (
            serde_json::from_str(r#"{"deflate": "raw"}"#).unwrap(),
            raw,
            |file| read_all(DeflateDecoder::new(&file[3..])),
        ),
    ];
    for (spec, file, inflate) in cases {
        let mut rig = Rig::new(&spec, &file);
        let mut contents = BTreeSet::new();
        for _ in 0..250 {
            let once = rig.apply(RecordOp::EditDeflated, &file, 200_000).unwrap();
            let twice = rig.apply(RecordOp::EditDeflated, &once, 200_000).unwrap();
            contents.extend([inflate(&once).unwrap(), inflate(&twice).unwrap()]);
        }
        assert!(contents.len() > 150);
        assert!(contents.iter().any(|content| content.len() > 1000));
    }
}

#[test]
fn repair_restores_stream_and_record_checksums() {
    let file = formats::png(5);
    let mut damaged = file.clone();
    let image_end = file.len() - 12;
    damaged[image_end - 8..image_end].fill(0);
    assert_eq!(Rig::new(&documented()[0], &[]).repaired(&damaged), file);
}

#[test]
fn a_real_decoder_reads_many_edited_images_and_token_types_appear() {
    let file = formats::png(5);
    let mut rig = Rig::new(&documented()[0], &formats::png(2));
    let edited: Vec<_> = (0..800)
        .filter_map(|round| rig.apply(RecordOp::ALL[round % 8], &file, 4096))
        .collect();
    let decodes = |file: &&Vec<u8>| {
        png::Decoder::new(&file[..])
            .read_info()
            .is_ok_and(|mut reader| reader.next_frame(&mut [0; 4096]).is_ok())
    };
    assert!(edited.iter().filter(decodes).count() > edited.len() / 5);
    assert!(edited.iter().any(|file| {
        formats::png_chunks(file)
            .unwrap()
            .iter()
            .any(|(name, _)| name == b"tEXt")
    }));
}

#[test]
fn edits_favour_the_focused_record() {
    let file = formats::png(5);
    let mut rig = Rig::new(&documented()[0], &[]);
    rig.focus = Some(45);
    let edited = (0..200).filter_map(|_| rig.apply(RecordOp::Edit, &file, 4096));
    assert!(edited.filter(|data| data[..33] == file[..33]).count() > 150);
}

#[test]
fn a_count_and_big_endian_varints_follow_the_records() {
    let spec = r#"{"records": {"start": 2, "count": {"at": 0, "width": 2}, "header": 2,
        "type": {"at": 0, "width": 1}, "length": {"at": 1, "width": 1, "encoding": "vlq"}}}"#;
    let file = [&[0, 2, 1, 3, 7, 7, 7, 2, 0x81, 0x02][..], &ramp(130)].concat();
    let mut rig = Rig::new(&serde_json::from_str(spec).unwrap(), &file);
    let mut counts = BTreeSet::new();
    for op in RecordOp::ALL.repeat(60) {
        let Some(edited) = rig.apply(op, &file, 9000) else {
            continue;
        };
        let mut bytes = edited[2..].iter();
        for _ in 0..edited[1] {
            let mut len = 0;
            for byte in bytes.by_ref().skip(1) {
                len = len << 7 | usize::from(byte & 0x7f);
                if *byte < 0x80 {
                    break;
                }
            }
            assert_eq!(bytes.by_ref().take(len).count(), len, "{op:?}");
        }
        assert_eq!(bytes.len(), 0, "{op:?}");
        counts.insert(edited[1]);
    }
    assert_eq!(counts, [1, 2, 3].into());
}

/// A header, filler, one section that holds `MARK`, and a table of that section.
fn elf() -> Vec<u8> {
    let mut file = vec![0; 256];
    (file[40], file[60], file[192 + 24]) = (192, 1, 150);
    file[150..154].copy_from_slice(b"MARK");
    file
}

#[test]
fn offsets_and_sizes_follow_moved_bytes() {
    let [.., bmp, elf_spec] = documented();
    let number =
        |data: &[u8], at: usize| u32::from_le_bytes(*data[at..].first_chunk().unwrap()) as usize;
    let (mut elf_rig, mut bmp_rig) = (Rig::new(&elf_spec, &[]), Rig::new(&bmp, &[]));
    let mut moved = 0;
    for op in [RecordOp::Add, RecordOp::Drop, RecordOp::Resize].repeat(200) {
        if let Some(data) = elf_rig.apply(op, &elf(), 9000)
            && let Some(mark) = data.windows(4).position(|word| word == b"MARK")
        {
            // A copy of the mark's first byte may have been inserted behind that byte.
            let section = number(&data, number(&data, 40) + 24);
            assert!(section == mark || data[section..].starts_with(b"MMARK"));
            moved += usize::from(mark != 150);
        }
        let data = bmp_rig.apply(op, &elf(), 9000).unwrap();
        assert_eq!(number(&data, 2), data.len());
    }
    assert!(moved > 10, "{moved}");
}
