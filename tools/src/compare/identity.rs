//! The hashes in `plan.json`, by which a comparison notices that it is resumed with other settings.
//!
//! The texts that are hashed are a stored format: unfinished comparisons depend on each letter of
//! them, whatever the fields are called today. A new setting may add to a text only when it is set.

use crate::engines::afl::FuzzJob;
use fuzzpilot_campaign::afl::command::{Flag, find_target};
use fuzzpilot_campaign::config::{
    Config, GhidraSettings, Learners, ModelSettings, PackChoice, RunSettings, TrialSettings,
};
use fuzzpilot_engine::hash::fnv1a;
use std::collections::BTreeMap;
use std::fs;
use std::path::Path;
use walkdir::WalkDir;

/// These differ from shell to shell, and change no result.
const HOST_SWITCHES: [&str; 4] = [
    "AFL_NO_AFFINITY",
    "AFL_NO_UI",
    "AFL_SKIP_CPUFREQ",
    "AFL_I_DONT_CARE_ABOUT_MISSING_CRASHES",
];

pub fn hashes(job: &FuzzJob) -> BTreeMap<String, String> {
    let programs = (job
        .by_engine()
        .flat_map(|job| [&job.afl.program, &job.afl.target]))
    .chain(&job.cmplog_binary)
    .chain(&job.config.solver);
    let programs = programs.filter_map(|name| find_target(name, &job.environment));
    let variables: Vec<_> = (job.environment.iter())
        .filter(|(name, _)| name.as_encoded_bytes().starts_with(b"AFL_"))
        .filter(|(name, _)| HOST_SWITCHES.iter().all(|switch| name != switch))
        .collect();
    let flags = (job.afl.flags.iter())
        .map(|Flag { letter, value }| format!("Flag {{ letter: {letter}, value: {value:?} }}"));
    let arguments = format!(
        "([{}], {:?})",
        Vec::from_iter(flags).join(", "),
        job.afl.target_args
    );
    let hashes = [
        (
            "builds of the target or of afl-fuzz",
            hash_of_files(programs),
        ),
        ("seeds", hash_of_files(&job.seeds)),
        ("dictionaries", hash_of_files(job.afl.values(b'x'))),
        ("recipes", hash_of_files(&job.config.recipe_store)),
        ("arguments", fnv1a(arguments.as_bytes())),
        ("settings", fnv1a(settings(&job.config).as_bytes())),
        (
            "AFL_* variables",
            fnv1a(format!("{variables:?}").as_bytes()),
        ),
    ];
    hashes
        .map(|(what, hash)| (what.into(), format!("{hash:016x}")))
        .into()
}

/// Of the content of these files, and of all files in these folders.
fn hash_of_files(paths: impl IntoIterator<Item = impl AsRef<Path>>) -> u64 {
    let entries = (paths.into_iter()).flat_map(|path| WalkDir::new(path).sort_by_file_name());
    let files = entries.flatten().filter(|entry| entry.path().is_file());
    let contents = files.flat_map(|file| fs::read(file.path()));
    let hashes: Vec<u8> = contents
        .flat_map(|bytes| fnv1a(&bytes).to_le_bytes())
        .collect();
    fnv1a(&hashes)
}

/// The patterns name every field, so that a new setting cannot be forgotten here.
#[rustfmt::skip]
fn settings(config: &Config) -> String {
    let Config {
        path: _, project, target_name, dictionary, recipe_store, memory, mutation_enabled,
        static_analysis, plateau_window, plateau_min_new_edges, packs, ablation, learners, run,
        model, trials, ghidra, is_contained, source, withheld_variables: _,
        // Its program is compared itself.
        solver: _,
    } = config;
    let Learners {
        splicing, layouts, delimiters, markov, byte_values, frontier, follow_finds,
        source: learns_source, syntax, stress, follow_crashes,
    } = learners;
    let RunSettings {
        binary, args, input_dir, cmplog_binary, timeout_ms, memory_mb, afl_fuzz, base_env, budget,
        // The chosen harness is in the fields above, and the built program is compared itself.
        build_command: _, harnesses: _,
        // These show in the modes, the variables and the program.
        engines: _, is_binary_only: _, function: _,
    } = run;
    let ModelSettings {
        enabled, endpoint, name, api_key_variable, max_output_tokens, max_prompt_tokens, timeout,
        temperature, max_calls, max_tokens, is_private, replay,
    } = model;
    let TrialSettings { enabled: has_trials, budget: trial_budget, candidates, parallel } = trials;
    let packs = match packs {
        PackChoice::Auto => "Auto".into(),
        PackChoice::Off => "Off".into(),
        PackChoice::Named(names) => format!("Named({names:?})"),
    };
    let capitalised = |word: &str| word[..1].to_uppercase() + &word[1..];
    let ablation: String = ablation.name().split('-').map(capitalised).collect();
    let endpoint = endpoint.as_ref().map(|_| "REDACTED");
    let ghidra = ghidra.as_ref().map_or("None".into(), |GhidraSettings { home, timeout }| {
        format!("Some(GhidraSettings {{ home: {home:?}, timeout: {timeout:?} }})")
    });
    // The text says whether this learner is at its default, which was on when the text was fixed.
    let delimiters = !delimiters;
    let contained = if *is_contained { " contained" } else { "" };
    let source = source.as_ref().map_or(String::new(), |tree| format!(" source {tree:?}"));
    let later_learners = [
        (learns_source, " -source"), (syntax, " -syntax"), (stress, " -stress"),
        (follow_crashes, " -follow_crashes"),
    ];
    let without: String = later_learners.map(|(is_on, text)| if *is_on { "" } else { text }).concat();
    format!(
        "Config {{ path: None, project: {project:?}, target_name: {target_name:?}, \
         dictionary: {dictionary:?}, recipe_store: {recipe_store:?}, memory: {memory:?}, \
         mutation_enabled: {mutation_enabled}, static_analysis: {static_analysis}, \
         plateau_window: {plateau_window:?}, plateau_min_new_edges: {plateau_min_new_edges:?}, \
         packs: {packs}, ablation: {ablation}, learners: Learners {{ splicing: {splicing}, \
         layouts: {layouts}, delimiters: {delimiters}, markov: {markov}, \
         byte_values: {byte_values}, frontier: {frontier}, follow_finds: {follow_finds} }}, \
         launch: Launch {{ binary: {binary:?}, args: {args:?}, input_dir: {input_dir:?}, \
         cmplog_binary: {cmplog_binary:?}, timeout_ms: {timeout_ms:?}, memory_mb: {memory_mb:?}, \
         afl_fuzz: {afl_fuzz:?}, base_env: {base_env:?}, budget: {budget:?} }}, \
         model: ModelSettings {{ enabled: {enabled}, endpoint: {endpoint:?}, name: {name:?}, \
         api_key_variable: {api_key_variable:?}, max_output_tokens: {max_output_tokens}, \
         max_prompt_tokens: {max_prompt_tokens}, timeout: {timeout:?}, \
         temperature: {temperature:?}, max_calls: {max_calls}, max_tokens: {max_tokens}, \
         is_private: {is_private}, replay: {replay:?} }}, trials: TrialSettings {{ \
         enabled: {has_trials}, budget: {trial_budget:?}, candidates: {candidates}, \
         parallel: {parallel} }}, ghidra: {ghidra} }}{contained}{source}{without}"
    )
}
