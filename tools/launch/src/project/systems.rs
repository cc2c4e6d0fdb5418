//! Recognises build systems, and gives the shell script that runs each.
//!
//! A script builds as much as it can, since a broken test or tool need not keep us from the
//! library. `$FPCTL_INSTALL` is empty where an installation that ignores `DESTDIR` could do harm.

use crate::folder::text_of;
use crate::names;
use fuzzpilot_base::files;
use regex::Regex;
use std::path::{Path, PathBuf};

const CMAKE: &str = r#"cmake -S . -B "$FPCTL_BUILD" -G 'Unix Makefiles' -DCMAKE_POLICY_VERSION_MINIMUM=3.5 \
  -DBUILD_TESTING=OFF $OPTIONS || exit
make -C "$FPCTL_BUILD" -k -j"$FPCTL_JOBS"
[ -z "$FPCTL_INSTALL" ] || DESTDIR=$FPCTL_INSTALL cmake --install "$FPCTL_BUILD""#;
const MESON: &str = r#"[ -f "$FPCTL_BUILD/build.ninja" ] ||
  meson setup "$FPCTL_BUILD" --buildtype=plain --wrap-mode=nodownload -Dwerror=false || exit
ninja -C "$FPCTL_BUILD" -k 0 -j"$FPCTL_JOBS"
[ -z "$FPCTL_INSTALL" ] || DESTDIR=$FPCTL_INSTALL meson install -C "$FPCTL_BUILD" --no-rebuild"#;
const CONFIGURE: &str = r#"if [ ! -f .fpctl-configured ]; then
  [ -f configure ] || autoreconf -fi || NOCONFIGURE=1 sh ./autogen.sh || exit
  chmod +x configure
  ./configure --enable-static --disable-shared --disable-dependency-tracking || ./configure || exit
  touch .fpctl-configured
fi
"#;
const MAKE: &str = r#"make -k -j"$FPCTL_JOBS"
[ -z "$FPCTL_INSTALL" ] || make -k install DESTDIR="$FPCTL_INSTALL" BUILDROOT="$FPCTL_INSTALL""#;
/// In OSS-Fuzz, `$SRC` holds the files beside the script, and the project under its own name.
const BUILD_SH: &str = r#"export SRC="$FPCTL_WORK/src" OUT="$FPCTL_WORK/out" WORK="$FPCTL_WORK/work"
rm -rf "$SRC" && mkdir -p "$SRC" "$OUT" "$WORK" && ln -s "$PWD"/* "$SRC"
for name in $NAMES; do [ -e "$SRC/$name" ] || ln -s "$FPCTL_ROOT" "$SRC/$name"; done
bash -eu ./build.sh"#;
const SOURCE_FOLDER: &str = r#"(?-u)\$\{?SRC\}?"?/(\w[\w.+-]*)"#;
const OPTION: &str = r#"(?i-u)option\s*\(\s*(\w+)|\(\s*(\w+)\s+[\w${}"]+\s+CACHE\s+BOOL\b"#;
/// The name of each system, and the files that show it, in the order in which they are tried.
const MARKS: [(&str, &str); 4] = [
    ("CMake", "CMakeLists.txt"),
    ("Meson", "meson.build"),
    ("autotools", "configure configure.ac configure.in"),
    ("Make", "Makefile makefile GNUmakefile"),
];

/// One way to build a project.
pub struct System {
    pub name: &'static str,
    /// Where the script starts.
    pub folder: PathBuf,
    pub script: String,
}

impl System {
    /// The name of the folder in which it builds.
    pub fn folder_name(&self) -> String {
        names::for_file(self.name)
    }
}

/// The systems at the root or, if it has none, in the nearest folders that have any.
pub fn detect(root: &Path) -> Vec<System> {
    let mut folders = vec![root.to_owned()];
    for _depth in 0..3 {
        let systems = Vec::from_iter(folders.iter().flat_map(|folder| systems_in(folder)));
        if !systems.is_empty() {
            return systems;
        }
        let is_wanted = |path: &PathBuf| {
            let within = path.strip_prefix(root).unwrap_or(path);
            path.is_dir() && !files::is_hidden(path) && !names::is_side_code(within)
        };
        let children = folders.iter().flat_map(|folder| files::children(folder));
        folders = children.filter(is_wanted).collect();
        folders.sort();
    }
    Vec::new()
}

fn systems_in(folder: &Path) -> Vec<System> {
    let system = |name: &'static str, script: String| System {
        name,
        folder: folder.to_owned(),
        script,
    };
    let mut systems = Vec::new();
    let script = text_of(&folder.join("build.sh"));
    if names::mentions(&script.replace("${", "$"), "$OUT") {
        let pattern = Regex::new(SOURCE_FOLDER).expect("the pattern is valid");
        let names = Vec::from_iter(pattern.captures_iter(&script).map(|it| it[1].to_owned()));
        systems.push(system(
            OSS_FUZZ,
            BUILD_SH.replace("$NAMES", &names.join(" ")),
        ));
    }
    for (name, marks) in MARKS {
        if marks.split(' ').any(|mark| folder.join(mark).is_file()) {
            let script = match name {
                "CMake" => CMAKE.replace("$OPTIONS", &lean_options(folder)),
                "Meson" => MESON.into(),
                "autotools" => format!("{CONFIGURE}{MAKE}"),
                _ => MAKE.into(),
            };
            systems.push(system(name, script));
        }
    }
    systems
}

pub const OSS_FUZZ: &str = "OSS-Fuzz";

/// Turns off the parts of a CMake project that are no library, and often need more packages.
fn lean_options(folder: &Path) -> String {
    let parts = "test tests testing example examples doc docs documentation benchmark benchmarks";
    switches(folder, parts, false)
}

/// The flags that turn on or off the CMake options which have one of `words` in their names.
pub fn switches(folder: &Path, words: &str, is_on: bool) -> String {
    let option = Regex::new(OPTION).expect("the pattern is valid");
    let lists = text_of(&folder.join("CMakeLists.txt"));
    let names = option
        .captures_iter(&lists)
        .filter_map(|it| Some(it.get(1).or(it.get(2))?.as_str().to_owned()));
    let flag = |name: String| {
        let is_negative = names::has_word(&name, "without disable no skip");
        format!(
            "-D{name}={}",
            if is_on != is_negative { "ON" } else { "OFF" }
        )
    };
    Vec::from_iter(names.filter(|name| names::has_word(name, words)).map(flag)).join(" ")
}

#[cfg(test)]
mod tests {
    use super::*;
    use std::fs;

    #[test]
    fn a_build_below_the_root_is_found_and_its_tests_are_turned_off() {
        let root = tempfile::tempdir().unwrap();
        let lists =
            "OPTION(X_TESTS \"\" ON)\r\noption( X_WITHOUT_DOCS \"\")\noption(X_CONTEST \"\")";
        for folder in ["lib", "examples"] {
            fs::create_dir(root.path().join(folder)).unwrap();
            fs::write(root.path().join(folder).join("CMakeLists.txt"), lists).unwrap();
        }
        let [system] = &detect(root.path())[..] else {
            panic!("there must be one system");
        };
        assert_eq!(system.folder, root.path().join("lib"));
        assert!(
            system
                .script
                .contains("-DX_TESTS=OFF -DX_WITHOUT_DOCS=ON ||")
        );
    }
}
