//! The ends of a run's logs.

use super::{frame, run_of};
use crate::app::App;
use crate::catalog::{Kind, Run};
use crate::confined;
use crate::reply::{Asked, Reply, page_with};
use crate::views::standing;
use anyhow::Result;
use fuzzpilot_base::files;
use fuzzpilot_base::secrets::{Redactor, Secrets};
use fuzzpilot_base::text::without_colours;
use fuzzpilot_campaign::afl::folder::{FOLDER_NAME, instances};
use serde_json::json;
use std::io::{Read, Seek, SeekFrom};
use std::path::PathBuf;

const TAIL_BYTES: u64 = 48 << 10;

pub fn page(app: &App, asked: &Asked) -> Result<Reply> {
    let run = run_of(app, asked.get("run"))?;
    let names = names(&run);
    let chosen = names
        .iter()
        .find(|it| *it == asked.get("name"))
        .or(names.first());
    let tail = chosen.and_then(|name| tail(&run, name));
    let facts = json!({"names": names, "chosen": chosen, "is_cut": tail.as_ref().map(|it| it.1), "text": tail.map(|it| it.0)});
    page_with("logs.html", frame(app, &run, "logs"), facts)
}

/// Only these can be asked for, by their paths within the run.
fn names(run: &Run) -> Vec<String> {
    let folder = run.folder.join(if run.kind == Kind::Launch {
        "logs"
    } else {
        "fpctl"
    });
    let logs = files::children(&folder).chain([run.folder.join("afl-fuzz.log")]);
    let mut logs = Vec::from_iter(logs.filter(|it| it.extension().is_some_and(|end| end == "log")));
    logs.sort();
    let instances = instances(&run.folder).unwrap_or_default();
    logs.extend(
        instances
            .iter()
            .map(|it| it.join(FOLDER_NAME).join("events.jsonl")),
    );
    let name = |path: &PathBuf| Some(path.strip_prefix(&run.folder).ok()?.to_str()?.to_owned());
    logs.iter()
        .filter(|it| confined::is_file(&run.folder, it))
        .filter_map(name)
        .collect()
}

/// The text, and whether it lacks its start.
fn tail(run: &Run, name: &str) -> Option<(String, bool)> {
    let (mut file, mut bytes) = (
        confined::open(&run.folder, &run.folder.join(name))?,
        Vec::new(),
    );
    let start = file.metadata().ok()?.len().saturating_sub(TAIL_BYTES);
    file.seek(SeekFrom::Start(start)).ok()?;
    file.take(TAIL_BYTES).read_to_end(&mut bytes).ok()?;
    let (text, redactor) = (
        without_colours(&String::from_utf8_lossy(&bytes)),
        secrets_of(run),
    );
    // The first line may begin in the middle of a secret, which would then not be known for one.
    let lines = text.lines().skip(usize::from(start > 0));
    Some((
        lines
            .map(|line| redactor.hide_in_setting(line) + "\n")
            .collect(),
        start > 0,
    ))
}

/// The secrets that the campaign gave its target, which may have printed them.
fn secrets_of(run: &Run) -> Redactor {
    let (_, target) = standing::target(&run.folder).unwrap_or_default();
    let mut environment = target.afl_variables.clone();
    environment.extend(
        target
            .variables
            .iter()
            .map(|(name, value)| (name.into(), value.into())),
    );
    let mut redactor = Secrets {
        key_variable: target.key_variable.as_deref(),
    }
    .redactor(&environment);
    redactor.add_arguments(&target.args);
    redactor
}
