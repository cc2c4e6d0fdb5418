//! libFuzzer, on a harness that was built without us.
//!
//! A custom mutator replaces all of libFuzzer's own, and most builds keep no way to call those. So
//! the harness runs twice, and the two processes take turns: one is libFuzzer as it always is, and
//! the other has our stage as its custom mutator. Each gets what the other finds.

mod executor;
mod harness;
mod own_stage;
mod stages;

use super::{Begin, Run};
use anyhow::Result;
use executor::Executor;
use harness::Harness;
use own_stage::{Found, OwnStage};
use std::time::Duration;

const LOOK_INTERVAL: Duration = Duration::from_millis(500);

pub fn fuzz(run: &mut Run) -> Result<()> {
    let harness = Harness::new(run)?;
    if run.campaign.config.mutation_enabled {
        match harness
            .check_hooks()
            .and_then(|()| Executor::start(&harness, run.cancel()))
        {
            Ok(executor) => return stages::fuzz(run, &harness, executor),
            Err(cause) => run.context.warn(&format!(
                "libFuzzer gets only FuzzPilot's tokens and harvest, as {cause:#}"
            )),
        }
    }
    run.observed(|run, begin| fuzz_alone(run, &harness, begin))
}

fn fuzz_alone(run: &mut Run, harness: &Harness, begin: Begin) -> Result<()> {
    let kit = run.campaign.starter_kit(run.cancel());
    let mut stage = OwnStage::new(run, harness, &kit.tokens, false)?;
    for path in &run.folder.queue {
        stage.corpus.add(&super::folder::read_input(path)?)?;
    }
    kit.inputs
        .iter()
        .try_for_each(|(_, input)| stage.corpus.add(input))?;
    run.folder.statistics.figures().time_limit = run.time_limit();
    let mut is_last = false;
    while !is_last {
        let mut found = stage.work(LOOK_INTERVAL, run)?;
        is_last = run.is_over() || stage.has_finished;
        if is_last {
            found.extend(stage.end(run)?);
        }
        let mut figures = run.folder.statistics.figures();
        let has_new_edges = stage.edges > figures.edges;
        (figures.edges, figures.total_edges) = (stage.edges, stage.total_edges);
        drop(figures);
        for item in found {
            match item {
                Found::Entry(input) => drop(run.folder.add_find(
                    &input,
                    own_stage::ORIGIN,
                    has_new_edges,
                )?),
                Found::Fault(fault, input) => {
                    run.folder.add_fault(fault, &input, own_stage::ORIGIN)?
                }
            }
        }
        if stage.is_past_seeds {
            begin(run)?;
        }
        for import in run.siblings.fetch(&run.folder) {
            stage.corpus.add(&import.input)?;
        }
    }
    Ok(())
}
