//! Opens the target's source tree, and starts the learners that read it.

use super::prober::{Lesson, Prober};
use super::{harvest, spawn};
use crate::campaign::Campaign;
use fuzzpilot_base::files::read_head;
use fuzzpilot_base::secrets::KEY_FILE_VARIABLE;
use fuzzpilot_harvest::{Tree, TreeError};
use std::ffi::OsStr;
use std::path::{Path, PathBuf};
use std::sync::Arc;

const MAX_KEY_BYTES: u64 = 4 << 10;

/// A learner of the source tree, with the activity that names it in a message about its failure.
type Learner = (&'static str, fn(&mut Prober, &Tree) -> Option<()>);

const LEARNERS: &[Learner] = &[
    ("reading the source code", super::vocabulary::learn),
    // Each gets a thread of its own.
    ("importing grammars", super::grammars::learn),
];

pub(super) fn start(campaign: &Campaign, beside: &Prober) {
    if !campaign.config.learners.source {
        return;
    }
    let (excluded, secrets) = (own_paths(campaign), secrets(campaign));
    let instance = campaign.instance.clone();
    // Finding the tree may take a second, so it is left to the thread.
    let (target, config) = (campaign.target.clone(), campaign.config.clone());
    let campaign = Campaign::of_target(target, config, campaign.environment.clone());
    spawn("reading the source tree", beside, move |prober| {
        let mut tree = open(&campaign.source_tree()?, &excluded, prober)?;
        secrets.iter().for_each(|secret| tree.withhold(secret));
        let tree = Arc::new(tree);
        for &(activity, learn) in LEARNERS {
            let tree = Arc::clone(&tree);
            spawn(activity, prober, move |prober| learn(prober, &tree));
        }
        harvest::learn(prober, &tree, &instance?)
    });
}

fn open(root: &Path, excluded: &[PathBuf], prober: &Prober) -> Option<Tree> {
    let tree = Tree::open(root, excluded, prober.cancel());
    let notice = match &tree {
        Ok(tree) if tree.is_partial() => Some(format!(
            "the source tree {} is too large to list, so its deepest files are left out",
            root.display()
        )),
        Ok(_) | Err(TreeError::Cancelled) => None,
        Err(cause) => Some(format!("{cause}; fuzzing goes on without it")),
    };
    if let Some(notice) = notice {
        prober.teach(Lesson::Notice(notice));
    }
    tree.ok()
}

/// The campaign's own files and folders, which may lie within the tree.
fn own_paths(campaign: &Campaign) -> Vec<PathBuf> {
    let (instance, config) = (campaign.instance.as_deref(), &campaign.config);
    let paths = [
        instance,
        instance.and_then(Path::parent),
        config.path.as_deref(),
        config.recipe_store.as_deref(),
        config.memory.as_deref(),
    ];
    paths.into_iter().flatten().map(Path::to_owned).collect()
}

/// The model's key and the webhooks' URLs, which a script in the tree may spell out.
fn secrets(campaign: &Campaign) -> Vec<Vec<u8>> {
    let environment = &campaign.environment;
    let names = campaign.config.secrets().credentials(environment);
    let values = names.iter().filter_map(|name| environment.get(name));
    let key_file = environment.get(OsStr::new(KEY_FILE_VARIABLE));
    // Reading a pipe would take the key away from the model's client.
    let key_file = key_file.map(Path::new).filter(|path| path.is_file());
    (values.map(|value| value.as_encoded_bytes().to_vec()))
        .chain(key_file.and_then(|path| read_head(path, MAX_KEY_BYTES)))
        .collect()
}
