//! Queue entries that AFL++ took from other fuzzers. They are worth learning from, but no stage of
//! this instance found them.

use super::Session;
use crate::link::{Find, Report};
use fuzzpilot_base::files::children;
use fuzzpilot_campaign::afl::queue::EntryName;
use std::path::Path;

impl Session {
    /// Whether a new queue entry came from another fuzzer.
    pub(super) fn is_synced(&self, path: &Path) -> bool {
        let Some((instance, name)) = self.instance.as_deref().zip(path.file_name()) else {
            return false;
        };
        if EntryName::parse(path).is_some() {
            return is_named_as_synced(path);
        }
        // Under `AFL_SHA1_FILENAMES` a name is a hash, so the entry has the same one where it came from.
        children(&instance.join(".."))
            .filter(|other| other.file_name() != instance.file_name())
            .any(|other| other.join("queue").join(name).exists())
    }

    /// Before 4.35, AFL++ does not announce synced entries, so we meet each when it is first picked.
    pub(super) fn notice_if_synced(&mut self, path: &Path) {
        if let Some(name) = self.first_sight_of_synced(path)
            && let Some(controller) = &self.controller
        {
            controller.report(Report::Find(Find {
                path: path.to_owned(),
                parent: None,
                has_new_edges: name.has_new_edges,
                is_rejected: false,
            }));
        }
    }

    /// The name of a synced entry, only once for each.
    pub(super) fn first_sight_of_synced(&mut self, path: &Path) -> Option<EntryName> {
        let name = is_named_as_synced(path).then(|| EntryName::parse(path))??;
        self.synced_ids.insert(name.id).then_some(name)
    }
}

/// Such a name begins `id:NUMBER,sync:`.
fn is_named_as_synced(path: &Path) -> bool {
    let name = path.file_name().unwrap_or_default().as_encoded_bytes();
    let second_field = name.split(|&byte| byte == b',').nth(1);
    second_field.is_some_and(|field| field.starts_with(b"sync:"))
}

#[cfg(test)]
mod tests {
    use super::*;
    use fuzzpilot_test_support::Workspace;
    use std::time::Duration;

    /// Our share of the time after a visit in which AFL++ added an entry with many new edges.
    fn share_after(name: &str) -> f64 {
        let workspace = Workspace::new();
        workspace.write("main/queue/seed", "seed");
        workspace.write("other/queue/5ca1ab1e", "theirs");
        let mut session = Session::new(1, None);
        session.instance = Some(workspace.path("main"));
        session.shared.coverage.set_map_len(400);
        session.start();
        session.stage.count(0);
        session.stage.spent(Duration::from_secs(1));
        let path = workspace.path("main/queue").join(name);
        session.queue_new_entry(&path, None, &[1; 400]);
        session.stage.end_visit(Duration::from_secs(2));
        session.stage.share()
    }

    #[test]
    fn only_this_instances_own_finds_shift_time_between_the_stages() {
        let untouched = share_after("id:000001,src:000000,op:havoc");
        for synced in [
            "id:000001,sync:other,src:000007,+cov",
            "id:000001,sync:foreign_0,src:000000,+cov",
            "5ca1ab1e",
        ] {
            assert_eq!(share_after(synced), untouched, "{synced}");
        }
        for own in ["id:000001,src:000000,op:havoc,+cov", "0ddba11"] {
            assert!(share_after(own) < untouched / 2.0, "{own}");
        }
    }

    #[test]
    fn a_synced_entry_is_news_once_whether_or_not_it_was_announced() {
        let mut session = Session::new(1, None);
        let [announced, silent] = ["id:000001,sync:a,+cov", "id:000002,sync:a,+cov"].map(Path::new);
        session.queue_new_entry(announced, None, &[]);
        let is_news =
            [announced, silent, silent].map(|path| session.first_sight_of_synced(path).is_some());
        assert_eq!(is_news, [false, true, false]);
    }
}
