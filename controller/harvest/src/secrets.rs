//! Recognises keys and other credentials, by a file's name or by its content.

use memchr::memmem;

const SECRET_EXTENSIONS: &str = "env envrc gpg jks kdbx key keystore keytab ovpn p12 p8 pfx pk8 \
    ppk priv secret tfstate tfvars";
const SECRET_PREFIXES: &str = "id_rsa id_dsa id_ecdsa id_ed25519 ssh_host_";
/// These words in a name mark a secret, unless the extension is that of a program or a test.
const SECRET_WORDS: &str = "apikey credential credentials htpasswd netrc passwd password \
    passwords privatekey privkey secret secrets";
const SETTING_EXTENSIONS: &str = "cfg conf csv ini json properties sh toml txt xml yaml yml";
/// These words are common in other senses, so they count only in a file that could be a bare key.
const KEY_WORDS: &str = "key priv private token";
const KEY_EXTENSIONS: &str = "asc bin der pem txt";
const KEY_MARKS: [&str; 4] = [
    "PRIVATE KEY-----",
    "PRIVATE KEY BLOCK-----",
    "PuTTY-User-Key-File-",
    "AGE-SECRET-KEY-",
];
/// How the tokens of well-known services start.
const TOKEN_PREFIXES: &str = "sk- sk_live_ ghp_ gho_ ghs_ github_pat_ glpat- xoxb- xoxp- AKIA AIza";
const MIN_TOKEN_BYTES: usize = 20;
/// How far before a value the name of its setting is sought.
const MAX_NAME_BYTES: usize = 40;

fn is_listed(list: &str, word: &str) -> bool {
    list.split(' ').any(|listed| listed == word)
}

/// Whether a file or folder of this name is hidden, or holds version control data or a secret.
pub(crate) fn is_private_name(name: &[u8]) -> bool {
    let name = String::from_utf8_lossy(name).to_ascii_lowercase();
    // An editor's backup, such as `prod.env~` or `#.env#`, holds what the file does.
    let name = name.trim_matches(|letter: char| "~#".contains(letter) || letter.is_whitespace());
    let (stem, extension) = name.rsplit_once('.').unwrap_or((name, ""));
    let has_word = |words: &str, extensions: &str| {
        let mut parts = stem.split(|letter: char| !letter.is_ascii_alphabetic());
        (extension.is_empty() || is_listed(extensions, extension))
            && parts.any(|part| is_listed(words, part))
    };
    name.starts_with('.')
        || name.ends_with(",v")
        || is_listed("cvs rcs sccs _darcs _fossil_ _mtn bitkeeper", name)
        || is_listed("git fossil", extension)
        || (name.split('.').skip(1)).any(|part| is_listed(SECRET_EXTENSIONS, part))
        || SECRET_PREFIXES.split(' ').any(|key| name.starts_with(key))
        || has_word(SECRET_WORDS, SETTING_EXTENSIONS)
        || has_word(KEY_WORDS, KEY_EXTENSIONS)
}

/// Whether the bytes hold a private key, a service's token, or a long value of a secret setting.
pub(crate) fn holds_secret(bytes: &[u8]) -> bool {
    let has = |mark: &&str| memmem::find(bytes, mark.as_bytes()).is_some();
    KEY_MARKS.iter().any(has) || is_der_key(bytes) || holds_token(bytes)
}

/// PKCS #1, #8 and #12 and SEC 1 all start a sequence with a version, which a certificate does not.
fn is_der_key(bytes: &[u8]) -> bool {
    let ([0x30, 0x82, _, _, content @ ..]
    | [0x30, 0x81, _, content @ ..]
    | [0x30, 0x20..=0x7f, content @ ..]) = bytes
    else {
        return false;
    };
    matches!(
        content,
        [2, 1, 0, 0x02 | 0x30, ..] | [2, 1, 1, 0x04, ..] | [2, 1, 3, 0x30, ..]
    )
}

fn holds_token(bytes: &[u8]) -> bool {
    let is_border = |byte: &u8| !byte.is_ascii_alphanumeric() && !b"_-+/".contains(byte);
    let mut start = 0;
    // Looking backwards from the end of the shortest possible token skips most of the bytes.
    while let Some(window) = bytes.get(start..start + MIN_TOKEN_BYTES) {
        if let Some(border) = window.iter().rposition(is_border) {
            start += border + 1;
            continue;
        }
        let value = bytes[start..].split(is_border).next().unwrap_or_default();
        if is_token(&bytes[start.saturating_sub(MAX_NAME_BYTES)..start], value) {
            return true;
        }
        start += value.len();
    }
    false
}

fn is_token(before: &[u8], value: &[u8]) -> bool {
    // A long identifier seldom changes between letters and digits so often.
    let changes = (value.windows(2)).filter(|p| p[0].is_ascii_digit() != p[1].is_ascii_digit());
    let changes = changes.take(4).count();
    let is_prefix = |prefix: &str| value.starts_with(prefix.as_bytes());
    if changes > 0 && TOKEN_PREFIXES.split(' ').any(is_prefix) {
        return true;
    }
    let before = String::from_utf8_lossy(before).to_ascii_lowercase();
    let name = before.trim_end_matches([' ', '\t', '"', '\'', ':', '=', '>']);
    let is_setting = before[name.len()..].contains([':', '=', '>']);
    let is_secret = fuzzpilot_base::secrets::is_secret_name(name.rsplit('\n').next().unwrap_or(""));
    changes >= 4 && (is_setting && is_secret || name.ends_with("bearer"))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn names_of_secrets_are_told_from_names_of_tests() {
        let private = ".env prod.env app.env.local id_rsa server.KEY CVS main.c,v secrets.yaml \
            rsa_key.der aws-credentials mirror.git prod.env~ #server.key# secrets.yaml~";
        for name in private.split(' ') {
            assert!(is_private_name(name.as_bytes()), "{name}");
        }
        for name in "keymaps keywords.txt foreign_key.test token.c env.lua cert.der".split(' ') {
            assert!(!is_private_name(name.as_bytes()), "{name}");
        }
    }

    #[test]
    fn keys_are_found_under_any_name() {
        assert!(holds_secret(b"x\n-----BEGIN EC PRIVATE KEY-----\nAAAA"));
        assert!(holds_secret(b"{\"apiKey\": \"a1b2c3d4e5f6a7b8c9d0e1\"}"));
        assert!(holds_secret(b"run --with sk-madeUpForThisTest0123"));
        assert!(holds_secret(b"\x30\x82\x04\xbd\x02\x01\x00\x30\x0d"));
        assert!(!holds_secret(b"\x30\x82\x03\x21\x30\x82\x02\x09"));
        assert!(!holds_secret(b"key = sqlite3_some_long_function_name(1)"));
        assert!(!holds_secret(b"hash = 'a1b2c3d4e5f6a7b8c9d0e1'"));
    }
}
