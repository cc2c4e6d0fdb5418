//! Runs afl-showmap and afl-cmin on copies of the inputs, as afl-cmin writes into the folder that it reads.

use crate::engines::afl::{Tools, is_plain};
use crate::{Context, exec};
use anyhow::{Context as _, Result, bail, ensure};
use fuzzpilot_base::files::children;
use fuzzpilot_base::process;
use fuzzpilot_base::text::without_colours;
use fuzzpilot_campaign::afl::abort;
use fuzzpilot_campaign::target::Target;
use memchr::memmem;
use sha2::{Digest, Sha256};
use std::collections::HashSet;
use std::ffi::OsStr;
use std::fs::{self, File};
use std::io::{self, ErrorKind};
use std::path::{Path, PathBuf};
use std::process::ExitStatus;
use std::time::Duration;

/// What afl-fuzz allows without `-t`.
const AFL_TIMEOUT: Duration = Duration::from_secs(1);
/// The binary-only modes that afl-cmin lacks. Its `-A` means something else.
const MISSING_MODES: &[u8] = b"AWXY";
const MAP_SIZE: &str = "AFL_MAP_SIZE";
const DEFAULT_MAP_SIZE: u32 = 1 << 16;
/// The least hit count of each of AFL++'s classes.
const COUNT_CLASSES: [u8; 8] = [1, 2, 3, 4, 8, 16, 32, 128];

/// One distinct input.
pub struct Input {
    /// The name of its copy, and of its map.
    name: String,
    pub original: PathBuf,
}

/// One minimisation, in the tools' temporary folder.
pub struct Cmin<'a> {
    tools: Tools<'a>,
    target: &'a Target,
    context: &'a Context,
}

/// Refuses a target that afl-cmin cannot run.
pub fn check_target(target: &Target) -> Result<()> {
    if let Some(mode) = target.afl.flags_among(MISSING_MODES).first() {
        let letter = char::from(mode.letter);
        bail!("afl-cmin lacks afl-fuzz's -{letter} mode");
    }
    // The awk version puts each argument in single quotes, and hands the line to a shell.
    if let Some(word) = target.args.iter().find(|word| word.contains('\'')) {
        bail!(
            "afl-cmin cannot pass on the single quote in {word:?}: write the argument without it"
        );
    }
    if let Some(name) = target.input_file.as_deref().and_then(Path::file_name) {
        ensure!(
            is_plain(name.as_ref()),
            "afl-cmin cannot write to {name:?}: give -f a name of letters, digits and dots"
        );
    }
    Ok(())
}

impl<'a> Cmin<'a> {
    pub fn new(
        target: &'a Target,
        timeout: Option<Duration>,
        context: &'a Context,
    ) -> Result<Self> {
        check_target(target)?;
        // Twice, so that an entry which was just within the limit is not lost to a busy machine.
        let timeout = timeout.unwrap_or(target.timeout.unwrap_or(AFL_TIMEOUT) * 2);
        let tools = Tools::new("afl-cmin", target, timeout, context)?;
        Ok(Self {
            tools,
            target,
            context,
        })
    }

    pub fn copy_of(&self, input: &Input) -> PathBuf {
        self.tools.path("inputs").join(&input.name)
    }

    /// Copies the inputs to the temporary folder, and returns them with the smallest first.
    pub fn copy_in(&self, originals: Vec<PathBuf>) -> Result<Vec<Input>> {
        fs::create_dir(self.tools.path("inputs"))?;
        let mut inputs = Vec::new();
        for (index, original) in originals.into_iter().enumerate() {
            self.context.cancel.check()?;
            let name = format!("{index:08}");
            let input = Input { name, original };
            let copy = self.copy_of(&input);
            // Not `fs::copy`, which would hand on a read-only mode.
            match File::open(&input.original)
                .and_then(|mut file| io::copy(&mut file, &mut File::create(&copy)?))
            {
                // A running afl-fuzz rewrites the entries that it trims.
                Ok(0) => fs::remove_file(&copy)?,
                Err(cause) if cause.kind() == ErrorKind::NotFound => {}
                Err(cause) => return Err(cause).context(format!("cannot copy to {copy:?}")),
                Ok(size) => inputs.push((size, input)),
            }
        }
        inputs.sort_by_key(|&(len, _)| len);
        Ok(inputs.into_iter().map(|(_, input)| input).collect())
    }

    /// Returns the inputs that run to their end, and those that crash or hang.
    pub fn set_faulty_aside(&self, inputs: Vec<Input>) -> Result<(Vec<Input>, Vec<Input>)> {
        self.replay("running the inputs", "inputs", inputs.len(), None)?;
        let has_passed = |input: &Input| self.has_map("inputs", input);
        let (passing, faulty): (_, Vec<Input>) = inputs.into_iter().partition(has_passed);
        let aside = self.tools.path("faulty");
        fs::create_dir(&aside)?;
        for input in &faulty {
            fs::rename(self.copy_of(input), aside.join(&input.name))?;
        }
        Ok((passing, faulty))
    }

    /// How many of the faulty inputs crash. The others hang.
    pub fn count_crashes(&self, faulty: &[Input]) -> Result<usize> {
        let switch = Some("AFL_CMIN_ALLOW_ANY");
        self.replay("telling crashes from hangs", "faulty", faulty.len(), switch)?;
        let crashes = faulty.iter().filter(|input| self.has_map("faulty", input));
        Ok(crashes.count())
    }

    /// Returns the inputs that afl-cmin chooses, and the others.
    pub fn choose(&mut self, passing: Vec<Input>) -> Result<(Vec<Input>, Vec<Input>)> {
        // afl-cmin's first run includes the target's start. None of these inputs hangs.
        self.tools
            .lengthen_timeout(exec::longest_start(self.target));
        let [inputs, chosen] = ["inputs", "chosen"].map(|name| self.tools.path(name));
        let mut command = self.tools.command("afl-cmin", b"", &inputs, &chosen);
        // afl-cmin first tries the target with no fork server. AFL++ 4.40c's libFuzzer driver would
        // then stop to wait for a second input, which afl-cmin takes for a lack of instrumentation.
        command.env("AFL_FUZZER_LOOPCOUNT", "1");
        if !self.tools.environment.contains_key(OsStr::new(MAP_SIZE)) && self.has_small_map()? {
            command.env(MAP_SIZE, DEFAULT_MAP_SIZE.to_string());
        }
        let (task, total) = ("kept by afl-cmin so far", passing.len());
        let kept = || children(&chosen).count();
        let report = || self.context.progress(task, kept(), total);
        let (status, log) = self.tools.run(&mut command, report)?;
        if !status.success() {
            let failure = format!("afl-cmin failed: {}", cause(&log, status));
            return self.choose_by_counts(passing).context(failure);
        }
        // afl-cmin.py may name its copies by their hashes.
        let digest = |file: PathBuf| fs::read(file).map(Sha256::digest).ok();
        let contents: HashSet<_> = children(&chosen).filter_map(digest).collect();
        let is_chosen =
            |input: &Input| digest(self.copy_of(input)).is_some_and(|it| contents.contains(&it));
        Ok(passing.into_iter().partition(is_chosen))
    }

    /// afl-cmin replaces `ASAN_OPTIONS`, so it cannot run every target that afl-showmap has just run.
    /// This keeps the smallest input for each edge and class of hit count, which is a few more.
    fn choose_by_counts(&self, passing: Vec<Input>) -> Result<(Vec<Input>, Vec<Input>)> {
        let [inputs, maps] = ["inputs", "counts"].map(|name| self.tools.path(name));
        let mut command = self.tools.command("afl-showmap", b"rq", &inputs, &maps);
        self.tools.run(&mut command, || ())?;
        let (mut seen, mut kept, mut others) = (HashSet::new(), Vec::new(), Vec::new());
        for input in passing {
            let (known, map) = (seen.len(), fs::read_to_string(maps.join(&input.name))?);
            seen.extend(map.lines().filter_map(|line| {
                let (edge, count) = line.split_once(':')?;
                let count: u8 = count.parse().ok()?;
                Some((
                    edge.to_owned(),
                    COUNT_CLASSES.partition_point(|&it| it <= count),
                ))
            }));
            match seen.len() > known {
                true => kept.push(input),
                false => others.push(input),
            }
        }
        Ok((kept, others))
    }

    /// The numbers differ between versions of AFL++, but each stands for one edge.
    pub fn edges(&self, input: &Input) -> io::Result<Vec<u64>> {
        let map = fs::read_to_string(self.maps("inputs").join(&input.name))?;
        Ok(map.lines().filter_map(|line| line.parse().ok()).collect())
    }

    fn maps(&self, folder: &str) -> PathBuf {
        self.tools.path(folder).with_extension("maps")
    }

    /// afl-showmap leaves an empty map for a run that it rejects, such as a hang.
    fn has_map(&self, folder: &str, input: &Input) -> bool {
        fs::metadata(self.maps(folder).join(&input.name)).is_ok_and(|file| file.len() > 0)
    }

    fn replay(&self, task: &str, folder: &str, count: usize, switch: Option<&str>) -> Result<()> {
        if count == 0 {
            return Ok(());
        }
        let (inputs, maps) = (self.tools.path(folder), self.maps(folder));
        // `-Z` is what afl-cmin itself uses.
        let mut command = self.tools.command("afl-showmap", b"Ze", &inputs, &maps);
        command.envs(switch.map(|name| (name, "1")));
        let report = || self.context.progress(task, children(&maps).count(), count);
        // The exit code tells only how the last input ended.
        let (status, log) = self.tools.run(&mut command, report)?;
        ensure!(
            children(&maps).count() == count,
            "afl-showmap failed ({}): build the target with afl-clang-fast, and give a libFuzzer-style harness no @@",
            cause(&log, status)
        );
        Ok(())
    }

    /// Under AFL++ 4.40c a persistent target clears a map of the usual size, and so crashes in the
    /// smaller one that afl-cmin would give it.
    fn has_small_map(&self) -> Result<bool> {
        const QUESTION: &str = "AFL_DUMP_MAP_SIZE";
        if memmem::find(&fs::read(&self.tools.program)?, QUESTION.as_bytes()).is_none() {
            return Ok(false);
        }
        let mut command = process::command(&self.tools.program, &self.tools.environment);
        let (_, answer) = self.tools.run(command.env(QUESTION, "1"), || ())?;
        let size = answer.lines().find_map(|line| line.parse::<u32>().ok());
        Ok(size.is_some_and(|size| size < DEFAULT_MAP_SIZE))
    }
}

fn cause(log: &str, status: ExitStatus) -> String {
    let lines = || log.lines().map(str::trim).filter(|line| !line.is_empty());
    let error = lines().rfind(|line| line.to_lowercase().contains("error"));
    let last_line = error.or_else(|| lines().next_back());
    abort::reason(log)
        .or(last_line.map(without_colours))
        .unwrap_or(status.to_string())
}
