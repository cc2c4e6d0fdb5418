//! What a campaign writes under `<out>/<instance>/fuzzpilot/`.
//!
//! No method fails: each cause of trouble is reported once, and writing is tried again later.

macro_rules! statement {
    ($sql:expr, $($value:expr),+ $(,)?) => {
        Write { sql: $sql, values: vec![$(Box::new($value)),+] }
    };
}

mod database;
mod files;
pub mod learned;
pub mod memory;
mod metadata;
mod planning;
pub mod privacy;
mod repeat_command;
mod room;
mod rows;
pub mod spending;
pub mod summary;
#[cfg(test)]
mod tests;
mod trouble;

pub use files::{DECISIONS as DECISIONS_FILE, MEMORY as MEMORY_FILE};
pub use metadata::{RunMetadata, recorded_source};
pub use planning::{Decision, Outcome, Source, TrialResult};
pub use repeat_command::recorded_variables;
pub use room::check_room;
pub use rows::{Telemetry, Usage, YieldRow};

use crate::plateau::PlateauChange;
use database::{Database, Write, integer};
use files::Files;
use serde_json::{Value, json};
use std::path::Path;
use std::time::{Duration, SystemTime, UNIX_EPOCH};
use summary::Summary;
use trouble::Reporter;

const COVERAGE_HEADER: &str = "ts,elapsed_sec,execs_done,execs_per_sec,paths_total,edges_found,\
    total_edges,bitmap_cvg,unique_crashes,unique_hangs,our_execs,our_finds,stage_share\n";

/// Call this on afl-fuzz's main thread, before another thread opens a record:
/// SQLite reads the environment once, when it is first used.
pub fn initialize_sqlite() {
    drop(rusqlite::Connection::open_in_memory());
}

/// The writer of one run's database and log files.
pub struct Record {
    campaign_id: String,
    /// One start of afl-fuzz. A campaign has one run more for each resume.
    run_id: String,
    resumed: bool,
    started_ts: f64,
    metadata: Option<RunMetadata>,
    database: Database,
    files: Files,
    reporter: Reporter,
}

impl Record {
    pub fn open(folder: &Path, resumed: bool, warn: Box<dyn Fn(String) + Send>) -> Record {
        let started = since_epoch();
        let run_id = format!("{}-{:09}", started.as_secs(), started.subsec_nanos());
        let mut reporter = Reporter::new(folder, warn);
        let mut database = Database::new(folder);
        // Nothing waits yet, so this only connects.
        database.flush(&run_id, &mut reporter);

        let previous = [files::recorded_campaign(folder), database.latest_campaign()]
            .into_iter()
            .flatten()
            .find(|id| is_campaign_id(id));
        let (campaign_id, earlier_campaign) = match resumed {
            true => (previous.unwrap_or(run_id.clone()), None),
            false => (run_id.clone(), previous.or(Some("unknown".into()))),
        };
        let mut files = Files::new(folder, earlier_campaign);
        reporter.check(files.catch_up());
        let mut record = Record {
            campaign_id,
            run_id,
            resumed,
            started_ts: timestamp(),
            metadata: None,
            database,
            files,
            reporter,
        };
        record.save_run(None);
        record.flush();
        record
    }

    pub fn campaign_id(&self) -> &str {
        &self.campaign_id
    }

    pub fn start_run(&mut self, metadata: &RunMetadata) {
        self.metadata = Some(metadata.clone());
        self.save_run(None);
        let detail = json!({"run_id": self.run_id, "resumed": self.resumed});
        self.event("run_started", detail);
    }

    /// AFL++ tells its version only in `fuzzer_stats`. Call this after `start_run`, as often as you like.
    pub fn set_afl_version(&mut self, version: &str) {
        if let Some(metadata) = &mut self.metadata
            && metadata.afl_version.as_deref() != Some(version)
        {
            metadata.afl_version = Some(version.to_owned());
            self.save_run(None);
            self.flush();
        }
    }

    pub fn telemetry(&mut self, sample: &Telemetry) {
        let &Telemetry {
            elapsed,
            execs_done,
            execs_per_sec,
            paths_total,
            edges_found,
            total_edges,
            bitmap_cvg,
            unique_crashes,
            unique_hangs,
            our_execs,
            our_finds,
            stage_share,
        } = sample;
        let (ts, elapsed) = (timestamp(), elapsed.as_secs_f64());
        let line = format!(
            "{ts:.3},{elapsed:.1},{execs_done},{execs_per_sec:.1},{paths_total},{edges_found},{total_edges},\
             {bitmap_cvg:.2},{unique_crashes},{unique_hangs},{our_execs},{our_finds},{stage_share:.3}"
        );
        self.append(files::COVERAGE, COVERAGE_HEADER, &line);
        self.database.queue(statement!(
            "INSERT INTO telemetry VALUES (?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?)",
            self.campaign_id.clone(),
            ts,
            elapsed,
            integer(execs_done),
            execs_per_sec,
            paths_total,
            edges_found,
            total_edges,
            bitmap_cvg,
            integer(unique_crashes),
            integer(unique_hangs),
            integer(our_execs),
            integer(our_finds),
            stage_share
        ));
        self.flush();
    }

    pub fn event(&mut self, kind: &str, detail: Value) {
        self.queue_event(kind, detail);
        self.flush();
    }

    /// Also logs a `plateau_began` or `plateau_ended` event.
    pub fn plateau(&mut self, change: &PlateauChange) {
        let (PlateauChange::Began { at, .. } | PlateauChange::Ended { at, .. }) = *change;
        let (elapsed, execs, edges) = (at.elapsed.as_secs_f64(), at.execs, at.edges);
        match *change {
            PlateauChange::Began { window, .. } => {
                let window = window.as_secs_f64();
                self.database.queue(statement!(
                    "INSERT INTO plateaus VALUES (?, ?, ?, ?, ?, ?, ?, NULL, NULL)",
                    self.campaign_id.clone(),
                    self.run_id.clone(),
                    timestamp(),
                    elapsed,
                    window,
                    integer(execs),
                    edges
                ));
                let detail = json!({"elapsed_sec": elapsed, "execs": execs, "edges": edges, "window_sec": window});
                self.event("plateau_began", detail);
            }
            PlateauChange::Ended { lasted, .. } => {
                let lasted = lasted.as_secs_f64();
                self.database.queue(statement!(
                    "UPDATE plateaus SET ended_ts = ?, edges_at_end = ? WHERE run_id = ? AND ended_ts IS NULL",
                    timestamp(), edges, self.run_id.clone()
                ));
                let detail = json!({"elapsed_sec": elapsed, "execs": execs, "edges": edges, "lasted_sec": lasted});
                self.event("plateau_ended", detail);
            }
        }
    }

    /// Adds what happened since the last call to the campaign's totals.
    pub fn add_yields(&mut self, rows: &[YieldRow]) {
        self.database.queue_yields(rows);
        self.flush();
    }

    /// This campaign's totals, sorted by recipe and operator.
    pub fn yields(&self) -> Vec<YieldRow> {
        self.database.yields(&self.campaign_id)
    }

    /// When this campaign first met this version of the recipe; now, if the database cannot say.
    pub fn first_seen(&mut self, recipe: &str, content_hash: u64) -> SystemTime {
        let hash = format!("{content_hash:016x}");
        let stored = self
            .database
            .first_seen_ms(&self.campaign_id, recipe, &hash);
        let milliseconds = stored.unwrap_or_else(|| {
            let now = since_epoch().as_millis() as u64;
            self.database.queue(statement!(
                "INSERT OR IGNORE INTO recipes_seen VALUES (?, ?, ?, ?)",
                self.campaign_id.clone(),
                recipe.to_owned(),
                hash,
                integer(now)
            ));
            self.flush();
            now
        });
        UNIX_EPOCH + Duration::from_millis(milliseconds)
    }

    /// Replaces `summary.json`.
    pub fn summarise(&mut self, summary: &mut Summary) {
        summary.ts = timestamp();
        let json = json!(summary).to_string();
        let written = self.files.replace(summary::FILE_NAME, &json);
        self.reporter.check(written);
    }

    pub fn finish(mut self) {
        self.save_run(Some(timestamp()));
        self.queue_event("run_finished", json!({"run_id": self.run_id}));
        self.database.close(&self.campaign_id, &mut self.reporter);
    }

    fn save_run(&mut self, ended_ts: Option<f64>) {
        let document = self.metadata.as_ref().map(|metadata| {
            let mut document = json!(metadata);
            document["campaign_id"] = json!(self.campaign_id);
            document["run_id"] = json!(self.run_id);
            document["resumed"] = json!(self.resumed);
            document["started_ts"] = json!(self.started_ts);
            document["ended_ts"] = json!(ended_ts);
            let written = self.files.set_metadata(format!("{document:#}\n"));
            self.reporter.check(written);
            document.to_string()
        });
        self.database.queue_run(statement!(
            "INSERT OR REPLACE INTO runs VALUES (?, ?, ?, ?, ?, ?)",
            self.run_id.clone(),
            self.campaign_id.clone(),
            self.resumed,
            self.started_ts,
            ended_ts,
            document
        ));
    }

    fn queue_event(&mut self, kind: &str, detail: Value) {
        let ts = timestamp();
        let line =
            json!({"ts": ts, "campaign_id": self.campaign_id, "kind": kind, "detail": detail});
        self.append(files::EVENTS, "", &line.to_string());
        self.database.queue(statement!(
            "INSERT INTO events VALUES (?, ?, ?, ?)",
            self.campaign_id.clone(),
            ts,
            kind.to_owned(),
            detail.to_string()
        ));
    }

    fn append(&mut self, name: &str, header: &str, line: &str) {
        self.reporter.check(self.files.append(name, header, line));
    }

    fn flush(&mut self) {
        self.database.flush(&self.campaign_id, &mut self.reporter);
    }
}

/// An id that was read back becomes a folder's name, so it must look like one of ours.
fn is_campaign_id(id: &str) -> bool {
    (1..=64).contains(&id.len()) && id.bytes().all(|byte| byte.is_ascii_digit() || byte == b'-')
}

fn since_epoch() -> Duration {
    UNIX_EPOCH.elapsed().unwrap_or_default()
}

fn timestamp() -> f64 {
    since_epoch().as_micros() as f64 / 1e6
}
