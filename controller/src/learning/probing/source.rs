//! Opens the target's source tree, and starts the learners that read it.

use super::prober::{Lesson, Prober};
use super::{harvest, spawn};
use crate::campaign::Campaign;
use fuzzpilot_harvest::{Tree, TreeError};
use std::sync::Arc;

/// A learner of the source tree, with the activity that names it in a message about its failure.
type Learner = (&'static str, fn(&mut Prober, &Tree) -> Option<()>);

const LEARNERS: &[Learner] = &[
    ("reading the source code", super::vocabulary::learn),
    // Each gets a thread of its own.
    ("importing grammars", super::grammars::learn),
    ("trying Kaitai Struct specs", super::specs::learn),
];

pub(super) fn start(campaign: &Campaign, beside: &Prober) {
    let campaign = campaign.clone();
    spawn("reading the source tree", beside, move |prober| {
        let tree = Arc::new(open(&campaign, prober)?);
        for &(activity, learn) in LEARNERS {
            let tree = Arc::clone(&tree);
            spawn(activity, prober, move |prober| learn(prober, &tree));
        }
        harvest::learn(prober, &tree, campaign.instance.as_deref()?)
    });
}

fn open(campaign: &Campaign, prober: &Prober) -> Option<Tree> {
    let tree = campaign.open_source_tree(prober.cancel())?;
    let notice = match &tree {
        Ok(tree) if tree.is_partial() => Some(format!(
            "the source tree {} is too large to list, so its deepest files are left out",
            tree.root().display()
        )),
        Ok(_) | Err(TreeError::Cancelled) => None,
        Err(cause) => Some(format!("{cause}; fuzzing goes on without it")),
    };
    if let Some(notice) = notice {
        prober.teach(Lesson::Notice(notice));
    }
    tree.ok()
}
