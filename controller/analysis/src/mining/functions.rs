//! Where functions start and end, and what their names say about them.

use super::error::{MiningError, check_cancel};
use super::image::Image;
use super::system_calls::SystemCall;
use fuzzpilot_base::cancel::Cancel;
use iced_x86::{Decoder, DecoderOptions, Mnemonic};
use std::collections::HashMap;
use std::ops::Range;

const MAX_FUNCTIONS: usize = 1 << 19;
/// Longer functions are decoded in pieces, which bounds memory and the wait for `cancel`.
const MAX_PIECE_BYTES: u64 = 512 << 10;

const RUNTIME_PREFIXES: [&str; 25] = [
    "__afl",
    "__cmplog",
    "ijon_",
    "sancov.",
    "asan.",
    "__asan",
    "__ubsan",
    "__msan",
    "__tsan",
    "__lsan",
    "__sanitizer",
    "__interceptor",
    "___interceptor",
    "_ZN11__sanitizer",
    "_ZN6__asan",
    "_ZN6__lsan",
    "_ZN7__ubsan",
    "_ZL28InitializeCommonInterceptors",
    "_ZN6fuzzer",
    "__libc_",
    "_IO_",
    "_dl_",
    "_nl_",
    "LLVMFuzzerRunDriver",
    "write_error_with_location",
];

/// One function's code, or a piece of a very long one. Its name is empty if unknown.
pub struct Function {
    pub addresses: Range<u64>,
    pub file_offset: u64,
    pub name: Box<str>,
}

impl Function {
    pub fn is_runtime(&self) -> bool {
        RUNTIME_PREFIXES
            .iter()
            .any(|prefix| self.name.starts_with(prefix))
    }
}

/// What a call does with the strings it is given.
#[derive(Clone, Copy, PartialEq)]
pub(super) enum Role {
    /// Returns zero on a match, like `strcmp`.
    Compares,
    /// Returns non-zero on a match, like `strstr`.
    Matches,
    /// Reports a bug or reads the environment: its strings have nothing to do with the input.
    Unrelated,
    /// One of UBSan's handlers, whose strings are unrelated too.
    ReportsUndefined,
    Other,
}

impl Role {
    fn of(name: &str) -> Self {
        let name = name.to_ascii_lowercase();
        let has_any = |parts: &[&str]| parts.iter().any(|part| name.contains(part));
        if has_any(&["__ubsan"]) {
            Self::ReportsUndefined
        } else if has_any(&["__assert", "getenv", "dlsym", "dlopen", "fopen", "perror"]) {
            Self::Unrelated
        } else if has_any(&["cmp", "compare"]) {
            Self::Compares
        } else if has_any(&["equal", "strstr", "casestr", "memmem", "startswith"]) {
            Self::Matches
        } else {
            Self::Other
        }
    }
}

/// The functions of one ELF file, and what each call leads to.
pub struct Functions {
    /// Sorted by address, without overlaps.
    pub list: Vec<Function>,
    /// By the address of an entry point, stub or import slot.
    callees: HashMap<u64, (Option<u32>, Role)>,
    /// By the same addresses.
    system_calls: HashMap<u64, SystemCall>,
}

impl Functions {
    pub fn find(image: &mut Image, cancel: &Cancel) -> Result<Self, MiningError> {
        let mut starts: Vec<(u64, u64, Box<str>)> = std::mem::take(&mut image.symbols)
            .into_iter()
            .map(|symbol| (symbol.addresses.start, symbol.addresses.end, symbol.name))
            .collect();
        if image.is_stripped {
            let mut unnamed = unwind_starts(image)?;
            // The C start-up code has unwind entries even where the program has none.
            let code_bytes: u64 = image.code.iter().map(|region| region.size).sum();
            if unnamed.len() as u64 * 4096 <= code_bytes || unnamed.len() < 8 {
                unnamed.extend(call_targets(image, cancel)?);
            }
            unnamed.extend(image.code.iter().map(|region| region.address));
            starts.extend(unnamed.iter().map(|&start| (start, u64::MAX, "".into())));
        }
        check_cancel(cancel)?;
        starts.sort_unstable_by_key(|start| (start.0, start.1));
        starts.dedup_by_key(|start| start.0);

        let mut list = Vec::new();
        let mut starts = starts.into_iter().peekable();
        while let Some((start, end, mut name)) = starts.next() {
            let Some(region) = image.code.iter().find(|r| r.addresses().contains(&start)) else {
                continue;
            };
            let next = starts.peek().map_or(u64::MAX, |next| next.0);
            let end = end.min(next).min(region.addresses().end);
            for piece in (start..end).step_by(MAX_PIECE_BYTES as usize) {
                list.push(Function {
                    addresses: piece..end.min(piece + MAX_PIECE_BYTES),
                    file_offset: region.offset + (piece - region.address),
                    name: std::mem::take(&mut name),
                });
            }
        }
        image.is_cut |= list.len() > MAX_FUNCTIONS;
        list.truncate(MAX_FUNCTIONS);

        let mut callees = HashMap::with_capacity(list.len());
        for (index, function) in list.iter().enumerate() {
            check_cancel(cancel)?;
            let callee = (Some(index as u32), Role::of(&function.name));
            callees.insert(function.addresses.start, callee);
        }
        let named = |function: &Function| {
            Some((function.addresses.start, SystemCall::named(&function.name)?))
        };
        let system_calls = list.iter().filter_map(named).collect();
        let mut functions = Self {
            list,
            callees,
            system_calls,
        };
        functions.add_imports(image, cancel)?;
        Ok(functions)
    }

    /// The index of the function that a call to `address` reaches, and its role.
    pub(super) fn callee(&self, address: u64) -> (Option<u32>, Role) {
        *self.callees.get(&address).unwrap_or(&(None, Role::Other))
    }

    /// What a call to `address` does to the machine, if it is known by its name.
    pub(super) fn system_call(&self, address: u64) -> Option<SystemCall> {
        self.system_calls.get(&address).copied()
    }

    fn add_imports(&mut self, image: &Image, cancel: &Cancel) -> Result<(), MiningError> {
        for (&slot, name) in &image.imports {
            check_cancel(cancel)?;
            // A shared library calls its own exported functions through such slots too.
            let own = image.memory.pointers_in(&(slot..slot + 1)).first();
            let index = own.and_then(|pointer| self.callee(pointer.1).0);
            self.callees.insert(slot, (index, Role::of(name)));
            self.system_calls
                .extend(SystemCall::named(name).map(|call| (slot, call)));
        }
        for region in &image.stubs {
            let bytes = image.read(region.offset, region.size.min(MAX_PIECE_BYTES))?;
            let mut marker = None;
            for instruction in Decoder::with_ip(64, &bytes, region.address, DecoderOptions::NONE) {
                let start = marker.take().unwrap_or(instruction.ip());
                if instruction.mnemonic() == Mnemonic::Endbr64 {
                    marker = Some(start);
                } else if instruction.is_ip_rel_memory_operand() {
                    let slot = instruction.ip_rel_memory_address();
                    self.callees.insert(start, self.callee(slot));
                    self.system_calls
                        .extend(self.system_call(slot).map(|call| (start, call)));
                }
            }
        }
        Ok(())
    }
}

/// Function starts from the search table in `.eh_frame_hdr`.
fn unwind_starts(image: &Image) -> Result<Vec<u64>, MiningError> {
    let Some(index) = image.unwind_index else {
        return Ok(Vec::new());
    };
    let bytes = image.read(index.offset, index.size.min(8 * MAX_FUNCTIONS as u64))?;
    // Version 1, a 4-byte count, and pairs of 4-byte offsets from the table's own header.
    let [1, _, 0x03, 0x3b, _, _, _, _, _, _, _, _, pairs @ ..] = &bytes[..] else {
        return Ok(Vec::new());
    };
    let offsets = pairs.as_chunks::<4>().0.iter().step_by(2);
    let offsets = offsets.map(|offset| i64::from(i32::from_le_bytes(*offset)));
    let starts = offsets.map(|offset| index.address.wrapping_add_signed(offset));
    Ok(starts.collect())
}

fn call_targets(image: &Image, cancel: &Cancel) -> Result<Vec<u64>, MiningError> {
    let mut targets = std::collections::HashSet::new();
    for region in &image.code {
        for at in (0..region.size).step_by(MAX_PIECE_BYTES as usize) {
            check_cancel(cancel)?;
            let bytes = image.read(region.offset + at, MAX_PIECE_BYTES.min(region.size - at))?;
            let decoder = Decoder::with_ip(64, &bytes, region.address + at, DecoderOptions::NONE);
            let calls = decoder
                .into_iter()
                .filter(|i| i.mnemonic() == Mnemonic::Call);
            let room = MAX_FUNCTIONS.saturating_sub(targets.len());
            targets.extend(calls.map(|call| call.near_branch_target()).take(room));
        }
    }
    Ok(targets.into_iter().collect())
}
