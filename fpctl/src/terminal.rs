//! What every command needs of the terminal: safe text, warnings, progress and Ctrl-C.

use fuzzpilot_controller::report::text::steers_display;
use indicatif::{ProgressBar, ProgressStyle};
use signal_hook::consts::{SIGHUP, SIGINT, SIGTERM};
use std::io;
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering::Relaxed};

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

/// Turns Ctrl-C, SIGTERM and SIGHUP into a flag, so that a command can end its children first.
pub struct Interrupt(Arc<AtomicBool>);

impl Interrupt {
    pub fn catch() -> io::Result<Self> {
        let flag = Arc::default();
        for signal in [SIGINT, SIGTERM, SIGHUP] {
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
