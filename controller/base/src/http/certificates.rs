//! The roots that are trusted beside the built-in ones: the system's, and those that the user names.

use super::HttpError;
use crate::environment::{Environment, variable};
use crate::files::{children, read_text};
use reqwest::{Certificate, Client, ClientBuilder};
use std::env::split_paths;
use std::path::{Path, PathBuf};

const FILE_VARIABLE: &str = "SSL_CERT_FILE";
const FOLDERS_VARIABLE: &str = "SSL_CERT_DIR";
const MAX_FILE_KIB: u64 = 4096;
/// Of Debian and Arch, Fedora, openSUSE and Alpine.
const SYSTEM_BUNDLES: [&str; 4] = [
    "/etc/ssl/certs/ca-certificates.crt",
    "/etc/pki/tls/certs/ca-bundle.crt",
    "/etc/ssl/ca-bundle.pem",
    "/etc/ssl/cert.pem",
];

pub(super) fn trusted(environment: &Environment) -> Result<Vec<Certificate>, HttpError> {
    let bundle = SYSTEM_BUNDLES
        .iter()
        .map(PathBuf::from)
        .find(|path| path.is_file());
    let folders = variable(environment, FOLDERS_VARIABLE);
    let in_folders = (folders.iter().flat_map(split_paths)).flat_map(|folder| children(&folder));
    let files = bundle.into_iter().chain(in_folders);
    let mut roots: Vec<Certificate> = files.flat_map(|path| read(&path)).flatten().collect();
    // One outdated root in the system's store must not cost the others.
    if !are_usable(&roots) {
        roots.retain(|root| are_usable(std::slice::from_ref(root)));
    }
    if let Some(path) = variable(environment, FILE_VARIABLE) {
        roots.extend(read(path.as_ref()).map_err(|cause| HttpError::BadVariable {
            variable: FILE_VARIABLE.into(),
            cause,
        })?);
    }
    Ok(roots)
}

fn read(path: &Path) -> Result<Vec<Certificate>, String> {
    match Certificate::from_pem_bundle(read_text(path, MAX_FILE_KIB)?.as_bytes()) {
        Ok(certificates) if !certificates.is_empty() => Ok(certificates),
        _ => Err("expected certificates in PEM form".into()),
    }
}

/// Certificates are parsed only when a client is built. This kind of client starts no thread.
fn are_usable(roots: &[Certificate]) -> bool {
    let client = Client::builder().no_proxy().tls_built_in_root_certs(false);
    let client = (roots.iter().cloned()).fold(client, ClientBuilder::add_root_certificate);
    client.build().is_ok()
}

#[cfg(test)]
mod tests {
    use super::*;
    use std::fs;

    const ROOT: &str = include_str!("test_root.pem");

    #[test]
    fn a_folder_adds_its_usable_roots() {
        let folder = tempfile::tempdir().unwrap();
        let broken = "-----BEGIN CERTIFICATE-----\nAAAA\n-----END CERTIFICATE-----\n";
        for (name, text) in [("root", ROOT), ("broken", broken), ("notes", "no PEM")] {
            fs::write(folder.path().join(name), text).unwrap();
        }
        let system = trusted(&Environment::new()).unwrap();
        let has_bundle = SYSTEM_BUNDLES.iter().any(|path| Path::new(path).is_file());
        assert_eq!(!system.is_empty(), has_bundle);
        let all = trusted(&[(FOLDERS_VARIABLE.into(), folder.path().into())].into()).unwrap();
        assert!(all.len() == system.len() + 1 && are_usable(&all));
    }
}
