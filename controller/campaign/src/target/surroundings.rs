//! What a target depends on outside its command line: libraries, variables and the stack's limit.

use super::{Target, environment};
use fuzzpilot_base::cancel::Cancel;
use fuzzpilot_base::environment::Environment;
use fuzzpilot_base::process;
use fuzzpilot_base::secrets::Secrets;
use memchr::memmem;
use std::ffi::OsStr;
use std::fs;
use std::os::unix::ffi::OsStrExt;
use std::path::PathBuf;
use std::time::Duration;

const LDD_TIME: Duration = Duration::from_secs(20);
/// These describe a login or a job, or are read by AFL++ and by us. One that ends in `_` is a prefix.
const SESSION_VARIABLES: &str = "_ __AFL_ AFL_ COLORTERM COLUMNS DBUS_ DISPLAY FPCTL_ FUZZPILOT_ \
    HOME HOSTNAME LINES LOGNAME MAIL OLDPWD PATH PWD SHELL SHLVL SLURM_ SSH_ TERM TMPDIR USER XDG_";
/// The C library and Rust's put these names together from parts, or hold them in tables.
const RUNTIME_VARIABLES: &str = "GLIBC_TUNABLES LC_ MALLOC_ RUST_ TZ";

/// The shared libraries that the loader would give a program.
#[derive(Default)]
pub struct Libraries {
    /// Those that are preloaded come first.
    pub files: Vec<PathBuf>,
    /// The names that the loader does not find.
    pub missing: Vec<String>,
}

impl Target {
    /// Asks `ldd`. A script or a static program has only what is preloaded.
    pub fn libraries(&self, caller: &Environment, cancel: &Cancel) -> Libraries {
        let mut libraries = Libraries {
            files: self.preloaded(caller),
            missing: Vec::new(),
        };
        let mut environment = self.environment(caller);
        environment.retain(|name, _| name == "PATH" || name == "LD_LIBRARY_PATH");
        let mut ldd = process::command("ldd", &environment);
        ldd.arg(&self.path)
            .current_dir(self.working_folder.join("."));
        let listing = process::output(&mut ldd, b"", &cancel.within(LDD_TIME));
        let listing = listing.map(|output| output.stdout).unwrap_or_default();
        for line in listing.split(|&byte| byte == b'\n') {
            let Some(arrow) = memmem::find(line, b" => ") else {
                continue;
            };
            let (name, place) = (line[..arrow].trim_ascii(), &line[arrow + 4..]);
            match memmem::rfind(place, b" (0x").map(|end| OsStr::from_bytes(&place[..end])) {
                Some(file) => libraries.files.push(self.working_folder.join(file)),
                None => libraries.missing.push(String::from_utf8_lossy(name).into()),
            }
        }
        libraries
    }

    /// The files of `LD_PRELOAD`, apart from bare names, which the loader searches for.
    pub fn preloaded(&self, caller: &Environment) -> Vec<PathBuf> {
        let list = self.environment(caller).remove(OsStr::new("LD_PRELOAD"));
        let list = list.unwrap_or_default();
        let names = list.as_bytes().split(|byte| b": ".contains(byte));
        let paths = names.filter(|name| name.contains(&b'/') && !name.contains(&b'$'));
        let paths = paths.map(|path| self.working_folder.join(OsStr::from_bytes(path)));
        paths.collect()
    }

    /// The same target, with what it takes from this process and from `environment` noted in it.
    ///
    /// A whole environment is not safe to save, so only variables that the program or one of its
    /// libraries names are kept.
    pub fn with_surroundings(&self, environment: &Environment) -> Self {
        let mut target = self.clone();
        let libraries = self.libraries(environment, &Cancel::default()).files;
        let read = self.variables_read(environment, &libraries);
        let secrets = Secrets {
            key_variable: self.key_variable.as_deref(),
        };
        let mut kept = environment::as_text(secrets.shareable(&read));
        // Such as the password in a database's URL.
        let redactor = secrets.redactor(environment);
        kept.retain(|_, value| redactor.hide_in_setting(value) == *value);
        let names = environment::as_text(read).into_keys();
        target.unsaved_variables = names.filter(|name| !kept.contains_key(name)).collect();
        target.inherited.extend(kept);

        let folders = self.library_path(environment);
        let is_chosen = |file: &PathBuf| folders.iter().any(|folder| file.starts_with(folder));
        target.chosen_libraries = libraries.into_iter().filter(is_chosen).collect();
        target.stack_bytes = Some(process::stack_limit().0);
        target
    }

    /// The variables of a run that the program or its `libraries` may read, beyond
    /// [`Self::variables`].
    pub fn variables_read(&self, caller: &Environment, libraries: &[PathBuf]) -> Environment {
        let (mut unread, mut read) = (self.environment(caller), Environment::new());
        unread.retain(|name, _| {
            let name = name.to_string_lossy();
            let is_excluded = |listed| environment::is_listed(&name, listed);
            !SESSION_VARIABLES.split(' ').any(is_excluded) && !self.variables.contains_key(&*name)
        });
        let is_runtimes = |name: &OsStr| {
            let is_it = |listed| environment::is_listed(&name.to_string_lossy(), listed);
            RUNTIME_VARIABLES.split(' ').any(is_it)
        };
        let programs = self.programs_in_arguments();
        for file in [&self.path].into_iter().chain(&programs).chain(libraries) {
            let content = fs::read(file).unwrap_or_default();
            unread.retain(|name, value| {
                let is_read = is_runtimes(name) || holds_name(&content, name.as_bytes());
                read.extend(is_read.then(|| (name.clone(), value.clone())));
                !is_read
            });
        }
        read
    }

    /// In `env ./target` or `sh run.sh`, the program that matters is an argument.
    fn programs_in_arguments(&self) -> Vec<PathBuf> {
        let is_program = |file: &PathBuf| {
            let head = fuzzpilot_base::files::read_head(file, 4).unwrap_or_default();
            head == b"\x7fELF" || head.starts_with(b"#!")
        };
        let files = self.args.iter().map(|word| self.working_folder.join(word));
        files.filter(|it| it.is_file()).filter(is_program).collect()
    }
}

/// Rust's strings lie side by side with nothing between them, so a distinct name counts anywhere.
/// A short one must be a string of its own, or follow a script's `$`.
fn holds_name(content: &[u8], name: &[u8]) -> bool {
    let is_distinct = name.len() >= 8 || name.len() >= 5 && name.contains(&b'_');
    let stands_alone = |at: usize| {
        let before = content[..at].last().copied().unwrap_or(0);
        let after = content.get(at + name.len()).copied().unwrap_or(0);
        match content.starts_with(b"#!") {
            true => b"${".contains(&before) && !after.is_ascii_alphanumeric(),
            false => after == 0 && !before.is_ascii_alphanumeric() && before != b'_',
        }
    };
    // One or two letters turn up by chance in any machine code.
    name.len() > 2 && memmem::find_iter(content, name).any(|at| is_distinct || stands_alone(at))
}
