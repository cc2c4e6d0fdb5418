//! How to start a libFuzzer harness, with or without the library of `hook.c`.

use crate::exec;
use crate::instance::Run;
use anyhow::{Context as _, Result, ensure};
use fuzzpilot_base::environment::Environment;
use fuzzpilot_base::process;
use fuzzpilot_campaign::target::Target;
use object::{Object, ObjectSymbol};
use std::ffi::{OsStr, OsString};
use std::fs::File;
use std::os::fd::OwnedFd;
use std::os::unix::net::UnixStream;
use std::process::Command;

const MUTATOR: &[u8] = include_bytes!(concat!(env!("OUT_DIR"), "/mutator.so"));
const PAUSE: &[u8] = include_bytes!(concat!(env!("OUT_DIR"), "/pause.so"));
const HOOKS: [&str; 2] = ["LLVMFuzzerCustomMutator", "LLVMFuzzerCustomCrossOver"];
const SANITIZER_VARIABLES: [&str; 4] = [
    "ASAN_OPTIONS",
    "MSAN_OPTIONS",
    "TSAN_OPTIONS",
    "UBSAN_OPTIONS",
];
/// A leak would end libFuzzer again and again, so the queue is checked for leaks beside the campaign.
const SANITIZER_OPTIONS: &str = "symbolize=0:detect_leaks=0:verify_asan_link_order=0";

/// Which of libFuzzer's optional functions the preloaded library supplies.
#[derive(Clone, Copy)]
pub enum Hook {
    Mutator,
    Pause,
}

/// The harness, with its environment for each way to run it.
pub struct Harness {
    target: Target,
    plain: Environment,
    /// In the order of [`Hook`]. The files must stay open.
    hooked: [(Environment, File); 2],
    /// Flags that the user's own override.
    defaults: Vec<String>,
}

impl Harness {
    pub fn new(run: &Run) -> Result<Self> {
        let target = exec::runnable(run.target().clone())?;
        let mut plain = run.environment();
        for name in SANITIZER_VARIABLES {
            let mut options = OsString::from(exec::default_options(name, &target).join(":") + ":");
            options.push(plain.remove(OsStr::new(name)).unwrap_or_default());
            options.push(format!(":{SANITIZER_OPTIONS}"));
            plain.insert(name.into(), options);
        }
        // Naming a panic's frames can take longer than the time limit, and triage does it anyway.
        plain.insert("RUST_BACKTRACE".into(), "0".into());
        let with_hook = |library: &[u8], options: &str| {
            let mut environment = plain.clone();
            for name in SANITIZER_VARIABLES {
                environment.entry(name.into()).or_default().push(options);
            }
            environment.insert("FPCTL_HOOK".into(), "1".into());
            exec::preload(library, &mut environment).map(|file| (environment, file))
        };
        let hooked = [
            with_hook(MUTATOR, ":abort_on_error=1")?,
            with_hook(PAUSE, "")?,
        ];
        let memory = run
            .target()
            .address_space_mb
            .map(|mb| format!("-rss_limit_mb={mb}"));
        let max_len = run.max_len.map(|bytes| format!("-max_len={bytes}"));
        Ok(Self {
            // libFuzzer measures the memory itself, and a sanitizer cannot start under a limit.
            target: Target {
                address_space_mb: None,
                ..target
            },
            plain,
            hooked,
            defaults: memory.into_iter().chain(max_len).collect(),
        })
    }

    /// Fails, with the reason, unless the loader would let a library supply both functions.
    pub fn check_hooks(&self) -> Result<()> {
        let program = exec::read_program(&self.target)?;
        let file = object::File::parse(&*program).context("the harness is no ELF file")?;
        for hook in HOOKS {
            let is_it = |symbol: &object::Symbol| symbol.name() == Ok(hook);
            let mut symbols = file.symbols().chain(file.dynamic_symbols()).filter(is_it);
            ensure!(
                symbols.all(|it| it.is_undefined()),
                "the harness has its own {hook}"
            );
            ensure!(
                file.dynamic_symbols().any(|symbol| is_it(&symbol)),
                "the harness was linked so that no library can supply {hook}: link it with -pie"
            );
        }
        Ok(())
    }

    /// Of two flags the later counts, so the user's stand between `defaults` and `required`.
    pub fn command(&self, hook: Option<Hook>, defaults: &[String], required: &[String]) -> Command {
        let environment = hook.map_or(&self.plain, |hook| &self.hooked[hook as usize].0);
        let mut command = process::command(&self.target.path, environment);
        let args = &self.target.args;
        let is_last = |word: &String| word.starts_with("-ignore_remaining_args");
        let (flags, rest) = args.split_at(args.iter().position(is_last).unwrap_or(args.len()));
        command
            .args(defaults)
            .args(&self.defaults)
            .args(flags)
            .args(required)
            .args(rest);
        command
    }
}

/// Gives the command the socket that its hook talks through, and returns our end.
pub fn connect(command: &mut Command) -> Result<UnixStream> {
    let (ours, theirs) = UnixStream::pair()?;
    command.stdin(OwnedFd::from(theirs));
    Ok(ours)
}
