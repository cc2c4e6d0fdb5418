//! The commits to look at, and where their programs come from.

use super::builder::{Build, Builder, Tally};
use super::git::{Commit, Repository};
use super::prebuilt::Prebuilt;
use super::{Builds, Request, Selection, history};
use crate::Context;
use anyhow::{Context as _, Result, bail, ensure};
use fuzzpilot_base::text::count;

/// The limit for a plain table, and for a bisection with no repository.
const MAX_TABLE_COMMITS: usize = 1000;

/// The chosen commits, and the way to get a program for each.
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
    pub fn open(request: &Request, context: &Context) -> Result<Self> {
        let open = || Repository::open(request.repo.as_deref().unwrap_or(".".as_ref()), context);
        let (repository, programs) = match &request.builds {
            Builds::Prebuilt(root) => {
                let is_needed =
                    request.repo.is_some() || matches!(request.selection, Selection::Range(_));
                let repository = is_needed.then(open).transpose()?;
                let prebuilt = Prebuilt::list(root, repository.as_ref(), context)?;
                (repository, Programs::Prebuilt(prebuilt))
            }
            Builds::Command {
                line,
                profile,
                limit,
                retries_failures,
            } => {
                let repository = open()?;
                let builder = Builder::new(
                    repository.clone(),
                    line.clone(),
                    *profile,
                    *limit,
                    *retries_failures,
                )?;
                (Some(repository), Programs::Built(builder))
            }
        };
        let mut source = Self {
            commits: Vec::new(),
            repository,
            programs,
        };
        source.commits = source.choose(request)?;
        if let Programs::Prebuilt(prebuilt) = &source.programs
            && request.bisect
        {
            (source.commits).retain(|commit| prebuilt.find(&commit.id).is_some());
            ensure!(
                !source.commits.is_empty(),
                "none of these commits has a prebuilt folder: choose others"
            );
        }
        Ok(source)
    }

    fn choose(&self, request: &Request) -> Result<Vec<Commit>> {
        let repository = self.repository.as_ref();
        let commits = match (&request.selection, repository) {
            (Selection::Range(range), Some(repository)) => history::of_range(repository, range)?,
            _ => self.named_commits(request)?,
        };
        ensure!(
            commits.len() <= MAX_TABLE_COMMITS || (request.bisect && repository.is_some()),
            "{} commits are more than the {} of a table: choose fewer, or use --bisect in a repository",
            count(commits.len() as u64),
            count(MAX_TABLE_COMMITS as u64)
        );
        Ok(commits)
    }

    /// The commits that a list or the prebuilt folders name.
    fn named_commits(&self, request: &Request) -> Result<Vec<Commit>> {
        let repository = self.repository.as_ref();
        let is_listed = !matches!(request.selection, Selection::All);
        let mut names = match (&request.selection, &self.programs) {
            (Selection::File(file), _) => history::read_list(file)?,
            (Selection::Revisions(names), _) => names.iter().map(|n| n.trim().into()).collect(),
            (_, Programs::Prebuilt(prebuilt)) => prebuilt.names(),
            _ => Vec::new(),
        };
        names.retain(|name| !name.is_empty());
        ensure!(!names.is_empty(), "the list of commits is empty: name one");
        ensure!(
            is_listed || repository.is_some() || !request.bisect,
            "a bisection needs the folders' order: give --repo, or --commits with the oldest first"
        );
        let mut commits = history::of_names(repository, &names)?;
        if let Some(repository) = repository.filter(|_| request.bisect || !is_listed)
            && let Some(at) = history::sort(repository, &mut commits)?
            && request.bisect
        {
            let [one, other] =
                [at - 1, at].map(|at| commits[at].name.as_ref().unwrap_or(&commits[at].id));
            bail!(
                "{one:?} and {other:?} are on different branches, and a bisection needs one line of history: choose the commits of one, or drop --bisect for a table"
            );
        }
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

    /// `None` once cancelled.
    pub fn build(&mut self, at: usize, context: &Context) -> Result<Option<Build>> {
        let id = &self.commits[at].id;
        match &mut self.programs {
            Programs::Built(builder) => builder.build(id, context),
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
