//! Sends an instance's figures to the StatsD server that AFL++'s own variables name.

use fuzzpilot_base::environment::Environment;
use fuzzpilot_campaign::record::summary::Summary;
use std::collections::BTreeMap;
use std::ffi::OsStr;
use std::io::{self, ErrorKind};
use std::net::{IpAddr, Ipv4Addr, Ipv6Addr, SocketAddr, ToSocketAddrs, UdpSocket};
use std::num::NonZeroU16;

const PREFIX: &str = "fuzzpilot";
const DEFAULT_HOST: &str = "127.0.0.1";
const DEFAULT_PORT: &str = "8125";
/// Fits in one Ethernet frame.
const MAX_PACKET_BYTES: usize = 1432;
const MAX_NAME_CHARS: usize = 64;

/// A UDP client that sends gauges in the server's dialect of tags.
pub struct Statsd {
    socket: UdpSocket,
    server: SocketAddr,
    flavor: String,
}

impl Statsd {
    /// `None` unless `AFL_STATSD` is set. Resolving the host may block.
    pub fn from_environment(environment: &Environment) -> io::Result<Option<Self>> {
        let variable = |name: &str| {
            let value = environment.get(OsStr::new(name))?;
            (!value.is_empty()).then(|| value.to_string_lossy().trim().to_owned())
        };
        if variable("AFL_STATSD").is_none() {
            return Ok(None);
        }
        let refusal = |message: String| io::Error::new(ErrorKind::InvalidInput, message);
        let host = variable("AFL_STATSD_HOST").unwrap_or(DEFAULT_HOST.into());
        let port = variable("AFL_STATSD_PORT").unwrap_or(DEFAULT_PORT.into());
        let port: NonZeroU16 = port.parse().map_err(|_| {
            refusal(format!(
                "AFL_STATSD_PORT is {port:?}; set it to a number from 1 to 65535"
            ))
        })?;
        let resolved = (host.as_str(), port.get()).to_socket_addrs();
        let addresses = resolved.into_iter().flatten();
        // AFL++ itself speaks only IPv4, so that is where the server listens.
        let server = addresses.min_by_key(SocketAddr::is_ipv6).ok_or_else(|| {
            refusal(format!(
                "AFL_STATSD_HOST {host:?} has no address; correct it, or unset AFL_STATSD"
            ))
        })?;
        let any: IpAddr = match server {
            SocketAddr::V4(_) => Ipv4Addr::UNSPECIFIED.into(),
            SocketAddr::V6(_) => Ipv6Addr::UNSPECIFIED.into(),
        };
        let socket = UdpSocket::bind((any, 0))?;
        socket.set_nonblocking(true)?;
        let flavor = variable("AFL_STATSD_TAGS_FLAVOR").unwrap_or_default();
        Ok(Some(Self {
            socket,
            server,
            flavor,
        }))
    }

    /// Never blocks or fails: these are gauges, so the next call makes up for a lost packet.
    pub fn send(&self, instance_name: &str, summary: &Summary) {
        let instance = ("banner", safe_name(instance_name));
        let gauges = gauges(summary).into_iter();
        let mut lines: Vec<String> = gauges
            .map(|(metric, value)| self.line(metric, value, &[&instance]))
            .collect();
        for (recipe, [finds, edge_finds]) in live_finds(summary) {
            let tags = [&instance, &("recipe", safe_name(recipe))];
            lines.push(self.line("recipe_finds", finds, &tags));
            lines.push(self.line("recipe_edge_finds", edge_finds, &tags));
        }
        let mut packet = String::new();
        let mut lines = lines.iter().peekable();
        while let Some(line) = lines.next() {
            packet += line;
            let next_fits = |next: &&String| packet.len() + next.len() <= MAX_PACKET_BYTES;
            if !lines.peek().is_some_and(next_fits) {
                let _ = self.socket.send_to(packet.as_bytes(), self.server);
                packet.clear();
            }
        }
    }

    fn line(&self, metric: &str, value: f64, tags: &[&(&str, String)]) -> String {
        // A sign would make it a change to the gauge.
        let value = if value > 0.0 && value.is_finite() {
            (value * 1e3).round() / 1e3
        } else {
            0.0
        };
        let joined = |sign: char| {
            let pairs = tags.iter().map(|(key, name)| format!("{key}{sign}{name}"));
            pairs.collect::<Vec<_>>().join(",")
        };
        match self.flavor.as_str() {
            "dogstatsd" => format!("{PREFIX}.{metric}:{value}|g|#{}\n", joined(':')),
            "influxdb" => format!("{PREFIX}.{metric},{}:{value}|g\n", joined('=')),
            "librato" => format!("{PREFIX}.{metric}#{}:{value}|g\n", joined('=')),
            "signalfx" => format!("{PREFIX}.{metric}[{}]:{value}|g\n", joined('=')),
            // With no tags, only the name keeps instances apart.
            _ => {
                let names: Vec<&str> = tags.iter().map(|(_, name)| name.as_str()).collect();
                format!("{PREFIX}.{}.{metric}:{value}|g\n", names.join("."))
            }
        }
    }
}

fn safe_name(name: &str) -> String {
    let name: String = name.chars().take(MAX_NAME_CHARS).collect();
    let is_unsafe = |letter: char| !letter.is_ascii_alphanumeric() && letter != '-';
    name.replace(is_unsafe, "_")
}

fn gauges(summary: &Summary) -> Vec<(&'static str, f64)> {
    let (figures, model, usage) = (&summary.telemetry, &summary.model, &summary.model.usage);
    let is_running = f64::from(!summary.is_finished);
    let mut gauges = vec![
        ("running", is_running),
        ("edges_found", figures.edges_found.into()),
        ("total_edges", figures.total_edges.into()),
        ("execs_done", figures.execs_done as f64),
        ("execs_per_sec", figures.execs_per_sec * is_running),
        ("corpus_count", figures.paths_total.into()),
        ("saved_crashes", figures.unique_crashes as f64),
        ("saved_hangs", figures.unique_hangs as f64),
        ("plateau_sec", summary.plateau_sec.unwrap_or_default()),
        ("our_execs", figures.our_execs as f64),
        ("our_finds", figures.our_finds as f64),
        ("stage_share", figures.stage_share),
        ("live_recipes", summary.live_recipes.len() as f64),
        ("model_calls", usage.calls as f64),
        ("model_prompt_tokens", usage.prompt_tokens as f64),
        ("model_completion_tokens", usage.completion_tokens as f64),
        ("model_valid_replies", model.valid_replies as f64),
        ("model_failures", model.failures as f64),
    ];
    if let Some(outlook) = &summary.outlook {
        gauges.push(("headroom", outlook.headroom.into()));
        gauges.push(("edges_per_million_execs", outlook.edges_per_million_execs));
    }
    gauges
}

/// Each live recipe's finds, and those of them that reached a new edge.
fn live_finds(summary: &Summary) -> BTreeMap<&str, [f64; 2]> {
    let names = summary.live_recipes.iter();
    let mut finds: BTreeMap<&str, [f64; 2]> = names.map(|name| (name.as_str(), [0.0; 2])).collect();
    for row in &summary.yields {
        if let Some([all, with_edges]) = finds.get_mut(row.recipe.as_str()) {
            *all += row.finds as f64;
            *with_edges += row.edge_finds as f64;
        }
    }
    finds
}
