//! Commands in the background.

use crate::{eventually, processes, text};
use rustix::event::{PollFd, PollFlags, poll};
use rustix::process::{Signal, kill_process_group};
use std::io::{self, PipeReader, Read, Write};
use std::process::{Child, Command, Stdio};
use std::sync::{Arc, Mutex};
use std::thread;

/// A command in the background, which gets SIGTERM when it is dropped.
pub struct Running {
    child: Child,
    output: Arc<Output>,
}

/// Stdout and stderr together. They go to a pipe, which a limit on file sizes does not affect.
struct Output {
    pipe: PipeReader,
    bytes: Mutex<Vec<u8>>,
}

impl Output {
    /// Takes what is in the pipe without blocking, and says whether more may come.
    fn collect(&self) -> bool {
        let mut bytes = self.bytes.lock().unwrap();
        let outcome = (&self.pipe).read_to_end(&mut bytes);
        outcome.is_err_and(|cause| cause.kind() == io::ErrorKind::WouldBlock)
    }
}

impl Running {
    /// Starts the command with its stdin, stdout and stderr on pipes.
    #[track_caller]
    pub fn start(command: &mut Command) -> Self {
        let (pipe, writer) = io::pipe().unwrap();
        rustix::io::ioctl_fionbio(&pipe, true).unwrap();
        command.stdin(Stdio::piped());
        command.stdout(writer.try_clone().unwrap()).stderr(writer);
        let child = match command.spawn() {
            Ok(child) => child,
            Err(cause) => panic!("cannot run {command:?}: {cause}"),
        };
        // This closes our copies of the pipe's writing end.
        command.stdout(Stdio::null()).stderr(Stdio::null());
        let bytes = Mutex::default();
        let output = Arc::new(Output { pipe, bytes });
        let shared = Arc::clone(&output);
        // A full pipe would block the command while the test does something else.
        thread::spawn(move || {
            while shared.collect() {
                let _ = poll(&mut [PollFd::new(&shared.pipe, PollFlags::IN)], None);
            }
        });
        Self { child, output }
    }

    /// The process id.
    pub fn id(&self) -> u32 {
        self.child.id()
    }

    /// All that the command has written to stdout and stderr so far.
    pub fn output(&self) -> String {
        self.output.collect();
        text(&self.output.bytes.lock().unwrap())
    }

    /// Writes to the command's stdin.
    pub fn type_keys(&mut self, keys: &[u8]) {
        self.child.stdin.as_mut().unwrap().write_all(keys).unwrap();
    }

    /// Whether the command has ended.
    pub fn has_ended(&mut self) -> bool {
        self.child.try_wait().unwrap().is_some()
    }

    /// Waits for `condition`, and panics if the command ends without it.
    #[track_caller]
    pub fn wait_until(&mut self, what: &str, mut condition: impl FnMut(&Self) -> bool) {
        let mut is_met = false;
        let is_in_time = eventually(|| {
            // This comes first, so that the condition sees all that an ended command did.
            let has_ended = self.has_ended();
            is_met = condition(self);
            is_met || has_ended
        });
        assert!(
            is_in_time && is_met,
            "waited in vain for {what} (exit: {:?})\n{}",
            self.child.try_wait(),
            self.output()
        );
    }

    /// Waits until the command has printed `text`.
    #[track_caller]
    pub fn wait_for_text(&mut self, text: &str) {
        self.wait_until(text, |running| running.output().contains(text));
    }

    /// Waits for the end, and returns the exit code, or `None` after a fatal signal.
    #[track_caller]
    pub fn wait(&mut self) -> Option<i32> {
        assert!(eventually(|| self.has_ended()), "no end\n{}", self.output());
        self.child.wait().unwrap().code()
    }

    /// Sends SIGINT, as Ctrl-C does, and waits for the end.
    #[track_caller]
    pub fn interrupt(&mut self) -> Option<i32> {
        assert!(!self.has_ended(), "it ended early\n{}", self.output());
        processes::signal(self.id(), Signal::INT);
        self.wait()
    }

    /// Sends SIGKILL, and clears away the shared memory and targets that an afl-fuzz then leaves.
    pub fn kill(&mut self) {
        let pid = self.id();
        for segment in processes::segments(pid) {
            // The segment lasts until its last user has gone.
            let _ = Command::new("ipcrm").args(["-m", &segment]).output();
        }
        // Those of the main thread are the fork servers; trials are another thread's.
        let servers = processes::children_of_thread(pid, pid);
        self.child.kill().unwrap();
        self.child.wait().unwrap();
        // A persistent target would stay behind in its server's group, stopped for ever.
        for server in servers {
            let _ = kill_process_group(processes::to_pid(server), Signal::KILL);
        }
    }
}

impl Drop for Running {
    fn drop(&mut self) {
        if !self.has_ended() {
            // SIGTERM lets afl-fuzz end its target and free its shared memory.
            processes::signal(self.id(), Signal::TERM);
            if !eventually(|| self.has_ended()) {
                self.kill();
            }
        }
    }
}
