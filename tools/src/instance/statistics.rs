//! Keeps an instance's `fuzzer_stats`, `fuzz_bitmap` and `plot_data` up to date.

use anyhow::{Context as _, Result};
use fuzzpilot_base::cancel::Cancel;
use fuzzpilot_base::files;
use fuzzpilot_campaign::afl::stats::{self, FuzzerStats};
use fuzzpilot_campaign::overview::now;
use parking_lot::{Mutex, MutexGuard};
use std::ffi::{OsStr, OsString};
use std::fs::File;
use std::io::Write;
use std::path::{Path, PathBuf};
use std::sync::Arc;
use std::thread::{self, JoinHandle};
use std::time::{Duration, Instant};

const INTERVAL: Duration = Duration::from_secs(1);
const WRITES_PER_PLOT_ROW: u32 = 5;
/// The columns of AFL++ 4.04c, which may take the instance over.
const PLOT_HEADER: &str = "# relative_time, cycles_done, cur_item, corpus_count, pending_total, \
    pending_favs, map_size, saved_crashes, saved_hangs, max_depth, execs_per_sec, total_execs, edges_found\n";

/// What an engine has done in this run. What it cannot tell stays zero.
#[derive(Clone, Default)]
pub struct Figures {
    pub execs: u64,
    pub edges: usize,
    pub total_edges: usize,
    pub corpus: usize,
    pub crashes: u64,
    pub hangs: u64,
    pub time_limit: Duration,
    /// In AFL++'s form, if it has changed since it was last written.
    pub bitmap: Option<Vec<u8>>,
    /// Unix seconds.
    last_find: u64,
}

/// Writes the files once a second, between [`Self::start`] and [`Self::stop`].
pub struct Statistics {
    shared: Arc<Shared>,
    writer: Option<(Cancel, JoinHandle<()>)>,
}

struct Shared {
    folder: PathBuf,
    command_line: String,
    /// Those of the run before, if this one resumes it.
    earlier: FuzzerStats,
    start_time: u64,
    began: Instant,
    figures: Mutex<Figures>,
}

impl Statistics {
    pub fn new(folder: &Path, argv: &[OsString]) -> Self {
        let shared = Shared {
            folder: folder.to_owned(),
            command_line: argv.join(OsStr::new(" ")).display().to_string(),
            earlier: FuzzerStats::read(folder).unwrap_or_default(),
            start_time: now() as u64,
            began: Instant::now(),
            figures: Mutex::default(),
        };
        Self {
            shared: Arc::new(shared),
            writer: None,
        }
    }

    pub fn figures(&self) -> MutexGuard<'_, Figures> {
        self.shared.figures.lock()
    }

    /// This and the next include earlier runs.
    pub fn run_time(&self) -> Duration {
        self.shared.run_time()
    }

    pub fn execs(&self) -> u64 {
        self.shared.earlier.execs_done + self.figures().execs
    }

    pub fn note_find(&self, corpus: usize) {
        let mut figures = self.figures();
        (figures.corpus, figures.last_find) = (corpus, now() as u64);
    }

    pub fn start(&mut self) -> Result<()> {
        self.shared.write(true)?;
        let (shared, cancel) = (Arc::clone(&self.shared), Cancel::default());
        let stop = cancel.clone();
        let writer = thread::Builder::new().spawn(move || {
            for count in (1..).take_while(|_| cancel.sleep(INTERVAL).is_ok()) {
                // On a full disk the next find ends the instance, with a message.
                let _ = shared.write(count % WRITES_PER_PLOT_ROW == 0);
            }
        })?;
        self.writer = Some((stop, writer));
        Ok(())
    }

    /// Writes nothing for an instance that never got past its seeds.
    pub fn stop(&mut self) -> Result<()> {
        let Some((stop, writer)) = self.writer.take() else {
            return Ok(());
        };
        stop.cancel();
        writer.join().expect("the writer does not panic");
        self.shared.write(true)
    }
}

impl Shared {
    fn run_time(&self) -> Duration {
        self.earlier.run_time + self.began.elapsed()
    }

    fn write(&self, has_plot_row: bool) -> Result<()> {
        let (bitmap, figures) = {
            let mut figures = self.figures.lock();
            (figures.bitmap.take(), figures.clone())
        };
        if let Some(bitmap) = bitmap {
            files::replace(&self.folder.join("fuzz_bitmap"), bitmap)?;
        }
        let Figures {
            edges,
            corpus,
            crashes,
            hangs,
            ..
        } = figures;
        let (seconds, execs) = (
            self.run_time().as_secs(),
            self.earlier.execs_done + figures.execs,
        );
        let speed = format!(
            "{:.2}",
            execs as f64 / self.run_time().as_secs_f64().max(1.0)
        );
        let share = match figures.total_edges {
            0 => "0.00%".to_owned(),
            total => format!("{:.2}%", 100.0 * edges as f64 / total as f64),
        };
        // AFL++ 4.04c, which may resume the instance, looks for the first seven on their usual lines.
        let lines = [
            ("start_time", self.start_time.to_string()),
            ("last_update", (now() as u64).to_string()),
            ("run_time", seconds.to_string()),
            ("fuzzer_pid", std::process::id().to_string()),
            ("cycles_done", "0".into()),
            ("cycles_wo_finds", "0".into()),
            ("execs_done", execs.to_string()),
            ("execs_per_sec", speed.clone()),
            ("corpus_count", corpus.to_string()),
            ("bitmap_cvg", share.clone()),
            ("saved_crashes", crashes.to_string()),
            ("saved_hangs", hangs.to_string()),
            (
                "last_find",
                figures.last_find.max(self.earlier.last_find).to_string(),
            ),
            ("exec_timeout", figures.time_limit.as_millis().to_string()),
            ("edges_found", edges.to_string()),
            ("total_edges", figures.total_edges.to_string()),
            ("command_line", self.command_line.clone()),
        ];
        let lines = lines.map(|(key, value)| format!("{key:<18}: {value}\n"));
        files::replace(&self.folder.join(stats::FILE_NAME), lines.concat())?;
        if has_plot_row {
            let path = self.folder.join("plot_data");
            let header = if path.exists() { "" } else { PLOT_HEADER };
            let row = format!(
                "{header}{seconds}, 0, 0, {corpus}, 0, 0, {share}, {crashes}, {hangs}, 0, {speed}, {execs}, {edges}\n"
            );
            let file = File::options().append(true).create(true).open(&path);
            (file.and_then(|mut file| file.write_all(row.as_bytes())))
                .with_context(|| format!("cannot write {path:?}"))?;
        }
        Ok(())
    }
}
