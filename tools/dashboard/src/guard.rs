//! Decides who may ask: only those with the token, and only through our own address.

use anyhow::{Result, ensure};
use axum::http::{HeaderMap, Method, header, uri::Authority};
use fuzzpilot_base::environment::{Environment, variable};
use fuzzpilot_base::secrets::TOKEN_VARIABLE;
use sha2::{Digest, Sha256};
use std::net::{IpAddr, SocketAddr};

/// On a network, a shorter token could be guessed.
const MIN_NETWORK_TOKEN_CHARS: usize = 16;
const COOKIE_SEC: u32 = 30 * 86_400;

/// The token, and the names by which the server may be called.
pub struct Guard {
    pub token: String,
    pub is_token_random: bool,
    /// Browsers keep one set of cookies for all the ports of a host, so this holds the port.
    cookie_name: String,
    names: Vec<String>,
    is_loopback: bool,
}

impl Guard {
    pub fn new(host: &str, address: SocketAddr, environment: &Environment) -> Result<Self> {
        let mut random = [0; 16];
        getrandom::fill(&mut random)?;
        let (given, is_loopback) = (
            variable(environment, TOKEN_VARIABLE),
            address.ip().is_loopback(),
        );
        ensure!(
            is_loopback
                || given
                    .as_ref()
                    .is_none_or(|it| it.len() >= MIN_NETWORK_TOKEN_CHARS),
            "beyond loopback, {TOKEN_VARIABLE} needs {MIN_NETWORK_TOKEN_CHARS} characters or more"
        );
        let machine = rustix::system::uname()
            .nodename()
            .to_string_lossy()
            .into_owned();
        let names = [
            Some("localhost".into()),
            Some(host.into()),
            (!is_loopback).then_some(machine),
        ];
        Ok(Self {
            is_token_random: given.is_none(),
            token: given.unwrap_or(hex::encode(random)),
            cookie_name: format!("fuzzpilot-{}", address.port()),
            names: names.into_iter().flatten().collect(),
            is_loopback,
        })
    }

    /// Why a request is not from one of our pages or from a program, if it is not.
    pub fn objection(&self, method: &Method, headers: &HeaderMap) -> Option<&'static str> {
        let host = text(headers, header::HOST.as_str()).unwrap_or_default();
        let is_own_origin = |origin: &str| {
            ["http://", "https://"]
                .iter()
                .any(|it| origin.strip_prefix(it) == Some(host))
        };
        let is_reading = [Method::GET, Method::HEAD].contains(method);
        // The port is not checked, since a tunnel may have another.
        if !host
            .parse::<Authority>()
            .is_ok_and(|it| !host.contains('@') && self.is_own_host(it.host()))
        {
            return Some(
                "This is not the dashboard's host name. Use the address that fpctl printed, or give the name to --host.",
            );
        }
        match headers.get(header::ORIGIN) {
            Some(origin) if origin.to_str().is_ok_and(is_own_origin) => None,
            None if is_reading || !headers.contains_key(header::COOKIE) => None,
            _ => Some("The request did not come from one of the dashboard's own pages."),
        }
    }

    /// A foreign page can make a name of its own lead to us, but not an address.
    fn is_own_host(&self, host: &str) -> bool {
        match host.trim_matches(['[', ']']).parse::<IpAddr>() {
            Ok(address) => address.is_loopback() || !self.is_loopback,
            Err(_) => self
                .names
                .iter()
                .any(|name| name.eq_ignore_ascii_case(host)),
        }
    }

    pub fn is_token(&self, offered: &str) -> bool {
        is_same(offered.trim(), &self.token)
    }

    pub fn admits(&self, headers: &HeaderMap) -> bool {
        let scheme =
            text(headers, header::AUTHORIZATION.as_str()).and_then(|it| it.split_once(' '));
        let mut lists = headers
            .get_all(header::COOKIE)
            .iter()
            .map(|it| String::from_utf8_lossy(it.as_bytes()));
        scheme.is_some_and(|(name, token)| {
            name.eq_ignore_ascii_case("bearer") && self.is_token(token)
        }) || lists.any(|list| {
            list.split(';')
                .any(|it| is_same(it.trim(), &self.cookie_pair()))
        })
    }

    /// The value of `Set-Cookie`. It is derived from the token, which may hold any character.
    pub fn cookie(&self) -> String {
        format!(
            "{}; Path=/; Max-Age={COOKIE_SEC}; HttpOnly; SameSite=Lax",
            self.cookie_pair()
        )
    }

    fn cookie_pair(&self) -> String {
        let digest = Sha256::new_with_prefix(&self.cookie_name).chain_update(&self.token);
        format!("{}={}", self.cookie_name, hex::encode(digest.finalize()))
    }
}

fn text<'a>(headers: &'a HeaderMap, name: &str) -> Option<&'a str> {
    headers.get(name)?.to_str().ok()
}

/// Comparing digests takes a time that tells nothing of the secret.
fn is_same(offered: &str, secret: &str) -> bool {
    Sha256::digest(offered) == Sha256::digest(secret)
}
