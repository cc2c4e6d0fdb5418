//! The contestants of a comparison: an engine, and how much of FuzzPilot it has.

use fuzzpilot_campaign::config::Ablation;
use fuzzpilot_campaign::engine::Engine;

/// One engine in one ablation mode.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Arm {
    pub engine: Engine,
    pub mode: Ablation,
}

impl Arm {
    /// Each engine in each mode. No mode changes a black-box engine, so that has one arm.
    pub fn all(engines: impl Iterator<Item = Engine>, modes: &[Ablation]) -> Vec<Self> {
        let of_engine = |engine: Engine| {
            let modes = if engine.is_black_box() {
                &[Ablation::BaselineAfl]
            } else {
                modes
            };
            modes.iter().map(move |&mode| Self { engine, mode })
        };
        engines.flat_map(of_engine).collect()
    }

    /// As the plan and the results have it: `full-agent`, `libfuzzer` or `libfuzzer+full-agent`.
    pub fn name(self) -> String {
        match (self.engine, self.mode) {
            (Engine::Afl, mode) => mode.name().into(),
            (engine, Ablation::BaselineAfl) => engine.name().into(),
            (engine, mode) => format!("{engine}+{}", mode.name()),
        }
    }

    pub fn named(name: &str) -> Option<Self> {
        let arms = Self::all(Engine::ALL.into_iter(), &Ablation::ALL);
        arms.into_iter().find(|arm| arm.name() == name)
    }
}
