//! A launch's results, without its bugs' details, which its campaigns hold too.

use super::standing::check_files;
use super::{Views, in_words};
use crate::cache::version_of;
use crate::catalog::Run;
use fuzzpilot_launch::{FILE_NAME, Summary};
use std::collections::BTreeSet;
use std::sync::Arc;

/// What `launch.json` says.
pub struct Launch {
    pub summary: Summary,
    pub headline: String,
    pub has_fuzzed: bool,
    /// Those that count as the project's, and not as a harness's misuse of it.
    pub bug_ids: BTreeSet<String>,
}

impl Views {
    pub fn launch(&self, run: &Run) -> Arc<Result<Launch, String>> {
        self.launches
            .versioned(&run.id, version_of([&*run.folder.join(FILE_NAME)]), || {
                let read = check_files(&run.folder, &run.folder, &[FILE_NAME])
                    .and_then(|()| Summary::read(&run.folder));
                let mut summary = read.map_err(in_words)?;
                Ok(Launch {
                    headline: if summary.harnesses.is_empty() {
                        String::new()
                    } else {
                        summary.headline()
                    },
                    has_fuzzed: summary.harnesses.iter().any(|it| it.seconds > 0.0),
                    bug_ids: summary.bugs.drain(..).map(|it| it.bug.id).collect(),
                    summary,
                })
            })
    }
}
