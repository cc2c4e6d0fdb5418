//! The words by which common languages run programs, change files or use the network.

use super::Effects;
use std::collections::HashMap;
use std::sync::LazyLock;

/// These mean little else, so they are withheld from every target, in any letter case.
const IN_ANY_CASE: &str = "attach vacuum load_extension writefile outfile dumpfile xp_cmdshell \
    temp_store_directory data_store_directory lo_export dblink popen popen2 popen3 subprocess shutil \
    shell_exec passthru proc_open pcntl_exec child_process execsync execfile spawnsync execl execlp \
    execv execve execvp posix_spawn loadlib syscmd esyscmd unlink unlinksync rmdir rmsync rmtree \
    rm_rf rm_r mkdir makedirs mkfifo mkstemp tmpname tempfile symlink chmod chown fileutils \
    writefilesync appendfile appendfilesync file_put_contents fsockopen curl_exec urlopen urllib \
    tcpsocket udpsocket xmlhttprequest wget";

/// Each of these is withheld only as it is spelled here, and from a target that has the effect.
/// So SQL keeps its `RENAME`, XML its `SYSTEM`, and a Lua that cannot delete files its `remove`.
const AS_SPELLED: [(Effects, &str); 5] = [
    (Effects::NONE, "system execute"),
    (
        Effects::RUN_PROGRAMS,
        "exec spawn shell sh bash fork kill syscall posix ctypes ffi dlopen Kernel Process Open3 \
         rm mv cp dd ln tee sudo ssh curl nc reboot shutdown PROGRAM COPY",
    ),
    // A module is withheld with its functions, because an input can call them all in a loop.
    (
        Effects::DELETE_FILES,
        "remove rename os fs io IO File Dir pathlib Pathname",
    ),
    (Effects::WRITE_FILES, "open fopen freopen creat"),
    (Effects::NETWORK, "socket Socket connect fetch WebSocket"),
];

const NETWORK_SCHEMES: &str = "http https ftp ftps sftp ws wss tcp udp ssh telnet ldap smtp gopher";

static ANY_CASE: LazyLock<HashMap<&[u8], Effects>> =
    LazyLock::new(|| table(&[(Effects::NONE, IN_ANY_CASE)]));
static SPELLED: LazyLock<HashMap<&[u8], Effects>> = LazyLock::new(|| table(&AS_SPELLED));
/// The shapes of the listed words. Most other words have none of them, and so need no look-up.
static SHAPES: LazyLock<[bool; 1 << 15]> = LazyLock::new(|| {
    let mut shapes = [false; 1 << 15];
    for word in ANY_CASE.keys().chain(SPELLED.keys()) {
        shapes[shape_of(word)] = true;
    }
    shapes
});

/// Five bits each of a word's length and of its first and last letters, in whatever case.
fn shape_of(word: &[u8]) -> usize {
    let bits = |letter: Option<&u8>| letter.map_or(0, |letter| usize::from(letter % 32));
    (word.len() % 32) << 10 | bits(word.first()) << 5 | bits(word.last())
}

fn table(rows: &[(Effects, &'static str)]) -> HashMap<&'static [u8], Effects> {
    let entries = |&(effects, words): &(Effects, &'static str)| {
        (words.split_whitespace()).map(move |word| (word.as_bytes(), effects))
    };
    rows.iter().flat_map(entries).collect()
}

/// What a target must be able to do for `word` to be harmful, or `None` if it is on no list.
pub(super) fn effects_needed(word: &[u8], lowercase: &[u8]) -> Option<Effects> {
    if word.starts_with(b">") {
        return Some(Effects::RUN_PROGRAMS);
    }
    if let Some(colon) = memchr::memchr(b':', lowercase) {
        let is_scheme = |scheme: &str| scheme.as_bytes() == &lowercase[..colon];
        let is_remote = NETWORK_SCHEMES.split(' ').any(is_scheme);
        return is_remote.then_some(Effects::NETWORK);
    }
    if !SHAPES[shape_of(word)] {
        return None;
    }
    let needs = ANY_CASE.get(lowercase).or_else(|| SPELLED.get(word));
    needs.copied()
}

/// Whether the word is on a list, without counting URLs and paths, of which there is no end.
pub(super) fn is_listed(word: &[u8]) -> bool {
    SPELLED.contains_key(word) || ANY_CASE.contains_key(&word.to_ascii_lowercase()[..])
}
