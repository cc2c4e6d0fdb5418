use super::formats::{self, documented, ramp};
use crate::layout::deflate::Wrapper;
use crate::layout::{LayoutSpec, infer};
use crate::rng::Rng;
use serde_json::json;

fn infer_from(files: &[Vec<u8>]) -> Option<LayoutSpec> {
    infer(&files.iter().map(Vec::as_slice).collect::<Vec<_>>())
}

fn noise(len: usize, rng: &mut Rng) -> Vec<u8> {
    (0..len).map(|_| rng.bits() as u8).collect()
}

/// Adds 14 damaged descendants, as a fuzzer's queue has.
fn with_descendants(seeds: &[Vec<u8>], rng: &mut Rng) -> Vec<Vec<u8>> {
    let mut files = seeds.to_vec();
    for _ in 0..14 {
        let mut file = rng.pick(&files).unwrap().clone();
        let at = rng.below(file.len());
        match rng.below(3) {
            0 => drop(file.splice(at..at, noise(rng.small(8), rng))),
            _ => file[at] = rng.bits() as u8,
        }
        files.push(file);
    }
    files
}

#[test]
fn two_tiny_images_give_the_documented_layout() {
    let seeds = [formats::png(1), formats::png(2)];
    assert_eq!(infer_from(&seeds).unwrap(), documented()[0]);
    assert_eq!(
        infer_from(&with_descendants(&seeds, &mut Rng::new(1))).unwrap(),
        documented()[0]
    );
}

#[test]
fn nesting_is_found() {
    type Make = fn(usize) -> Vec<u8>;
    let [_, riff, mp4, _, _, der, ..] = documented();
    let cases: [(Make, LayoutSpec, &[u8]); 3] = [
        (formats::wav, riff, b"RIFF"),
        (formats::mp4, mp4, b"trak"),
        (formats::der, der, b"\x30"),
    ];
    for (make, expected, container) in cases {
        let found = infer_from(&[make(2), make(5)])
            .and_then(|spec| spec.records)
            .expect("records");
        let expected = expected.records.unwrap();
        assert_eq!(
            (found.start, found.length, found.bias, found.tag),
            (0, expected.length, expected.bias, expected.tag)
        );
        assert!(
            found
                .containers
                .iter()
                .any(|found| *found.tag == *container),
            "{found:?}"
        );
    }
}

#[test]
fn whole_file_fields_and_streams_are_found() {
    let mut rng = Rng::new(2);
    let files = [40, 77].map(|len| {
        let file = [
            b"MAGC",
            &(len as u32 + 12).to_le_bytes()[..],
            &noise(len, &mut rng),
        ]
        .concat();
        [&file[..], &crc32fast::hash(&file[4..]).to_be_bytes()].concat()
    });
    let expected = json!({"sizes": [{"field": {"at": 4, "width": 4, "encoding": "le"}}],
        "checksums": [{"kind": "crc32", "field": {"at": -4, "width": 4}, "from": 4}]});
    assert_eq!(
        infer_from(&files),
        serde_json::from_value(expected).unwrap()
    );
    let zipped = infer_from(&[formats::gzip(&ramp(20)), formats::gzip(&ramp(50))]).unwrap();
    assert_eq!(
        (zipped.deflate, zipped.records),
        (Some(Wrapper::Gzip), None)
    );
}

/// A random layout with checksums, and two files that have it.
fn random_format(rng: &mut Rng) -> (LayoutSpec, [Vec<u8>; 2]) {
    let (start, width, tag_width) = (rng.below(20), 2 << rng.below(2), 1 << rng.below(3));
    let [little, tag_first, counts_all, is_crc, skips_header] = [(); 5].map(|()| rng.one_in(2));
    let header = width + tag_width;
    let (bias, from) = (
        if counts_all { header + 4 } else { 0 },
        if skips_header { header } else { 0 },
    );
    let number = |value: usize, width: usize| match little {
        true => value.to_le_bytes()[..width].to_vec(),
        false => (value as u64).to_be_bytes()[8 - width..].to_vec(),
    };
    let magic = noise(start, rng);
    let files = [(); 2].map(|()| {
        let mut file = magic.clone();
        for _ in 0..rng.between(3, 6) {
            let payload = noise(rng.below(60), rng);
            let tag = (0..tag_width).map(|_| b'A' + rng.below(26) as u8).collect();
            let mut parts = [number(payload.len() + bias, width), tag, payload];
            parts.swap(0, usize::from(tag_first));
            let record = parts.concat();
            let sum = if is_crc {
                crc32fast::hash(&record[from..])
            } else {
                adler2::adler32_slice(&record[from..])
            };
            file.extend([record, number(sum as usize, 4)].concat());
        }
        file
    });
    let encoding = if little { "le" } else { "be" };
    let spec = json!({"records": {"start": start, "header": header, "trailer": 4, "bias": bias,
        "length": {"at": if tag_first { tag_width } else { 0 }, "width": width, "encoding": encoding},
        "type": {"at": if tag_first { 0 } else { width }, "width": tag_width},
        "checksums": [{"kind": if is_crc { "crc32" } else { "adler32" }, "from": from,
            "field": {"at": -4, "width": 4, "encoding": encoding}}]}});
    (serde_json::from_value(spec).unwrap(), files)
}

#[test]
fn random_layouts_are_recovered() {
    let mut rng = Rng::new(3);
    for _ in 0..60 {
        let (expected, files) = random_format(&mut rng);
        let expected = expected.records.unwrap();
        let found = infer_from(&files)
            .and_then(|spec| spec.records)
            .unwrap_or_else(|| panic!("missed {expected:?}"));
        // A type that the length counts cannot be told from the payload, so its width is left out.
        let framing = |spec: &crate::layout::spec::RecordsSpec| {
            (
                spec.start,
                spec.length,
                (spec.header + spec.trailer) as i32 - spec.bias,
                spec.checksums.clone(),
            )
        };
        assert_eq!(framing(&found), framing(&expected));
    }
}

#[test]
fn text_and_noise_have_no_layout() {
    let mut rng = Rng::new(4);
    assert_eq!(infer(&[]), None);
    assert_eq!(infer(&[b"", b"x"]), None);
    assert_eq!(
        infer(&[include_bytes!("mod.rs"), include_bytes!("refusals.rs")]),
        None
    );
    for round in 0..60 {
        let seeds = [(); 2].map(|()| {
            let mut bytes = noise(16 + rng.small(600), &mut rng);
            match round % 3 {
                0 => {}
                1 => bytes.iter_mut().for_each(|byte| *byte &= 15),
                _ => bytes
                    .iter_mut()
                    .filter(|_| !rng.one_in(3))
                    .for_each(|byte| *byte = 0),
            }
            bytes
        });
        assert_eq!(infer_from(&seeds), None, "round {round}");
        assert_eq!(
            infer_from(&with_descendants(&seeds, &mut rng)),
            None,
            "round {round} with descendants"
        );
    }
}

/// A magic value, then records of a type, a length, a payload of about `payload` bytes and a CRC.
fn large_file(len: usize, payload: usize, rng: &mut Rng) -> Vec<u8> {
    let mut file = b"QZF1".to_vec();
    while file.len() < len {
        let payload = noise(rng.between(payload / 2, payload), rng);
        let kind = rng.pick(&[b"HEAD", b"BODY", b"META"]).unwrap();
        let record = [&kind[..], &(payload.len() as u32).to_le_bytes(), &payload].concat();
        file.extend([&record[..], &crc32fast::hash(&record).to_le_bytes()].concat());
    }
    file
}

#[test]
fn many_hundred_records_give_the_same_layout_as_a_few() {
    let mut rng = Rng::new(1);
    let mut infer = |len| infer_from(&[(); 2].map(|()| large_file(len, 40, &mut rng))).unwrap();
    assert_eq!(infer(20_000), infer(500));
}

#[test]
fn a_count_a_long_header_and_padding_to_eight_bytes_are_found() {
    let mut rng = Rng::new(6);
    let files = [3_u32, 5].map(|count| {
        let mut file = [&b"DATA"[..], &count.to_le_bytes(), &[b'.'; 120]].concat();
        for kind in 0..count {
            let payload = noise(rng.between(9, 90), &mut rng);
            let numbers = [kind + 1, payload.len() as u32].map(u32::to_le_bytes);
            file.extend([numbers.as_flattened(), &payload].concat());
            file.resize(file.len().next_multiple_of(8), 0);
        }
        file
    });
    let field = json!({"at": 4, "width": 4, "encoding": "le"});
    let expected = json!({"records": {"start": 128, "count": field, "header": 8, "length": field,
        "type": {"at": 0, "width": 4}, "align": 8}});
    assert_eq!(
        infer_from(&files),
        serde_json::from_value(expected).unwrap()
    );
}
