//! AFL++'s `fuzzer_stats` file.

use fuzzpilot_base::files::read_up_to;
use std::collections::HashMap;
use std::io;
use std::path::Path;
use std::str::FromStr;
use std::time::Duration;

pub const FILE_NAME: &str = "fuzzer_stats";
const NEEDED_KEYS: [&str; 3] = ["run_time", "execs_done", "edges_found"];
/// The file ends with the command line, which the kernel limits to about this.
const MAX_FILE_BYTES: u64 = 4 << 20;

/// The figures of one instance that FuzzPilot reads from `fuzzer_stats`.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct FuzzerStats {
    /// As AFL++ writes it, such as `++4.04c`.
    pub afl_version: String,
    pub pid: u32,
    /// Unix seconds, like the next two.
    pub start_time: u64,
    pub last_update: u64,
    /// 0 before the first find.
    pub last_find: u64,
    /// Includes the time before a resume.
    pub run_time: Duration,
    pub cycles_done: u64,
    pub execs_done: u64,
    /// The mean over the whole campaign.
    pub execs_per_sec: f64,
    /// The mean over the last minute; 0 during the first.
    pub recent_execs_per_sec: f64,
    pub corpus_count: u32,
    /// 0 in the file written at start-up.
    pub edges_found: u32,
    pub total_edges: u32,
    /// The limit for one execution.
    pub exec_timeout: Duration,
    pub saved_crashes: u64,
    pub saved_hangs: u64,
    /// Percent, like the next.
    pub bitmap_cvg: f64,
    pub stability: f64,
    /// The arguments joined by spaces. It may hold secrets, so it is not for display.
    pub command_line: String,
}

/// The values by their keys in AFL++ 4.
struct Fields<'a>(HashMap<String, &'a str>);

impl<'a> Fields<'a> {
    fn new(text: &'a str) -> Self {
        let mut fields = HashMap::new();
        let lines = text.trim_start_matches('\u{feff}').split(['\r', '\n']);
        for (key, value) in lines.filter_map(|line| line.split_once(':')) {
            let key = current_name(key);
            // An argument may hold line breaks, so what follows is not to be trusted.
            let is_last = key == "command_line";
            fields.insert(key, value.trim());
            if is_last {
                break;
            }
        }
        Self(fields)
    }

    fn text(&self, key: &str) -> String {
        self.0.get(key).copied().unwrap_or_default().to_owned()
    }

    /// Zero if the key is absent.
    fn number<T: FromStr + Default>(&self, key: &str) -> Result<T, String> {
        self.0.get(key).map_or(Ok(T::default()), |value| {
            let number = value.trim_end_matches('%').parse();
            number.map_err(|_| format!("{key} is not a number in its range"))
        })
    }

    /// A run time of zero makes AFL++ print `inf` or `-nan`.
    fn ratio(&self, key: &str) -> Result<f64, String> {
        let number: f64 = self.number(key)?;
        Ok(if number.is_finite() { number } else { 0.0 })
    }

    fn stats(&self) -> Result<FuzzerStats, String> {
        if let Some(key) = NEEDED_KEYS.iter().find(|&&key| !self.0.contains_key(key)) {
            return Err(format!("it has no {key} line"));
        }
        Ok(FuzzerStats {
            afl_version: self.text("afl_version"),
            pid: self.number("fuzzer_pid")?,
            start_time: self.number("start_time")?,
            last_update: self.number("last_update")?,
            last_find: self.number("last_find")?,
            run_time: Duration::from_secs(self.number("run_time")?),
            cycles_done: self.number("cycles_done")?,
            execs_done: self.number("execs_done")?,
            execs_per_sec: self.ratio("execs_per_sec")?,
            recent_execs_per_sec: self.ratio("execs_ps_last_min")?,
            corpus_count: self.number("corpus_count")?,
            edges_found: self.number("edges_found")?,
            total_edges: self.number("total_edges")?,
            exec_timeout: Duration::from_millis(self.number("exec_timeout")?),
            saved_crashes: self.number("saved_crashes")?,
            saved_hangs: self.number("saved_hangs")?,
            bitmap_cvg: self.ratio("bitmap_cvg")?,
            stability: self.ratio("stability")?,
            command_line: self.text("command_line"),
        })
    }
}

/// AFL++ 4 renamed some of AFL++ 3's keys.
fn current_name(key: &str) -> String {
    let key = key.trim().to_ascii_lowercase();
    match key.as_str() {
        "paths_total" => "corpus_count".into(),
        "last_path" => "last_find".into(),
        "unique_crashes" => "saved_crashes".into(),
        "unique_hangs" => "saved_hangs".into(),
        _ => key,
    }
}

fn read_text(path: &Path) -> io::Result<String> {
    // A pipe might never end.
    if !path.metadata()?.is_file() {
        return Err(io::Error::other("it is not a regular file"));
    }
    let bytes = read_up_to(path, MAX_FILE_BYTES)?;
    Ok(String::from_utf8_lossy(&bytes).into_owned())
}

impl FuzzerStats {
    /// `None` for a half-written file: older AFL++ rewrites it in place, `command_line` last.
    pub fn parse(text: &str) -> Option<FuzzerStats> {
        let fields = Fields::new(text);
        fields.0.get("command_line")?;
        fields.stats().ok()
    }

    /// `None` if the file is missing or half-written.
    pub fn read(instance_dir: &Path) -> Option<FuzzerStats> {
        Self::parse(&read_text(&instance_dir.join(FILE_NAME)).ok()?)
    }

    /// Reads a saved copy, which may have been cut down to the keys that matter.
    pub fn read_copy(path: &Path) -> Result<FuzzerStats, String> {
        Fields::new(&read_text(path).map_err(|cause| cause.to_string())?).stats()
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    const STATS: &str = "\
last_update       : 1700000061
run_time          : 61
cycles_done       : 2
execs_done        : 5000000000
execs_per_sec     : -nan
corpus_count      : 120
bitmap_cvg        : 12.50%
saved_crashes     : 3
saved_hangs       : 1
edges_found       : 250
total_edges       : 2000
afl_version       : ++4.04c
command_line      : afl-fuzz -i in -o out -- ./t ";

    #[test]
    fn reads_a_file_whose_command_line_is_not_utf8() {
        let folder = tempfile::tempdir().unwrap();
        assert_eq!(FuzzerStats::read(folder.path()), None);
        let bytes = [STATS.as_bytes(), b"\xff\nedges_found : 9\n"].concat();
        std::fs::write(folder.path().join("fuzzer_stats"), bytes).unwrap();
        let expected = FuzzerStats {
            afl_version: "++4.04c".into(),
            last_update: 1_700_000_061,
            run_time: Duration::from_secs(61),
            cycles_done: 2,
            execs_done: 5_000_000_000,
            execs_per_sec: 0.0,
            corpus_count: 120,
            edges_found: 250,
            total_edges: 2000,
            saved_crashes: 3,
            saved_hangs: 1,
            bitmap_cvg: 12.5,
            command_line: "afl-fuzz -i in -o out -- ./t \u{fffd}".into(),
            ..FuzzerStats::default()
        };
        assert_eq!(FuzzerStats::read(folder.path()), Some(expected));
    }

    #[test]
    fn no_prefix_gives_wrong_numbers() {
        let numbers = |text: &str| {
            let command_line = String::new();
            FuzzerStats::parse(text).map(|stats| FuzzerStats {
                command_line,
                ..stats
            })
        };
        let complete = STATS.rfind(':').unwrap() + 1;
        for length in 0..STATS.len() {
            let expected = numbers(STATS).filter(|_| length >= complete);
            assert_eq!(numbers(&STATS[..length]), expected);
        }
    }

    #[test]
    fn older_names_and_other_editors_change_nothing() {
        let older = STATS
            .replace("corpus_count", "PATHS_TOTAL")
            .replace("saved_", "unique_")
            .replace('\n', "\r\n\r\n");
        let stats = FuzzerStats::parse(&format!("\u{feff}{older}"));
        assert!(stats.is_some());
        assert_eq!(stats, FuzzerStats::parse(STATS));
    }
}
