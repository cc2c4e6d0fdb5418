//! The state of the working folder's git repository.

use fuzzpilot_base::environment::Environment;
use fuzzpilot_base::process::find_program;
use std::ffi::OsStr;
use std::io::Read;
use std::os::fd::OwnedFd;
use std::os::unix::net::UnixStream;
use std::path::Path;
use std::process::{Command, Stdio};
use std::time::{Duration, Instant};

const TIME_LIMIT: Duration = Duration::from_secs(1);
/// More than a commit's name takes, and enough to tell that something changed.
const OUTPUT_BYTES: usize = 128;

/// The commit, and whether a tracked file differs from it; `None` where git cannot say in time.
pub(super) fn state(folder: &Path, environment: &Environment) -> (Option<String>, Option<bool>) {
    if !folder
        .ancestors()
        .any(|ancestor| ancestor.join(".git").exists())
    {
        return (None, None);
    }
    let deadline = Instant::now() + TIME_LIMIT;
    let git = |arguments: &[&str]| output(folder, environment, arguments, deadline);
    let commit = git(&["rev-parse", "--verify", "HEAD"]).map(|name| name.trim().to_owned());
    let changes = git(&["status", "--porcelain", "--untracked-files=no"]);
    (commit, changes.map(|changes| !changes.is_empty()))
}

/// The start of git's output, or `None` if it failed.
fn output(
    folder: &Path,
    environment: &Environment,
    arguments: &[&str],
    deadline: Instant,
) -> Option<String> {
    let program = std::path::absolute(find_program(OsStr::new("git"), environment)?).ok()?;
    // Unlike a pipe, a socket pair can be read with a time limit.
    let (reader, writer) = UnixStream::pair().ok()?;
    reader
        .set_read_timeout(Some(deadline.checked_duration_since(Instant::now())?))
        .ok()?;
    let mut child = Command::new(program)
        .env_clear()
        .envs(
            environment
                .iter()
                .filter(|(name, _)| *name == "PATH" || *name == "HOME"),
        )
        .arg("-C")
        .arg(folder)
        .args(["--no-optional-locks", "-c", "core.fsmonitor=false"])
        .args(arguments)
        .stdin(Stdio::null())
        .stdout(OwnedFd::from(writer))
        .stderr(Stdio::null())
        .spawn()
        .ok()?;
    let mut bytes = Vec::new();
    let read = (&reader).take(OUTPUT_BYTES as u64).read_to_end(&mut bytes);
    let cut_short = bytes.len() == OUTPUT_BYTES;
    while read.is_ok()
        && !cut_short
        && Instant::now() < deadline
        && matches!(child.try_wait(), Ok(None))
    {
        std::thread::sleep(Duration::from_millis(1));
    }
    // Harmless if git has ended.
    let _ = child.kill();
    let succeeded = child.wait().ok()?.success();
    (cut_short || (succeeded && read.is_ok())).then(|| String::from_utf8_lossy(&bytes).into_owned())
}

#[cfg(test)]
mod tests {
    use super::*;
    use std::fs;
    use std::os::unix::fs::PermissionsExt;

    #[test]
    fn tells_the_commit_and_changes_to_tracked_files() {
        let folder = tempfile::tempdir().unwrap();
        let path = folder.path();
        let environment = Environment::from([("PATH".into(), std::env::var_os("PATH").unwrap())]);
        let git = |line: &str| {
            let arguments: Vec<&str> = line.split(' ').collect();
            output(
                path,
                &environment,
                &arguments,
                Instant::now() + Duration::from_secs(60),
            )
            .unwrap()
        };
        git("init -q");
        fs::write(path.join("tracked"), "1").unwrap();
        git("add tracked");
        git("-c user.name=test -c user.email=test@example.invalid commit -q -m first");
        let commit = Some(git("log --format=%H").trim().to_owned());
        fs::write(path.join("untracked"), "1").unwrap();
        assert_eq!(state(path, &environment), (commit.clone(), Some(false)));
        fs::write(path.join("tracked"), "22").unwrap();
        assert_eq!(state(path, &environment), (commit, Some(true)));
        assert_eq!(state(path, &Environment::new()), (None, None));
    }

    #[test]
    fn a_git_that_hangs_is_stopped() {
        let folder = tempfile::tempdir().unwrap();
        let git = folder.path().join("git");
        fs::write(&git, "#!/bin/sh\nexec /bin/sleep 1000\n").unwrap();
        fs::set_permissions(&git, fs::Permissions::from_mode(0o755)).unwrap();
        let environment = Environment::from([("PATH".into(), folder.path().into())]);
        let deadline = Instant::now() + Duration::from_millis(50);
        assert_eq!(
            output(folder.path(), &environment, &["status"], deadline),
            None
        );
    }
}
