//! Runs every input at the commits that are asked for, and keeps what happened.

use super::builder::Build;
use super::inputs::{FLAKY_TRIES, Input};
use super::warnings;
use crate::exec::{self, Detector, Limits};
use crate::fault::{Cause, Fault, Identity, Outcome, Replayer, Symbolizer, title};
use crate::{Context, triage};
use anyhow::{Context as _, Result};
use fuzzpilot_campaign::target::Target;
use parking_lot::Mutex;
use std::collections::BTreeMap;
use std::path::PathBuf;

/// What one input did at one commit.
#[derive(Clone, Copy, PartialEq)]
pub enum Cell {
    Passed(i32),
    /// With this one of [`Survey::symptoms`].
    Failed(usize),
    /// With the exit code by which a loader or a shell reports that.
    DidNotStart(i32),
}

/// One distinct way in which runs have failed.
pub struct Symptom {
    pub identity: Identity,
    pub title: String,
    pub has_source: bool,
    /// The program still ran to its end.
    pub is_survived: bool,
}

/// The results of all inputs at one commit.
pub struct Column {
    /// A cell for each input, or why the commit has no program that runs.
    pub cells: Result<Vec<Cell>, String>,
    pub log: Option<PathBuf>,
    /// The program's, if they can be told.
    pub sanitizers: Option<Vec<Detector>>,
    program: Option<Target>,
}

/// All results so far: a column for each commit tried, with a cell for each input.
pub struct Survey {
    pub inputs: Vec<Input>,
    /// By the commit's position.
    pub columns: BTreeMap<usize, Column>,
    pub symptoms: Vec<Symptom>,
    /// Its path is relative to a commit's folder.
    template: Target,
    limits: Limits,
}

impl Survey {
    pub fn new(inputs: Vec<Input>, template: Target, limits: Limits) -> Self {
        Self {
            inputs,
            columns: BTreeMap::new(),
            symptoms: Vec::new(),
            template,
            limits,
        }
    }

    /// Adds a column, unless an interrupt comes.
    pub fn visit(&mut self, at: usize, build: Build, context: &Context) -> Result<()> {
        let program = build.tree.and_then(|tree| {
            let path = PathBuf::from_iter(tree.join(&self.template.path).components());
            let mut program = self.template.clone();
            // A file that the target opens by itself moves with the folder that it runs in.
            if let Some(file) = &mut program.input_file
                && let Ok(within) = file.strip_prefix(&self.template.working_folder)
            {
                *file = tree.join(within);
            }
            program.working_folder = tree;
            exec::standalone(Target { path, ..program }).map_err(|cause| format!("{cause:#}"))
        });
        let mut column = Column {
            program: program.as_ref().ok().cloned(),
            sanitizers: program.as_ref().ok().and_then(warnings::sanitizers_of),
            cells: program.map(|_| vec![Cell::Passed(0); self.inputs.len()]),
            log: build.log,
        };
        let all: Vec<usize> = (0..self.inputs.len()).collect();
        let mut flaky = self.fill(&mut column, &all, context)?;
        if context.is_cancelled() {
            return Ok(());
        }
        // An input that has just proved flaky had too few tries at earlier commits: run those again.
        flaky.retain(|&input| !self.inputs[input].is_flaky());
        (flaky.iter()).for_each(|&input| self.inputs[input].tries = FLAKY_TRIES);
        let mut columns = std::mem::take(&mut self.columns);
        for earlier in columns.values_mut().filter(|_| !flaky.is_empty()) {
            self.fill(earlier, &flaky, context)?;
        }
        columns.insert(at, column);
        self.columns = columns;
        Ok(())
    }

    /// Runs those of `chosen` whose cells say that they pass. Returns the ones that proved flaky.
    fn fill(
        &mut self,
        column: &mut Column,
        chosen: &[usize],
        context: &Context,
    ) -> Result<Vec<usize>> {
        let (Some(program), Ok(cells)) = (&column.program, &mut column.cells) else {
            return Ok(Vec::new());
        };
        let passes = |input: &usize| matches!(cells[*input], Cell::Passed(_));
        let chosen: Vec<usize> = chosen.iter().copied().filter(passes).collect();
        let symbolizer = Symbolizer::start(context)?;
        let mut flaky = Vec::new();
        let mut refusal = None;
        let shared = Mutex::new((cells, &mut self.symptoms, &mut flaky, &mut refusal));
        let work = |replayer: &mut Replayer, &index: &usize| {
            let input = &self.inputs[index];
            let bytes = triage::inputs::read(&input.path)
                .with_context(|| format!("cannot read the input {:?}", input.path))?;
            let tried = try_input(replayer, input, &bytes, context);
            let (cells, symptoms, flaky, refusal) = &mut *shared.lock();
            match tried {
                Ok((Outcome::Failed(fault), has_passed)) => {
                    cells[index] = Cell::Failed(number_of(&fault, symptoms));
                    flaky.extend(has_passed.then_some(index));
                }
                Ok((Outcome::Passed(code @ (126 | 127)), _)) => {
                    cells[index] = Cell::DidNotStart(code);
                }
                Ok((Outcome::Passed(code), _)) => cells[index] = Cell::Passed(code),
                Ok((Outcome::Interrupted, _)) => {}
                Err(cause) => **refusal = Some(format!("{cause:#}")),
            }
            Ok(())
        };
        let start = || Replayer::new(program, self.limits, &symbolizer, context);
        let (jobs, background) = (exec::jobs_for(program, None), context.in_background());
        exec::each("", &chosen, jobs, &background, start, work)?;
        if let Some(reason) = refusal {
            column.cells = Err(reason);
        }
        Ok(flaky)
    }
}

/// The most informative outcome of the input's tries, and whether any of them passed.
fn try_input(
    replayer: &mut Replayer,
    input: &Input,
    bytes: &[u8],
    context: &Context,
) -> Result<(Outcome, bool)> {
    let (mut best, mut has_passed) = (Outcome::Interrupted, false);
    let is_other_bug = |fault: &Fault| {
        (input.bug.as_ref()).is_some_and(|bug| !bug.identity.matches(&Identity::of(fault)))
    };
    for _ in 0..input.tries {
        match replayer.run(bytes, &context.cancel)? {
            Outcome::Interrupted => return Ok((Outcome::Interrupted, false)),
            Outcome::Failed(mut fault) => {
                // The bug may be any of the run's leaks, or of UBSan's warnings.
                if let Some(same) = fault.clone().into_all().find(|one| !is_other_bug(one)) {
                    *fault = same;
                }
                let is_other = is_other_bug(&fault);
                best = Outcome::Failed(fault);
                // A flaky bug's input may well end one way now and another way next.
                if !(is_other && input.is_flaky()) {
                    break;
                }
            }
            passed => {
                has_passed = true;
                if !matches!(best, Outcome::Failed(_)) {
                    best = passed;
                }
            }
        }
    }
    Ok((best, has_passed))
}

fn number_of(fault: &Fault, symptoms: &mut Vec<Symptom>) -> usize {
    let identity = Identity::of(fault);
    let known = (symptoms.iter())
        .position(|other| other.identity == identity && other.is_survived == fault.is_survived);
    known.unwrap_or_else(|| {
        symptoms.push(Symptom {
            identity,
            title: title(&Cause::of(fault), fault),
            has_source: warnings::has_source(fault),
            is_survived: fault.is_survived,
        });
        symptoms.len() - 1
    })
}
