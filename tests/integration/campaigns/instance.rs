//! Reads what one afl-fuzz instance and its FuzzPilot have written.

use fuzzpilot_engine::arena::{self, Reader};
use fuzzpilot_test_support::{contains, file_names_or_empty};
use rusqlite::{Connection, OpenFlags};
use serde_json::Value;
use std::fs;
use std::path::PathBuf;

/// One instance's output folder.
pub struct Instance {
    pub folder: PathBuf,
}

impl Instance {
    pub fn record_file(&self, name: &str) -> PathBuf {
        self.folder.join("fuzzpilot").join(name)
    }

    /// The names and contents of the queue's entries, of which there must be some.
    #[track_caller]
    pub fn queue(&self) -> Vec<(String, Vec<u8>)> {
        let entries = self.queue_or_empty();
        assert!(!entries.is_empty(), "{:?} has no queue", self.folder);
        entries
    }

    /// For polling: the entries so far.
    pub fn queue_or_empty(&self) -> Vec<(String, Vec<u8>)> {
        let queue = self.folder.join("queue");
        let read = |name: String| {
            fs::read(queue.join(&name))
                .ok()
                .map(|content| (name, content))
        };
        file_names_or_empty(&queue)
            .into_iter()
            .filter_map(read)
            .collect()
    }

    /// Whether this run has a find tagged `fp:` that holds `word`.
    pub fn has_our_find(&self, word: &str) -> bool {
        self.queue_or_empty().iter().any(|(name, content)| {
            name.contains(",fp:") && !name.contains("orig:") && contains(content, word)
        })
    }

    /// The details of the events of one kind in the log, which must exist.
    #[track_caller]
    pub fn events(&self, kind: &str) -> Vec<Value> {
        let log = self.record_file("events.jsonl");
        assert!(log.is_file(), "there is no {log:?}");
        self.events_or_empty(kind)
    }

    /// For polling: the events so far.
    pub fn events_or_empty(&self, kind: &str) -> Vec<Value> {
        let log = fs::read_to_string(self.record_file("events.jsonl")).unwrap_or_default();
        log.split_inclusive('\n')
            .filter(|line| line.ends_with('\n'))
            .map(|line| serde_json::from_str::<Value>(line).unwrap())
            .filter(|event| event["kind"] == kind)
            .map(|event| event["detail"].clone())
            .collect()
    }

    pub fn has_gone_live(&self, recipe: &str) -> bool {
        self.events("recipe_live")
            .iter()
            .any(|detail| detail["recipe"] == recipe)
    }

    /// Whether the recipes in the arena now hold `text`, such as a recipe's name.
    pub fn arena_holds(&self, text: &str) -> Option<bool> {
        let mut reader = Reader::attach(&self.record_file(arena::FILE_NAME)).ok()?;
        let mut playbook = Vec::new();
        reader
            .poll(&mut playbook)
            .then(|| contains(bytemuck::cast_slice(&playbook), text))
    }

    pub fn database(&self) -> rusqlite::Result<Connection> {
        let path = self.record_file("fuzzpilot.sqlite");
        Connection::open_with_flags(path, OpenFlags::SQLITE_OPEN_READ_WRITE)
    }

    /// The result of a query for one number, or `None` while the database cannot give it.
    pub fn number(&self, sql: &str) -> Option<i64> {
        self.database()
            .ok()?
            .query_row(sql, [], |row| row.get(0))
            .ok()
    }

    /// Our stage's recorded executions, for recipes whose name is `like` this SQL pattern.
    pub fn execs_of(&self, like: &str) -> i64 {
        let sql = format!("select sum(execs) from recipe_yields where recipe like '{like}'");
        self.number(&sql).unwrap_or(0)
    }

    pub fn metadata(&self) -> Value {
        serde_json::from_slice(&fs::read(self.record_file("run_metadata.json")).unwrap()).unwrap()
    }
}
