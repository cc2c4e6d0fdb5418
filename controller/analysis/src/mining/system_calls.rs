//! The library functions through which a program acts on the machine, known by their names.

use fuzzpilot_engine::harm::Effects;
use std::collections::HashMap;
use std::sync::LazyLock;

const RUNNING: &str = "system popen execl execle execlp execv execve execvp execvpe execveat \
    fexecve posix_spawn posix_spawnp wordexp dlopen dlmopen";
const DELETING: &str = "remove unlink unlinkat rmdir rename renameat renameat2";
const WRITING: &str = "creat truncate mkdir mkdirat mkstemp mkostemp mkdtemp mkfifo mknod link \
    linkat symlink symlinkat chmod fchmodat chown lchown fchownat";
const NETWORKING: &str = "socket connect bind listen sendto getaddrinfo gethostbyname \
    gethostbyname_r gethostbyname2 curl_easy_perform curl_multi_perform";
const ENDING: &str = "exit _exit _Exit abort __stack_chk_fail __assert_fail longjmp _longjmp \
    __cxa_throw _Unwind_Resume";
/// Parts of the mangled names in C++'s `std::filesystem`.
const FILESYSTEM_CHANGES: [&str; 6] = [
    "6remove",
    "10remove_all",
    "6rename",
    "4copy",
    "9copy_file",
    "16create_directory",
];
/// `O_WRONLY`, `O_RDWR`, `O_CREAT` and `O_TRUNC` on x86-64.
const WRITING_FLAGS: u64 = 0o1103;
/// `std::ios::out` and `std::ios::app` in libstdc++.
const WRITING_MODES: u64 = 16 | 1;

static BY_NAME: LazyLock<HashMap<&str, SystemCall>> = LazyLock::new(|| {
    let lists = [
        (RUNNING, SystemCall::Has(Effects::RUN_PROGRAMS)),
        (DELETING, SystemCall::Has(Effects::DELETE_FILES)),
        (WRITING, SystemCall::Has(Effects::WRITE_FILES)),
        (NETWORKING, SystemCall::Has(Effects::NETWORK)),
        (ENDING, SystemCall::NeverReturns),
    ];
    let entries = |(names, call): (&'static str, _)| names.split(' ').map(move |name| (name, call));
    lists.into_iter().flat_map(entries).collect()
});

/// What a library function does. Arguments are counted from 0.
#[derive(Clone, Copy, PartialEq)]
pub(super) enum SystemCall {
    Has(Effects),
    /// Opens the file in argument `path`, as the next argument says.
    Opens {
        path: usize,
        mode: Mode,
    },
    NeverReturns,
}

/// How a call says that it opens a file for writing.
#[derive(Clone, Copy, PartialEq)]
pub(super) enum Mode {
    /// By a string such as `"wb"`.
    Letters,
    /// By any of these bits.
    Flags(u64),
    AlwaysWrites,
}

impl SystemCall {
    pub fn named(name: &str) -> Option<Self> {
        // Sanitizers define their own versions, and `open64` is only `open` for large files.
        let name = name.rsplit_once("interceptor_").map_or(name, |(_, it)| it);
        let name = name
            .trim_start_matches("trampoline_")
            .trim_end_matches("64");
        let opens = |path, mode| Some(Self::Opens { path, mode });
        if let Some(rest) = name.strip_prefix("_ZNSt") {
            let member = rest.strip_prefix("10filesystem").unwrap_or_default();
            let is_opening = ["4open", "C1EPKc", "C1ERKNSt"]
                .iter()
                .any(|it| rest.contains(it));
            return match rest {
                _ if FILESYSTEM_CHANGES.iter().any(|it| member.starts_with(it)) => {
                    Some(Self::Has(Effects::DELETE_FILES | Effects::WRITE_FILES))
                }
                _ if !is_opening => None,
                _ if rest.starts_with("14basic_ofstream") => opens(1, Mode::AlwaysWrites),
                _ if rest.starts_with("13basic_f") => opens(1, Mode::Flags(WRITING_MODES)),
                _ => None,
            };
        }
        match name {
            "fopen" | "freopen" | "gzopen" => opens(0, Mode::Letters),
            "open" => opens(0, Mode::Flags(WRITING_FLAGS)),
            "openat" => opens(1, Mode::Flags(WRITING_FLAGS)),
            _ if name.starts_with("__asan_report_") => Some(Self::NeverReturns),
            _ => BY_NAME.get(name).copied(),
        }
    }

    /// What the function can do when nothing is known of its arguments.
    pub fn effects(self) -> Effects {
        match self {
            Self::Has(effects) => effects,
            Self::Opens { .. } => Effects::WRITE_FILES,
            Self::NeverReturns => Effects::NONE,
        }
    }
}
