//! Keeps the cost of each question on disk, so that the budget outlasts a kill or a change of planner.

use fuzzpilot_campaign::config::ModelSettings;
use fuzzpilot_campaign::record::{Usage, spending};
use std::io;
use std::path::{Path, PathBuf};

pub(super) struct Ledger {
    pub instance: PathBuf,
    spent: Usage,
}

impl Ledger {
    pub fn open(instance: &Path) -> Self {
        Self {
            instance: instance.to_owned(),
            spent: spending::of_instance(instance),
        }
    }

    /// Before a question, charges an estimate: the server may bill an answer that we never see.
    pub fn reserve(&self, settings: &ModelSettings) -> io::Result<()> {
        let mut total = self.spent;
        total += Usage {
            calls: 1,
            prompt_tokens: settings.max_prompt_tokens.into(),
            completion_tokens: settings.max_output_tokens.into(),
        };
        spending::save(&self.instance, total)
    }

    /// After a question: its real cost takes the estimate's place.
    pub fn settle(&mut self, cost: Usage) {
        self.spent += cost;
        // If this fails, the estimate stands until the next question.
        let _ = spending::save(&self.instance, self.spent);
    }
}
