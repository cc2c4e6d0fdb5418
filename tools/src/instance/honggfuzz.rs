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
use std::collections::{HashMap, HashSet};
use std::fs;
use std::path::PathBuf;
use std::process::Command;
use std::time::{Duration, Instant};

const MIN_REST: Duration = Duration::from_millis(200);
/// After a look at its folders, rest this many times as long as that took.
const REST_FACTOR: u32 = 100;
const MAX_TOKEN_BYTES: usize = 128;
/// honggfuzz takes inputs of this size at least, and aborts on an import that is longer than it takes.
const DEFAULT_INPUT_BYTES: usize = 8192;
/// A file that is younger may still be being written.
const SETTLING_TIME: Duration = Duration::from_secs(1);
/// The first is in every program that is linked to libhfuzz, the second in those with its loop.
const INSTRUMENTED_MARK: &[u8] = b"HFUZZ_THREAD_NO";
const PERSISTENT_MARK: &[u8] = b"_LIBHFUZZ_PERSISTENT_BINARY_SIGNATURE_";
/// In the lines that it prints for each find and each crash.
const ROUTINE: [&str; 5] = [
    "Sz:",
    "input file:",
    "imported",
    "Crash: saved as",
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
    /// The signals, places and stacks of the faults that are saved, as its file names give them.
    saved_kinds: HashSet<String>,
}

/// What honggfuzz has printed so far.
#[derive(Debug, Default, PartialEq)]
struct Progress {
    is_past_seeds: bool,
    /// Without a limit of ours, it chooses one as it ends the seeds.
    max_input_bytes: Option<usize>,
    /// It prints this only at its end.
    execs: u64,
}

impl Progress {
    fn note(&mut self, line: &str) {
        let after = |words: &str| line.split_once(words)?.1.split(' ').next()?.parse().ok();
        self.is_past_seeds |= line.contains("Entering phase 3/3") || line.contains("phase: Static");
        self.max_input_bytes = after("Setting maximum input size to ").or(self.max_input_bytes);
        self.execs = after("Summary iterations:").map_or(self.execs, |count: usize| count as u64);
    }
}

pub fn fuzz(run: &mut Run, begin: Begin) -> Result<()> {
    let mut honggfuzz = Honggfuzz {
        seeds: WorkFolder::empty(run, "seeds")?,
        imports: WorkFolder::empty(run, "imports")?,
        finds: WorkFolder::empty(run, "finds")?,
        crashes: WorkFolder::kept(run, "crashes")?,
        origins: HashMap::new(),
        saved_kinds: HashSet::new(),
    };
    let mut process = EngineProcess::start(honggfuzz.command(run)?)?;
    let (mut rest, mut progress) = (MIN_REST, Progress::default());
    loop {
        let has_failed = run.cancel().sleep(rest).is_ok() && process.has_ended()?;
        let (is_last, began) = (has_failed || run.is_over(), Instant::now());
        if is_last {
            process.end()?;
        }
        process.read(&run.context, |line| {
            progress.note(line);
            ROUTINE.iter().any(|words| line.contains(words))
        });
        honggfuzz.collect(run, progress.execs, is_last)?;
        if has_failed {
            bail!("honggfuzz has ended: {}", process.last_words());
        } else if is_last {
            return Ok(());
        }
        // Its seeds are mostly our harvest, so the time for running them counts as fuzzing.
        if progress.is_past_seeds || run.folder.statistics.execs() > 0 {
            begin(run)?;
        }
        if progress.is_past_seeds {
            let max_bytes = run.max_len.or(progress.max_input_bytes);
            honggfuzz.import(run, max_bytes.unwrap_or(DEFAULT_INPUT_BYTES))?;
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
        // It takes a crashing input with new edges for a find, and only `--save_all` tells us which.
        command.args([
            "--save_all",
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
        // It saves a fault before it saves the same input as a find, so the finds are listed first.
        let finds = self.finds.new_files();
        let failing = self.collect_faults(run, is_last)?;
        for (_, input) in finds {
            if !failing.contains(&digest(&input)) {
                (run.folder).add_find(&input, self.origin(&input), has_new_edges)?;
            }
        }
        Ok(())
    }

    /// Saves the first fault of each kind, and returns the digests of all recent ones.
    fn collect_faults(&mut self, run: &mut Run, is_last: bool) -> Result<HashSet<u64>> {
        let mut failing = HashSet::new();
        for path in files::children(&self.crashes.path) {
            let age = path.metadata()?.modified()?.elapsed().unwrap_or_default();
            let input = read_input(&path)?;
            failing.insert(digest(&input));
            if age < SETTLING_TIME && !is_last {
                continue;
            }
            let name = path.file_name().unwrap_or_default().to_string_lossy();
            let kind = name.split(".INSTR.").next().unwrap_or_default();
            let fault = match kind.starts_with("SIGVTALRM") {
                true => Fault::Hang,
                false => Fault::Crash,
            };
            if self.saved_kinds.insert(kind.to_owned()) {
                run.folder.add_fault(fault, &input, self.origin(&input))?;
            }
            fs::remove_file(&path)?;
        }
        Ok(failing)
    }

    fn import(&mut self, run: &mut Run, max_bytes: usize) -> Result<()> {
        for import in run.siblings.fetch(&run.folder) {
            let input = import.input;
            if input.len() <= max_bytes
                && self.origins.insert(digest(&input), import.origin).is_none()
            {
                self.imports.add(&input)?;
            }
        }
        Ok(())
    }

    fn origin(&self, input: &[u8]) -> &str {
        (self.origins.get(&digest(input))).map_or("op:honggfuzz", String::as_str)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_log_tells_how_long_an_import_may_be() {
        let mut progress = Progress::default();
        for line in [
            "Setting maximum input size to 10240 bytes (previously 228816 bytes)",
            "Entering phase 3/3: Dynamic Main (Feedback Driven Mode)",
            "Summary iterations:512 time:1 speed:512",
        ] {
            progress.note(line);
        }
        let expected = Progress {
            is_past_seeds: true,
            max_input_bytes: Some(10240),
            execs: 512,
        };
        assert_eq!(progress, expected);
    }
}
