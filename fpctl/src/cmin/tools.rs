//! Runs afl-showmap and afl-cmin on the staged inputs, and leaves no process behind.

use super::stage::{Input, Stage};
use super::target::Target;
use crate::terminal::{self, Interrupt};
use anyhow::{Context, Result, bail, ensure};
use fuzzpilot_base::process::{Supervised, kill_marked};
use fuzzpilot_campaign::afl::abort;
use indicatif::ProgressBar;
use memchr::memmem;
use rustix::process::{Pid, Signal, kill_process_group, test_kill_process_group};
use std::ffi::OsStr;
use std::fs::{self, File};
use std::path::{Path, PathBuf};
use std::process::{Command, ExitStatus, Stdio};
use std::time::{Duration, Instant};
use std::{io, thread};

/// Marks all that the tools start, with the stage's folder as its value.
const MARK: &str = "FPCTL_CMIN";
const MAP_SIZE: &str = "AFL_MAP_SIZE";
const DEFAULT_MAP_SIZE: u32 = 1 << 16;
const POLL_INTERVAL: Duration = Duration::from_millis(10);
/// For afl-showmap to remove its shared memory and its input file.
const GRACE: Duration = Duration::from_secs(1);

/// A file of edges for each input, which is empty if the run did not count.
pub struct Maps(PathBuf);

impl Maps {
    pub fn has(&self, input: &Input) -> bool {
        fs::metadata(self.0.join(&input.name)).is_ok_and(|file| file.len() > 0)
    }

    /// The numbers differ between versions of AFL++, but each stands for one edge.
    pub fn edges(&self, input: &Input) -> io::Result<Vec<u64>> {
        let map = fs::read_to_string(self.0.join(&input.name))?;
        Ok(map.lines().filter_map(|line| line.parse().ok()).collect())
    }
}

pub struct Tools<'a> {
    target: &'a Target,
    stage: &'a Stage,
    interrupt: &'a Interrupt,
    program: PathBuf,
    /// Where the target finds each input, unless that is standard input.
    input_file: Option<PathBuf>,
    bar: ProgressBar,
}

impl<'a> Tools<'a> {
    pub fn new(target: &'a Target, stage: &'a Stage, interrupt: &'a Interrupt) -> Result<Self> {
        let program = &target.program;
        let names_input = (target.args.iter()).any(|word| word.to_string_lossy().contains("@@"));
        let input_file = match &program.input_file {
            Some(file) => {
                let (folder, name) = (file.parent().zip(file.file_name()))
                    .with_context(|| format!("the campaign's -f {file:?} names no file"))?;
                Some(stage.plain_name_for(folder, "folder")?.join(name))
            }
            None => {
                names_input.then(|| stage.path(&super::output::plain(&program.input_name("input"))))
            }
        };
        Ok(Self {
            target,
            stage,
            interrupt,
            program: stage.plain_name_for(&program.path, "target")?,
            input_file,
            bar: terminal::progress_bar(0),
        })
    }

    /// Those of crashes and hangs are empty.
    pub fn maps_of_sound_inputs(&self, count: usize) -> Result<Maps> {
        self.bar.set_message("running the inputs");
        self.replay(&self.stage.inputs(), count, &[])
    }

    /// The other faulty inputs hang.
    pub fn count_crashes(&self, faulty: &[Input]) -> Result<usize> {
        self.bar.set_message("telling crashes from hangs");
        let with_crashes = [("AFL_CMIN_ALLOW_ANY", "1")];
        let maps = self.replay(&self.stage.faulty(), faulty.len(), &with_crashes)?;
        Ok(faulty.iter().filter(|input| maps.has(input)).count())
    }

    /// The folder of afl-cmin's choice.
    pub fn choose(&self, count: usize) -> Result<PathBuf> {
        self.bar.set_length(count as u64);
        self.bar.set_message("kept by afl-cmin so far");
        let chosen = self.stage.path("chosen");
        let mut command = self.command(&self.target.afl_cmin);
        // afl-cmin first tries the target with no fork server. AFL++ 4.40c's libFuzzer driver would
        // then stop to wait for a second input, which afl-cmin takes for a lack of instrumentation.
        command.env("AFL_FUZZER_LOOPCOUNT", "1");
        if !self.target.environment.contains_key(OsStr::new(MAP_SIZE)) && self.has_small_map()? {
            command.env(MAP_SIZE, DEFAULT_MAP_SIZE.to_string());
        }
        self.add_arguments(&mut command, "-f", &self.stage.inputs(), &chosen);
        let (status, log) = self.run(command, &chosen)?;
        if !status.success() {
            bail!("afl-cmin failed: {}", cause(&log, status));
        }
        Ok(chosen)
    }

    fn replay(&self, inputs: &Path, count: usize, variables: &[(&str, &str)]) -> Result<Maps> {
        let maps = inputs.with_extension("maps");
        if count == 0 {
            return Ok(Maps(maps));
        }
        self.bar.set_length(count as u64);
        let mut command = self.command(&self.target.afl_cmin.with_file_name("afl-showmap"));
        // `-Z` and `-H` are what afl-cmin itself uses.
        command.args(["-Z", "-e"]).envs(variables.iter().copied());
        self.add_arguments(&mut command, "-H", inputs, &maps);
        // The exit code tells only how the last input ended.
        let (status, log) = self.run(command, &maps)?;
        ensure!(
            count_files(&maps) == count,
            "afl-showmap failed ({}): build the target with afl-clang-fast, and give a \
             libFuzzer-style harness no @@",
            cause(&log, status)
        );
        Ok(Maps(maps))
    }

    /// Under AFL++ 4.40c a persistent target clears a map of the usual size, and so crashes in the
    /// smaller one that afl-cmin would give it.
    fn has_small_map(&self) -> Result<bool> {
        const QUESTION: &str = "AFL_DUMP_MAP_SIZE";
        if memmem::find(&self.target.program.read()?, QUESTION.as_bytes()).is_none() {
            return Ok(false);
        }
        let mut command = self.command(&self.program);
        command.env(QUESTION, "1");
        let (_, answer) = self.run(command, &self.stage.path("none"))?;
        let size = answer.lines().find_map(|line| line.parse::<u32>().ok());
        Ok(size.is_some_and(|size| size < DEFAULT_MAP_SIZE))
    }

    fn command(&self, program: &Path) -> Command {
        let mut command = Command::new(program);
        command.env_clear().envs(&self.target.environment);
        command
    }

    /// The tools differ only in the flag that names the target's input file.
    fn add_arguments(&self, command: &mut Command, file_flag: &str, inputs: &Path, output: &Path) {
        command.args(&self.target.flags);
        if let Some(file) = &self.input_file {
            command.arg(file_flag).arg(file);
        }
        command.arg("-i").arg(inputs).arg("-o").arg(output);
        command.arg("--").arg(&self.program).args(&self.target.args);
    }

    /// Returns how it ended, and what it printed. The files in `output` show its progress.
    fn run(&self, mut command: Command, output: &Path) -> Result<(ExitStatus, String)> {
        let (log, mark) = (self.stage.path("log"), self.stage.path(""));
        let printed = File::create(&log)?;
        command
            .env(MARK, &mark)
            .current_dir(&self.target.program.working_folder)
            .stdin(Stdio::null())
            .stdout(printed.try_clone()?)
            .stderr(printed);

        let mut process = Supervised::spawn(&mut command)
            .with_context(|| format!("cannot start {:?}", command.get_program()))?;
        let status = self.wait(&mut process, output);
        // A persistent target may be left stopped, and any target may have forked.
        kill_marked(format!("{MARK}={}", mark.display()).as_bytes());
        Ok((status?, String::from_utf8_lossy(&fs::read(log)?).into()))
    }

    fn wait(&self, process: &mut Supervised, output: &Path) -> Result<ExitStatus> {
        self.bar.set_position(0);
        let mut last_count = Instant::now();
        while !self.interrupt.has_come() {
            if let Some(status) = process.try_wait()? {
                return Ok(status);
            }
            if !self.bar.is_hidden() && last_count.elapsed() > Duration::from_secs(1) {
                self.bar.set_position(count_files(output) as u64);
                last_count = Instant::now();
            }
            thread::sleep(POLL_INTERVAL);
        }
        // afl-cmin is a script, which would pass no signal on.
        let group = Pid::from_raw(process.id() as i32).context("a child has no process id")?;
        let _ = kill_process_group(group, Signal::TERM);
        process.end(GRACE)?;
        let deadline = Instant::now() + GRACE;
        while test_kill_process_group(group).is_ok() && Instant::now() < deadline {
            thread::sleep(POLL_INTERVAL);
        }
        bail!("interrupted")
    }
}

impl Drop for Tools<'_> {
    fn drop(&mut self) {
        self.bar.finish_and_clear();
    }
}

fn count_files(folder: &Path) -> usize {
    fs::read_dir(folder).map_or(0, Iterator::count)
}

fn cause(log: &str, status: ExitStatus) -> String {
    let lines = || log.lines().map(str::trim).filter(|line| !line.is_empty());
    let error = lines().rfind(|line| line.to_lowercase().contains("error"));
    let last_line = error.or_else(|| lines().next_back());
    abort::reason(log)
        .or(last_line.map(|line| console::strip_ansi_codes(line).into()))
        .unwrap_or(status.to_string())
}
