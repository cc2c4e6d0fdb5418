//! What every command needs of the terminal: safe text, warnings, progress and Ctrl-C.

use fuzzpilot_base::cancel::Cancel;
use fuzzpilot_base::text::printable;
use indicatif::{ProgressBar, ProgressStyle};
use signal_hook::consts::{SIGHUP, SIGINT, SIGTERM};
use std::{fs, io, thread};

pub fn warn(message: &str) {
    eprintln!("fpctl: {}", printable(message));
}

/// A bar on stderr, which is drawn only on a terminal.
pub fn progress_bar(steps: u64) -> ProgressBar {
    let style = ProgressStyle::with_template("[{bar:30}] {pos}/{len} {elapsed} {wide_msg}");
    let style = style.expect("the template is valid").progress_chars("=> ");
    ProgressBar::new(steps).with_style(style)
}

/// SIGTERM, and SIGHUP unless `nohup` has us ignore it.
pub fn ending_signals() -> impl Iterator<Item = i32> {
    let status = fs::read_to_string("/proc/self/status").unwrap_or_default();
    let ignored = (status.lines().find_map(|line| line.strip_prefix("SigIgn:")))
        .and_then(|mask| u64::from_str_radix(mask.trim(), 16).ok());
    let heeds_hangup = ignored.unwrap_or(0) >> (SIGHUP - 1) & 1 == 0;
    heeds_hangup.then_some(SIGHUP).into_iter().chain([SIGTERM])
}

/// Turns Ctrl-C, SIGTERM and SIGHUP into a flag, so that a command can end its children first.
pub struct Interrupt(Cancel);
impl Interrupt {
    pub fn catch() -> io::Result<Self> {
        let cancel = Cancel::default();
        let caught = cancel.clone();
        let mut signals = signal_hook::iterator::Signals::new(ending_signals().chain([SIGINT]))?;
        thread::spawn(move || signals.forever().for_each(|_| caught.cancel()));
        Ok(Self(cancel))
    }

    pub fn flag(&self) -> &Cancel {
        &self.0
    }

    pub fn has_come(&self) -> bool {
        self.0.is_cancelled()
    }
}
