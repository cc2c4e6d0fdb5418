//! An instance of the C API, in safe Rust.

use fuzzpilot_engine::arena::{self, ArenaError, Reader};
use fuzzpilot_engine::mutator::Mutator;
use fuzzpilot_engine::packs::Pack;
use fuzzpilot_engine::playbook::{CompiledRecipe, PlaybookFull};
use fuzzpilot_engine::portfolio::{Origin, Portfolio};
use fuzzpilot_engine::recipe::{Recipe, RecipeError, recipe_files};
use std::ffi::CString;
use std::path::{Path, PathBuf};
use std::time::{Duration, SystemTime};

/// An instance is a mutator with its recipes.
/// One thread at a time may use it; instances share nothing.
pub struct Instance {
    pub(crate) mutator: Mutator,
    pub(crate) last_error: CString,
    portfolio: Portfolio,
    next_expiry: Option<SystemTime>,
    unnamed_recipes: usize,
}

// The variants carry the prefix because C puts them in the global namespace.
/// A status is the outcome of a call. After a failure the instance is unchanged, and
/// `fuzzpilot_last_error` names the cause.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[repr(C)]
pub enum Status {
    FuzzpilotOk = 0,
    FuzzpilotNullArgument = 1,
    /// A recipe or pack is missing, unreadable, invalid or past a limit.
    FuzzpilotBadRecipe = 2,
    /// There is no arena that this library can read at that path.
    FuzzpilotBadArena = 3,
    /// A bug in FuzzPilot.
    FuzzpilotInternal = 4,
}

/// A failure is the reason why a call of the C API was refused.
#[derive(Debug, thiserror::Error)]
pub(crate) enum Failure {
    #[error("an argument is NULL")]
    NullArgument,
    #[error("recipe {0} refused: {1}")]
    Recipe(String, RecipeError),
    #[error("there is no pack {0:?}")]
    UnknownPack(String),
    #[error(transparent)]
    Full(#[from] PlaybookFull),
    #[error("cannot attach to {0}: {1}")]
    Arena(PathBuf, ArenaError),
    #[error("FuzzPilot panicked")]
    Panic,
}

impl Instance {
    pub(crate) fn new(seed: u64) -> Self {
        Self {
            mutator: Mutator::new(seed),
            last_error: CString::default(),
            portfolio: Portfolio::default(),
            next_expiry: None,
            unnamed_recipes: 0,
        }
    }

    pub(crate) fn load_recipes(&mut self, path: &Path) -> Result<(), Failure> {
        let name = |path: &Path| path.display().to_string();
        let files = if path.is_dir() {
            recipe_files(path)
        } else {
            Ok(vec![path.to_owned()])
        };
        let files = files.map_err(|cause| Failure::Recipe(name(path), cause.into()))?;
        self.add(files.iter().map(|file| (name(file), Recipe::load(file))))
    }

    pub(crate) fn add_recipe(&mut self, json: &[u8]) -> Result<(), Failure> {
        let mut recipe =
            Recipe::parse(json).map_err(|cause| Failure::Recipe("text".to_owned(), cause))?;
        let is_unnamed = recipe.name.is_empty();
        if is_unnamed {
            recipe.name = format!("unnamed-{}", self.unnamed_recipes + 1);
        }
        self.add([(recipe.name.clone(), Ok(recipe))])?;
        self.unnamed_recipes += usize::from(is_unnamed);
        Ok(())
    }

    pub(crate) fn load_pack(&mut self, name: &str) -> Result<(), Failure> {
        let pack = Pack::named(name).ok_or_else(|| Failure::UnknownPack(name.to_owned()))?;
        self.add([(pack.name.to_owned(), pack.recipe())])
    }

    fn add(
        &mut self,
        recipes: impl IntoIterator<Item = (String, Result<Recipe, RecipeError>)>,
    ) -> Result<(), Failure> {
        let mut portfolio = self.portfolio.clone();
        for (key, recipe) in recipes {
            let compiled =
                recipe.and_then(|recipe| Ok((CompiledRecipe::new(&recipe)?, recipe.ttl_sec)));
            let (compiled, ttl_sec) =
                compiled.map_err(|cause| Failure::Recipe(key.clone(), cause))?;
            let expires = ttl_sec
                .and_then(|seconds| SystemTime::now().checked_add(Duration::from_secs(seconds)));
            portfolio.set(Origin::User, &key, compiled, expires);
        }
        let assembly = portfolio.assemble();
        if !assembly.left_out.is_empty() {
            return Err(PlaybookFull.into());
        }
        self.mutator.load(&assembly.playbook);
        self.next_expiry = portfolio.next_expiry();
        self.portfolio = portfolio;
        Ok(())
    }

    pub(crate) fn attach(&mut self, path: &Path) -> Result<(), Failure> {
        let within = ["", "fuzzpilot", "default/fuzzpilot"]
            .map(|folder| path.join(folder).join(arena::FILE_NAME));
        let found = within.iter().find(|file| file.is_file());
        let file = if path.is_dir() {
            found.unwrap_or(&within[1])
        } else {
            path
        };
        let arena = Reader::attach(file).map_err(|cause| Failure::Arena(file.to_owned(), cause))?;
        self.mutator.attach(arena);
        self.next_expiry = None;
        Ok(())
    }

    pub(crate) fn mutate(
        &mut self,
        input: &[u8],
        partner: &[u8],
        capacity: usize,
    ) -> Option<&[u8]> {
        if matches!(self.next_expiry, Some(expiry) if SystemTime::now() >= expiry) {
            self.portfolio.expire(SystemTime::now());
            self.mutator.load(&self.portfolio.assemble().playbook);
            self.next_expiry = self.portfolio.next_expiry();
        }
        self.mutator.mutate(input, partner, capacity)
    }

    pub(crate) fn note(&mut self, failure: &Failure) -> Status {
        self.last_error =
            CString::new(failure.to_string().replace(char::is_control, " ")).unwrap_or_default();
        match failure {
            Failure::NullArgument => Status::FuzzpilotNullArgument,
            Failure::Recipe(..) | Failure::UnknownPack(_) | Failure::Full(_) => {
                Status::FuzzpilotBadRecipe
            }
            Failure::Arena(..) => Status::FuzzpilotBadArena,
            Failure::Panic => Status::FuzzpilotInternal,
        }
    }
}
