//! A Rust project with cargo-fuzz targets, which are fuzzed with libFuzzer.

mod build;

use crate::campaign::{Build, Campaign, Programs};
use crate::corpus::Corpus;
use crate::folder::{files_below, text_of};
use crate::harness::{Author, Harness, own, samples};
use crate::names;
use crate::project::{Unit, copy};
use crate::request::{Request, Selection};
use crate::selection::Given;
use crate::site::Site;
use crate::summary::{HarnessSummary, Summary};
use anyhow::{Result, ensure};
use build::{Built, Cargo};
use fuzzpilot_base::files;
use fuzzpilot_tools::build::{LAUNCH_COPY, Tree};
use regex::Regex;
use std::fs;
use std::path::{Path, PathBuf};
use std::sync::LazyLock;
use walkdir::WalkDir;

pub const BUILD_SYSTEM: &str = "cargo-fuzz";
/// As deep as `crates/parser/fuzz/Cargo.toml`.
const MAX_DEPTH: usize = 4;
/// `cargo fuzz init` writes this into the package's metadata.
static MARK: LazyLock<Regex> = LazyLock::new(|| {
    Regex::new(r"(?m)^[^#\n]*\bcargo-fuzz\s*=\s*true").expect("the pattern is valid")
});

/// The manifests of the tree's cargo-fuzz packages, relative to it. A C library's Rust bindings may
/// have such a package too, so there are none unless the tree itself is cargo's.
pub fn manifests(tree: &Path) -> Vec<PathBuf> {
    let is_own = |entry: &walkdir::DirEntry| {
        let is_aside = ["target", "vendor"]
            .iter()
            .any(|name| entry.file_name() == *name);
        let is_output = entry
            .path()
            .join(fuzzpilot_campaign::built::LAUNCH_MARKER)
            .exists();
        entry.depth() == 0 || !(is_aside || is_output || files::is_hidden(entry.path()))
    };
    let walk = WalkDir::new(tree).max_depth(MAX_DEPTH).sort_by_file_name();
    let entries = walk.into_iter().filter_entry(is_own).flatten();
    let manifests = entries.filter(|it| it.file_name() == "Cargo.toml" && it.file_type().is_file());
    let marked = manifests
        .filter(|it| tree.join("Cargo.toml").is_file() && MARK.is_match(&text_of(it.path())));
    marked
        .filter_map(|it| Some(it.path().strip_prefix(tree).ok()?.to_owned()))
        .collect()
}

/// What the targets start from, beside their own corpus folders.
pub struct Seeding<'a> {
    pub given: &'a Given,
    pub corpus: Option<&'a Corpus>,
    pub files: &'a fuzzpilot_harvest::Tree,
}

/// Builds every target, and gives `summary` the harnesses in the order of the returned campaigns.
pub fn campaigns<'a>(
    manifests: &[PathBuf],
    request: &Request,
    seeding: &Seeding,
    programs: &'a Programs,
    site: &'a Site,
    summary: &mut Summary,
) -> Result<Vec<Campaign<'a>>> {
    let (given, tree) = (seeding.given, &*site.tree);
    ensure!(
        request.selection != Selection::Generated
            && given.signatures.is_empty()
            && given.harnesses.is_empty(),
        "in a Rust project only its own cargo-fuzz targets are fuzzed: add one with `cargo fuzz add`"
    );
    let work = site.folder.made("build/work")?;
    let (copy, log) = (work.join(LAUNCH_COPY), site.folder.log("build"));
    copy::update(&Tree::list(tree.to_owned())?, &copy, true, site)?;
    fs::write(&log, "")?;
    if let Some(script) = &request.fetch_command {
        crate::project::fetch(script, &copy, &log, site)?;
    }
    let cargo = Cargo::new(&copy, &work, site)?;
    let (mut campaigns, earlier) = (Vec::<Campaign>::new(), summary.take_harnesses());
    for manifest in manifests {
        site.context.progress("building with cargo", 0, 1);
        let (targets, is_whole) = cargo.build(&copy.join(manifest), &log)?;
        if !is_whole {
            (summary.failures).push(format!(
                "some targets of {manifest:?} do not build: see {log:?}"
            ));
        }
        for Built {
            name,
            source,
            program,
        } in targets
        {
            let mut safe_name = names::for_file(&name);
            while campaigns.iter().any(|it| it.harness.name == safe_name) {
                safe_name += "_";
            }
            let source = tree.join(source.strip_prefix(&copy).unwrap_or(&source));
            let mut harness = Harness::new(safe_name, Author::Own, Unit::new(source, Vec::new()));
            // Two packages may have a target of one name, and cargo gives both the same path.
            let kept = site.folder.made("build/libfuzzer")?.join(&harness.name);
            let _ = fs::remove_file(&kept);
            fs::copy(program, &kept)?;
            let package = tree.join(manifest).with_file_name("");
            let is_its = |file: &PathBuf| file.ends_with(format!("{name}.dict"));
            harness.dictionaries = files_below(&package).filter(is_its).take(1).collect();
            seed(
                &harness,
                &kept,
                ["corpus", "seeds"].map(|it| package.join(it).join(&name)),
                seeding,
                site,
            )?;
            let campaign = Campaign::new(harness, Build::Cargo(kept), site, programs)?;
            let source = campaign.harness.unit.source.display().to_string();
            (summary.harnesses).push(HarnessSummary::of(
                &campaign,
                source,
                Default::default(),
                &earlier,
            ));
            campaigns.push(campaign);
        }
    }
    summary.set_aside(earlier);
    ensure!(
        !campaigns.is_empty(),
        "cargo has built no fuzz target: see {log:?}"
    );
    Ok(campaigns)
}

fn seed(
    harness: &Harness,
    program: &Path,
    own: [PathBuf; 2],
    seeding: &Seeding,
    site: &Site,
) -> Result<()> {
    let folders = own
        .iter()
        .filter(|it| it.is_dir())
        .chain(&seeding.given.seeds);
    for folder in folders {
        harness.add_seeds(own::contents(own::seed_files(folder, site)?), site)?;
    }
    seeding
        .corpus
        .map(|it| it.seed(harness, site))
        .transpose()?;
    if !files::is_empty(&harness.seeds_folder(site)?) {
        return Ok(());
    }
    // libFuzzer picks the fewest samples of any format that reach all that the samples do.
    let scratch = site.folder.made("build/picking")?;
    fs::remove_dir_all(&scratch)?;
    let [picked, pool] = ["picked", "pool"].map(|it| site.folder.made(scratch.join(it)));
    let (picked, pool) = (picked?, pool?);
    for (number, sample) in samples::pool(seeding.files).iter().enumerate() {
        fs::write(pool.join(number.to_string()), sample)?;
    }
    let mut merge = site.sandbox.command(program, &scratch);
    merge.args([
        "-set_cover_merge=1",
        "-use_counters=0",
        "-timeout=1",
        "-max_len=16384",
        "-max_total_time=30",
    ]);
    merge
        .env("RUST_BACKTRACE", "0")
        .env("ASAN_OPTIONS", "symbolize=0:detect_leaks=0");
    site.sandbox.complaint(merge.args([&picked, &pool]))?;
    let mut seeds = own::contents(files_below(&picked).collect());
    seeds.extend(seeds.is_empty().then(|| b"\n".to_vec()));
    harness.add_seeds(seeds, site)
}
