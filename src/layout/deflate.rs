//! Finds and inflates deflate streams, and writes them back as stored blocks, without allocating.

use bytemuck::{CheckedBitPattern, NoUninit};
use miniz_oxide::inflate::TINFLStatus;
use miniz_oxide::inflate::core::{DecompressorOxide, decompress, inflate_flags};
use serde::{Deserialize, Serialize};
use std::ops::Range;

pub const MAX_PLAIN_BYTES: usize = 256 << 10;
const MAX_PACKED_BYTES: usize = MAX_PLAIN_BYTES + 1024;
const MAX_STREAM_OFFSET: usize = 128;
/// A raw stream has no header, so it is recognised by ending this close to the end of the data.
const MAX_RAW_TAIL_BYTES: usize = 8;
const MAX_CACHED_STREAMS: usize = 4;

/// A wrapper is the header and trailer around a deflate stream.
#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize, NoUninit, CheckedBitPattern)]
#[serde(rename_all = "snake_case")]
#[repr(u32)]
pub enum Wrapper {
    Zlib,
    Gzip,
    Raw,
}

impl Wrapper {
    /// The size of the header that `bytes` start with.
    #[inline]
    fn header_len(self, bytes: &[u8]) -> Option<usize> {
        match (self, bytes) {
            (Self::Raw, _) => Some(0),
            (Self::Zlib, &[method, flags, ..]) => {
                let valid = method & 0x8f == 8
                    && flags & 0x20 == 0
                    && u16::from_be_bytes([method, flags]) % 31 == 0;
                valid.then_some(2)
            }
            (Self::Gzip, &[0x1f, 0x8b, 8, flags, ..]) => {
                let [has_crc, has_extra, has_name, has_comment] =
                    [2, 4, 8, 16].map(|bit| flags & bit != 0);
                let mut len = 10;
                if has_extra {
                    len += 2 + usize::from(u16::from_le_bytes(*bytes.get(len..)?.first_chunk()?));
                }
                for _ in 0..u8::from(has_name) + u8::from(has_comment) {
                    len += 1 + memchr::memchr(0, bytes.get(len..)?)?;
                }
                Some(len + 2 * usize::from(has_crc))
            }
            _ => None,
        }
    }

    pub fn trailer_len(self) -> usize {
        match self {
            Self::Zlib => 4,
            Self::Gzip => 8,
            Self::Raw => 0,
        }
    }

    /// The trailer for a stream of `plain`. Only the first `trailer_len` bytes of the array count.
    pub fn trailer(self, plain: &[u8]) -> [u8; 8] {
        match self {
            Self::Zlib => (u64::from(adler2::adler32_slice(plain)) << 32).to_be_bytes(),
            Self::Gzip => {
                (u64::from(crc32fast::hash(plain)) | (plain.len() as u64) << 32).to_le_bytes()
            }
            Self::Raw => [0; 8],
        }
    }

    /// Appends `plain` as stored blocks, and the trailer.
    pub fn store(self, plain: &[u8], out: &mut Vec<u8>) {
        let mut rest = plain;
        loop {
            let block;
            (block, rest) = rest.split_at(rest.len().min(u16::MAX.into()));
            let [low, high] = (block.len() as u16).to_le_bytes();
            out.extend_from_slice(&[rest.is_empty().into(), low, high, !low, !high]);
            out.extend_from_slice(block);
            if rest.is_empty() {
                break;
            }
        }
        out.extend_from_slice(&self.trailer(plain)[..self.trailer_len()]);
    }
}

/// A stream is a run of deflate blocks found in an input, with its inflated content.
pub struct Stream<'a> {
    /// The deflate blocks, without the wrapper.
    pub blocks: Range<usize>,
    pub plain: &'a [u8],
    /// False if the stream is cut off or too large to inflate; `blocks` then runs to the end.
    pub is_whole: bool,
}

struct Inflated {
    packed: Vec<u8>,
    plain: Box<[u8]>,
    plain_len: usize,
    is_whole: bool,
}

/// An inflater finds streams and caches the last few, since one input is mutated many times.
pub struct Inflater {
    state: Box<DecompressorOxide>,
    cache: [Inflated; MAX_CACHED_STREAMS],
    next: usize,
}

impl Inflater {
    pub fn new() -> Self {
        let empty = |_| Inflated {
            packed: Vec::with_capacity(MAX_PACKED_BYTES),
            plain: vec![0; MAX_PLAIN_BYTES].into(),
            plain_len: 0,
            is_whole: false,
        };
        Self {
            state: Box::default(),
            cache: std::array::from_fn(empty),
            next: 0,
        }
    }

    /// The first stream that starts early in `bytes`.
    pub fn find<'a>(&'a mut self, wrapper: Wrapper, bytes: &'a [u8]) -> Option<Stream<'a>> {
        let starts = (0..bytes.len().min(MAX_STREAM_OFFSET))
            .filter_map(|at| Some(at + wrapper.header_len(&bytes[at..])?))
            .filter(|&start| start < bytes.len());
        let plausible = |end: usize, is_whole: bool| {
            wrapper != Wrapper::Raw || is_whole && bytes.len() - end <= MAX_RAW_TAIL_BYTES
        };
        // Inflating is slow, so first look for a stream that is uncompressed or cached.
        let mut found = None;
        for start in starts.clone() {
            if let Some(plain) = lone_stored_block(&bytes[start..])
                && plausible(start + 5 + plain.len(), true)
            {
                return Some(Stream {
                    blocks: start..start + 5 + plain.len(),
                    plain,
                    is_whole: true,
                });
            }
            found = self.cached(&bytes[start..]).and_then(|slot| {
                let stream = &self.cache[slot];
                plausible(start + stream.packed.len(), stream.is_whole).then_some((start, slot))
            });
            if found.is_some() || wrapper != Wrapper::Raw {
                break;
            }
        }
        let (start, slot) = found.or_else(|| {
            let start = starts.into_iter().find(|&start| {
                self.inflate(&bytes[start..])
                    .is_some_and(|(len, is_whole)| plausible(start + len, is_whole))
            })?;
            let slot = self.next;
            self.next = (slot + 1) % MAX_CACHED_STREAMS;
            Some((start, slot))
        })?;
        let inflated = &self.cache[slot];
        let end = if inflated.is_whole {
            start + inflated.packed.len()
        } else {
            bytes.len()
        };
        Some(Stream {
            blocks: start..end,
            plain: &inflated.plain[..inflated.plain_len],
            is_whole: inflated.is_whole,
        })
    }

    fn cached(&self, bytes: &[u8]) -> Option<usize> {
        self.cache.iter().position(|stream| {
            !stream.packed.is_empty()
                && bytes.starts_with(&stream.packed)
                && (stream.is_whole || stream.packed.len() == bytes.len().min(MAX_PACKED_BYTES))
        })
    }

    /// Inflates into the next slot; gives the bytes used and whether the stream ended.
    fn inflate(&mut self, bytes: &[u8]) -> Option<(usize, bool)> {
        let bytes = &bytes[..bytes.len().min(MAX_PACKED_BYTES)];
        let slot = &mut self.cache[self.next];
        slot.packed.clear();
        self.state.init();
        let flags = inflate_flags::TINFL_FLAG_USING_NON_WRAPPING_OUTPUT_BUF;
        let (status, used, plain_len) =
            decompress(&mut self.state, bytes, &mut slot.plain, 0, flags);
        let (len, is_whole) = match status {
            TINFLStatus::Done => (used, true),
            TINFLStatus::HasMoreOutput | TINFLStatus::FailedCannotMakeProgress if plain_len > 0 => {
                (bytes.len(), false)
            }
            _ => return None,
        };
        slot.packed.extend_from_slice(&bytes[..len]);
        (slot.plain_len, slot.is_whole) = (plain_len, is_whole);
        Some((len, is_whole))
    }

    /// Corrects the trailer of the stream in `bytes`, if the stream is complete.
    pub fn repair(&mut self, wrapper: Wrapper, bytes: &mut [u8]) {
        if let Some(stream) = self.find(wrapper, bytes).filter(|stream| stream.is_whole) {
            let (trailer, len) = (wrapper.trailer(stream.plain), wrapper.trailer_len());
            let at = stream.blocks.end;
            if let Some(stored) = bytes.get_mut(at..at + len) {
                stored.copy_from_slice(&trailer[..len]);
            }
        }
    }
}

/// The content of a stream that is a single stored block, as most streams that we write are.
fn lone_stored_block(bytes: &[u8]) -> Option<&[u8]> {
    match *bytes {
        [1, low, high, not_low, not_high, ref rest @ ..]
            if [low, high] == [!not_low, !not_high] =>
        {
            rest.get(..u16::from_le_bytes([low, high]).into())
        }
        _ => None,
    }
}
