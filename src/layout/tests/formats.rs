//! Sample files, and judges that share no code with the editor.

use crate::layout::LayoutSpec;
use flate2::Compression;
use std::io::{Read, Write};

/// The layouts of `docs/reference/layouts.md`, in order. The first is shown inside a recipe.
pub fn documented() -> [LayoutSpec; 10] {
    let blocks = include_str!("../../../docs/reference/layouts.md")
        .split("```json")
        .skip(1);
    let specs = blocks.map(|block| {
        let json = block.split("```").next().unwrap();
        let json: serde_json::Value = serde_json::from_str(json).unwrap();
        serde_json::from_value(json.get("layout").unwrap_or(&json).clone()).unwrap()
    });
    specs.collect::<Vec<_>>().try_into().unwrap()
}

/// A format pairs sample files with a layout and an independent check of validity.
pub struct Format {
    pub name: &'static str,
    pub spec: LayoutSpec,
    pub files: [Vec<u8>; 2],
    pub is_valid: fn(&[u8]) -> bool,
}

pub fn formats() -> [Format; 6] {
    let [png_spec, riff, mp4_spec, _, _, der_spec, tar_spec, ..] = documented();
    let wasm_spec = r#"{"records": {"start": 8, "header": 2, "type": {"at": 0, "width": 1},
        "length": {"at": 1, "width": 1, "encoding": "leb128"}}}"#;
    let format = |name, spec, make: fn(usize) -> Vec<u8>, is_valid| Format {
        name,
        spec,
        files: [make(2), make(5)],
        is_valid,
    };
    [
        format("png", png_spec, png, png_is_valid),
        format("riff", riff, wav, riff_is_valid),
        format("mp4", mp4_spec, mp4, mp4_is_valid),
        format("der", der_spec, der, der_is_valid),
        format("tar", tar_spec, tar, tar_is_valid),
        format(
            "wasm",
            serde_json::from_str(wasm_spec).unwrap(),
            wasm,
            wasm_is_valid,
        ),
    ]
}

pub fn ramp(len: usize) -> Vec<u8> {
    (0..len).map(|at| (at * 37 + len) as u8).collect()
}

pub fn png(side: usize) -> Vec<u8> {
    let mut file = Vec::new();
    let mut encoder = png::Encoder::new(&mut file, side as u32, side as u32);
    encoder.set_color(png::ColorType::Rgb);
    encoder
        .write_header()
        .unwrap()
        .write_image_data(&ramp(3 * side * side))
        .unwrap();
    file
}

/// Each chunk's type and data, if all lengths and CRCs are right.
pub fn png_chunks(file: &[u8]) -> Option<Vec<(&[u8], &[u8])>> {
    let (mut rest, mut chunks) = (&file[8..], Vec::new());
    while !rest.is_empty() {
        let len = u32::from_be_bytes(*rest.first_chunk()?) as usize;
        let mut crc = flate2::Crc::new();
        crc.update(rest.get(4..8 + len)?);
        chunks.push((&rest[4..8], &rest[8..8 + len]));
        rest = rest[8 + len..].strip_prefix(&crc.sum().to_be_bytes())?;
    }
    Some(chunks)
}

fn png_is_valid(file: &[u8]) -> bool {
    png_chunks(file).is_some()
}

pub fn wav(frames: usize) -> Vec<u8> {
    let chunk = |name: &[u8], data: &[u8]| {
        [
            name,
            &(data.len() as u32).to_le_bytes(),
            data,
            &[0][..data.len() % 2],
        ]
        .concat()
    };
    let format = chunk(
        b"fmt ",
        &[1, 0, 1, 0, 0x40, 0x1f, 0, 0, 0x40, 0x1f, 0, 0, 1, 0, 8, 0],
    );
    let list = if frames > 4 {
        chunk(b"LIST", &[b"INFO", &chunk(b"INAM", b"ab\0")[..]].concat())
    } else {
        Vec::new()
    };
    chunk(
        b"RIFF",
        &[
            b"WAVE",
            &format[..],
            &list,
            &chunk(b"data", &ramp(frames * 4)),
        ]
        .concat(),
    )
}

fn riff_is_valid(bytes: &[u8]) -> bool {
    let Some((head, rest)) = bytes.split_first_chunk::<8>() else {
        return bytes.is_empty();
    };
    let len = u32::from_le_bytes(*head.last_chunk().unwrap()) as usize;
    let is_list = matches!(&head[..4], b"RIFF" | b"LIST");
    len + len % 2 <= rest.len()
        && (!is_list || len >= 4 && riff_is_valid(&rest[4..len]))
        && riff_is_valid(&rest[len + len % 2..])
}

pub fn mp4(size: usize) -> Vec<u8> {
    let boxed =
        |name: &[u8], data: &[u8]| [&(data.len() as u32 + 8).to_be_bytes(), name, data].concat();
    let track = boxed(b"trak", &boxed(b"tkhd", &ramp(size * 3)));
    let movie = boxed(b"moov", &[boxed(b"mvhd", &ramp(20)), track].concat());
    [
        boxed(b"ftyp", b"isom\0\0\0\x01"),
        movie,
        boxed(b"mdat", &ramp(size * 7)),
    ]
    .concat()
}

fn mp4_is_valid(bytes: &[u8]) -> bool {
    let Some(head) = bytes.first_chunk::<8>() else {
        return bytes.is_empty();
    };
    let len = u32::from_be_bytes(*head.first_chunk().unwrap()) as usize;
    let nests = matches!(&head[4..], b"moov" | b"trak");
    (8..=bytes.len()).contains(&len)
        && (!nests || mp4_is_valid(&bytes[8..len]))
        && mp4_is_valid(&bytes[len..])
}

pub fn der(size: usize) -> Vec<u8> {
    let value = |tag: u8, data: &[u8]| {
        [
            &[tag],
            &[0x81][..data.len() / 128],
            &[data.len() as u8],
            data,
        ]
        .concat()
    };
    let name = value(
        0x30,
        &[value(6, &[0x55, 4, 3]), value(12, &b"example"[..size])].concat(),
    );
    value(
        0x30,
        &[
            value(2, &[size as u8]),
            value(0x31, &name),
            value(4, &ramp(size * 24)),
            value(1, &[0xff]),
        ]
        .concat(),
    )
}

fn der_is_valid(bytes: &[u8]) -> bool {
    let (len, rest) = match *bytes {
        [_, len @ 0..=0x7f, ref rest @ ..] => (usize::from(len), rest),
        [_, 0x81, len @ 0x80..=0xff, ref rest @ ..] => (usize::from(len), rest),
        [_, 0x82, high @ 1..=0xff, low, ref rest @ ..] => {
            (usize::from(high) * 256 + usize::from(low), rest)
        }
        _ => return bytes.is_empty(),
    };
    len <= rest.len()
        && (bytes[0] & 0x20 == 0 || der_is_valid(&rest[..len]))
        && der_is_valid(&rest[len..])
}

fn wasm(size: usize) -> Vec<u8> {
    [
        &b"\0asm\x01\0\0\0\x01\x04\x01\x60\0\0\x0b"[..],
        &[size as u8 * 25],
        &ramp(size * 25),
    ]
    .concat()
}

fn wasm_is_valid(file: &[u8]) -> bool {
    let mut rest = Some(&file[8..]);
    while let Some(bytes @ [_, ..]) = rest {
        rest = match *bytes {
            [_, len @ 0..=0x7f, ref data @ ..] => data.get(len.into()..),
            [_, low, high @ 1..0x80, ref data @ ..] => {
                data.get(usize::from(low - 0x80) + 128 * usize::from(high)..)
            }
            _ => None,
        };
    }
    rest.is_some()
}

fn tar(size: usize) -> Vec<u8> {
    let mut builder = tar::Builder::new(Vec::new());
    for (name, data) in [("a", ramp(size)), ("b/c", ramp(size * 100)), ("d", ramp(0))] {
        let mut header = tar::Header::new_ustar();
        header.set_size(data.len() as u64);
        builder.append_data(&mut header, name, &data[..]).unwrap();
    }
    builder.into_inner().unwrap()
}

fn tar_is_valid(file: &[u8]) -> bool {
    tar::Archive::new(file)
        .entries()
        .unwrap()
        .raw(true)
        .all(|entry| entry.is_ok())
}

pub fn gzip(plain: &[u8]) -> Vec<u8> {
    let builder = flate2::GzBuilder::new()
        .filename("name")
        .extra(*b"xy\0\0")
        .comment("note");
    let mut encoder = builder.write(Vec::new(), Compression::best());
    encoder.write_all(plain).unwrap();
    encoder.finish().unwrap()
}

pub fn read_all(mut reader: impl Read) -> std::io::Result<Vec<u8>> {
    let mut bytes = Vec::new();
    reader.read_to_end(&mut bytes).map(|_| bytes)
}
