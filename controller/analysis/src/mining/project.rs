//! For tests: a folder in which a sample target is built and run.

use super::{Knowledge, mine};
use fuzzpilot_base::cancel::Cancel;
use std::fs;
use std::path::PathBuf;
use std::process::Command;
use tempfile::TempDir;

pub(crate) const AFL: &str = "afl-clang-fast";
const MAIN: &str = r#"
#include <unistd.h>
int parse(const char *, int);
int main(void) { char input[128] = {0}; parse(input, read(0, input, 100)); return 0; }
"#;

pub(crate) struct Project(TempDir);

impl Project {
    pub fn new() -> Self {
        let project = Self(TempDir::new().unwrap());
        fs::write(project.path("sample.c"), include_str!("sample.c")).unwrap();
        fs::write(project.path("main.c"), MAIN).unwrap();
        project
    }

    pub fn built(compiler: &str, flags: &str) -> Self {
        let project = Self::new();
        project.run(compiler, &format!("{flags} sample.c main.c -o target"));
        project
    }

    pub fn path(&self, name: &str) -> PathBuf {
        self.0.path().join(name)
    }

    pub fn run(&self, program: &str, arguments: &str) -> String {
        let mut command = Command::new(program);
        command.args(arguments.split(' ')).current_dir(&self.0);
        let output = command
            .output()
            .unwrap_or_else(|error| panic!("{program}: {error}"));
        assert!(output.status.success(), "{output:?}");
        String::from_utf8_lossy(&output.stdout).into_owned()
    }

    pub fn mine(&self) -> Knowledge {
        mine(&self.path("target"), &[], &Cancel::default()).unwrap()
    }

    /// The coverage map of one run, in its true size.
    pub fn coverage(&self, input: &str) -> Vec<u8> {
        fs::create_dir_all(self.path("in")).unwrap();
        fs::write(self.path("in/seed"), input).unwrap();
        let report = self.run("afl-showmap", "-t 5000 -i in -o maps -- ./target");
        let (_, rest) = report.rsplit_once("map size ").unwrap();
        let size = rest.split(',').next().unwrap();
        let mut map = vec![0; size.parse().unwrap()];
        for line in fs::read_to_string(self.path("maps/seed")).unwrap().lines() {
            map[line.split(':').next().unwrap().parse::<usize>().unwrap()] = 1;
        }
        map
    }
}
