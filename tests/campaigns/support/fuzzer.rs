//! A running afl-fuzz, which ends when it is dropped.

use super::{Instance, messages_in, succeed};
use std::io::{self, Read, Write};
use std::process::{Child, Command, ExitStatus, Stdio};
use std::sync::{Arc, Mutex};
use std::thread::{self, JoinHandle};
use std::time::{Duration, Instant};

/// Only a failing test waits this long.
const DEADLINE: Duration = Duration::from_secs(60);
const POLL_INTERVAL: Duration = Duration::from_millis(40);

pub struct Fuzzer {
    pub instance: Instance,
    child: Child,
    /// Stdout and stderr together.
    output: Arc<Mutex<Vec<u8>>>,
    collector: JoinHandle<()>,
}

/// Whether `condition` came to hold before the deadline.
pub fn eventually(mut condition: impl FnMut() -> bool) -> bool {
    let deadline = Instant::now() + DEADLINE;
    while !condition() {
        if Instant::now() > deadline {
            return false;
        }
        thread::sleep(POLL_INTERVAL);
    }
    true
}

impl Fuzzer {
    pub fn start(command: &mut Command, instance: Instance) -> Self {
        let (mut reader, writer) = io::pipe().unwrap();
        command
            .stdin(Stdio::piped())
            .stdout(writer.try_clone().unwrap())
            .stderr(writer);
        let child = command
            .spawn()
            .unwrap_or_else(|cause| panic!("{command:?}: {cause}"));
        // Closes our copies of the pipe's writing end.
        command.stdout(Stdio::null()).stderr(Stdio::null());
        let output = Arc::new(Mutex::new(Vec::new()));
        let collected = Arc::clone(&output);
        let collector = thread::spawn(move || {
            let mut chunk = [0; 4096];
            while let Ok(len @ 1..) = reader.read(&mut chunk) {
                collected.lock().unwrap().extend_from_slice(&chunk[..len]);
            }
        });
        Self {
            instance,
            child,
            output,
            collector,
        }
    }

    pub fn output(&self) -> String {
        String::from_utf8_lossy(&self.output.lock().unwrap()).into_owned()
    }

    pub fn messages(&self) -> Vec<String> {
        messages_in(&self.output())
    }

    /// Fails if the fuzzer ends first.
    #[track_caller]
    pub fn wait_until(&mut self, what: &str, condition: impl Fn(&Self) -> bool) {
        let is_in_time = eventually(|| self.has_ended() || condition(self));
        assert!(
            is_in_time && !self.has_ended(),
            "waited in vain for {what}\n{}",
            self.describe()
        );
    }

    #[track_caller]
    pub fn wait_for_find(&mut self, word: &str) {
        let what = format!("a find of ours with {word:?}");
        self.wait_until(&what, |fuzzer| fuzzer.instance.has_our_find(word));
    }

    /// Waits for the log to say that the recipe went live.
    #[track_caller]
    pub fn wait_for_recipe(&mut self, name: &str) {
        self.wait_until(&format!("recipe {name}"), |fuzzer| {
            fuzzer.instance.has_gone_live(name)
        });
    }

    #[track_caller]
    pub fn wait_for_messages(&mut self, count: usize) {
        self.wait_until(&format!("{count} messages"), |fuzzer| {
            fuzzer.messages().len() >= count
        });
    }

    pub fn type_keys(&mut self, keys: &[u8]) {
        self.child.stdin.as_mut().unwrap().write_all(keys).unwrap();
    }

    /// Interrupts the fuzzer, as Ctrl-C does, and returns all of FuzzPilot's messages.
    #[track_caller]
    pub fn stop(&mut self) -> Vec<String> {
        succeed(&mut self.signal("INT"));
        self.wait_for_end()
    }

    /// Waits for an orderly end, and returns all of FuzzPilot's messages.
    #[track_caller]
    pub fn wait_for_end(&mut self) -> Vec<String> {
        eventually(|| self.has_ended() && self.collector.is_finished());
        let is_orderly = self.status().is_some_and(|status| status.success());
        assert!(is_orderly, "no orderly end\n{}", self.describe());
        self.messages()
    }

    /// `kill -9`, without leaking the fuzzer's shared memory or its target.
    pub fn kill(&mut self) {
        let pid = self.child.id().to_string();
        for segment in std::fs::read_to_string("/proc/sysvipc/shm")
            .unwrap()
            .lines()
        {
            if let [_key, id, _mode, _size, creator, ..] =
                segment.split_whitespace().collect::<Vec<_>>()[..]
                && creator == pid
            {
                // The segment lasts until its last user has gone.
                let _ = Command::new("ipcrm").args(["-m", id]).output();
            }
        }
        // Those of the main thread are the fork servers; trials are another thread's.
        let servers = std::fs::read_to_string(format!("/proc/{pid}/task/{pid}/children"));
        self.child.kill().unwrap();
        self.child.wait().unwrap();
        // A persistent target would stay behind in its server's group, stopped for ever.
        for server in servers.unwrap_or_default().split_whitespace() {
            let kill = ["-c", r#"kill -s KILL -- "-$0""#, server];
            let _ = Command::new("sh").args(kill).output();
        }
    }

    fn signal(&self, name: &str) -> Command {
        let mut command = Command::new("sh");
        command.args([
            "-c",
            r#"kill -s "$0" "$1""#,
            name,
            &self.child.id().to_string(),
        ]);
        command
    }

    fn status(&mut self) -> Option<ExitStatus> {
        self.child.try_wait().unwrap()
    }

    fn has_ended(&mut self) -> bool {
        self.status().is_some()
    }

    fn describe(&mut self) -> String {
        let (status, output) = (self.status(), self.output());
        let lines: Vec<&str> = output.lines().collect();
        let names: Vec<String> = self
            .instance
            .queue()
            .into_iter()
            .map(|(name, _)| name)
            .collect();
        format!(
            "exit: {status:?}\nmessages: {:#?}\nqueue: {names:#?}\n{}",
            self.messages(),
            lines[lines.len().saturating_sub(12)..].join("\n")
        )
    }
}

impl Drop for Fuzzer {
    fn drop(&mut self) {
        if !self.has_ended() {
            // SIGTERM lets afl-fuzz end its target too.
            let _ = self.signal("TERM").output();
            if !eventually(|| self.has_ended()) {
                self.kill();
            }
        }
    }
}
