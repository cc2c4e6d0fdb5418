use super::{live, made_up, status};
use crate::support::*;
use std::fs;
use std::net::UdpSocket;
use std::process::Command;

struct Server(UdpSocket);

impl Server {
    fn new() -> Self {
        let socket = UdpSocket::bind("127.0.0.1:0").unwrap();
        // On loopback, a packet has arrived when its sending returns.
        socket.set_nonblocking(true).unwrap();
        Self(socket)
    }

    fn named_in(&self, mut command: Command) -> Command {
        let port = self.0.local_addr().unwrap().port().to_string();
        command
            .env("AFL_STATSD_HOST", "127.0.0.1")
            .env("AFL_STATSD_PORT", port);
        command
    }

    fn packets(&self) -> Vec<String> {
        let mut buffer = [0; 65_536];
        std::iter::from_fn(|| {
            self.0
                .recv(&mut buffer)
                .ok()
                .map(|length| text(&buffer[..length]))
        })
        .collect()
    }
}

#[test]
fn status_sends_its_figures_in_each_flavor() {
    let (workspace, server) = (made_up(1, false), Server::new());
    fs::rename(
        workspace.path("out/fuzzer00"),
        workspace.path("out/a:1|c\nb"),
    )
    .unwrap();
    let edges = &status(&workspace)["totals"]["edges"];
    succeed(&mut server.named_in(workspace.fpctl("status out")));
    assert_eq!(server.packets(), [""; 0]);
    for (flavor, line, recipe_line) in [
        (
            "",
            format!("a_1_c_b.edges_found:{edges}|g"),
            ".dictionary-9e3779b9.recipe_edge_finds:28|g",
        ),
        (
            "dogstatsd",
            format!("edges_found:{edges}|g|#banner:a_1_c_b"),
            ":28|g|#banner:a_1_c_b,recipe:dictionary-9e3779b9",
        ),
        (
            "influxdb",
            format!("edges_found,banner=a_1_c_b:{edges}|g"),
            ",recipe=dictionary-9e3779b9:28|g",
        ),
        (
            "librato",
            format!("edges_found#banner=a_1_c_b:{edges}|g"),
            ",recipe=dictionary-9e3779b9:28|g",
        ),
        (
            "signalfx",
            format!("edges_found[banner=a_1_c_b]:{edges}|g"),
            ",recipe=dictionary-9e3779b9]:28|g",
        ),
    ] {
        let mut command = server.named_in(workspace.fpctl("status out"));
        succeed(
            command
                .env("AFL_STATSD", "1")
                .env("AFL_STATSD_TAGS_FLAVOR", flavor),
        );
        let packets = server.packets();
        assert!(
            packets
                .iter()
                .all(|packet| packet.len() <= 1432 && packet.ends_with('\n'))
        );
        assert_holds(
            &packets.concat(),
            &[
                &format!("\nfuzzpilot.{line}\n"),
                recipe_line,
                "headroom",
                "model_calls",
            ],
        );
    }
}

#[test]
fn a_bad_port_is_one_warning() {
    let workspace = made_up(1, true);
    let mut command = workspace.fpctl("status out");
    let output = exit_with(
        0,
        command
            .env("AFL_STATSD", "1")
            .env("AFL_STATSD_PORT", "many"),
    );
    assert_holds(&text(&output.stderr), &["AFL_STATSD_PORT", "65535"]);
    assert_holds(&text(&output.stdout), &["Coverage"]);
}

#[test]
fn the_library_sends_them_by_itself() {
    let (workspace, server) = (Workspace::with_target(), Server::new());
    let mut command = server.named_in(live::afl_fuzz(&workspace));
    let mut fuzzer = Running::start(
        command
            .env("AFL_STATSD", "1")
            .env("AFL_CUSTOM_MUTATOR_LIBRARY", library()),
    );
    let mut received = String::new();
    fuzzer.wait_until("our gauges", |_| {
        received += &server.packets().concat();
        received.contains("fuzzpilot.default.running:1|g")
    });
    fuzzer.interrupt();
    assert_holds(
        &server.packets().concat(),
        &["fuzzpilot.default.running:0|g"],
    );
}
