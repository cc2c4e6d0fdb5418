//! `fpctl dashboard`, through HTTP and in a real browser.

mod damage;
mod safety;

use crate::support::*;
use serde_json::Value;
use std::io::{Read, Write};
use std::net::TcpStream;
use std::path::Path;

const TOKEN: &str = "hush-token-4711";
/// It overflows for `X`, until `FIXED` is defined.
const PARSER: &str = r#"#include <stdint.h>
#include <stdio.h>
#include <stdlib.h>
int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size) {
#ifndef FIXED
  if (size > 0 && data[0] == 'X') abort(); /* <img src=x> */
#endif
  if (size > 1 && data[0] == 'Y') puts("why");
  return 0;
}
"#;

/// A dashboard over the whole workspace.
struct Dashboard {
    server: Running,
    host: String,
}

/// The status, the head and the body of an answer.
struct Answer(u16, String, String);

impl Dashboard {
    fn start(workspace: &Workspace, folders: &str) -> Self {
        let mut fpctl = workspace.fpctl(&format!("dashboard {folders} --port 0"));
        fpctl
            .env("FUZZPILOT_DASHBOARD_TOKEN", TOKEN)
            .env("DEPLOY_KEY", "hush-key-0815");
        let mut server = Running::start(&mut fpctl);
        server.wait_until("its address", |it| it.output().contains("/\n"));
        let host = server
            .output()
            .split("http://")
            .nth(1)
            .unwrap()
            .split('/')
            .next()
            .unwrap()
            .into();
        Self { server, host }
    }

    /// `head` is the method and the path, and then the headers, each on a line.
    fn send(&self, head: &str) -> Answer {
        let (first, headers) = head.split_once('\n').unwrap_or((head, ""));
        let headers = String::from_iter(headers.lines().map(|it| format!("{it}\r\n")));
        let mut stream = TcpStream::connect(&self.host).unwrap();
        let form = "content-type: application/x-www-form-urlencoded\r\ncontent-length: 0";
        write!(
            stream,
            "{first} HTTP/1.1\r\n{headers}{form}\r\nconnection: close\r\n\r\n"
        )
        .unwrap();
        let mut bytes = Vec::new();
        stream.read_to_end(&mut bytes).unwrap();
        let answer = text(&bytes);
        let (head, body) = answer.split_once("\r\n\r\n").unwrap();
        Answer(head[9..12].parse().unwrap(), head.into(), body.into())
    }

    fn ask(&self, line: &str) -> Answer {
        self.send(&format!(
            "{line}\nhost: {}\nauthorization: Bearer {TOKEN}",
            self.host
        ))
    }

    #[track_caller]
    fn page(&self, path: &str) -> String {
        let Answer(status, _, body) = self.ask(&format!("GET {path}"));
        assert_eq!(status, 200, "{path}: {body}");
        body.replace("&#x2f;", "/")
    }

    fn run(&self, name: &str) -> Value {
        let status: Value = serde_json::from_str(&self.page("/api/status")).unwrap();
        let found = status["runs"]
            .as_array()
            .unwrap()
            .iter()
            .find(|it| it["name"] == name);
        found.cloned().unwrap_or_default()
    }

    fn home_of(&self, name: &str) -> String {
        format!("/runs/{}", self.run(name)["id"].as_str().unwrap())
    }
}

fn build(workspace: &Workspace, flags: &str) {
    let command = format!("$CC {flags} parser.c $LIB_FUZZING_ENGINE -o parser");
    succeed(
        workspace
            .fpctl("build -p afl,coverage --overwrite -- sh -c")
            .arg(command),
    );
}

/// A workspace with the finished campaign `runs/out`, its bug and its coverage.
fn with_campaign() -> Workspace {
    let workspace = Workspace::new();
    workspace.write("parser.c", PARSER);
    workspace.write("seeds/crashing", "X");
    build(&workspace, "");
    succeed(
        &mut workspace
            .fpctl("run -i seeds -o runs/out --time 1s --triage -- fuzz-builds/afl/parser"),
    );
    workspace
}

/// The tests are in `tools/dashboard/tests`, and `scripts/test.sh` installs what they need.
#[test]
fn browser() {
    let (workspace, folder) = (
        Workspace::new(),
        Path::new(env!("CARGO_MANIFEST_DIR")).join("../tools/dashboard"),
    );
    let mut playwright = workspace.command(folder.join("node_modules/.bin/playwright"));
    playwright.arg("test").current_dir(&folder);
    playwright.envs(
        ["SCRATCH", "HOME", "PWTEST_CACHE_DIR"].map(|name| (name, workspace.path("browser"))),
    );
    playwright
        .env("FPCTL", env!("CARGO_BIN_EXE_fpctl"))
        .env("FUZZPILOT_LIBRARY", library());
    let wanted = ["CHROMIUM", "SCREENSHOTS"].into_iter();
    playwright.envs(wanted.filter_map(|name| Some((name, std::env::var_os(name)?))));
    let output = playwright
        .output()
        .expect("`npm ci` in tools/dashboard installs Playwright");
    assert!(
        output.status.success(),
        "{}{}",
        text(&output.stdout),
        text(&output.stderr)
    );
}
