//! honggfuzz, started with our tokens and harvest. Its finds and crashes are copied as they come.

use super::engine_process::EngineProcess;
use super::folder::{Fault, digest, read_input};
use super::work_folder::WorkFolder;
use super::{Begin, Run};
use crate::engines::requirements;
use crate::exec;
use anyhow::{Result, bail};
use fuzzpilot_base::{files, process};
use fuzzpilot_campaign::engine::Engine;
use fuzzpilot_campaign::target::PLACEHOLDER;
use memchr::memmem;
use std::collections::HashMap;
use std::path::PathBuf;
use std::process::Command;
use std::time::{Duration, Instant};

const MIN_REST: Duration = Duration::from_millis(200);
/// After a look at its folders, rest this many times as long as that took.
const REST_FACTOR: u32 = 100;
const MAX_TOKEN_BYTES: usize = 128;
/// The first is in every program that is linked to libhfuzz, the second in those with its loop.
const INSTRUMENTED_MARK: &[u8] = b"HFUZZ_THREAD_NO";
const PERSISTENT_MARK: &[u8] = b"_LIBHFUZZ_PERSISTENT_BINARY_SIGNATURE_";
/// In the lines that it prints for each find and each crash.
const ROUTINE: [&str; 5] = [
    "Sz:",
    "input file:",
    "imported",
    "Crash (dup)",
    "Persistent mode: ",
];
/// The places of these figures in a line of its `--statsfile`.
const EXECS: usize = 2;
const EDGES: [usize; 2] = [7, 8];

struct Honggfuzz {
    seeds: WorkFolder,
    /// honggfuzz tries and removes whatever appears here.
    imports: WorkFolder,
    finds: WorkFolder,
    crashes: WorkFolder,
    /// By their digests, where the inputs that we gave it came from.
    origins: HashMap<u64, String>,
}

pub fn fuzz(run: &mut Run, begin: Begin) -> Result<()> {
    let mut honggfuzz = Honggfuzz {
        seeds: WorkFolder::empty(run, "seeds")?,
        imports: WorkFolder::empty(run, "imports")?,
        finds: WorkFolder::empty(run, "finds")?,
        crashes: WorkFolder::kept(run, "crashes")?,
        origins: HashMap::new(),
    };
    let mut process = EngineProcess::start(honggfuzz.command(run)?)?;
    let mut rest = MIN_REST;
    loop {
        let has_failed = run.cancel().sleep(rest).is_ok() && process.has_ended()?;
        let (is_last, began) = (has_failed || run.is_over(), Instant::now());
        if is_last {
            process.end()?;
        }
        let (mut is_past_seeds, mut execs) = (false, 0);
        process.read(&run.context, |line| {
            is_past_seeds |= line.contains("Entering phase 3/3") || line.contains("phase: Static");
            let summary = line.strip_prefix("Summary iterations:");
            execs =
                (summary.and_then(|rest| rest.split(' ').next()?.parse().ok())).unwrap_or(execs);
            ROUTINE.iter().any(|words| line.contains(words))
        });
        honggfuzz.collect(run, execs, is_last)?;
        if has_failed {
            bail!("honggfuzz has ended: {}", process.last_words());
        } else if is_last {
            return Ok(());
        } else if is_past_seeds {
            begin(run)?;
        }
        for import in run.siblings.fetch(&run.folder) {
            if honggfuzz
                .origins
                .insert(digest(&import.input), import.origin)
                .is_none()
            {
                honggfuzz.imports.add(&import.input)?;
            }
        }
        rest = MIN_REST.max(began.elapsed() * REST_FACTOR);
    }
}

impl Honggfuzz {
    fn statistics_file(&self) -> PathBuf {
        self.finds.path.with_file_name("statistics.csv")
    }

    fn command(&mut self, run: &Run) -> Result<Command> {
        let program = exec::read_program(run.target())?;
        let has = |mark: &[u8]| memmem::find(&program, mark).is_some();
        let is_instrumented = has(INSTRUMENTED_MARK);
        let is_persistent = has(PERSISTENT_MARK);
        let target = exec::standalone(run.target().clone())?;
        let kit = run.campaign.starter_kit(run.cancel());
        for path in &run.folder.queue {
            self.seeds.add(&read_input(path)?)?;
        }
        for (source, input) in &kit.inputs {
            self.origins
                .insert(digest(input), format!("fp:{source}:import"));
            self.seeds.add(input)?;
        }

        let environment = run.environment();
        let mut command = process::command(
            requirements::find(Engine::Honggfuzz, &environment)?,
            &environment,
        );
        let seconds = run.time_limit().as_secs_f64().ceil().to_string();
        command.args([
            "--threads",
            "1",
            "--verbose",
            "--tmout_sigvtalrm",
            "--timeout",
            &seconds,
        ]);
        let paths = [
            ("--input", Some(self.seeds.path.clone())),
            ("--output", Some(self.finds.path.clone())),
            ("--dynamic_input", Some(self.imports.path.clone())),
            ("--crashdir", Some(self.crashes.path.clone())),
            ("--workspace", Some(self.crashes.path.with_file_name(""))),
            ("--report", Some("/dev/null".into())),
            ("--statsfile", Some(self.statistics_file())),
            (
                "--dict",
                self.seeds
                    .write_dictionary(run, &kit.tokens, MAX_TOKEN_BYTES)?,
            ),
            ("--extension", target.extension.clone().map(Into::into)),
            (
                "--rlimit_as",
                target.address_space_mb.map(|mb| mb.to_string().into()),
            ),
            (
                "--max_file_size",
                run.max_len.map(|bytes| bytes.to_string().into()),
            ),
        ];
        for (flag, value) in paths {
            command.args(
                value
                    .iter()
                    .flat_map(|value| [flag.as_ref(), value.as_os_str()]),
            );
        }
        if !is_instrumented {
            run.context
                .warn("honggfuzz gets no coverage, as the target is not linked to libhfuzz");
            command.arg("--noinst");
        }
        command.args((target.reads_stdin() && !is_persistent).then_some("--stdin_input"));
        command.arg("--").arg(&target.path);
        let args = target
            .args
            .iter()
            .filter(|word| !is_persistent || *word != PLACEHOLDER);
        command.args(args.map(|word| word.replace(PLACEHOLDER, "___FILE___")));
        run.folder.statistics.figures().time_limit = run.time_limit();
        Ok(command)
    }

    /// `execs` is its count if it has printed one.
    fn collect(&mut self, run: &mut Run, execs: u64, is_last: bool) -> Result<()> {
        let tail = files::read_tail(&self.statistics_file(), 1024).unwrap_or_default();
        let tail = String::from_utf8_lossy(&tail);
        let line = tail
            .split_inclusive('\n')
            .rfind(|line| line.ends_with('\n'));
        let cells = Vec::from_iter(line.unwrap_or_default().split(',').map(str::trim));
        let cell = |at: usize| cells.get(at).and_then(|it| it.parse().ok()).unwrap_or(0);
        let edges: usize = EDGES.map(cell).iter().sum();
        let has_new_edges = {
            let mut figures = run.folder.statistics.figures();
            figures.execs = figures.execs.max(execs).max(cell(EXECS) as u64);
            let before = figures.edges;
            figures.edges = before.max(edges);
            edges > before
        };
        let origin = |input: &[u8]| {
            self.origins
                .get(&digest(input))
                .map_or("op:honggfuzz", String::as_str)
        };
        for (_, input) in self.finds.new_files() {
            run.folder.add_find(&input, origin(&input), has_new_edges)?;
        }
        for (path, input) in self.crashes.new_files() {
            let name = path.file_name().unwrap_or_default().to_string_lossy();
            let fault = if name.starts_with("SIGVTALRM") {
                Fault::Hang
            } else {
                Fault::Crash
            };
            run.folder.add_fault(fault, &input, origin(&input))?;
        }
        // While it runs, these files are how it knows which crashes it has had.
        if is_last {
            files::children(&self.crashes.path).try_for_each(std::fs::remove_file)?;
        }
        Ok(())
    }
}
