//! From a path in one profile's copy of the tree to the same path elsewhere.

use super::tree::Tree;
use super::{LAUNCH_MARKER, MARKER, Profile};
use fuzzpilot_base::environment::{Environment, variable};
use fuzzpilot_campaign::built::ORIGIN;
use fuzzpilot_campaign::target::Target;
use std::collections::HashMap;
use std::ffi::OsString;
use std::os::unix::ffi::{OsStrExt, OsStringExt};
use std::path::{Path, PathBuf};
use std::{fs, io};

/// The extension of the file beside a copy that holds the digest of the tree's code.
const DIGEST: &str = "digest";
/// The same for the build command, as a JSON list.
const COMMAND: &str = "command";
/// The name of the one copy from which `fpctl launch` builds all profiles.
pub const LAUNCH_COPY: &str = "project";
const FUZZED: [Profile; 6] = [
    Profile::Afl,
    Profile::Asan,
    Profile::AsanUbsan,
    Profile::Cmplog,
    Profile::Msan,
    Profile::Lto,
];

/// Records beside a copy what it is built from, and how.
pub(super) fn note(copy: &Path, tree: &Tree, command: &[String]) -> io::Result<()> {
    fs::write(copy.with_extension(DIGEST), tree.digest()?)?;
    fs::write(copy.with_extension(COMMAND), serde_json::to_vec(command)?)?;
    fs::write(
        copy.with_extension(ORIGIN),
        tree.root.as_os_str().as_bytes(),
    )
}

/// The words of the `fpctl build` that made a program, without their secrets.
pub fn command_of(program: &Path) -> Option<Vec<String>> {
    copies_around(program, &Profile::ALL).find_map(|(copy, _)| {
        let noted = fs::read(copy.with_extension(COMMAND)).ok()?;
        let start = ["fpctl", "build", "-p", copy.file_name()?.to_str()?, "--"];
        Some(
            [
                start.map(String::from).into(),
                serde_json::from_slice::<Vec<_>>(&noted).ok()?,
            ]
            .concat(),
        )
    })
}

/// Another profile's build of a program.
pub enum Companion {
    Current(PathBuf),
    /// Of other code, so it would report bugs that are fixed and miss new ones.
    Stale(PathBuf),
}

/// The build that `fpctl build` made beside `program` for another profile, as an absolute path.
pub fn companion(program: &Path, profile: Profile) -> Option<Companion> {
    let program = program.canonicalize().ok()?;
    let is_ours = |(copy, _): &(&Path, &Path)| copy.with_file_name(MARKER).is_file();
    let (copy, within) = copies_around(&program, &FUZZED).find(is_ours)?;
    let other = copy.with_file_name(profile.name());
    let path = Some(other.join(within)).filter(|path| path.is_file() && *path != program)?;
    let digest = |copy: &Path| fs::read(copy.with_extension(DIGEST)).ok();
    Some(match digest(copy) == digest(&other) {
        true => Companion::Current(path),
        false => Companion::Stale(path),
    })
}

/// The target with another build of its program, and with that build's shared libraries: those of
/// the first build have the same names, and would be loaded instead.
pub fn as_twin(target: &Target, program: &Path, caller: &Environment) -> Target {
    let mut moved = target.with_build(program);
    let mut profiles = (program.ancestors()).flat_map(|copy| {
        Profile::ALL
            .into_iter()
            .find(|one| copy.ends_with(one.name()))
    });
    let Some(profile) = profiles.next() else {
        return moved;
    };
    let relocate = |entry: &str| {
        let path = target.working_folder.join(entry).canonicalize().ok();
        let twin = path.and_then(|path| twin(&path, profile));
        twin.map_or(entry.to_owned(), |twin| twin.display().to_string())
    };
    let environment = target.environment(caller);
    for name in ["LD_LIBRARY_PATH", "LD_PRELOAD"] {
        if let Some(list) = variable(&environment, name) {
            let relocated = Vec::from_iter(list.split(':').map(relocate)).join(":");
            if relocated != list {
                moved.variables.insert(name.into(), relocated);
            }
        }
    }
    moved
}

/// `X/coverage/program` for `X/afl/program` and [`Profile::Coverage`], if there is one.
pub fn twin(path: &Path, profile: Profile) -> Option<PathBuf> {
    copies_around(path, &FUZZED).find_map(|(copy, within)| {
        let twin = copy.with_file_name(profile.name()).join(within);
        twin.exists().then_some(twin)
    })
}

/// The profile of a program from `fpctl build` or `fpctl launch`, and its path within that build.
/// A relative path is taken at its word, since it need not have been built yet.
pub fn place_of(program: &Path) -> Option<(Profile, &Path)> {
    let is_ours = |(copy, _): &(&Path, &Path)| {
        let launched = copy.parent().map(|it| it.with_file_name(LAUNCH_MARKER));
        program.is_relative()
            || copy.with_file_name(MARKER).is_file()
            || launched.is_some_and(|marker| marker.is_file())
    };
    let (copy, within) = copies_around(program, &Profile::ALL).find(is_ours)?;
    let profile = Profile::ALL
        .into_iter()
        .find(|it| copy.ends_with(it.name()))?;
    Some((profile, within))
}

/// Names source files as they are in the user's tree, where trackers and editors look for them.
#[derive(Default)]
pub struct Originals(HashMap<PathBuf, PathBuf>);

impl Originals {
    /// The user's file for a copied one. A file that is no copy, or whose original has changed so
    /// that line numbers would not match, keeps its path.
    pub fn of(&mut self, file: &Path) -> &Path {
        (self.0.entry(file.to_owned()))
            .or_insert_with(|| original(file).unwrap_or_else(|| file.to_owned()))
    }
}

/// The user's file for a copied one, whether or not it has changed since.
pub fn origin_of(file: &Path) -> Option<PathBuf> {
    let launched = file.ancestors().filter(|copy| copy.ends_with(LAUNCH_COPY));
    let launched = launched.flat_map(|copy| Some((copy, file.strip_prefix(copy).ok()?)));
    copies_around(file, &Profile::ALL)
        .chain(launched)
        .find_map(|(copy, within)| {
            let root = OsString::from_vec(fs::read(copy.with_extension(ORIGIN)).ok()?);
            Some(Path::new(&root).join(within))
        })
}

fn original(file: &Path) -> Option<PathBuf> {
    let original = origin_of(file)?;
    (original.is_file() && fs::read(&original).ok()? == fs::read(file).ok()?).then_some(original)
}

/// Each folder above `path` that has a profile's name, with the rest of the path.
fn copies_around<'a>(
    path: &'a Path,
    profiles: &[Profile],
) -> impl Iterator<Item = (&'a Path, &'a Path)> {
    let is_copy = |folder: &&Path| profiles.iter().any(|one| folder.ends_with(one.name()));
    (path.ancestors().filter(is_copy)).flat_map(|copy| Some((copy, path.strip_prefix(copy).ok()?)))
}
