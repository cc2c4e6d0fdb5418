//! AFL++'s `fuzzer_stats` file.

use std::collections::HashMap;
use std::fs::File;
use std::io::Read;
use std::path::Path;
use std::time::Duration;

/// The file ends with the command line, which the kernel limits to about this.
const MAX_FILE_BYTES: u64 = 4 << 20;

#[derive(Clone, Debug, Default, PartialEq)]
pub struct FuzzerStats {
    /// As AFL++ writes it, such as `++4.04c`.
    pub afl_version: String,
    /// Unix seconds.
    pub last_update: u64,
    /// Includes the time before a resume.
    pub run_time: Duration,
    pub cycles_done: u64,
    pub execs_done: u64,
    /// The mean over the whole campaign.
    pub execs_per_sec: f64,
    pub corpus_count: u32,
    /// 0 in the file written at start-up.
    pub edges_found: u32,
    pub total_edges: u32,
    pub saved_crashes: u64,
    pub saved_hangs: u64,
    /// Percent.
    pub bitmap_cvg: f64,
}

impl FuzzerStats {
    /// `None` for a half-written file: older AFL++ rewrites it in place, `command_line` last.
    pub fn parse(text: &str) -> Option<FuzzerStats> {
        let (before, _) = text.split_once("\ncommand_line")?;
        let fields: HashMap<&str, &str> = before
            .lines()
            .filter_map(|line| line.split_once(':'))
            .map(|(key, value)| (key.trim(), value.trim().trim_end_matches('%')))
            .collect();
        let field = |key: &str| fields.get(key).copied();
        // A run time of zero makes AFL++ print `inf` or `-nan`.
        let ratio = |key: &str| {
            let number: f64 = field(key)?.parse().ok()?;
            Some(if number.is_finite() { number } else { 0.0 })
        };
        Some(FuzzerStats {
            afl_version: field("afl_version")?.to_owned(),
            last_update: field("last_update")?.parse().ok()?,
            run_time: Duration::from_secs(field("run_time")?.parse().ok()?),
            cycles_done: field("cycles_done")?.parse().ok()?,
            execs_done: field("execs_done")?.parse().ok()?,
            execs_per_sec: ratio("execs_per_sec")?,
            corpus_count: field("corpus_count")?.parse().ok()?,
            edges_found: field("edges_found")?.parse().ok()?,
            total_edges: field("total_edges")?.parse().ok()?,
            saved_crashes: field("saved_crashes")?.parse().ok()?,
            saved_hangs: field("saved_hangs")?.parse().ok()?,
            bitmap_cvg: ratio("bitmap_cvg")?,
        })
    }

    /// `None` if the file is missing or half-written.
    pub fn read(instance_dir: &Path) -> Option<FuzzerStats> {
        let mut bytes = Vec::new();
        let file = File::open(instance_dir.join("fuzzer_stats")).ok()?;
        file.take(MAX_FILE_BYTES).read_to_end(&mut bytes).ok()?;
        Self::parse(&String::from_utf8_lossy(&bytes))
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
        };
        assert_eq!(FuzzerStats::read(folder.path()), Some(expected));
    }

    #[test]
    fn no_prefix_gives_wrong_numbers() {
        let whole = FuzzerStats::parse(STATS);
        let complete = STATS.find("command_line").unwrap() + "command_line".len();
        for length in 0..STATS.len() {
            let expected = whole.clone().filter(|_| length >= complete);
            assert_eq!(FuzzerStats::parse(&STATS[..length]), expected);
        }
    }
}
