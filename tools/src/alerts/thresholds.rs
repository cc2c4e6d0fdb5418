//! The alerts that have a threshold: a lasting stall and a filling disk.

use super::ledger::{Alert, Kind, Raised};
use bytesize::ByteSize;
use fuzzpilot_base::text::{count, duration};
use fuzzpilot_campaign::overview::Totals;
use rustix::fs::statvfs;
use std::path::Path;
use std::time::Duration;

const DEFAULT_STALL: Duration = Duration::from_secs(2 * 3600);
const DEFAULT_FREE_BYTES: u64 = 1 << 30;
const MIN_FREE_FILES: u64 = 1000;

/// When a stall or a filling disk is worth an alert. `None` is the default.
#[derive(Clone, Copy, Default, PartialEq)]
pub struct Thresholds {
    pub stall_after: Option<Duration>,
    /// In MiB.
    pub min_free: Option<u64>,
}

/// Free and total space, in bytes or in files.
#[derive(Clone, Copy)]
struct Room {
    free: u64,
    total: u64,
}

impl Thresholds {
    pub(super) fn check_stall(&self, totals: &Totals, raised: &mut Raised) -> Option<Alert> {
        let limit = self.stall_after.unwrap_or(DEFAULT_STALL).as_secs_f64();
        let Some(lasted) = totals.plateau_sec.filter(|&lasted| lasted >= limit) else {
            // A resume hides the plateau for a while, but only other coverage ends the stall.
            raised.stall.take_if(|edges| *edges != totals.edges);
            return None;
        };
        if totals.alive == 0 || raised.stall.is_some() {
            return None;
        }
        raised.stall = Some(totals.edges);
        let (edges, lasted) = (count(totals.edges), duration(lasted));
        let text =
            format!("Fuzzing has stalled: the plateau at {edges} edges has lasted {lasted}.");
        Some(Alert::new(Kind::Stall, "", &text))
    }

    pub(super) fn check_disk(&self, campaign: &Path, raised: &mut Raised) -> Option<Alert> {
        let disk = statvfs(campaign).ok()?;
        let bytes = Room {
            free: disk.f_bavail.saturating_mul(disk.f_frsize),
            total: disk.f_blocks.saturating_mul(disk.f_frsize),
        };
        let files = Room {
            free: disk.f_favail,
            total: disk.f_files,
        };
        self.check_room(bytes, files, raised)
    }

    fn check_room(&self, bytes: Room, files: Room, raised: &mut Raised) -> Option<Alert> {
        // A file system that counts no files gives a total of 0, and so never lacks them.
        let least_files = MIN_FREE_FILES.min(files.total / 10);
        let chosen = self.min_free.map(|mib| mib.saturating_mul(1 << 20));
        let least_bytes = chosen.unwrap_or(DEFAULT_FREE_BYTES.min(bytes.total / 10));
        // Recovery takes a quarter more, so that a level that wavers alerts once.
        let lacks = |room: Room, least: u64| {
            room.free < least.saturating_add(if raised.disk { least / 4 } else { 0 })
        };
        let shortage = if lacks(bytes, least_bytes) {
            let (free, total) = (ByteSize(bytes.free), ByteSize(bytes.total));
            Some(format!("{free} of {total} are free"))
        } else {
            lacks(files, least_files).then(|| format!("it has room for {} more files", files.free))
        };
        let was_raised = std::mem::replace(&mut raised.disk, shortage.is_some());
        let shortage = shortage.filter(|_| !was_raised)?;
        let text = format!("The disk is filling up: {shortage}.");
        Some(Alert::new(Kind::Disk, "", &text))
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_stall_alerts_again_only_after_new_coverage() {
        let mut raised = Raised::default();
        for (alive, plateau_sec, edges, is_due) in [
            (1, Some(7199.0), 10, false),
            (0, Some(7200.0), 10, false),
            (1, Some(7200.0), 10, true),
            (1, None, 10, false),
            (1, Some(8000.0), 10, false),
            (1, Some(9000.0), 11, false),
            (1, None, 50, false),
            (1, Some(7200.0), 50, true),
        ] {
            let totals = Totals {
                alive,
                plateau_sec,
                edges,
                ..Totals::default()
            };
            let alert = Thresholds::default().check_stall(&totals, &mut raised);
            assert_eq!(alert.is_some(), is_due, "{totals:?}");
        }
    }

    #[test]
    fn a_disk_alerts_again_only_after_a_clear_recovery() {
        let mut raised = Raised::default();
        let mut is_due = |[free, total]: [u64; 2], [free_files, total_files]: [u64; 2]| {
            let bytes = Room {
                free: free << 20,
                total: total << 20,
            };
            let files = Room {
                free: free_files,
                total: total_files,
            };
            (Thresholds::default().check_room(bytes, files, &mut raised)).is_some()
        };
        let course = [1024, 1023, 1100, 900, 1280, 1000].map(|free| is_due([free, 99_000], [0, 0]));
        assert_eq!(course, [false, true, false, false, false, true]);
        assert!(!is_due([400, 512], [5000, 90_000]));
        assert!(is_due([400, 512], [999, 90_000]));
    }
}
