//! Lets execution choose the packs: a target may read formats that its seeds do not show, and the
//! signs by which a pack is recognised may mislead.
//!
//! A few fragments of every pack are run. Any strange input reaches some error paths, but so do the
//! other packs' fragments. So a pack is judged by the edges that hardly any other pack reaches.

use super::prober::{Lesson, Prober};
use fuzzpilot_engine::lexer::looks_like_text;
use fuzzpilot_engine::packs::PACKS;
use fuzzpilot_engine::probe::Outcome;
use fuzzpilot_engine::recipe::Recipe;
use serde_json::json;
use std::collections::{BTreeSet, HashMap};

/// Wrong packs find nothing, so their probes would otherwise wait long. Most targets need less.
const ADVANCE_SECONDS: f32 = 1.0;
const FIRST_FRAGMENTS: usize = 2;
/// A pack that is live, or whose first fragments show promise, is judged by this many in all.
const JUDGED_FRAGMENTS: usize = 12;
/// Related formats, such as two in one container, share their edges.
const MAX_SHARING_PACKS: u32 = 3;
const PROMISING_EDGES: usize = 6;
/// A pack opens code if it has this many edges nearly to itself.
const MIN_OWN_EDGES: usize = 16;
const MAX_ADDED_PACKS: usize = 16;
const ADDED_PRIORITY: u32 = 30;

struct Candidate {
    recipe: Recipe,
    is_live: bool,
    is_text: bool,
    /// Whether a seed starts with the pack's magic value, which settles the matter.
    has_magic: bool,
    outcomes: Vec<Outcome>,
}

impl Candidate {
    /// Runs fragments from all over the pack, until `count` have run.
    fn probe(&mut self, count: usize, prober: &mut Prober) -> Option<()> {
        let fragments = &self.recipe.fragments;
        // Steps of 7 twelfths of the list spread out any number of picks.
        let pick = |number: usize| {
            let place = number * 7 % JUDGED_FRAGMENTS * fragments.len() / JUDGED_FRAGMENTS;
            fragments.get(place).map(|fragment| fragment.0.clone())
        };
        let inputs: Vec<Vec<u8>> = (self.outcomes.len()..count).filter_map(pick).collect();
        self.outcomes
            .extend(prober.run(&self.recipe.name, &inputs)?);
        Some(())
    }

    fn edges(&self, among_first: usize) -> BTreeSet<u32> {
        let outcomes = self.outcomes.iter().take(among_first);
        outcomes
            .flat_map(|outcome| &outcome.edges)
            .copied()
            .collect()
    }

    fn own_edges(&self, packs_by_edge: &HashMap<u32, u32>) -> usize {
        let is_own = |edge: &&u32| *packs_by_edge.get(edge).unwrap_or(&0) <= MAX_SHARING_PACKS;
        self.edges(JUDGED_FRAGMENTS).iter().filter(is_own).count()
    }

    /// Text formats are too much alike for a lack of own edges to say anything.
    fn opens_nothing(&self, own_edges: usize) -> bool {
        !self.is_text && own_edges == 0 && !self.edges(JUDGED_FRAGMENTS).is_empty()
    }

    fn is_mostly_rejected(&self) -> bool {
        let rejected = self.outcomes.iter().filter(|outcome| outcome.is_rejected);
        rejected.count() * 2 > self.outcomes.len()
    }
}

/// `live` names the packs that the seeds and the binary have chosen.
pub(super) fn learn(prober: &mut Prober, live: &[&str]) -> Option<()> {
    prober.take_advance(ADVANCE_SECONDS);
    let seeds = &prober.evidence.seeds;
    let are_seeds_text = seeds.iter().all(|seed| looks_like_text(seed));
    let candidate = |recipe: Recipe| Candidate {
        is_live: live.contains(&recipe.name.as_str()),
        is_text: recipe.layout.is_none() && recipe.fragments.iter().all(|f| looks_like_text(f)),
        has_magic: (recipe.detect.magic.iter())
            .any(|magic| magic.bytes.len() >= 4 && seeds.iter().any(|seed| magic.is_in(seed))),
        recipe,
        outcomes: Vec::new(),
    };
    let recipes = PACKS.iter().filter_map(|pack| pack.recipe().ok());
    let mut candidates: Vec<Candidate> = recipes.map(candidate).collect();
    candidates.sort_by_key(|candidate| candidate.is_text != are_seeds_text);

    let mut packs_by_edge: HashMap<u32, u32> = HashMap::new();
    for candidate in &mut candidates {
        candidate.probe(FIRST_FRAGMENTS, prober)?;
        for edge in candidate.edges(FIRST_FRAGMENTS) {
            *packs_by_edge.entry(edge).or_default() += 1;
        }
    }
    candidates.retain(|it| it.is_live || it.own_edges(&packs_by_edge) >= PROMISING_EDGES);
    for candidate in &mut candidates {
        candidate.probe(JUDGED_FRAGMENTS, prober)?;
    }
    candidates.sort_by_cached_key(|it| std::cmp::Reverse(it.own_edges(&packs_by_edge)));
    let most_edges = candidates.first()?.own_edges(&packs_by_edge);
    let mut added = 0;
    for mut candidate in candidates {
        let edges = candidate.own_edges(&packs_by_edge);
        // One language's parser gets some way into many others. Error paths were learned from the
        // seeds' format, though, so they cannot judge a format that is read by other code.
        let is_other_language =
            candidate.is_text && are_seeds_text && candidate.is_mostly_rejected();
        let name = candidate.recipe.name.clone();
        let verdict = if candidate.is_live {
            // The error paths may be wrong too, so the pack that goes furthest by far always stays.
            let is_best = edges == most_edges && edges >= 16 * MIN_OWN_EDGES;
            if candidate.has_magic
                || is_best
                || !(is_other_language || candidate.opens_nothing(edges))
            {
                continue;
            }
            prober.teach(Lesson::Mistake(name.clone()));
            "dropped"
        } else if edges >= MIN_OWN_EDGES && !is_other_language && added < MAX_ADDED_PACKS {
            added += 1;
            candidate.recipe.priority = Some(ADDED_PRIORITY);
            prober.publish(candidate.recipe);
            "added"
        } else {
            continue;
        };
        let detail = json!({"pack": name, "verdict": verdict, "own_edges": edges});
        prober.teach(Lesson::Event("pack_probed", detail));
    }
    Some(())
}
