//! Chooses the packs that fit the seeds and the binary.

use crate::live::Live;
use fuzzpilot_analysis::mining::Knowledge;
use fuzzpilot_campaign::config::PackChoice;
use fuzzpilot_engine::packs::{self, PACKS, Pack};

/// The starting shares of the likeliest pack and of the other guesses.
const BEST_PRIORITY: u32 = 100;
const RUNNER_UP_PRIORITY: u32 = 20;

pub(super) struct Formats {
    /// `None` lets the seeds and the binary choose.
    named: Option<Vec<Pack>>,
    live_packs: Vec<&'static str>,
}

impl Formats {
    pub fn new(choice: &PackChoice, live: &Live) -> Self {
        let find = |name: &String| {
            let pack = Pack::named(name);
            if pack.is_none() {
                let known: Vec<&str> = PACKS.iter().map(|pack| pack.name).collect();
                let known = known.join(", ");
                live.say(&format!(
                    "FUZZPILOT_PACKS: there is no pack {name:?}; the packs are {known}"
                ));
            }
            pack
        };
        let named = match choice {
            PackChoice::Auto => None,
            PackChoice::Off => Some(Vec::new()),
            PackChoice::Named(names) => Some(names.iter().filter_map(find).collect()),
        };
        Self {
            named,
            live_packs: Vec::new(),
        }
    }

    /// The live packs, unless the user named them.
    pub fn guesses(&self) -> Option<Vec<&'static str>> {
        self.named.is_none().then(|| self.live_packs.clone())
    }

    pub fn choose_packs(&mut self, seeds: &[Vec<u8>], binary: Option<&Knowledge>, live: &mut Live) {
        let chosen = self.named.clone().unwrap_or_else(|| {
            let seeds: Vec<&[u8]> = seeds.iter().map(Vec::as_slice).collect();
            packs::recognise(&seeds, &|string| {
                binary.is_some_and(|binary| binary.has_string(string))
            })
        });
        let names = chosen.iter().map(|pack| pack.name).collect();
        let before = std::mem::replace(&mut self.live_packs, names);
        for name in before.iter().filter(|name| !self.live_packs.contains(name)) {
            live.remove_built_in(name);
        }
        for (rank, pack) in chosen.iter().enumerate() {
            let is_best = rank == 0 || self.named.is_some();
            let earlier_rank = before.iter().position(|&name| name == pack.name);
            if earlier_rank.is_some_and(|earlier| (earlier == 0) == (rank == 0)) {
                continue;
            }
            match pack.recipe() {
                Ok(mut recipe) => {
                    recipe.priority = Some(if is_best {
                        BEST_PRIORITY
                    } else {
                        RUNNER_UP_PRIORITY
                    });
                    live.set_built_in(&recipe);
                }
                Err(cause) => live.say(&format!("pack {}: {cause}", pack.name)),
            }
        }
    }
}
