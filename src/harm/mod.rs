//! Keeps out of recipes the words with which an input could make the target do harm.
//!
//! An interpreter does what its input says. Plain AFL++ seldom spells `os.execute`, but a recipe
//! would hand it that word at once. So such words are withheld unless the user's own material has
//! them.

mod recipes;
mod scan;
mod words;

use std::collections::{BTreeSet, HashSet};
use std::ops::BitOr;
use std::sync::Arc;

/// Past this many different words of the user's, only those known to be harmful are remembered.
const MAX_ALLOWED_WORDS: usize = 1 << 16;

/// A set of the things that a program may do to the machine.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Effects(u8);

impl Effects {
    pub const NONE: Self = Self(0);
    pub const WRITE_FILES: Self = Self(1);
    /// Renaming counts too, since it replaces its destination.
    pub const DELETE_FILES: Self = Self(2);
    pub const NETWORK: Self = Self(4);
    /// Running a program or loading code, which can do all the rest as well.
    pub const RUN_PROGRAMS: Self = Self(15);
    pub const ALL: Self = Self::RUN_PROGRAMS;

    fn contains(self, other: Self) -> bool {
        self.0 & other.0 == other.0
    }
}

impl BitOr for Effects {
    type Output = Self;

    fn bitor(self, other: Self) -> Self {
        Self(self.0 | other.0)
    }
}

/// What a target's binary shows of the harm that it can do.
#[derive(Clone, Debug, Default)]
pub struct Hazards {
    pub effects: Effects,
    /// The target's own words that lead to one of those effects.
    pub words: BTreeSet<Vec<u8>>,
}

/// Decides which words are withheld from one target. By default it assumes that the target can do
/// anything, and that the user uses no such word.
#[derive(Clone, Debug)]
pub struct HarmFilter {
    is_contained: bool,
    effects: Effects,
    /// In lower case, as are the allowed words.
    targets_words: HashSet<Vec<u8>>,
    /// Shared, because each round of planning gets a copy of the filter.
    allowed: Arc<HashSet<Vec<u8>>>,
}

impl Default for HarmFilter {
    fn default() -> Self {
        Self::new(false)
    }
}

impl HarmFilter {
    /// Nothing is withheld from a target that the user says is contained.
    pub fn new(is_contained: bool) -> Self {
        Self {
            is_contained,
            effects: Effects::ALL,
            targets_words: HashSet::new(),
            allowed: Arc::default(),
        }
    }

    /// Stops withholding the words of `material`, which is the user's own.
    pub fn allow(&mut self, material: &[u8]) {
        if self.is_contained {
            return;
        }
        let (allowed, mut lowercase) = (Arc::make_mut(&mut self.allowed), Vec::new());
        for word in scan::words(material) {
            word.clone_into(&mut lowercase);
            lowercase.make_ascii_lowercase();
            let has_room = allowed.len() < MAX_ALLOWED_WORDS;
            if !allowed.contains(&lowercase) && (has_room || words::is_listed(word)) {
                allowed.insert(lowercase.clone());
            }
        }
    }

    /// Replaces the assumption that the target can do anything by what its binary shows.
    pub fn learn(&mut self, hazards: &Hazards) {
        self.effects = hazards.effects;
        // A command such as `.shell` is known by its longest word.
        let name = |command: &Vec<u8>| {
            let longest = scan::words(command).max_by_key(|word| word.len());
            longest.map(<[u8]>::to_ascii_lowercase)
        };
        self.targets_words = hazards.words.iter().filter_map(name).collect();
    }

    pub fn is_harmless(&self, material: &[u8]) -> bool {
        self.withheld_in(material).next().is_none()
    }

    /// The withheld words that `material` holds.
    pub fn withheld_in<'a>(&self, material: &'a [u8]) -> impl Iterator<Item = &'a [u8]> {
        let mut lowercase = Vec::new();
        let material = if self.is_contained { &[] } else { material };
        scan::words(material).filter(move |&word| {
            word.clone_into(&mut lowercase);
            lowercase.make_ascii_lowercase();
            let needs = words::effects_needed(word, &lowercase);
            let is_harmful = needs.is_some_and(|needs| self.effects.contains(needs))
                || self.targets_words.contains(&lowercase);
            is_harmful && !self.allowed.contains(&lowercase)
        })
    }
}
