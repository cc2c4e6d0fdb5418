//! The commits to look at, and where their programs come from.

use super::builder::{Build, Builder, Tally};
use super::git::{Commit, Repository};
use super::prebuilt::Prebuilt;
use super::{Arguments, history};
use crate::terminal::Interrupt;
use anyhow::{Context, Result, bail, ensure};
use fuzzpilot_base::text::count;
use std::path::Path;

/// Without bisection, or without a repository to look them up in.
const MAX_TABLE_COMMITS: usize = 1000;

pub struct Source {
    /// Oldest first for a bisection. Never empty.
    pub commits: Vec<Commit>,
    repository: Option<Repository>,
    programs: Programs,
}

enum Programs {
    Prebuilt(Prebuilt),
    Built(Builder),
}

impl Source {
    pub fn open(arguments: &Arguments) -> Result<Self> {
        let needs_repository = arguments.build.is_some() || arguments.range.is_some();
        let folder = (arguments.repo.as_deref()).or(needs_repository.then_some(Path::new(".")));
        let repository = folder.map(Repository::open).transpose()?;
        let programs = match (&arguments.prebuilt, &arguments.build, &repository) {
            (Some(root), ..) => Programs::Prebuilt(Prebuilt::list(root, repository.as_ref())?),
            (None, Some(command), Some(repository)) => Programs::Built(Builder::new(
                repository.clone(),
                command.clone(),
                arguments.build_timeout,
                arguments.retry,
            )?),
            _ => unreachable!("clap requires --prebuilt or --build"),
        };
        let mut source = Self {
            commits: Vec::new(),
            repository,
            programs,
        };
        source.commits = source.choose(arguments)?;
        if let Programs::Prebuilt(prebuilt) = &source.programs
            && arguments.bisect
        {
            (source.commits).retain(|commit| prebuilt.find(&commit.id).is_some());
            ensure!(
                !source.commits.is_empty(),
                "none of these commits has a prebuilt folder: choose others"
            );
        }
        Ok(source)
    }

    fn choose(&self, arguments: &Arguments) -> Result<Vec<Commit>> {
        let repository = self.repository.as_ref();
        let commits = if let Some((range, repository)) = arguments.range.as_ref().zip(repository) {
            history::of_range(repository, range)?
        } else {
            let is_listed = !arguments.commits.is_empty() || arguments.commits_file.is_some();
            let names = match (&arguments.commits_file, &self.programs) {
                (Some(file), _) => history::read_list(file)?,
                (None, Programs::Prebuilt(prebuilt)) if !is_listed => prebuilt.names(),
                _ => (arguments.commits.iter().map(|name| name.trim().to_owned()))
                    .filter(|name| !name.is_empty())
                    .collect(),
            };
            ensure!(!names.is_empty(), "the list of commits is empty: name one");
            ensure!(
                is_listed || repository.is_some() || !arguments.bisect,
                "a bisection needs the folders' order: give --repo, or --commits with the oldest first"
            );
            let mut commits = history::of_names(repository, &names)?;
            if let Some(repository) = repository.filter(|_| arguments.bisect || !is_listed)
                && let Some(at) = history::sort(repository, &mut commits)?
                && arguments.bisect
            {
                let [one, other] =
                    [at - 1, at].map(|at| commits[at].name.as_ref().unwrap_or(&commits[at].id));
                bail!(
                    "{one:?} and {other:?} are on different branches, and a bisection needs one line of history: choose the commits of one, or drop --bisect for a table"
                );
            }
            commits
        };
        ensure!(
            commits.len() <= MAX_TABLE_COMMITS || (arguments.bisect && repository.is_some()),
            "{} commits are more than the {} of a table: choose fewer, or use --bisect in a repository",
            count(commits.len() as u64),
            count(MAX_TABLE_COMMITS as u64)
        );
        Ok(commits)
    }

    pub fn positions(&self, names: &[String]) -> Result<Vec<usize>> {
        let ids = match &self.repository {
            Some(repository) => repository.resolve_all(names)?,
            None => names.to_vec(),
        };
        let position = |(id, name): (&String, &String)| {
            let found = self.commits.iter().position(|commit| commit.id == *id);
            found.with_context(|| {
                format!("{name:?} is not among the commits to bisect: name one of them (in a range, that is a first parent)")
            })
        };
        ids.iter().zip(names).map(position).collect()
    }

    /// `None` after an interrupt.
    pub fn build(&mut self, at: usize, interrupt: &Interrupt) -> Result<Option<Build>> {
        let id = &self.commits[at].id;
        match &mut self.programs {
            Programs::Built(builder) => builder.build(id, interrupt),
            Programs::Prebuilt(prebuilt) => Ok(Some(Build {
                tree: prebuilt.find(id).ok_or("it has no prebuilt folder".into()),
                log: None,
            })),
        }
    }

    pub fn tally(&self) -> Option<Tally> {
        match &self.programs {
            Programs::Built(builder) => Some(builder.tally.clone()),
            Programs::Prebuilt(_) => None,
        }
    }

    pub fn has_repository(&self) -> bool {
        self.repository.is_some()
    }
}
