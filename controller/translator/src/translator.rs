//! Answers a run's request for code: finds it or has it copied, and links it to what waits for it.

use crate::cache::{Area, Cache};
use crate::fragment::{Fragment, Surroundings};
use crate::modules::Modules;
use iced_x86::Register;
use std::collections::HashMap;

/// What code in the cache asks of the tracer. `tracer.c` has the same numbers.
pub mod request {
    /// A lookup has found no entry for its key.
    pub const ENTRY: u32 = 0;
    /// A direct jump is not linked yet.
    pub const LINK: u32 = 1;
    /// The loader may be about to unmap a module.
    pub const FORGET_MODULES: u32 = 2;
    /// The higher bytes hold the size of the operands, and the site's number.
    pub const EQUALITY: u32 = 3;
    pub const ORDER: u32 = 4;
    /// The first two arguments of a call may be strings that it compares.
    pub const CALL: u32 = 5;
}

/// What the added code refers to in each run. This is part of the tracer's `Setup`.
#[derive(Clone, Copy)]
#[repr(C)]
pub struct Addresses {
    pub map: u64,
    pub map_bytes: u64,
    /// One byte for each late module, which is set while the process has that module.
    pub module_flags: u64,
    /// The tracer's function, which takes a [`request`].
    pub tracer: u64,
    /// Non-zero in the fork server for AFL++'s cmplog.
    pub logs_comparisons: u64,
}

/// Where a run goes on, and the flag of the module there.
pub struct Answer {
    pub destination: u64,
    pub module_flag: u64,
}

/// Where one module's code is in the cache.
#[derive(Default)]
pub struct Copies {
    /// By the address of each original instruction.
    pub instructions: HashMap<u64, u64>,
    /// By key, the code that follows each entry. A key is the address that a jump or call leads to,
    /// or the complement of a return address.
    pub entries: HashMap<u64, u64>,
    /// By the original address that they lead to, the jumps that are not linked yet.
    waiting: HashMap<u64, Vec<u64>>,
}

/// All that has been translated for one fork server.
pub struct Translator {
    cache: Cache,
    modules: Modules,
    /// In the order of the modules.
    copies: Vec<Copies>,
    surroundings: Surroundings,
    /// The code that asks for a direct jump's destination.
    ask_for_link: u64,
}

impl Translator {
    pub fn new(mut cache: Cache, modules: Modules, addresses: Addresses) -> Self {
        let mut code = cache.assembler(Area::Hot);
        let tracer_slot = code.here();
        code.put(&addresses.tracer.to_le_bytes());
        let [ask_for_entry, ask_for_link] = [request::ENTRY, request::LINK].map(|request| {
            let start = code.here();
            code.call_tracer(tracer_slot, request);
            code.leave_frame_to_rax();
            start
        });
        cache.add(Area::Hot, &code);
        cache.end_chains_with(ask_for_entry);
        Self {
            surroundings: Surroundings {
                addresses,
                table: cache.table_address(),
                tracer_slot,
            },
            cache,
            modules,
            copies: Vec::new(),
            ask_for_link,
        }
    }

    /// For an address in no module, such as a wild one, the answer is that address itself.
    pub fn resolve(&mut self, key: u64, is_direct: bool, process: u32) -> Answer {
        let is_return = !is_direct && (key as i64) < 0;
        let address = if is_return { !key } else { key };
        let copied = self.modules.find(address, process).and_then(|module| {
            self.copies
                .resize_with(self.modules.list.len(), Copies::default);
            let destination = match is_direct {
                true => self.link(module, address)?,
                false => self.enter(module, key, address)?,
            };
            Some((destination, self.modules.list[module].flag))
        });
        let (destination, module_flag) = copied.unwrap_or((address, 0));
        Answer {
            destination,
            module_flag,
        }
    }

    fn link(&mut self, module: usize, address: u64) -> Option<u64> {
        if !self.copies[module].instructions.contains_key(&address) {
            self.translate(module, None, address)?;
        }
        let copies = &mut self.copies[module];
        let destination = copies.instructions[&address];
        for site in copies.waiting.remove(&address).unwrap_or_default() {
            self.cache.link(site, destination);
        }
        Some(destination)
    }

    fn enter(&mut self, module: usize, key: u64, address: u64) -> Option<u64> {
        if !self.copies[module].entries.contains_key(&key) {
            self.translate(module, Some(key), address)?;
        }
        Some(self.copies[module].entries[&key])
    }

    /// `None` once the cache is full.
    fn translate(&mut self, module: usize, key: Option<u64>, address: u64) -> Option<()> {
        self.cache.has_room().then_some(())?;
        let (module, copies) = (&self.modules.list[module], &mut self.copies[module]);
        let code = self.cache.assembler(Area::Hot);
        let mut fragment = Fragment::new(code, module, copies, self.surroundings);
        fragment.translate(key, address);
        let (mut code, jumps, entries) = fragment.finish();

        let mut stubs = self.cache.assembler(Area::Cold);
        for (site, target) in jumps {
            if let Some(&copy) = copies.instructions.get(&target) {
                code.fill(site, copy);
                continue;
            }
            code.fill(site, stubs.here());
            stubs.enter_frame(0);
            stubs.set(Register::RDX, target);
            stubs.put_relative(&[0xe9], self.ask_for_link, &[]);
            copies.waiting.entry(target).or_default().push(site);
        }
        self.cache.add(Area::Cold, &stubs);
        self.cache.add(Area::Hot, &code);
        for (key, entry) in entries {
            self.cache.publish(key, entry.start, entry.next_site);
        }
        Some(())
    }
}
