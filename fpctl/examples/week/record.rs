//! Writes the files that a campaign of a given shape would have left, all but the database.

use fuzzpilot_campaign::discovery::Outlook;
use fuzzpilot_campaign::record::summary::{FrontierRow, Summary};
use fuzzpilot_campaign::record::{Telemetry, YieldRow};
use fuzzpilot_engine::operators::Operator;
use serde_json::{Value, json};
use std::fmt::Write;
use std::path::Path;
use std::time::{Duration, UNIX_EPOCH};
use std::{fs, io};

const MAP_SIZE: u32 = 65_536;
const SPEED: u64 = 2500;
const ROUND_SEC: u64 = 1200;

pub struct Shape {
    pub instances: u32,
    pub seconds: u64,
    pub queue_entries: u32,
    pub recipes: u64,
    pub is_plain: bool,
}

struct Instance<'a> {
    shape: &'a Shape,
    number: u32,
    started: u64,
}

/// The campaign reaches up to the present.
pub fn write(out: &Path, shape: &Shape) -> io::Result<()> {
    let started = UNIX_EPOCH.elapsed().unwrap_or_default().as_secs() - shape.seconds;
    let instance = |number| Instance {
        shape,
        number,
        started,
    };
    // AFL++ adds a row every 5 seconds. Only its length matters here, so all instances share one text.
    let plot = instance(0).plot_data();
    for instance in (0..shape.instances).map(instance) {
        let folder = out.join(format!("fuzzer{:02}", instance.number));
        instance.write_afl_files(&folder, &plot)?;
        if !shape.is_plain {
            instance.write_record(&folder.join("fuzzpilot"))?;
        }
    }
    Ok(())
}

fn recipe(number: u64) -> String {
    format!(
        "dictionary-{:08x}",
        (number as u32 + 1).wrapping_mul(0x9e37_79b9)
    )
}

impl Instance<'_> {
    /// Growth in ever rarer steps, later instances lagging behind.
    fn edges(&self, second: u64) -> u32 {
        let lag = 1.0 + f64::from(self.number) / 40.0;
        let steps = (second as f64 / lag).powf(0.3).floor();
        6000 + (4000.0 * (1.0 + steps / 3.0).ln()) as u32
    }

    fn plot_data(&self) -> String {
        let mut text = String::from(
            "# relative_time, cycles_done, cur_item, corpus_count, pending_total, pending_favs, map_size, \
             saved_crashes, saved_hangs, max_depth, execs_per_sec, total_execs, edges_found\n",
        );
        for second in (65..=self.shape.seconds).step_by(5) {
            let (execs, edges) = (second * SPEED, self.edges(second));
            let _ = writeln!(
                text,
                "{second}, 12, 4711, 9000, 120, 0, 21.50%, 3, 1, 24, {SPEED}.00, {execs}, {edges}"
            );
        }
        text
    }

    fn write_afl_files(&self, folder: &Path, plot: &str) -> io::Result<()> {
        let Shape {
            seconds,
            queue_entries,
            is_plain,
            ..
        } = *self.shape;
        let (started, edges, execs) = (self.started, self.edges(seconds), seconds * SPEED);
        let (ended, last_find) = (started + seconds, started + seconds - seconds / 300);
        fs::create_dir_all(folder.join("queue"))?;
        fs::create_dir_all(folder.join("crashes"))?;
        fs::write(folder.join("plot_data"), plot)?;
        fs::write(
            folder.join("fuzzer_stats"),
            format!(
                "start_time : {started}\nlast_update : {ended}\nrun_time : {seconds}\nfuzzer_pid : 0\n\
                 execs_done : {execs}\nexecs_per_sec : {SPEED}\ncorpus_count : {queue_entries}\n\
                 stability : 99.20%\nsaved_crashes : 1\nsaved_hangs : 0\nlast_find : {last_find}\n\
                 edges_found : {edges}\ntotal_edges : {MAP_SIZE}\nafl_version : ++4.40c\n\
                 command_line : afl-fuzz -i seeds -o out -- ./parser @@\n"
            ),
        )?;
        // Each instance has one edge of its own.
        let mut bitmap = vec![0xff; MAP_SIZE as usize];
        bitmap[..edges as usize - 1].fill(0);
        bitmap[(MAP_SIZE - 1 - self.number) as usize] = 0;
        fs::write(folder.join("fuzz_bitmap"), bitmap)?;
        let ours = if is_plain {
            "op:splice,rep:2"
        } else {
            "fp:base:replace_word"
        };
        fs::write(
            folder.join(format!(
                "crashes/id:000000,sig:11,src:000001,time:9,execs:9,{ours}"
            )),
            "",
        )?;
        for id in 0..queue_entries {
            let stage = [
                "op:havoc,rep:4",
                ours,
                "sync:main,src:000007",
                "op:havoc,rep:2",
            ][id as usize % 4];
            let mark = if id % 3 == 0 { ",+cov" } else { "" };
            fs::write(
                folder.join(format!(
                    "queue/id:{id:06},src:000001,time:123456789,execs:123456789,{stage}{mark}"
                )),
                "",
            )?;
        }
        Ok(())
    }

    fn write_record(&self, folder: &Path) -> io::Result<()> {
        fs::create_dir_all(folder)?;
        let mut coverage = String::from(
            "ts,elapsed_sec,execs_done,execs_per_sec,paths_total,edges_found,total_edges,bitmap_cvg,\
             unique_crashes,unique_hangs,our_execs,our_finds,stage_share\n",
        );
        let end = self.shape.seconds;
        let next =
            |&second: &u64| (second < end).then(|| end.min(second + (second / 100).clamp(5, 60)));
        for second in std::iter::successors(Some(0), next) {
            let (ts, execs, edges) = (self.started + second, second * SPEED, self.edges(second));
            let _ = writeln!(
                coverage,
                "{ts}.000,{second}.0,{execs},{SPEED}.0,9000,{edges},{MAP_SIZE},21.50,1,0,{},900,0.300",
                execs / 3
            );
        }
        fs::write(folder.join("coverage.csv"), coverage)?;
        fs::write(folder.join("events.jsonl"), self.events())?;
        fs::write(
            folder.join("summary.json"),
            serde_json::to_string(&self.summary())?,
        )?;
        let metadata = json!({
            "target_name": "A made-up campaign", "target_path": "./parser", "ablation": "full-agent",
            "command_line": "afl-fuzz -i seeds -o out -- ./parser @@", "os": "linux", "git_dirty": false,
        });
        fs::write(folder.join("run_metadata.json"), metadata.to_string())
    }

    fn events(&self) -> String {
        let mut log = String::new();
        let mut add = |second: u64, kind: &str, mut detail: Value| {
            detail["elapsed_sec"] = json!(second);
            let _ = writeln!(
                log,
                "{}",
                json!({"ts": self.started + second, "campaign_id": "1", "kind": kind, "detail": detail})
            );
        };
        let mut is_on_plateau = false;
        for (round, second) in (ROUND_SEC..self.shape.seconds)
            .step_by(ROUND_SEC as usize)
            .enumerate()
        {
            let (edges, name) = (self.edges(second), recipe(round as u64));
            let has_grown = edges > self.edges(second.saturating_sub(12 * ROUND_SEC));
            if has_grown == is_on_plateau {
                is_on_plateau = !has_grown;
                let kind = if has_grown {
                    "plateau_ended"
                } else {
                    "plateau_began"
                };
                add(second, kind, json!({"edges": edges, "window_sec": 400}));
            }
            let is_won = round.isqrt().pow(2) == round;
            if is_won {
                add(second, "recipe_live", json!({"recipe": name}));
            }
            if self.number > 0 {
                continue;
            }
            add(
                second,
                "planning_began",
                json!({"round": round, "reason": "plateau"}),
            );
            for outcome in [
                "control",
                "dropped",
                "lost",
                "lost",
                if is_won { "won" } else { "lost" },
            ] {
                let (recipe, new_edges) = match outcome {
                    "control" => ("control", 0),
                    _ => (name.as_str(), u32::from(outcome == "won") * 14),
                };
                let detail = json!({
                    "round": round, "recipe": recipe, "outcome": outcome, "new_edges": new_edges,
                    "execs": 27 * SPEED, "seconds": 27.5, "finds": new_edges, "crashes": 0, "hangs": 0, "error": null,
                });
                add(second, "trial", detail);
            }
            if is_won {
                add(
                    second,
                    "recipe_promoted",
                    json!({"recipe": name, "why": "14 edges that the control did not reach"}),
                );
            }
        }
        log
    }

    fn summary(&self) -> Summary {
        let Shape {
            seconds,
            queue_entries,
            recipes,
            ..
        } = *self.shape;
        let rows = |number: u64| {
            Operator::ALL
                .iter()
                .zip(1..)
                .map(move |(operator, place)| YieldRow {
                    recipe: recipe(number),
                    operator: operator.name().into(),
                    execs: seconds * 200 / (number + place),
                    finds: 60 / (number + place).pow(2),
                    edge_finds: 20 / (number + place).pow(2),
                    faults: u64::from(number + place == 1),
                })
        };
        let function = |number: u32| FrontierRow {
            function: format!("parse_clause_{number}"),
            reached_edges: 12 + number,
            unreached_edges: 400 / number,
            unreached_callees: vec![format!("expand_macro_{number}")],
            words: ["PARTITION", "OVER", "<script>", "\\x89PNG"]
                .map(String::from)
                .into(),
        };
        let yields: Vec<YieldRow> = (0..recipes).flat_map(rows).collect();
        Summary {
            ts: (self.started + seconds) as f64,
            is_planner: self.number == 0,
            telemetry: Telemetry {
                elapsed: Duration::from_secs(seconds),
                execs_done: seconds * SPEED,
                execs_per_sec: SPEED as f64,
                paths_total: queue_entries,
                edges_found: self.edges(seconds),
                total_edges: MAP_SIZE,
                unique_crashes: 1,
                our_execs: seconds * SPEED / 3,
                our_finds: yields.iter().map(|row| row.finds).sum(),
                ..Telemetry::default()
            },
            plateau_sec: Some(seconds as f64 / 50.0),
            outlook: Some(Outlook {
                edges_per_million_execs: 0.9,
                headroom: 740,
                headroom_low: Some(180),
                headroom_high: Some(1900),
            }),
            live_recipes: (0..recipes.min(20)).map(recipe).collect(),
            frontier: (1..=20).map(function).collect(),
            yields,
            ..Summary::default()
        }
    }
}
