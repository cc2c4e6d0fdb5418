//! Makes up a week's record of 64 instances, on which to time `fpctl status`, `report` and `dashboard`.

mod findings;
mod record;

use anyhow::{Context, Result};
use clap::Parser;
use std::path::PathBuf;
use std::time::Instant;

/// Make up a week's record of 64 instances
#[derive(Parser)]
struct Arguments {
    /// A new folder; it takes about 700 MB and 640,000 files
    folder: PathBuf,
    /// Leave out FuzzPilot's files, as plain AFL++ would
    #[arg(long)]
    plain: bool,
    /// Add 10,000 triaged crashes, and the coverage of 5,000 source files
    #[arg(long)]
    findings: bool,
}

fn main() -> Result<()> {
    let Arguments {
        folder,
        plain,
        findings,
    } = Arguments::parse();
    std::fs::create_dir(&folder).with_context(|| format!("cannot create {}", folder.display()))?;
    let shape = record::Shape {
        instances: 64,
        seconds: 7 * 24 * 3600,
        queue_entries: 10_000,
        recipes: 60,
        is_plain: plain,
    };
    record::write(&folder, &shape)?;
    if findings {
        findings::write(&folder)?;
    }
    if !plain {
        let began = Instant::now();
        fuzzpilot_controller::report::write_for_instance(&folder.join("fuzzer00"))?;
        println!(
            "The report that an instance writes at its end took {:.0?}",
            began.elapsed()
        );
    }
    Ok(())
}
