//! The SQLite file. Writes wait in memory while it is unavailable.

use super::room::check_room;
use super::rows::{YieldRow, Yields};
use super::trouble::{Reporter, Trouble};
use rusqlite::config::DbConfig::SQLITE_DBCONFIG_NO_CKPT_ON_CLOSE;
use rusqlite::types::FromSql;
use rusqlite::{Connection, Params, ToSql, TransactionBehavior, params, params_from_iter};
use rusqlite_migration::{M, Migrations};
use std::collections::VecDeque;
use std::path::{Path, PathBuf};
use std::time::{Duration, Instant};
use std::{fs, io};

pub(super) const FILE_NAME: &str = "fuzzpilot.sqlite";
/// Released migrations never change; a new schema is a new file.
const MIGRATIONS: &[M<'static>] = &[
    M::up(include_str!("migrations/1.sql")),
    M::up(include_str!("migrations/2.sql")),
];
const LOCK_WAIT: Duration = Duration::from_millis(40);
const RETRY_AFTER: Duration = Duration::from_secs(2);
/// Past this, the oldest waiting rows are dropped.
pub(super) const MAX_WAITING_ROWS: usize = 4096;

pub(super) struct Write {
    pub sql: &'static str,
    pub values: Vec<Box<dyn ToSql + Send>>,
}

#[derive(Default)]
pub(super) struct Database {
    folder: PathBuf,
    connection: Option<Connection>,
    retry_at: Option<Instant>,
    waiting: VecDeque<Write>,
    waiting_yields: Yields,
    /// This run's row, which is kept so that a replacement database gets it too.
    run: Option<Write>,
    run_saved: bool,
}

impl Database {
    pub(super) fn new(folder: &Path) -> Self {
        Self {
            folder: folder.to_owned(),
            ..Self::default()
        }
    }

    pub(super) fn queue(&mut self, write: Write) {
        if self.waiting.len() == MAX_WAITING_ROWS {
            self.waiting.pop_front();
        }
        self.waiting.push_back(write);
    }

    pub(super) fn queue_run(&mut self, run: Write) {
        self.run = Some(run);
        self.run_saved = false;
    }

    pub(super) fn queue_yields(&mut self, rows: &[YieldRow]) {
        rows.iter().for_each(|row| self.waiting_yields.add(row));
    }

    /// Writes all that waits, unless the last attempt failed a moment ago.
    pub(super) fn flush(&mut self, campaign_id: &str, reporter: &mut Reporter) {
        if self.retry_at.is_some_and(|time| Instant::now() < time) {
            return;
        }
        let mut outcome = self.write_waiting(campaign_id);
        if matches!(outcome, Err(Trouble::Corrupt)) {
            self.connection = None;
            self.run_saved = false;
            outcome = set_aside(&self.folder)
                .map_err(Trouble::from)
                .and_then(|name| {
                    reporter.report(&Trouble::SetAside(name));
                    self.write_waiting(campaign_id)
                });
        }
        self.retry_at = outcome.is_err().then(|| Instant::now() + RETRY_AFTER);
        if let Err(trouble) = outcome {
            // A read-only connection stays so, even once the file can be written again.
            if !matches!(trouble, Trouble::Locked) {
                self.connection = None;
            }
            reporter.report(&trouble);
        }
    }

    /// Makes a last attempt, and folds the write-ahead log into the main file.
    pub(super) fn close(mut self, campaign_id: &str, reporter: &mut Reporter) {
        self.retry_at = None;
        self.flush(campaign_id, reporter);
        if let Some(connection) = self.connection {
            // If this fails the log stays, and the next reader applies it.
            let _ = connection.set_db_config(SQLITE_DBCONFIG_NO_CKPT_ON_CLOSE, false);
            // A reader of a database in WAL mode must create files, which an archive forbids.
            let _ = connection.pragma_update(None, "journal_mode", "DELETE");
        }
    }

    fn write_waiting(&mut self, campaign_id: &str) -> Result<(), Trouble> {
        check_room(&self.folder, 0)?;
        let connection = match &mut self.connection {
            Some(connection) => connection,
            closed => closed.insert(connect(&self.folder)?),
        };
        let transaction = connection.transaction_with_behavior(TransactionBehavior::Immediate)?;
        let unsaved_run = self.run.iter().filter(|_| !self.run_saved);
        for write in unsaved_run.chain(&self.waiting) {
            transaction
                .prepare_cached(write.sql)?
                .execute(params_from_iter(&write.values))?;
        }
        for row in self.waiting_yields.rows() {
            let [execs, finds, edge_finds, faults] =
                [row.execs, row.finds, row.edge_finds, row.faults].map(integer);
            transaction
                .prepare_cached(
                    "INSERT INTO recipe_yields VALUES (?, ?, ?, ?, ?, ?, ?) ON CONFLICT DO UPDATE SET
                     execs = execs + excluded.execs, finds = finds + excluded.finds,
                     edge_finds = edge_finds + excluded.edge_finds, faults = faults + excluded.faults",
                )?
                .execute(params![campaign_id, row.recipe, row.operator, execs, finds, edge_finds, faults])?;
        }
        transaction.commit()?;
        self.waiting.clear();
        self.waiting_yields = Yields::default();
        self.run_saved = true;
        Ok(())
    }

    pub(super) fn latest_campaign(&self) -> Option<String> {
        let sql = "SELECT campaign_id FROM runs ORDER BY rowid DESC LIMIT 1";
        self.query_value(sql, [])
    }

    pub(super) fn first_seen_ms(&self, campaign_id: &str, recipe: &str, hash: &str) -> Option<u64> {
        let sql = "SELECT first_seen_ms FROM recipes_seen WHERE campaign_id = ? AND recipe = ? AND content_hash = ?";
        self.query_value(sql, [campaign_id, recipe, hash])
    }

    fn query_value<T: FromSql>(&self, sql: &str, values: impl Params) -> Option<T> {
        let connection = self.connection.as_ref()?;
        connection.query_row(sql, values, |row| row.get(0)).ok()
    }

    /// The stored totals, if they can be read, plus what still waits.
    pub(super) fn yields(&self, campaign_id: &str) -> Vec<YieldRow> {
        let mut totals = self.waiting_yields.clone();
        if let Some(connection) = &self.connection {
            let stored = stored_yields(connection, campaign_id).unwrap_or_default();
            stored.iter().for_each(|row| totals.add(row));
        }
        totals.rows().cloned().collect()
    }
}

/// SQLite's integers are signed.
pub(super) fn integer(count: u64) -> i64 {
    count.try_into().unwrap_or(i64::MAX)
}

fn stored_yields(connection: &Connection, campaign_id: &str) -> rusqlite::Result<Vec<YieldRow>> {
    connection
        .prepare("SELECT recipe, operator, execs, finds, edge_finds, faults FROM recipe_yields WHERE campaign_id = ?")?
        .query_map([campaign_id], |row| {
            Ok(YieldRow {
                recipe: row.get(0)?,
                operator: row.get(1)?,
                execs: row.get(2)?,
                finds: row.get(3)?,
                edge_finds: row.get(4)?,
                faults: row.get(5)?,
            })
        })?
        .collect()
}

fn connect(folder: &Path) -> Result<Connection, Trouble> {
    fs::create_dir_all(folder)?;
    // SQLite would take a relative path that starts with `file:` for a URI.
    let mut connection = Connection::open(std::path::absolute(folder.join(FILE_NAME))?)?;
    // Closing must not alter a file that turns out to be corrupt or newer.
    connection.set_db_config(SQLITE_DBCONFIG_NO_CKPT_ON_CLOSE, true)?;
    connection.busy_timeout(LOCK_WAIT)?;
    let version: i64 = connection.pragma_query_value(None, "user_version", |row| row.get(0))?;
    if version > MIGRATIONS.len() as i64 {
        return Err(Trouble::Newer(version));
    }
    connection.execute_batch(
        "PRAGMA temp_store = MEMORY; PRAGMA cache_size = -512; PRAGMA synchronous = NORMAL;
         PRAGMA journal_mode = WAL; PRAGMA wal_autocheckpoint = 256; PRAGMA journal_size_limit = 2097152;",
    )?;
    Migrations::from_slice(MIGRATIONS).to_latest(&mut connection)?;
    Ok(connection)
}

/// Renames the database and its companions to a name that is not in use, and returns it.
fn set_aside(folder: &Path) -> io::Result<String> {
    // The main file goes last: a log left behind would be applied to the new database.
    const SUFFIXES: [&str; 3] = ["-wal", "-shm", ""];
    let path = |name: &str, suffix: &str| folder.join(format!("{name}{suffix}"));
    let name = (1..u32::MAX)
        .map(|number| format!("{FILE_NAME}.corrupt-{number}"))
        .find(|name| SUFFIXES.iter().all(|suffix| !path(name, suffix).exists()))
        .ok_or(io::ErrorKind::AlreadyExists)?;
    for suffix in SUFFIXES {
        if path(FILE_NAME, suffix).exists() {
            fs::rename(path(FILE_NAME, suffix), path(&name, suffix))?;
        }
    }
    Ok(name)
}
