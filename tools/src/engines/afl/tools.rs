//! Runs afl-showmap and afl-cmin on a target, in a scratch folder and without the model's key.

use crate::engines::requirements::is_libfuzzer;
use crate::{Context, settings};
use anyhow::{Context as _, Result};
use fuzzpilot_base::environment::Environment;
use fuzzpilot_base::process::{self, Capture, Child, ScratchFolder, find_program};
use fuzzpilot_campaign::afl::command::{AflCommand, BINARY_ONLY_FLAGS, Flag};
use fuzzpilot_campaign::engine::Engine;
use fuzzpilot_campaign::target::{PLACEHOLDER, Target};
use std::ffi::{OsStr, OsString};
use std::os::unix::fs::symlink;
use std::path::{Path, PathBuf, absolute};
use std::process::{Command, ExitStatus};
use std::time::Duration;
use std::{env, fs};

/// afl-showmap refuses less.
const MIN_TIMEOUT: Duration = Duration::from_millis(20);
const MAX_TIMEOUT: Duration = Duration::from_millis(i32::MAX as u64);
const PROGRESS_INTERVAL: Duration = Duration::from_secs(1);

/// AFL++'s tools, set up for one target, with a temporary folder for their files.
///
/// afl-cmin pastes paths into shell commands, so every path that they get is plain.
pub struct Tools<'a> {
    pub environment: Environment,
    /// The target's program, or a link to it.
    pub program: PathBuf,
    target: &'a Target,
    args: Vec<OsString>,
    /// Where the tools are installed.
    home: PathBuf,
    folder: ScratchFolder,
    /// Where the tools and the target run.
    working_folder: PathBuf,
    /// Where the target finds each input, unless that is standard input.
    input_file: Option<PathBuf>,
    timeout: Duration,
    context: &'a Context,
}

/// The tool beside afl-fuzz, or else the one on `PATH`. It has its afl-showmap beside it.
pub fn find_tool(name: &str, afl_fuzz: &Path, environment: &Environment) -> Result<PathBuf> {
    let names = [afl_fuzz.with_file_name(name), name.into()];
    let has_showmap = |path: &PathBuf| path.with_file_name("afl-showmap").is_file();
    let find = |name| find_program(name, environment).filter(has_showmap);
    let missing = || format!("cannot find {name}: install all of AFL++ (`apt install afl++`)");
    let path = names.into_iter().find_map(find).with_context(missing)?;
    Ok(absolute(path)?)
}

impl<'a> Tools<'a> {
    /// All tools come from the installation that has `needed`.
    pub fn new(
        needed: &str,
        target: &'a Target,
        timeout: Duration,
        context: &'a Context,
    ) -> Result<Self> {
        let mut environment = target.tool_environment(&settings::child_environment(context)?);
        let home = find_tool(needed, &target.afl.program, &environment)?.with_file_name("");
        // The Python version of afl-cmin takes the first afl-showmap on `PATH`. Other tools keep their
        // `PATH`, or a wrapper script that calls its namesake would call itself.
        if needed == "afl-cmin" {
            let path = environment.remove(OsStr::new("PATH")).unwrap_or_default();
            let folders = [home.clone()].into_iter().chain(env::split_paths(&path));
            environment.insert("PATH".into(), env::join_paths(folders)?);
        }
        // afl-cmin refuses /tmp as unsafe, but our folder there is private.
        environment.insert("AFL_ALLOW_TMP".into(), "1".into());

        let usual = Some(absolute(env::temp_dir())?).filter(|usual| is_plain(usual));
        let parent = usual.unwrap_or("/tmp".into());
        let folder = ScratchFolder::new_in(&parent)?;
        environment.insert(folder.mark().into(), "1".into());
        let processors = target.post_processing.iter();
        environment.extend(processors.map(|(name, value)| (name.into(), value.into())));
        let plain_name_for = |path: &Path, link_name: &str| {
            let link = folder.path().join(link_name);
            match is_plain(path) {
                true => Ok(path.to_owned()),
                false => symlink(path, &link).map(|()| link),
            }
        };
        // Without a file to run, libFuzzer would begin to fuzz.
        let is_libfuzzer = fs::read(&target.path).is_ok_and(|file| is_libfuzzer(&file));
        let mut args = Vec::from_iter(target.args.iter().map(OsString::from));
        args.extend((is_libfuzzer && !target.names_input()).then(|| PLACEHOLDER.into()));
        let input_file = match &target.input_file {
            _ if target.names_input() || is_libfuzzer => {
                let name = target.input_name("input");
                let name = name.replace(|letter| !is_plain_letter(letter), "_");
                Some(folder.path().join(name))
            }
            Some(file) => {
                let (place, name) = (file.parent().zip(file.file_name()))
                    .with_context(|| format!("the campaign's -f {file:?} names no file"))?;
                Some(plain_name_for(place, "folder")?.join(name))
            }
            None => None,
        };
        let program = plain_name_for(&target.path, "target")?;
        Ok(Self {
            environment,
            program,
            target,
            args,
            home,
            working_folder: target.mirror_working_folder(&folder.path().join("work"))?,
            folder,
            input_file,
            timeout,
            context,
        })
    }

    /// For the commands that are made from now on.
    pub fn lengthen_timeout(&mut self, by: Duration) {
        self.timeout = self.timeout.saturating_add(by);
    }

    /// A place in the temporary folder.
    pub fn path(&self, name: &str) -> PathBuf {
        self.folder.path().join(name)
    }

    /// Has `tool` read the folder `inputs`, and write to the folder `output`.
    pub fn command(&self, tool: &str, switches: &[u8], inputs: &Path, output: &Path) -> Command {
        let millis = self.timeout.clamp(MIN_TIMEOUT, MAX_TIMEOUT).as_millis();
        let memory =
            (self.target.address_space_mb).map_or("none".into(), |limit| limit.to_string());
        let mut flags = self.target.afl.flags_among(BINARY_ONLY_FLAGS);
        flags.extend(switches.iter().copied().map(Flag::switch));
        flags.extend([Flag::new(b't', millis.to_string()), Flag::new(b'm', memory)]);
        let file_letter = if tool == "afl-cmin" { b'f' } else { b'H' };
        if let Some(file) = &self.input_file {
            flags.push(Flag::new(file_letter, file));
        }
        flags.extend([Flag::new(b'i', inputs), Flag::new(b'o', output)]);
        let line = AflCommand {
            program: self.home.join(tool),
            engine: Engine::Afl,
            flags,
            target: self.program.clone(),
            target_args: self.args.clone(),
        };
        line.to_command(&self.environment)
    }

    /// Returns how the command ended, and what it printed. `report` is called once a second.
    pub fn run(&self, command: &mut Command, report: impl Fn()) -> Result<(ExitStatus, String)> {
        command.current_dir(&self.working_folder);
        if let Some(bytes) = self.target.stack_bytes {
            process::limit_stack(command, bytes);
        }
        let mut child = Child::spawn(command, Capture::Both)
            .with_context(|| format!("cannot start {:?}", command.get_program()))?;
        loop {
            let next_report = self.context.cancel.within(PROGRESS_INTERVAL);
            if let Some(status) = child.wait(&next_report, |_| false)? {
                self.folder.check_room()?;
                return Ok((status, child.output.text()));
            }
            self.context.cancel.check()?;
            report();
        }
    }
}

/// Whether a shell takes the path as it is.
pub fn is_plain(path: &Path) -> bool {
    path.to_string_lossy().chars().all(is_plain_letter)
}

fn is_plain_letter(letter: char) -> bool {
    letter.is_ascii_alphanumeric() || "/._-+,".contains(letter)
}
