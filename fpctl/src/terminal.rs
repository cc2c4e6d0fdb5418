//! What every command needs of the terminal: safe text, warnings, progress and Ctrl-C.

use fuzzpilot_controller::report::text::steers_display;
use indicatif::{ProgressBar, ProgressStyle};
use signal_hook::consts::{SIGHUP, SIGINT, SIGTERM};
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering::Relaxed};
use std::{fs, io};

/// Recipes, targets and file names must not send escape sequences to the terminal.
pub fn printable(text: &str) -> String {
    text.replace(char::is_control, " ")
}

/// The same JSON value. JSON itself escapes only the controls below the space.
pub fn printable_json(json: &str) -> String {
    let mut text = String::with_capacity(json.len());
    for letter in json.chars() {
        if letter > ' ' && steers_display(letter) {
            text += &format!("\\u{:04x}", u32::from(letter));
        } else {
            text.push(letter);
        }
    }
    text
}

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
pub struct Interrupt(Arc<AtomicBool>);

impl Interrupt {
    pub fn catch() -> io::Result<Self> {
        let flag = Arc::default();
        for signal in ending_signals().chain([SIGINT]) {
            signal_hook::flag::register(signal, Arc::clone(&flag))?;
        }
        Ok(Self(flag))
    }

    pub fn flag(&self) -> &AtomicBool {
        &self.0
    }

    pub fn has_come(&self) -> bool {
        self.0.load(Relaxed)
    }
}
