//! Messages for the user: each is said once, and never over AFL++'s status screen.

use fuzzpilot_base::text::printable;
use parking_lot::Mutex;
use std::any::Any;
use std::collections::HashSet;
use std::io::{self, Write};

/// Past this many different messages, more would only be noise.
const MAX_NOTICES: usize = 1000;
const MAX_NOTICE_CHARS: usize = 600;

/// The messages of one run, which any thread may add to.
#[derive(Default)]
pub(crate) struct Notices(Mutex<State>);

#[derive(Default)]
struct State {
    said: HashSet<String>,
    /// `Some` while the status screen owns the terminal.
    held: Option<Vec<String>>,
    unrecorded: Vec<String>,
}

impl Notices {
    pub fn say(&self, message: &str) {
        // File names and recipes must not send escape sequences to the terminal.
        let line: String = printable(message).chars().take(MAX_NOTICE_CHARS).collect();
        let mut state = self.0.lock();
        if state.said.len() >= MAX_NOTICES || !state.said.insert(line.clone()) {
            return;
        }
        state.unrecorded.push(line.clone());
        if let Some(held) = &mut state.held {
            return held.push(line);
        }
        drop(state);
        print(&line);
    }

    /// Says that `part` of FuzzPilot panicked, and what follows from that.
    pub fn say_panicked(&self, part: &str, panic: &(dyn Any + Send), outcome: &str) {
        let text = panic.downcast_ref::<String>().map(String::as_str);
        let cause = text
            .or(panic.downcast_ref::<&str>().copied())
            .unwrap_or("no message");
        self.say(&format!("{part} panicked ({cause}); {outcome}"));
    }

    /// Keeps messages off the terminal until [`Self::release`].
    pub fn hold(&self) {
        self.0.lock().held.get_or_insert_default();
    }

    pub fn release(&self) {
        let held = self.0.lock().held.take();
        held.iter().flatten().for_each(|line| print(line));
    }

    /// What was said since the last call, for the record.
    pub fn take_unrecorded(&self) -> Vec<String> {
        std::mem::take(&mut self.0.lock().unrecorded)
    }
}

fn print(line: &str) {
    // One write, so that AFL++'s own lines don't cut into it. A closed stderr is not our trouble.
    let _ = io::stderr().write_all(format!("[fuzzpilot] {line}\n").as_bytes());
}
