//! `inbox/`: how the finds of trials that were run by hand reach the campaign.

use crate::batches::Batch;
use crate::trials;
use fuzzpilot_base::files::children;
use fuzzpilot_campaign::afl::folder::FOLDER_NAME;
use fuzzpilot_campaign::afl::inputs::Kind;
use fuzzpilot_campaign::afl::queue;
use fuzzpilot_campaign::record::TrialResult;
use fuzzpilot_engine::recipe::Recipe;
use std::path::{Path, PathBuf};
use std::time::UNIX_EPOCH;
use std::{fs, io};

fn inbox_of(instance: &Path) -> PathBuf {
    instance.join(FOLDER_NAME).join("inbox")
}

/// Leaves what an arm found in a folder `<recipe>.<time>`, which appears in one step.
pub fn deliver(instance: &Path, result: &TrialResult) -> io::Result<()> {
    let now = UNIX_EPOCH.elapsed().unwrap_or_default().as_nanos();
    let draft = inbox_of(instance).join(format!(".{now}"));
    trials::write_each(&draft, trials::inputs_of(&result.instance))?;
    let name = format!("{}.{now}", result.recipe.trim_start_matches('.'));
    fs::rename(&draft, draft.with_file_name(name))
}

/// Empties the inbox.
pub(crate) fn collect(instance: &Path) -> Vec<Batch> {
    let take = |delivery: PathBuf| {
        let name = delivery.file_name()?.to_str()?;
        let (recipe, _) = name
            .rsplit_once('.')
            .filter(|(recipe, _)| !recipe.is_empty())?;
        let inputs = trials::read_each(&queue::list(&delivery, Kind::Saved));
        fs::remove_dir_all(&delivery).ok()?;
        Some(Batch::import(&Recipe::named(recipe).tag(), inputs))
    };
    children(&inbox_of(instance)).filter_map(take).collect()
}
