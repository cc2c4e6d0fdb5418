//! Answers a run's request for code: finds it or has it copied, and links it to what waits for it.

use crate::cache::{Area, Cache};
use crate::copies::Copies;
use crate::fragment::{Fragment, Surroundings};
use crate::modules::Modules;
use crate::protocol::{Addresses, request};
use iced_x86::Register;

/// Where a run goes on, and the flag of the module there.
pub struct Answer {
    pub destination: u64,
    pub module_flag: u64,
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
