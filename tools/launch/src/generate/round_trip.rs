//! Pairs a parser with its printer, in a harness that checks that printed text reads back the same.

use super::cores::Core;
use super::plan::{Plan, Section};
use super::{Search, Written, emit};
use crate::harness::server::{Outcome, Server};
use crate::project::{Toolchain, Unit};
use anyhow::Result;
use std::fs;

/// Each takes a compilation.
const MAX_TRIED_PAIRS: usize = 4;
/// A pair whose text differs for more of the samples is not meant to read back.
const MIN_PASSES_PER_FAILURE: usize = 8;
const MIN_PASSES: usize = 2;
/// Lets the fork server tell an input that was printed from one that was refused.
const PROBE: &str = "int fpctl_run(const uint32_t *plan, const uint8_t *input, size_t size) {
  return check_round_trip(input, size);
}
";

impl Search<'_> {
    /// The harness for the first parser and printer that agree on the samples.
    pub fn round_trip(&mut self) -> Result<Option<Written>> {
        let (api, catalog) = (self.bench.api, self.bench.catalog);
        let mut cores = Vec::from_iter(self.cores.values().flatten());
        cores.sort_by_key(|core| std::cmp::Reverse(core.edges.count()));
        let mut tried = 0;
        for (core, printer) in cores
            .iter()
            .flat_map(|it| catalog.printers.iter().map(move |printer| (it, printer)))
        {
            if tried == MAX_TRIED_PAIRS {
                break;
            } else if !core
                .plan
                .can_run(&catalog.steps[printer[0]], Section::Uses, catalog)
            {
                continue;
            }
            let mut clean = Vec::new();
            for &step in printer {
                let plan = core.plan.with(Section::Uses, step, api, catalog);
                clean.extend(self.bench.run_cleanly(&plan, &core.samples)?.map(|_| plan));
            }
            let Some(plan) = clean.first() else { continue };
            tried += 1;
            let code = emit::round_trip(plan, &api.headers.lines(), api, catalog);
            if self.holds(&code, core)? {
                return self.write_round_trip(core, plan).map(Some);
            }
        }
        Ok(None)
    }

    fn holds(&self, code: &str, core: &Core) -> Result<bool> {
        let mut unit: Unit = self.bench.api.headers.unit.clone();
        let (name, linkage) = if unit.is_cxx {
            ("probe.cpp", "extern \"C\" ")
        } else {
            ("probe.c", "")
        };
        unit.source.set_file_name(name);
        fs::write(&unit.source, format!("{code}{linkage}{PROBE}"))?;
        let Ok(object) = self.compiler.compile(&unit, Toolchain::Sanitized)? else {
            return Ok(false);
        };
        let trial =
            Server::start("probe", vec![object], self.compiler)?.run(&[], &core.inputs, 8)?;
        let (passes, failures) = (
            trial.count(Outcome::Completed),
            trial.0.iter().filter(|it| !it.is_clean()).count(),
        );
        Ok(passes >= MIN_PASSES.max(MIN_PASSES_PER_FAILURE * failures))
    }

    fn write_round_trip(&self, core: &Core, plan: &Plan) -> Result<Written> {
        let seeds = core.samples.iter().skip(1).cloned().collect();
        Ok(Written {
            is_round_trip: true,
            ..self.write_with(emit::round_trip, core.function, plan, seeds)?
        })
    }
}
