//! Finds the proxy on the way to a URL.

use super::{HttpError, parse_url};
use crate::environment::{Environment, variable};
use reqwest::Url;
use std::net::IpAddr;

/// A proxy that the URL does not go through is not checked, so it may be of any kind.
pub fn proxy_for(url: &Url, environment: &Environment) -> Result<Option<Url>, HttpError> {
    let (_, exceptions) = proxy_variable(environment, "no_proxy").unwrap_or_default();
    let mut exceptions = exceptions
        .split([',', ' '])
        .filter(|entry| !entry.is_empty());
    if is_this_machine(url) || exceptions.any(|entry| exempts(&entry.to_lowercase(), url)) {
        return Ok(None);
    }
    proxy_variable(environment, &format!("{}_proxy", url.scheme()))
        .or_else(|| proxy_variable(environment, "all_proxy"))
        .map(|(variable, value)| {
            let scheme = if value.contains("://") { "" } else { "http://" };
            parse_url(&format!("{scheme}{value}"))
                .map_err(|cause| HttpError::BadVariable { variable, cause })
        })
        .transpose()
}

/// The first of a proxy variable's two spellings that is set, with its value.
fn proxy_variable(environment: &Environment, name: &str) -> Option<(String, String)> {
    [name.to_owned(), name.to_uppercase()]
        .into_iter()
        .find_map(|name| variable(environment, &name).map(|value| (name, value)))
}

fn host_of(url: &Url) -> &str {
    url.host_str().unwrap_or_default().trim_end_matches('.')
}

fn ip_address(host: &str) -> Option<IpAddr> {
    host.trim_matches(['[', ']']).parse().ok()
}

fn is_this_machine(url: &Url) -> bool {
    match ip_address(host_of(url)) {
        Some(address) => address.to_canonical().is_loopback() || address.is_unspecified(),
        None => host_of(url).rsplit('.').next() == Some("localhost"),
    }
}

/// An entry of `no_proxy` is `*`, a domain, an address or a network, and may have a port.
fn exempts(entry: &str, url: &Url) -> bool {
    let port = format!(":{}", url.port_or_known_default().unwrap_or_default());
    let name = match ip_address(entry) {
        Some(_) => entry,
        None => entry.strip_suffix(&port).unwrap_or(entry),
    };
    let (host, domain) = (host_of(url), name.trim_matches(['*', '.']));
    match ip_address(host) {
        _ if name == "*" => true,
        Some(address) => is_in_network(address, name).unwrap_or(false),
        None => host == domain || host.ends_with(&format!(".{domain}")),
    }
}

fn is_in_network(address: IpAddr, network: &str) -> Option<bool> {
    let Some((first, length)) = network.split_once('/') else {
        return Some(ip_address(network)? == address);
    };
    let common_bits = match (address, ip_address(first)?) {
        (IpAddr::V4(one), IpAddr::V4(other)) => (one.to_bits() ^ other.to_bits()).leading_zeros(),
        (IpAddr::V6(one), IpAddr::V6(other)) => (one.to_bits() ^ other.to_bits()).leading_zeros(),
        _ => return None,
    };
    Some(common_bits >= length.parse().ok()?)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn no_proxy_holds_even_for_a_proxy_that_we_cannot_use() {
        for (list, host, is_exempt) in [
            ("a.invalid, Model.invalid", "model.invalid", true),
            (".corp.invalid", "gpu.corp.invalid", true),
            ("*.corp.invalid", "gpu.corp.invalid", true),
            ("corp.invalid", "mycorp.invalid", false),
            ("gpu.invalid:8000", "gpu.invalid:8000", true),
            ("gpu.invalid:8000", "gpu.invalid:8001", false),
            ("*", "192.0.2.7", true),
            ("192.0.2.7:80", "192.0.2.7", true),
            ("192.0.2.0/25", "192.0.2.127", true),
            ("192.0.2.0/25", "192.0.2.128", false),
            ("2001:db8::80", "[2001:db8::80]", true),
            ("2001:db8::/32", "[2001:db8::1]", true),
        ] {
            let variables = [("NO_PROXY", list), ("all_proxy", "socks5://proxy.invalid")];
            let environment = variables.map(|(name, value)| (name.into(), value.into()));
            let url = parse_url(&format!("http://{host}/v1")).unwrap();
            let proxy = proxy_for(&url, &environment.into());
            assert_eq!(matches!(proxy, Ok(None)), is_exempt, "{list} {host}");
        }
    }
}
