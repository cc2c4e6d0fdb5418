use super::database::{FILE_NAME, MAX_WAITING_ROWS};
use super::*;
use crate::config::Config;
use crate::plateau::Point;
use fuzzpilot_base::environment::Environment;
use rusqlite::Connection;
use rusqlite::types::FromSql;
use std::fs;
use std::path::PathBuf;
use std::sync::{Arc, Mutex};

struct Campaign {
    out: tempfile::TempDir,
    warnings: Arc<Mutex<Vec<String>>>,
}

impl Campaign {
    fn new() -> Self {
        let campaign = Self {
            out: tempfile::tempdir().unwrap(),
            warnings: Arc::default(),
        };
        fs::create_dir(campaign.folder()).unwrap();
        campaign
    }

    fn folder(&self) -> PathBuf {
        self.out.path().join("fuzzpilot")
    }

    fn path(&self, name: &str) -> PathBuf {
        self.folder().join(name)
    }

    fn text(&self, name: &str) -> String {
        fs::read_to_string(self.path(name)).unwrap()
    }

    /// Opens the record and writes a little of everything.
    fn run(&self, resumed: bool) -> Record {
        let warnings = Arc::clone(&self.warnings);
        let warn = Box::new(move |line| warnings.lock().unwrap().push(line));
        let mut record = Record::open(&self.folder(), resumed, warn);
        let target = self.out.path().join("target");
        fs::write(&target, "abc").unwrap();
        record.start_run(&RunMetadata::gather(
            &["afl-fuzz".into()],
            &Environment::new(),
            Some(&target),
            &Config::default(),
        ));
        record.telemetry(&Telemetry {
            execs_done: 900,
            execs_per_sec: f64::NAN,
            ..Telemetry::default()
        });
        record.add_yields(&[row(10)]);
        record
    }

    fn connect(&self) -> Connection {
        Connection::open(self.path(FILE_NAME)).unwrap()
    }

    fn query<T: FromSql>(&self, sql: &str) -> T {
        self.connect().query_row(sql, [], |row| row.get(0)).unwrap()
    }

    fn count(&self, rows: &str) -> usize {
        self.query(&format!("SELECT count(*) FROM {rows}"))
    }

    #[track_caller]
    fn assert_warnings(&self, causes: &[&str]) {
        let warnings = self.warnings.lock().unwrap();
        assert_eq!(warnings.len(), causes.len(), "{warnings:?}");
        assert!(
            warnings
                .iter()
                .zip(causes)
                .all(|(line, cause)| line.contains(cause)),
            "{warnings:?}"
        );
    }
}

fn row(count: u64) -> YieldRow {
    YieldRow {
        recipe: "it's\"; DROP TABLE runs".into(),
        operator: "splice".into(),
        execs: 4 * count,
        finds: 3 * count,
        edge_finds: 2 * count,
        faults: count,
    }
}

#[test]
fn a_run_fills_every_file_and_answers_the_documented_queries() {
    let campaign = Campaign::new();
    let mut record = campaign.run(false);
    let elapsed = Duration::from_secs(60);
    record.plateau(&PlateauChange::Began {
        at: Point {
            elapsed,
            execs: 1,
            edges: 5,
        },
        window: elapsed,
    });
    record.plateau(&PlateauChange::Ended {
        at: Point {
            elapsed,
            execs: 2,
            edges: 8,
        },
        lasted: elapsed,
    });
    record.set_afl_version("++4.04c");
    record.finish();

    for (sql, rows) in [
        (
            "select agent, schema_valid, fallback_used, latency_ms from agent_decisions order by created_ts",
            0,
        ),
        (
            "select campaign_id, execs_done, paths_total, bitmap_cvg, unique_crashes from telemetry order by ts desc limit 10",
            1,
        ),
        ("select count(*) from micro_results", 1),
    ] {
        assert_eq!(campaign.count(&format!("({sql})")), rows);
    }
    assert_eq!(
        campaign.query::<u32>("SELECT edges_at_end - edges_found FROM plateaus"),
        3
    );
    assert_eq!(campaign.count("runs WHERE ended_ts > 0"), 1);
    assert_eq!(
        (
            campaign.count("events"),
            campaign.text(files::EVENTS).lines().count()
        ),
        (4, 4)
    );
    let widths: Vec<usize> = campaign
        .text(files::COVERAGE)
        .lines()
        .map(|line| line.split(',').count())
        .collect();
    assert_eq!(widths, [13, 13]);
    let metadata: Value = serde_json::from_str(&campaign.text(files::METADATA)).unwrap();
    assert_eq!(metadata["afl_version"], "++4.04c");
    assert_eq!(
        metadata["target_sha256"],
        "ba7816bf8f01cfea414140de5dae2223b00361a396177a9cb410ff61f20015ad"
    );
    assert!(!campaign.path("earlier_runs").exists());
    campaign.assert_warnings(&[]);
}

#[test]
fn a_resume_continues_after_a_kill_that_tore_the_logs() {
    let campaign = Campaign::new();
    let mut killed = campaign.run(false);
    let (id, seen) = (
        killed.campaign_id().to_owned(),
        killed.first_seen("r", u64::MAX),
    );
    drop(killed);
    for name in [files::EVENTS, files::COVERAGE] {
        fs::write(
            campaign.path(name),
            campaign.text(name) + &"torn".repeat(300),
        )
        .unwrap();
    }
    let mut record = campaign.run(true);
    assert_eq!(
        (record.campaign_id(), record.yields()),
        (id.as_str(), vec![row(20)])
    );
    assert_eq!(record.first_seen("r", u64::MAX), seen);
    let events = campaign.text(files::EVENTS);
    assert_eq!(
        events
            .lines()
            .map(|line| serde_json::from_str::<Value>(line).is_ok())
            .collect::<Vec<_>>(),
        [true; 2]
    );
    let coverage = campaign.text(files::COVERAGE);
    assert!(coverage.lines().count() == 3 && !coverage.contains("torn"));
    campaign.assert_warnings(&[]);
}

#[test]
fn a_fresh_start_keeps_the_earlier_run() {
    let campaign = Campaign::new();
    let first = campaign.run(false);
    let id = first.campaign_id().to_owned();
    first.finish();
    let names = [files::EVENTS, files::COVERAGE, files::METADATA];
    let before = names.map(|name| campaign.text(name));
    let second = campaign.run(false);
    assert_ne!(second.campaign_id(), id);
    assert_eq!(second.yields(), [row(10)]);
    assert_eq!(
        names.map(|name| campaign.text(&format!("earlier_runs/{id}/{name}"))),
        before
    );
    assert_eq!(
        (campaign.count("runs"), campaign.count("telemetry")),
        (2, 2)
    );
}

#[test]
fn a_version_1_database_opens() {
    let campaign = Campaign::new();
    campaign
        .connect()
        .execute_batch(include_str!("fixtures/version_1.sql"))
        .unwrap();
    let mut record = campaign.run(true);
    assert_eq!(record.campaign_id(), "1700000000-000000001");
    assert_eq!(record.yields()[1].execs, 3000);
    assert_eq!(
        record.first_seen("sql", 7),
        UNIX_EPOCH + Duration::from_secs(1_700_000_001)
    );
    assert_eq!(campaign.count("telemetry"), 2);
    campaign.assert_warnings(&[]);
}

#[test]
fn a_version_2_database_opens() {
    let campaign = Campaign::new();
    let script = [
        include_str!("fixtures/version_1.sql"),
        include_str!("fixtures/version_2.sql"),
    ];
    campaign.connect().execute_batch(&script.concat()).unwrap();
    let record = campaign.run(true);
    assert_eq!(record.campaign_id(), "1700000000-000000001");
    assert_eq!(campaign.count("agent_memory"), 1);
    campaign.assert_warnings(&[]);
}

#[test]
fn corrupt_databases_are_set_aside_whole() {
    let campaign = Campaign::new();
    campaign.run(false).finish();
    let mut damaged_tables = fs::read(campaign.path(FILE_NAME)).unwrap();
    damaged_tables[4096..].fill(0xaa);
    let contents = [damaged_tables, b"not a database".repeat(100)];
    for content in &contents {
        fs::write(campaign.path(FILE_NAME), content).unwrap();
        fs::write(campaign.path("fuzzpilot.sqlite-wal"), "log").unwrap();
        campaign.run(true).finish();
        assert_eq!(
            (campaign.count("runs"), campaign.count("telemetry")),
            (1, 1)
        );
    }
    for (number, content) in (1..).zip(&contents) {
        let name = format!("{FILE_NAME}.corrupt-{number}");
        assert!(&fs::read(campaign.path(&name)).unwrap() == content);
        assert!(campaign.path(&format!("{name}-wal")).exists());
    }
    campaign.assert_warnings(&["corrupt-1", "corrupt-2"]);
}

#[test]
fn a_newer_database_is_left_alone() {
    let campaign = Campaign::new();
    campaign
        .connect()
        .execute_batch("PRAGMA user_version = 99")
        .unwrap();
    let before = fs::read(campaign.path(FILE_NAME)).unwrap();
    campaign.run(false).finish();
    assert!(fs::read(campaign.path(FILE_NAME)).unwrap() == before);
    assert_eq!(campaign.text(files::COVERAGE).lines().count(), 2);
    campaign.assert_warnings(&["newer"]);
}

#[test]
fn rows_wait_out_a_lock_in_bounded_memory() {
    let campaign = Campaign::new();
    campaign.run(false).finish();
    let holder = campaign.connect();
    // As while fuzzing, when a writer keeps nobody from reading.
    let lock = "PRAGMA journal_mode = WAL; BEGIN EXCLUSIVE";
    holder.execute_batch(lock).unwrap();
    let mut record = campaign.run(true);
    assert_eq!(record.yields(), [row(20)]);
    for _ in 0..MAX_WAITING_ROWS + 10 {
        record.telemetry(&Telemetry::default());
    }
    drop(holder);
    record.finish();
    assert_eq!(campaign.count("telemetry"), MAX_WAITING_ROWS);
    assert_eq!(
        campaign.query::<u64>("SELECT faults FROM recipe_yields"),
        20
    );
    assert_eq!(campaign.count("runs"), 2);
    campaign.assert_warnings(&["locked"]);
}

#[test]
fn an_unwritable_folder_gives_one_message_and_recovers() {
    let campaign = Campaign::new();
    // Permissions would not stop root; a file in the folder's place does.
    fs::remove_dir(campaign.folder()).unwrap();
    fs::write(campaign.folder(), "").unwrap();
    let mut record = campaign.run(false);
    assert!(record.first_seen("r", 1) > UNIX_EPOCH);
    fs::remove_file(campaign.folder()).unwrap();
    record.finish();
    assert_eq!(
        (campaign.count("telemetry"), campaign.count("recipes_seen")),
        (1, 1)
    );
    assert!(campaign.text(files::METADATA).contains("afl-fuzz"));
    campaign.assert_warnings(&["cannot be written"]);
}

#[test]
fn a_full_disk_gives_one_message() {
    let campaign = Campaign::new();
    for name in [files::EVENTS, files::COVERAGE] {
        std::os::unix::fs::symlink("/dev/full", campaign.path(name)).unwrap();
    }
    campaign.run(true).finish();
    campaign.assert_warnings(&["No space left"]);
}
