//! Hybrid solving: at a plateau, a SymCC build of the target turns branches that mutation cannot.

mod hand_over;

pub(crate) use hand_over::HandOver;

use crate::trials;
use fuzzpilot_base::cancel::Cancel;
use fuzzpilot_base::environment::{Environment, remove_prefixed, variable};
use fuzzpilot_base::process::{self, Capture, Child, ScratchFolder};
use fuzzpilot_campaign::afl::command::{find_target, program_in};
use fuzzpilot_campaign::afl::inputs::Kind;
use fuzzpilot_campaign::afl::queue;
use fuzzpilot_campaign::engine::Engine;
use fuzzpilot_campaign::target::Target;
use std::fs::{self, File};
use std::io;
use std::path::{Path, PathBuf};
use std::time::Duration;

/// A solver can take any amount of memory. SymCC's own helper allows it 90 s, too.
const MAX_MEMORY_MB: u64 = 8192;
pub const MAX_TIME: Duration = Duration::from_secs(90);
const MAX_SOLUTIONS: usize = 4096;
const MAX_SOLUTION_BYTES: u64 = 32 << 20;

/// The target's SymCC build, with a scratch folder for all of its runs.
pub struct Solver {
    target: Target,
    environment: Environment,
    working_folder: PathBuf,
    scratch: ScratchFolder,
}

/// What one run of the solver left.
pub struct Solved {
    /// Each takes another way at one of the input's branches.
    pub inputs: Vec<Vec<u8>>,
    /// What it printed, which may hold secrets.
    pub output: String,
}

impl Solver {
    /// `program` takes the arguments of `target`, and its input in the same way.
    pub fn new(program: &Path, target: &Target, caller: &Environment) -> io::Result<Self> {
        let path = find_target(&program_in(&target.working_folder, program), caller);
        let path = path.or(Some(target.working_folder.join(program)).filter(|it| it.is_file()));
        let missing =
            format!("there is no solver build {program:?}: build it, or correct its path");
        let mut target = target.with_build(&path.ok_or_else(|| io::Error::other(missing))?);
        if target.input_file.take().is_some() && !target.names_input() {
            return Err(io::Error::other(
                "the solver cannot share the file of -f: use @@",
            ));
        }
        if target.afl.engine == Engine::LibFuzzer {
            target.args.clear();
        }
        target.address_space_mb = Some(MAX_MEMORY_MB);
        let temp = variable(caller, "TMPDIR").unwrap_or("/tmp".into());
        let scratch = ScratchFolder::new_in(&Path::new(&temp).canonicalize()?)?;
        let mut environment = target.environment(caller);
        remove_prefixed(
            &mut environment,
            &["SYMCC_INPUT_FILE", "SYMCC_NO_SYMBOLIC_INPUT"],
        );
        environment.insert(scratch.mark().into(), "1".into());
        // These keep it from asking again about a branch, in a loop or in a later run.
        environment.insert("SYMCC_ENABLE_LINEARIZATION".into(), "1".into());
        environment.insert(
            "SYMCC_AFL_COVERAGE_MAP".into(),
            scratch.path().join("map").into(),
        );
        Ok(Self {
            working_folder: target.mirror_working_folder(&scratch.path().join("work"))?,
            target,
            environment,
            scratch,
        })
    }

    /// Once cancelled, it gives the solutions so far.
    pub fn solve(&self, input: &[u8], cancel: &Cancel) -> io::Result<Solved> {
        let file = self.scratch.path().join(self.target.input_name("input"));
        let folder = self.scratch.path().join("solutions");
        fs::write(&file, input)?;
        fs::create_dir_all(&folder)?;
        let words = self.target.words(&file);
        let mut command = process::command(&words[0], &self.environment);
        command.args(&words[1..]).current_dir(&self.working_folder);
        command.env("SYMCC_OUTPUT_DIR", &folder);
        match self.target.reads_stdin() {
            true => command.stdin(File::open(&file)?),
            false => command.env("SYMCC_INPUT_FILE", &file),
        };
        let mut child = Child::spawn(&mut command, Capture::Stderr)?;
        child.wait(cancel, |_| false)?;
        child.end(Duration::ZERO)?;
        let (mut files, mut bytes) = (queue::list(&folder, Kind::Corpus), 0);
        files.truncate(MAX_SOLUTIONS);
        files.retain(|file| {
            bytes += file.len;
            bytes <= MAX_SOLUTION_BYTES
        });
        let mut inputs = trials::read_each(&files);
        inputs.retain(|solution| solution != input);
        fs::remove_dir_all(&folder)?;
        Ok(Solved {
            inputs,
            output: child.output.text(),
        })
    }
}
