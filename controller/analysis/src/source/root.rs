//! Finds the root of the project from which a program was compiled.

use super::line_table;
use fuzzpilot_base::cancel::Cancel;
use fuzzpilot_base::files::children;
use std::collections::{BTreeMap, HashMap};
use std::os::unix::fs::MetadataExt;
use std::path::{Path, PathBuf};

/// A project must hold one part in this many of the code. If most sources are gone, those that
/// remain are probably only a harness.
const MIN_SHARE_DIVISOR: u64 = 4;
/// A project that holds the largest one is preferred if it has one part in this many of its code.
const OUTER_SHARE_DIVISOR: u64 = 10;
const MAX_FOLDERS: usize = 4096;
const MAX_NAMES_PER_FOLDER: usize = 2048;
const STICKY_BIT: u32 = 0o1000;

/// Folders that hold the system's files or many projects, whatever marks they have.
const SHARED_FOLDERS: &str = "/ /home /media /mnt /opt /root /src /srv /tmp /usr /usr/include \
    /usr/local /usr/local/include /usr/local/src /usr/share /usr/src /var /var/tmp";
/// Paths with one of these parts belong to a compiler, a runtime or a package manager.
const FOREIGN_PARTS: &str = "/usr/include/ /usr/lib/ /rustc/ /rust/deps/ /.cargo/ /.rustup/ \
    compiler-rt libsanitizer aflpp_driver afl-llvm-rt";
const TEST_FOLDERS: &str = "test tests testing";
/// Names, in lower case and without extension, that only the root of a project has.
const ROOT_MARKS: &str = ".git .hg .svn .bzr copying copyright licence license";
/// Names that a root has, but that a folder within a project may have too.
const PART_MARKS: &str = "cargo cmakelists configure corpus doc docs examples gnumakefile makefile \
    meson readme samples test testdata tests";

/// How strongly a folder's content says that it is the root of a project.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
enum Mark {
    None,
    Part,
    Root,
}

/// The project that holds most of the code of `binaries`, according to their debug information.
pub fn project_root(binaries: &[PathBuf], home: Option<&Path>, cancel: &Cancel) -> Option<PathBuf> {
    let mut rows = BTreeMap::new();
    for binary in binaries {
        line_table::count_rows(binary, is_foreign, cancel, &mut rows);
    }
    choose(rows, home)
}

/// `rows` measures how much code each source file gave.
fn choose(rows: BTreeMap<PathBuf, u64>, home: Option<&Path>) -> Option<PathBuf> {
    let mut roots: HashMap<PathBuf, Option<PathBuf>> = HashMap::new();
    let (mut votes, mut total) = (BTreeMap::<PathBuf, u64>::new(), 0);
    for (file, rows) in rows.into_iter().filter(|(file, _)| !is_foreign(file)) {
        total += rows;
        // A relative path was rewritten by the compiler, and has nothing to do with our folder.
        let file = file.is_absolute().then(|| file.canonicalize().ok());
        let Some(folder) = file.flatten().and_then(|it| Some(it.parent()?.to_owned())) else {
            continue;
        };
        if roots.len() == MAX_FOLDERS && !roots.contains_key(&folder) {
            continue;
        }
        let root = (roots.entry(folder.clone())).or_insert_with(|| root_above(&folder, home));
        // A test may exercise any library, so it says nothing about where the target comes from.
        if let Some(root) = root.as_ref().filter(|root| !is_in_tests(&folder, root)) {
            *votes.entry(root.clone()).or_default() += rows;
        }
    }
    let (largest, &most) = votes.iter().max_by_key(|(_, rows)| **rows)?;
    let encloses = |(root, rows): &(&PathBuf, &u64)| {
        largest.starts_with(root) && **rows * OUTER_SHARE_DIVISOR >= most
    };
    let (outermost, _) = votes.iter().find(encloses)?;
    let within = votes.iter().filter(|(root, _)| root.starts_with(outermost));
    let held: u64 = within.map(|(_, rows)| rows).sum();
    (held * MIN_SHARE_DIVISOR >= total).then(|| outermost.clone())
}

fn is_foreign(file: &Path) -> bool {
    let path = file.to_string_lossy();
    FOREIGN_PARTS.split(' ').any(|part| path.contains(part))
}

fn is_in_tests(folder: &Path, root: &Path) -> bool {
    let mut parts = folder.iter().skip(root.iter().count());
    parts.any(|part| TEST_FOLDERS.split(' ').any(|name| part == name))
}

/// The nearest marked folder or, while marks continue above it, the outermost of those.
fn root_above(folder: &Path, home: Option<&Path>) -> Option<PathBuf> {
    let (mut root, mut unmarked) = (None, 0);
    for above in folder.ancestors() {
        if holds_many_projects(above, home) {
            break;
        }
        match mark_of(above) {
            Mark::Root => return Some(above.to_owned()),
            Mark::Part => (root, unmarked) = (Some(above.to_owned()), 0),
            // One folder without marks, such as `src`, may lie between two with them.
            Mark::None if root.is_some() && unmarked == 1 => break,
            Mark::None => unmarked += 1,
        }
    }
    root
}

/// Whether a canonical `folder` is a home, a folder of the system, or a mere parent of projects.
pub fn holds_many_projects(folder: &Path, home: Option<&Path>) -> bool {
    let home = home.and_then(|home| home.canonicalize().ok());
    let is_project = |child: &PathBuf| child.is_dir() && mark_of(child) == Mark::Root;
    let has_projects = || {
        let children = children(folder).take(MAX_NAMES_PER_FOLDER);
        children.filter(is_project).nth(1).is_some()
    };
    SHARED_FOLDERS.split(' ').any(|it| folder == Path::new(it))
        || folder.parent() == Some(Path::new("/home"))
        || home.is_some_and(|home| home.starts_with(folder))
        || (folder.metadata()).is_ok_and(|facts| facts.mode() & STICKY_BIT != 0)
        || mark_of(folder) != Mark::Root && !is_built_as_one(folder) && has_projects()
}

/// Vendored libraries may lie right below the root of a project that has no licence.
fn is_built_as_one(folder: &Path) -> bool {
    let files = ["CMakeLists.txt", "Cargo.toml", "configure", "meson.build"];
    files.iter().any(|name| folder.join(name).is_file())
}

fn mark_of(folder: &Path) -> Mark {
    let mark = |child: PathBuf| {
        let name = child.file_stem().unwrap_or_default().to_string_lossy();
        let name = name.to_ascii_lowercase();
        // Such as `LICENSE-MIT`. A source file called `license.c` is no licence.
        let stem = name.split('-').next().unwrap_or_default();
        let is_in = |marks: &str| marks.split(' ').any(|mark| mark == stem);
        match (is_in(ROOT_MARKS), is_in(PART_MARKS)) {
            _ if super::has_source_extension(&child) => Mark::None,
            (true, _) => Mark::Root,
            (_, true) => Mark::Part,
            _ => Mark::None,
        }
    };
    let marks = children(folder).take(MAX_NAMES_PER_FOLDER).map(mark);
    marks.max().unwrap_or(Mark::None)
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::mining::project::{AFL, Project};
    use std::fs;

    /// The root, relative to a new folder that holds `others` and those `sources` that are not gone.
    fn root_of(sources: &[(&str, u64)], others: &[&str]) -> Option<String> {
        let folder = tempfile::tempdir().unwrap();
        let top = folder.path().canonicalize().unwrap();
        let names = sources.iter().map(|(name, _)| name).chain(others);
        for path in names.filter(|name| !name.contains("gone")) {
            fs::create_dir_all(top.join(path).parent().unwrap()).unwrap();
            fs::write(top.join(path), "").unwrap();
        }
        let rows = sources.iter().map(|&(name, rows)| (top.join(name), rows));
        let root = choose(rows.collect(), Some(&top))?;
        Some(root.strip_prefix(top).unwrap().display().to_string())
    }

    #[test]
    fn the_root_is_the_marked_folder_with_most_of_the_code() {
        let code = [("p/src/parse/a.c", 900), ("fuzz/harness.c", 20)];
        for marks in [
            &["p/.git/HEAD", "fuzz/.git/HEAD"][..],
            &["p/LICENSE-MIT", "README.md"],
            &["p/CMakeLists.txt", "p/src/parse/CMakeLists.txt"],
            &["p/tests/a.txt", "p/src/parse/license.c"],
        ] {
            assert_eq!(root_of(&code, marks).as_deref(), Some("p"), "{marks:?}");
        }
    }

    #[test]
    fn a_vendored_library_wins_only_against_a_mere_harness() {
        let marks = ["p/.git/HEAD", "p/vendor/z/COPYING"];
        for (own_rows, root) in [(300, "p"), (10, "p/vendor/z")] {
            let code = [("p/main.c", own_rows), ("p/vendor/z/z.c", 1000)];
            assert_eq!(root_of(&code, &marks).as_deref(), Some(root));
        }
    }

    #[test]
    fn no_root_is_guessed_from_weak_evidence() {
        assert_eq!(root_of(&[("a.c", 9)], &[".git/HEAD"]), None, "a home");
        assert_eq!(root_of(&[("notes/a.c", 9)], &[".git/HEAD"]), None);
        let projects = ["all/README", "all/p/.git/HEAD", "all/q/LICENSE"];
        assert_eq!(root_of(&[("all/a.c", 9)], &projects), None);
        let harness = [("p/harness.c", 20), ("gone/a.c", 900)];
        assert_eq!(root_of(&harness, &["p/.git/HEAD"]), None);
        assert_eq!(root_of(&[("p/tests/a.c", 9)], &["p/.git/HEAD"]), None);
        for folder in ["/", "/tmp", "/usr", "/home/anyone"] {
            assert!(holds_many_projects(folder.as_ref(), None), "{folder}");
        }
    }

    #[test]
    fn a_real_programs_root_is_its_own_and_not_the_runtimes() {
        let project = Project::new();
        // The program is far smaller than AFL++'s runtime.
        fs::write(project.path("main.c"), "int main(void) { return 0; }").unwrap();
        project.run(AFL, "-g main.c -o target");
        let root = || project_root(&[project.path("target")], None, &Cancel::default());
        assert_eq!(root(), None);
        fs::write(project.path("README"), "").unwrap();
        assert_eq!(root(), project.path(".").canonicalize().ok());
    }
}
