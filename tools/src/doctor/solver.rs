//! The solver's self-test: it must turn a branch of one of the first seeds.

use crate::Context;
use crate::engines::afl::{FuzzJob, Seeds};
use anyhow::{Result, bail};
use fuzzpilot_base::text::{counted, printable, shortened};
use fuzzpilot_controller::solver::Solver;
use std::fs;
use std::path::Path;
use std::time::Duration;

const MAX_SEEDS: usize = 3;
const TIME_PER_SEED: Duration = Duration::from_secs(10);
const MAX_QUOTED_CHARS: usize = 200;

pub fn check(program: &Path, job: &FuzzJob, context: &Context) -> Result<String> {
    job.check_solver()?;
    let target = job.target();
    let solver = Solver::new(program, &target, &job.environment)?;
    let (seeds, mut output) = (
        job.seeds.iter().flat_map(|it| Seeds::list(it).files),
        String::new(),
    );
    for seed in seeds.take(MAX_SEEDS) {
        let solved = solver.solve(&fs::read(&seed)?, &context.cancel.within(TIME_PER_SEED))?;
        if !solved.inputs.is_empty() {
            let count = counted(solved.inputs.len() as u64, "new input", "new inputs");
            return Ok(format!("{program:?} makes {count} from {seed:?}"));
        }
        output = solved.output;
    }
    let output = job
        .config
        .secrets()
        .redactor(&job.environment)
        .hide(&output);
    let last_line = output.lines().last().unwrap_or("nothing");
    let delivery = if target.reads_stdin() {
        "standard input"
    } else {
        "the file at @@"
    };
    bail!(
        "{program:?} makes no input from the first seeds: build it with symcc and SymCC's QSYM \
         backend, and have it read {delivery} (it printed: {})",
        printable(&shortened(last_line, MAX_QUOTED_CHARS))
    )
}
