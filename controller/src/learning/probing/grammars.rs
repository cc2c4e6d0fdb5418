//! Imports the grammars of the source tree, and fuzzes with those that fit the target.

use super::prober::{Lesson, Prober};
use super::spawn;
use fuzzpilot_grammars::{self as grammars, Explorer, Files, Grammar, ImportError, MAX_FILE_BYTES};
use fuzzpilot_harvest::{Tree, TreeFile};
use serde_json::json;
use std::cmp::Reverse;
use std::collections::HashSet;
use std::io;
use std::path::Path;
use std::time::Duration;

/// A tree with more is a parser generator's, whose tests are no input of the target.
const MAX_FILES_TRIED: usize = 16;
const MAX_GRAMMARS: usize = 6;
/// Further faults are only logged, like those in the minor folders.
const MAX_NOTICES: usize = 3;
const MINOR_FOLDERS: [&str; 5] = ["test", "example", "doc", "third", "vendor"];
/// A grammar fits if this many of its probes are accepted, or this many reach new edges.
const MIN_GOOD_PROBES: usize = 16;
/// A wrong grammar has some accepted probes too, since each is mostly a seed.
const MAX_PROBES_PER_ACCEPTED: usize = 4;
/// A grammar is judged from this round on, and given up if it does not fit by the last.
const FIRST_VERDICT_ROUND: usize = 8;
const LAST_VERDICT_ROUND: usize = 32;
/// Publishing takes time, so each recipe stays this many times as long as the one before.
const RENEWAL_FACTOR: usize = 4;
const ROUNDS_PER_STUDY: usize = 4;
const BARREN_ROUNDS_BEFORE_REST: u32 = 64;
const REST_PER_BARREN_ROUND: Duration = Duration::from_millis(10);
const MAX_REST: Duration = Duration::from_secs(10);

pub(super) fn learn(prober: &mut Prober, tree: &Tree) -> Option<()> {
    let is_wanted = |file: &&TreeFile| grammars::is_grammar_or_lexer(&file.path);
    let wanted: Vec<&TreeFile> = tree.files().iter().filter(is_wanted).collect();
    let read = |place: usize| {
        let bytes = tree.read(wanted[place], MAX_FILE_BYTES + 1);
        bytes.ok_or_else(|| io::Error::other("it can't be read, or holds a secret"))
    };
    let paths = wanted.iter().map(|file| file.path.as_path()).collect();
    let files = Files { paths, read: &read };

    let mut places: Vec<usize> = (0..wanted.len()).collect();
    places.retain(|&place| is_parser(&wanted[place].path));
    places.sort_by_key(|&place| (is_minor(&wanted[place].path), Reverse(wanted[place].len)));
    let (mut names, mut notices) = (HashSet::new(), 0);
    for place in places.into_iter().take(MAX_FILES_TRIED) {
        if names.len() == MAX_GRAMMARS || prober.cancel().is_cancelled() {
            break;
        }
        let imported = grammars::import(&files, place);
        let fault = imported
            .as_ref()
            .map_or_else(Some, |grammar| grammar.warning.as_ref());
        if let Some(fault) = fault {
            let tells_user = notices < MAX_NOTICES && !is_minor(&fault.path);
            notices += usize::from(tells_user);
            report(prober, fault, tells_user);
        }
        if let Ok(mut grammar) = imported {
            while !names.insert(grammar.name.clone()) {
                grammar.name += &format!("-{}", names.len());
            }
            spawn("trying a grammar", prober, |prober| {
                explore(prober, grammar)
            });
        }
    }
    Some(())
}

/// An ANTLR lexer is imported with its parser.
fn is_parser(path: &Path) -> bool {
    grammars::is_grammar(path) && !path.to_string_lossy().ends_with("Lexer.g4")
}

fn is_minor(path: &Path) -> bool {
    let folder = path
        .parent()
        .unwrap_or(path)
        .to_string_lossy()
        .to_lowercase();
    MINOR_FOLDERS.iter().any(|part| folder.contains(part))
}

fn report(prober: &Prober, fault: &ImportError, tells_user: bool) {
    prober.log_refusal("grammar_refused", fault);
    if tells_user {
        let notice = format!("can't import {fault}; fuzzing goes on without it");
        prober.teach(Lesson::Notice(notice));
    }
}

fn explore(prober: &mut Prober, grammar: Grammar) -> Option<()> {
    let (name, evidence) = (grammar.name.clone(), prober.evidence.clone());
    let words = evidence
        .binary
        .as_ref()
        .map(|binary| binary.words.as_slice());
    let mut explorer = Explorer::new(grammar, words.unwrap_or_default());
    explorer.study_seeds(&evidence.seeds, &mut |inputs| prober.run(&name, inputs))?;
    let (mut next_verdict, mut barren_rounds) = (FIRST_VERDICT_ROUND, 0_u32);
    for round in 1.. {
        let finds = explorer.explore(&mut |inputs| prober.run(&name, inputs))?;
        if round % ROUNDS_PER_STUDY == 0 {
            let samples = prober.samples();
            let newest_first = samples.iter().rev().map(|sample| &sample[..]);
            explorer.study(newest_first, &mut |inputs| prober.run(&name, inputs))?;
        }
        if round == next_verdict {
            next_verdict *= RENEWAL_FACTOR;
            judge(prober, &explorer, round >= LAST_VERDICT_ROUND)?;
        }
        barren_rounds = if finds == 0 {
            barren_rounds.saturating_add(1)
        } else {
            0
        };
        let excess = barren_rounds.saturating_sub(BARREN_ROUNDS_BEFORE_REST);
        if excess > 0 {
            prober.rest(MAX_REST.min(REST_PER_BARREN_ROUND * excess))?;
        }
    }
    Some(())
}

/// Publishes the grammar if it fits. `None` gives it up.
fn judge(prober: &Prober, explorer: &Explorer, is_last_chance: bool) -> Option<()> {
    let (grammar, tally) = (explorer.grammar(), explorer.tally());
    let is_accepted = tally.accepted >= MIN_GOOD_PROBES.max(tally.probes / MAX_PROBES_PER_ACCEPTED);
    let fits = is_accepted || tally.finds >= MIN_GOOD_PROBES;
    if !fits && !is_last_chance {
        return Some(());
    }
    let file = grammar.path.to_string_lossy();
    let detail = json!({"recipe": grammar.name, "file": file, "fits": fits, "tally": tally});
    prober.teach(Lesson::Event("grammar_tried", detail));
    match fits.then(|| explorer.recipe())? {
        Ok(recipe) => prober.publish(recipe),
        // The explorer needs no recipe, so it goes on.
        Err(fault) => report(prober, &fault, false),
    }
    Some(())
}
