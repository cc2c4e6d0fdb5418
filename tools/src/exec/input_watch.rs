//! Tells whether a run opened or read its input. One that did not says nothing about that input.

use rustix::fs::inotify::{self, CreateFlags, WatchFlags};
use std::os::fd::OwnedFd;
use std::path::Path;

/// Watches the input's file, one run at a time.
pub struct InputWatch {
    /// A user may have only so many of these. Without one, every input counts as read.
    events: Option<OwnedFd>,
    is_watching: bool,
}

impl InputWatch {
    pub fn new() -> Self {
        Self {
            events: inotify::init(CreateFlags::CLOEXEC | CreateFlags::NONBLOCK).ok(),
            is_watching: false,
        }
    }

    /// Called before each run, as the file may be a new one.
    pub fn begin(&mut self, input: &Path) {
        let uses = WatchFlags::OPEN | WatchFlags::ACCESS;
        let watch = |events: &OwnedFd| inotify::add_watch(events, input, uses).is_ok();
        self.is_watching = self.events.as_ref().is_some_and(watch);
        self.take_events();
    }

    pub fn was_read(&self) -> bool {
        !self.is_watching || self.take_events()
    }

    fn take_events(&self) -> bool {
        let Some(events) = &self.events else {
            return false;
        };
        let (mut buffer, mut has_any) = ([0u8; 1024], false);
        while rustix::io::read(events, &mut buffer).is_ok_and(|length| length > 0) {
            has_any = true;
        }
        has_any
    }
}
