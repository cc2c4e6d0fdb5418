//! Inputs as the target got them from the user's post-processor.
//!
//! afl-fuzz saves the processed bytes, unless `AFL_POST_PROCESS_KEEP_ORIGINAL` is set. The
//! post-processor expects to live in one of AFL++'s programs, so afl-showmap runs it, with a
//! script as its target that keeps what it gets.

use crate::Context;
use crate::engines::afl::Tools;
use anyhow::{Context as _, Result, ensure};
use fuzzpilot_base::process::ScratchFolder;
use fuzzpilot_campaign::afl::abort;
use fuzzpilot_campaign::target::Target;
use std::collections::HashMap;
use std::fs;
use std::path::{Path, PathBuf};
use std::time::Duration;

/// afl-showmap takes the inputs in the order of their names.
const SCRIPT: &str = r#"read -r n <"$0/count"; cat >"$0/$n"; echo $((n + 1)) >"$0/count""#;
const TIMEOUT: Duration = Duration::from_secs(60);

/// Processed copies of some inputs, which last as long as this value.
#[derive(Default)]
pub struct Processed {
    copies: HashMap<PathBuf, PathBuf>,
    _folder: Option<ScratchFolder>,
}

impl Processed {
    /// Makes no copies for a target that takes its inputs as they were saved.
    pub fn of(target: &Target, inputs: &[PathBuf], context: &Context) -> Result<Self> {
        if target.post_processing.is_empty() || inputs.is_empty() {
            return Ok(Self::default());
        }
        process(target, inputs, context).context("cannot run the campaign's post-processor")
    }

    /// The file to hand the target for `input`.
    pub fn path_of<'a>(&'a self, input: &'a Path) -> &'a Path {
        self.copies.get(input).map_or(input, PathBuf::as_path)
    }
}

fn process(target: &Target, inputs: &[PathBuf], context: &Context) -> Result<Processed> {
    let folder = ScratchFolder::new_in(&std::env::temp_dir())?;
    let results = folder.path().to_owned();
    fs::write(results.join("count"), "0\n")?;
    let mut keeper = Target {
        path: "/bin/sh".into(),
        args: vec!["-c".into(), SCRIPT.into(), results.display().to_string()],
        working_folder: target.working_folder.clone(),
        post_processing: target.post_processing.clone(),
        key_variable: target.key_variable.clone(),
        inherited: target.inherited.clone(),
        ..Target::default()
    };
    keeper.inherited.remove("LD_PRELOAD");
    keeper.afl.program = target.afl.program.clone();
    let tools = Tools::new("afl-showmap", &keeper, TIMEOUT, context)?;
    let originals = tools.path("inputs");
    fs::create_dir(&originals)?;
    let mut taken = Vec::new();
    for input in inputs {
        // afl-showmap passes over an empty file. One that cannot be read is the caller's to report.
        if let Some(bytes) = fs::read(input).ok().filter(|bytes| !bytes.is_empty()) {
            fs::write(originals.join(format!("{:09}", taken.len())), bytes)?;
            taken.push(input.clone());
        }
    }
    let mut command = tools.command("afl-showmap", b"q", &originals, &tools.path("maps"));
    let (status, log) = tools.run(command.env("AFL_NO_FORKSRV", "1"), || ())?;
    ensure!(
        fs::read_to_string(results.join("count"))?.trim() == taken.len().to_string(),
        "afl-showmap failed: {}",
        abort::reason(&log).unwrap_or(status.to_string())
    );
    let copies = (0..).map(|number: usize| results.join(number.to_string()));
    let mut copies: HashMap<PathBuf, PathBuf> = taken.into_iter().zip(copies).collect();
    // An input that the post-processor drops runs as it is, as in afl-fuzz's calibration.
    copies.retain(|_, copy| copy.metadata().is_ok_and(|file| file.len() > 0));
    Ok(Processed {
        copies,
        _folder: Some(folder),
    })
}
