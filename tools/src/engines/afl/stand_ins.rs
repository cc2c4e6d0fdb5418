//! Files that afl-fuzz gets in place of the user's, where it would mishandle those.
//!
//! They lie in the instance's folder, so that the command which afl-fuzz records can be repeated.

use super::{FuzzJob, Seeds, Version, launcher};
use anyhow::{Context as _, Result};
use fuzzpilot_base::files;
use fuzzpilot_base::text::counted;
use fuzzpilot_campaign::afl::command::AflCommand;
use fuzzpilot_campaign::afl::folder::FOLDER_NAME;
use fuzzpilot_engine::dictionary::{self, Dictionary};
use rustix::fs::{Access, access};
use std::fs::{self, Permissions};
use std::os::unix::fs::PermissionsExt;
use std::path::{Path, PathBuf, absolute};

/// In the instance's `fuzzpilot` folder.
const FOLDER: &str = "start";

struct StandIns<'a> {
    job: &'a FuzzJob,
    folder: PathBuf,
    notices: Vec<String>,
}

/// Writes the files that `line` needs, and names them in it. Returns what to tell the user.
pub fn apply(job: &FuzzJob, instance: &Path, line: &mut AflCommand) -> Result<Vec<String>> {
    let mut stand_ins = StandIns {
        job,
        folder: absolute(instance.join(FOLDER_NAME).join(FOLDER))?,
        notices: Vec::new(),
    };
    for (index, flag) in line.flags.iter_mut().enumerate() {
        let Some(value) = flag.value.as_mut().filter(|value| *value != "-") else {
            continue;
        };
        let path = job.working_folder.join(&value);
        let stand_in = match flag.letter {
            b'i' => stand_ins.seeds(Path::new(value))?,
            b'x' => stand_ins.dictionary(&path, index)?,
            b'c' if value != "0" => stand_ins.launcher(Path::new(value))?,
            _ => None,
        };
        if let Some(stand_in) = stand_in {
            *value = stand_in.into();
        }
    }
    Ok(stand_ins.notices)
}

impl StandIns<'_> {
    /// afl-fuzz passes over a link, and gives up at one that leads nowhere.
    fn seeds(&mut self, folder: &Path) -> Result<Option<PathBuf>> {
        let seeds = Seeds::list(folder);
        if !seeds.has_links {
            return Ok(None);
        }
        if let Some(first) = seeds.unreadable.first() {
            let count = counted(seeds.unreadable.len() as u64, "seed", "seeds");
            let notice = format!("{count} cannot be read, such as {first:?}: mend or remove it");
            self.notices.push(notice);
        }
        let copy = self.folder.join("seeds");
        // An earlier copy shares its files with the user's folder, so it must not be written to.
        if copy.exists() {
            fs::remove_dir_all(&copy).with_context(|| format!("cannot remove {copy:?}"))?;
        }
        (seeds.copy(folder, &copy))
            .with_context(|| format!("cannot copy the seeds to {copy:?}"))?;
        Ok(Some(copy))
    }

    /// AFL++ 4.04c loops for ever on an unprintable byte in a token, so it gets only sound lines.
    fn dictionary(&mut self, path: &Path, index: usize) -> Result<Option<PathBuf>> {
        let Dictionary { tokens, losses } = Dictionary::load(path)?;
        if losses.is_empty() || path.is_dir() {
            return Ok(None);
        }
        // Tokens above the level that the user asked for are left out on purpose.
        for loss in losses.iter().filter(|loss| !loss.cause.contains("@LEVEL")) {
            let (place, cause) = (&loss.first_place, loss.cause);
            self.notices
                .push(format!("the dictionary {path:?}, {place}: {cause}"));
        }
        let lines = tokens
            .iter()
            .map(|token| dictionary::quote(&token.0) + "\n");
        let text = String::from_iter(lines);
        self.write(&format!("{index}.dict"), text.as_bytes())
            .map(Some)
    }

    fn launcher(&mut self, cmplog: &Path) -> Result<Option<PathBuf>> {
        let job = self.job;
        if !job.version.as_ref().is_some_and(Version::confuses_cmplog) || job.is_binary_only() {
            return Ok(None);
        }
        let content = launcher::make(&job.target().path, &job.locate(cmplog)?)?;
        let path = self.write("cmplog", &content)?;
        fs::set_permissions(&path, Permissions::from_mode(0o755))?;
        if access(&path, Access::EXEC_OK).is_ok() {
            return Ok(Some(path));
        }
        self.notices.push(format!(
            "cmplog is off, as this afl-fuzz needs the launcher {path:?} for it: choose an -o \
             where programs may run"
        ));
        Ok(Some("-".into()))
    }

    fn write(&self, name: &str, content: &[u8]) -> Result<PathBuf> {
        let (folder, path) = (&self.folder, self.folder.join(name));
        fs::create_dir_all(folder).with_context(|| format!("cannot create {folder:?}"))?;
        files::replace(&path, content)?;
        Ok(path)
    }
}
