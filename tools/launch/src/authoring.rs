//! Gets the generated harnesses: those of earlier launches, the search's, and the model's.

use crate::api::Api;
use crate::folder::text_of;
use crate::generate::{Catalog, Search, Written};
use crate::harness::{Author, Harness};
use crate::model::{Writer, packet};
use crate::names;
use crate::project::{Compiler, Unit};
use crate::summary::{Aim, Unreached};
use anyhow::Result;
use fuzzpilot_base::files;
use std::collections::{BTreeMap, BTreeSet};
use std::fs;
use std::path::PathBuf;
use std::time::Duration;

/// Where the search finds nothing, the model gets so many of the best entry points.
const MAX_MODEL_ENTRIES: usize = 3;
/// In a later round, so many unreached functions are tried, and so many harnesses added.
const MAX_LATER_AIMS: usize = 8;
const MAX_LATER_HARNESSES: usize = 2;
const OBSTACLES_FILE: &str = "build/unreached.json";
/// The symbols that have been tried, so that what was deleted or repaired does not come back.
const TRIED_FILE: &str = "build/tried.json";
const UNCALLED: &str = "no harness calls it";

/// Writes harnesses into the folder `harnesses`.
pub struct Authoring<'a> {
    pub api: &'a Api,
    pub compiler: &'a Compiler<'a>,
    pub pool: &'a [Vec<u8>],
    pub writer: Option<&'a mut Writer>,
    pub search_time: Duration,
}

impl Authoring<'_> {
    /// The harnesses that are in the folder. A user may have edited, added or deleted some.
    pub fn saved(&self) -> Result<Vec<Harness>> {
        let folder = self.compiler.site.folder.made("harnesses")?;
        let mut sources =
            Vec::from_iter(files::children(&folder).filter(|it| names::is_source(it)));
        sources.sort();
        Ok(sources
            .into_iter()
            .map(|source| self.harness(source))
            .collect())
    }

    fn harness(&self, source: PathBuf) -> Harness {
        let name = names::for_file(&source.file_stem().unwrap_or_default().to_string_lossy());
        let unit = Unit::new(source, self.api.headers.unit.flags.clone());
        Harness::new(
            format!("{}_generated", name.trim_end_matches("_generated")),
            Author::Generated,
            unit,
        )
    }

    /// The harness for a function, in `folder`. Overloads are told apart by a number.
    fn harness_for(&self, function: usize, folder: &str) -> Result<Harness> {
        let name = &self.api.functions[function].name;
        let earlier = self.api.functions[..function]
            .iter()
            .filter(|it| it.name == *name)
            .count();
        let number = if earlier == 0 {
            String::new()
        } else {
            format!("_{}", earlier + 1)
        };
        let extension = if self.api.is_cxx { "cpp" } else { "c" };
        let file = format!("{}{number}_generated.{extension}", names::for_file(name));
        Ok(self.harness(self.compiler.site.folder.made(folder)?.join(file)))
    }

    fn save(&self, written: Written) -> Result<String> {
        let mut harness = self.harness_for(written.function, "harnesses")?;
        if written.is_round_trip {
            let (source, name) = (
                &harness.unit.source,
                harness.name.trim_end_matches("_generated"),
            );
            let file = source.with_file_name(format!("{name}_round_trip_generated"));
            harness = self.harness(file.with_extension(source.extension().unwrap_or_default()));
        }
        self.note_tried(written.called)?;
        harness.add_seeds(written.seeds, self.compiler.site)?;
        files::replace(&harness.unit.source, written.code)?;
        Ok(harness.name)
    }

    /// Searches for harnesses that cover what the `existing` ones miss.
    pub fn cover(&mut self, existing: &[Harness]) -> Result<Vec<Aim>> {
        let (api, catalog) = (self.api, Catalog::new(self.api));
        let mut search = Search::start(api, &catalog, self.pool, self.compiler)?;
        let fuzzed = String::from_iter(existing.iter().map(|it| text_of(&it.unit.source)));
        let found = search.cover(&fuzzed, self.search_time)?;
        self.note_obstacles(&search.obstacles)?;
        if found.is_empty() {
            let entries = search.entry_points().into_iter().take(MAX_MODEL_ENTRIES);
            return entries
                .map(|function| self.delegate(function, &search))
                .collect();
        }
        for written in found.into_iter().chain(search.round_trip()?) {
            self.save(written)?;
        }
        Ok(Vec::new())
    }

    /// Adds harnesses for the largest public functions that the fuzzing so far has not reached.
    /// Returns what became of those that were given to the model.
    pub fn extend(&mut self, unreached: &[Unreached]) -> Result<Vec<Aim>> {
        let (api, tried) = (self.api, self.tried());
        let has_model = self.writer.is_some();
        let open = (unreached.iter())
            .filter(|it| !tried.contains(&it.symbol) && (has_model || it.reason == UNCALLED));
        let number = |it: &Unreached| {
            (api.functions.iter()).position(|other| other.symbol.as_ref() == Some(&it.symbol))
        };
        let open = open
            .filter_map(number)
            .filter(|&it| api.functions[it].objection.is_none());
        let open = Vec::from_iter(open);
        if open.is_empty() {
            return Ok(Vec::new());
        }
        let catalog = Catalog::new(api);
        let mut search = Search::start(api, &catalog, self.pool, self.compiler)?;
        let (mut left, mut added, mut aims) = (BTreeSet::from_iter(open.clone()), 0, Vec::new());
        for function in open.into_iter().take(MAX_LATER_AIMS) {
            if added == MAX_LATER_HARNESSES || !left.remove(&function) {
                continue;
            }
            self.note_tried([function])?;
            if let Some(written) = search.aim(function, &left, self.search_time / 4)? {
                left.retain(|it| !written.called.contains(it));
                self.save(written)?;
                added += 1;
            } else if has_model && aims.len() < MAX_MODEL_ENTRIES {
                let aim = self.delegate(function, &search)?;
                added += usize::from(aim.harness.is_some());
                aims.push(aim);
            }
        }
        Ok(aims)
    }

    fn tried(&self) -> BTreeSet<String> {
        serde_json::from_str(&text_of(&self.compiler.site.folder.root.join(TRIED_FILE)))
            .unwrap_or_default()
    }

    fn note_tried(&self, functions: impl IntoIterator<Item = usize>) -> Result<()> {
        let mut tried = self.tried();
        tried.extend(
            functions
                .into_iter()
                .filter_map(|it| self.api.functions[it].symbol.clone()),
        );
        let file = self.compiler.site.folder.root.join(TRIED_FILE);
        Ok(files::replace(&file, serde_json::to_vec(&tried)?)?)
    }

    /// Gets a harness for each of these functions, which are named or given by their signatures.
    pub fn aim(&mut self, signatures: &[String]) -> Result<Vec<Aim>> {
        let (api, catalog) = (self.api, Catalog::new(self.api));
        let mut search = Search::start(api, &catalog, self.pool, self.compiler)?;
        let mut aims = Vec::new();
        for signature in signatures {
            let mut aim = Aim {
                function: signature.clone(),
                harness: None,
                drafts: 0,
                reason: None,
            };
            let overloads = api.named(signature);
            for &function in &overloads {
                let saved = self.harness_for(function, "harnesses")?;
                if saved.unit.source.exists() {
                    aim.harness = Some(saved.name);
                } else if let Some(written) =
                    search.aim(function, &BTreeSet::new(), self.search_time)?
                {
                    aim.harness = Some(self.save(written)?);
                }
                if aim.harness.is_some() {
                    break;
                }
            }
            match overloads.first() {
                None => aim.reason = Some("no public header declares it".into()),
                Some(&function) if aim.harness.is_none() => {
                    aim = self.delegate(function, &search)?
                }
                Some(_) => {}
            }
            aim.function = signature.clone();
            aims.push(aim);
        }
        Ok(aims)
    }

    /// Asks the model for what the search could not write, and else leaves a work packet.
    fn delegate(&mut self, function: usize, search: &Search) -> Result<Aim> {
        let (api, site) = (self.api, self.compiler.site);
        let draft = self.harness_for(function, "build/drafts")?;
        let obstacle = search.obstacles.get(&function).copied();
        let mut aim = Aim {
            function: api.functions[function].name.clone(),
            harness: None,
            drafts: 0,
            reason: Some(
                obstacle
                    .unwrap_or("the search found no way to call it")
                    .into(),
            ),
        };
        if api.functions[function].objection == Some(crate::api::HARMFUL) {
            return Ok(aim);
        }
        let writer = self.writer.as_mut();
        match writer
            .map(|it| it.write(function, &draft, api, self.pool, self.compiler))
            .transpose()?
        {
            Some(Ok(drafts)) => {
                fs::rename(
                    &draft.unit.source,
                    self.harness_for(function, "harnesses")?.unit.source,
                )?;
                (aim.harness, aim.drafts, aim.reason) = (Some(draft.name), drafts, None);
            }
            failure => {
                let file = site
                    .folder
                    .made("packets")?
                    .join(&draft.name)
                    .with_extension("md");
                files::replace(
                    &file,
                    format!("{}\n\n{}", packet::RULES, packet::describe(function, api)),
                )?;
                let reason = failure
                    .and_then(Result::err)
                    .or(aim.reason)
                    .unwrap_or_default();
                aim.reason = Some(format!("{reason}; {file:?} has the task for an assistant"));
            }
        }
        Ok(aim)
    }

    fn note_obstacles(&self, obstacles: &BTreeMap<usize, &str>) -> Result<()> {
        let by_symbol = obstacles
            .iter()
            .filter_map(|(&at, it)| Some((self.api.functions[at].symbol.as_ref()?, it)));
        let json = serde_json::to_vec(&BTreeMap::from_iter(by_symbol))?;
        Ok(files::replace(
            &self.compiler.site.folder.root.join(OBSTACLES_FILE),
            json,
        )?)
    }

    /// Each public function with the reason that it would have for never running, the largest first.
    pub fn reasons(&self) -> Vec<Unreached> {
        let noted = text_of(&self.compiler.site.folder.root.join(OBSTACLES_FILE));
        let noted: BTreeMap<String, String> = serde_json::from_str(&noted).unwrap_or_default();
        let mut functions = Vec::from_iter(self.api.functions.iter().zip(&self.api.reaches));
        functions.sort_by_cached_key(|(_, reach)| std::cmp::Reverse(reach.weight()));
        let describe = |function: &crate::api::Function| {
            let symbol = function.symbol.clone()?;
            let reason = function
                .objection
                .or(noted.get(&symbol).map(String::as_str));
            Some(Unreached {
                function: function.name.clone(),
                reason: reason.unwrap_or(UNCALLED).into(),
                symbol,
            })
        };
        functions
            .into_iter()
            .filter_map(|(function, _)| describe(function))
            .collect()
    }
}
