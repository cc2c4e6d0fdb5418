//! Generated repositories, and reading fpctl's answers about them.

use crate::support::*;
use serde_json::Value;
use std::collections::BTreeMap;
use std::fs::{self, File};
use std::path::{Path, PathBuf};
use std::process::Command;
use std::sync::{LazyLock, Mutex};
use walkdir::WalkDir;

const SOURCE: &str = include_str!("parser.c");
const COMPILE: &str = "cc -g -fsanitize=address parser.c -o parser";
pub const LONG_NAME: &str = "Name that is longer than eight bytes";

/// `repo`, whose commit N has the tag `cN`, and `crashes`. Builds add a line to `builds`.
pub struct History(pub Workspace);

impl History {
    /// `bugs` gives the macros of `parser.c` that each commit defines.
    pub fn new(length: usize, bugs: impl Fn(usize) -> Vec<&'static str>) -> Self {
        let history = Self(Workspace::new());
        history.0.write("crashes/long", LONG_NAME);
        let data = |text: &str| format!("data {}\n{text}\n", text.len());
        let mut stream = String::new();
        for n in 0..length {
            stream += &format!("commit refs/heads/main\nmark :{}\n", n + 1);
            stream += "committer Test <test@example.invalid> 1700000000 +0000\n";
            stream += &data(&format!("Change {n}"));
            stream += &format!("M 644 inline bugs.h\n{}", data(&header(&bugs(n))));
            stream += &format!("M 644 inline parser.c\n{}", data(&source(n)));
            stream += &format!("reset refs/tags/c{n}\nfrom :{}\n", n + 1);
        }
        history.0.write("stream", stream);
        fs::create_dir(history.0.path("repo")).unwrap();
        history.git("init -q -b main");
        let stream = File::open(history.0.path("stream")).unwrap();
        succeed(history.git_command("fast-import --quiet").stdin(stream));
        history.git("reset -q --hard");
        history
    }

    fn git_command(&self, line: &str) -> Command {
        let mut git = self.0.command("git");
        git.args(["-C", "repo", "-c", "user.name=Test"]);
        git.args(["-c", "user.email=test@example.invalid"]);
        git.args(shlex::split(line).unwrap());
        git
    }

    pub fn git(&self, line: &str) -> String {
        succeed(&mut self.git_command(line)).trim().to_owned()
    }

    pub fn hash(&self, revision: &str) -> String {
        self.git(&format!("rev-parse {revision}"))
    }

    /// `fpctl commits` with `words`, compiling each commit.
    pub fn compiling(&self, words: &str) -> Command {
        self.building(words, COMPILE)
    }

    pub fn building(&self, words: &str, build: &str) -> Command {
        let mut fpctl = self.0.fpctl(&format!("commits --repo repo {words}"));
        fpctl.env("COUNTER", self.0.path("builds"));
        fpctl.args(["--build", &format!("echo >> \"$COUNTER\"; {build}")]);
        fpctl.args(["--", "./parser", "@@"]);
        fpctl
    }

    pub fn builds(&self) -> usize {
        self.0.read_or_empty("builds").lines().count()
    }

    /// Every file of the repository, with its date and content.
    pub fn snapshot(&self) -> Vec<(PathBuf, std::time::SystemTime, Vec<u8>)> {
        let entries = WalkDir::new(self.0.path("repo")).sort_by_file_name();
        let state = |entry: walkdir::DirEntry| {
            let date = entry.metadata().unwrap().modified().unwrap();
            let content = fs::read(entry.path()).unwrap_or_default();
            (entry.into_path(), date, content)
        };
        entries.into_iter().map(Result::unwrap).map(state).collect()
    }
}

pub fn header(bugs: &[&str]) -> String {
    bugs.iter().map(|bug| format!("#define {bug}\n")).collect()
}

/// Each commit moves every line, and the faulting one within its function.
fn source(n: usize) -> String {
    let padding = "\n".repeat(n);
    SOURCE.replace("malloc(8);", &format!("malloc(8);{padding}"))
}

/// Puts a build with these bugs at `path`. Each kind is compiled once.
pub fn place(workspace: &Workspace, path: &str, bugs: &[&str]) {
    static BUILT: LazyLock<Mutex<BTreeMap<String, Vec<u8>>>> = LazyLock::new(Mutex::default);
    let mut built = BUILT.lock().unwrap();
    let program = built.entry(header(bugs)).or_insert_with(|| {
        let scratch = Workspace::new();
        scratch.write("bugs.h", header(bugs));
        scratch.write("parser.c", SOURCE);
        succeed(scratch.command("sh").args(["-c", COMPILE]));
        fs::read(scratch.path("parser")).unwrap()
    });
    workspace.write_program(path, program);
}

/// The one bug whose title holds `part`.
#[track_caller]
pub fn bug<'a>(table: &'a Value, part: &str) -> &'a Value {
    let bugs = table["bugs"].as_array().unwrap().iter();
    let found: Vec<_> =
        (bugs.filter(|bug| bug["title"].as_str().unwrap().contains(part))).collect();
    assert_eq!(found.len(), 1, "{part} in {table:#}");
    found[0]
}

/// The first letter of each cell: same bug, other bug, pass, failed build.
pub fn letters(bug: &Value) -> String {
    let cells = bug["cells"].as_array().unwrap().iter();
    (cells.map(|cell| &cell["result"].as_str().unwrap()[..1])).collect()
}

pub fn log_of(cell: &Value) -> String {
    fs::read_to_string(Path::new(cell["log"].as_str().unwrap())).unwrap()
}
