//! Unpacks zip, tar and gzip files in memory.

use crate::secrets::is_private_name;
use memchr::{memchr, memmem};
use miniz_oxide::inflate::decompress_to_vec_with_limit;

const MAX_UNPACKED_BYTES: usize = 16 << 20;
const MAX_MEMBERS: usize = 16_384;
const TAR_BLOCK: usize = 512;
const MAX_NAME_BYTES: usize = 512;
/// A search for private names unpacks at most this many bytes for each packed one.
const MAX_SEARCH_GROWTH: usize = 64;

/// The regular files of up to `max_bytes` in an archive, the smallest first.
pub(super) fn members(archive: &[u8], max_bytes: usize) -> Vec<Vec<u8>> {
    let is_tar = |bytes: &[u8]| bytes.get(257..262) == Some(b"ustar");
    let mut members = match gunzip(archive, MAX_UNPACKED_BYTES) {
        Some(inner) if is_tar(&inner) => tar_members(&inner),
        Some(inner) => vec![inner],
        None if is_tar(archive) => tar_members(archive),
        None => zip_members(archive, max_bytes),
    };
    members.retain(|member| (1..=max_bytes).contains(&member.len()));
    members.sort_by_key(Vec::len);
    members
}

/// Whether the bytes are an archive, or part of one, that holds a file with a private name.
pub(super) fn has_private_member(bytes: &[u8]) -> bool {
    match bytes.starts_with(b"\x1f\x8b\x08") {
        true => gunzip(
            bytes,
            MAX_UNPACKED_BYTES.min(MAX_SEARCH_GROWTH * bytes.len()),
        )
        .is_none_or(|inner| lists_private_name(&inner)),
        false => lists_private_name(bytes),
    }
}

fn lists_private_name(bytes: &[u8]) -> bool {
    // Every Office Open XML document has a `_rels/.rels`.
    let is_withheld = |name: &[u8]| name != b"_rels/.rels" && is_private(name);
    let is_in_tar = |header: &[u8; TAR_BLOCK]| {
        header[257..].starts_with(b"ustar")
            && (is_withheld(until_nul(&header[..100])) || is_withheld(until_nul(&header[345..500])))
    };
    let is_in_zip = |mark: &[u8], len_at: usize, name_at: usize| {
        let name = |at: usize| {
            let len = number(bytes, at + len_at, 2)?.min(MAX_NAME_BYTES);
            bytes.get(at + name_at..at + name_at + len)
        };
        let entries = memmem::find_iter(bytes, mark).take(MAX_MEMBERS);
        entries.filter_map(name).any(is_withheld)
    };
    let (headers, _) = bytes.as_chunks::<TAR_BLOCK>();
    headers.iter().any(is_in_tar)
        || is_in_zip(b"PK\x03\x04", 26, 30)
        || is_in_zip(b"PK\x01\x02", 28, 46)
}

fn is_private(path: &[u8]) -> bool {
    (path.split(|byte| b"/\\".contains(byte))).any(|name| name != b"." && is_private_name(name))
}

fn number(bytes: &[u8], at: usize, len: usize) -> Option<usize> {
    let digits = bytes.get(at..at + len)?.iter().rev();
    Some(digits.fold(0, |sum, &byte| sum << 8 | usize::from(byte)))
}

fn until_nul(bytes: &[u8]) -> &[u8] {
    &bytes[..memchr(0, bytes).unwrap_or(bytes.len())]
}

/// Of a stream that is cut off or too long, this returns the start.
fn gunzip(file: &[u8], max_bytes: usize) -> Option<Vec<u8>> {
    let flags = *file.strip_prefix(b"\x1f\x8b\x08")?.first()?;
    let mut at = 10;
    if flags & 4 != 0 {
        at += 2 + number(file, at, 2)?;
    }
    // The original name and a comment.
    for _ in [8, 16].into_iter().filter(|flag| flags & flag != 0) {
        let text = until_nul(file.get(at..)?);
        if is_private(text) {
            return None;
        }
        at += text.len() + 1;
    }
    let stream = file.get(at + usize::from(flags & 2)..)?;
    Some(decompress_to_vec_with_limit(stream, max_bytes).unwrap_or_else(|cut| cut.output))
}

fn tar_members(mut rest: &[u8]) -> Vec<Vec<u8>> {
    let mut members = Vec::new();
    let mut has_private_name = false;
    while let Some((header, body)) = rest.split_at_checked(TAR_BLOCK) {
        let size = String::from_utf8_lossy(until_nul(&header[124..136]));
        let size = usize::from_str_radix(size.trim(), 8).ok();
        let Some(content) = size.and_then(|size| body.get(..size)) else {
            break;
        };
        has_private_name |= [&header[..100], &header[345..500]]
            .map(until_nul)
            .into_iter()
            .any(is_private)
            && !b"Lx".contains(&header[156]);
        match header[156] {
            // These hold the long name of the next member.
            b'L' => has_private_name |= is_private(until_nul(content)),
            b'x' => has_private_name |= content.split(|byte| b"=\n".contains(byte)).any(is_private),
            kind => {
                let is_wanted = !std::mem::take(&mut has_private_name) && b"0\0".contains(&kind);
                if is_wanted && members.len() < MAX_MEMBERS {
                    members.push(content.to_vec());
                }
            }
        }
        let next = content.len().next_multiple_of(TAR_BLOCK);
        rest = body.get(next..).unwrap_or_default();
    }
    members
}

fn zip_members(archive: &[u8], max_bytes: usize) -> Vec<Vec<u8>> {
    let end = memmem::rfind(archive, b"PK\x05\x06");
    let directory = end.and_then(|end| archive.get(number(archive, end + 16, 4)?..));
    let directory = directory.unwrap_or_default();
    let (mut members, mut room) = (Vec::new(), MAX_UNPACKED_BYTES);
    for at in memmem::find_iter(directory, b"PK\x01\x02").take(MAX_MEMBERS) {
        members.extend(zip_member(archive, &directory[at..], max_bytes, &mut room));
    }
    members
}

/// Unpacks the file that an entry of the central directory describes, if `room` allows it.
fn zip_member(archive: &[u8], entry: &[u8], max_bytes: usize, room: &mut usize) -> Option<Vec<u8>> {
    let (packed, len) = (number(entry, 20, 4)?, number(entry, 24, 4)?);
    let name = entry.get(46..46 + number(entry, 28, 2)?)?;
    let is_encrypted = number(entry, 8, 2)? & 1 != 0;
    let is_link = number(entry, 40, 2)? & libc::S_IFMT as usize == libc::S_IFLNK as usize;
    if is_encrypted || is_link || len > max_bytes {
        return None;
    }
    // Entries may overlap, so each is charged whether or not it unpacks.
    *room = room.checked_sub(len.max(packed) + name.len())?;
    let local = archive.get(number(entry, 42, 4)?..)?;
    let data = local.get(30 + number(local, 26, 2)? + number(local, 28, 2)?..)?;
    match number(entry, 10, 2).filter(|_| !is_private(name))? {
        0 => Some(data.get(..len)?.to_vec()),
        8 => decompress_to_vec_with_limit(data.get(..packed)?, len).ok(),
        _ => None,
    }
}
