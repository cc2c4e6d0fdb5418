//! The state of the git repository that holds a folder.

use crate::cancel::Cancel;
use crate::environment::Environment;
use crate::process::{self, find_program};
use std::path::Path;
use std::time::Duration;

/// The commit, and whether a tracked file differs from it; `None` where git cannot say in time.
pub fn state(
    folder: &Path,
    environment: &Environment,
    limit: Duration,
) -> (Option<String>, Option<bool>) {
    if !folder.ancestors().any(|path| path.join(".git").exists()) {
        return (None, None);
    }
    let mut environment = environment.clone();
    environment.retain(|name, _| name == "PATH" || name == "HOME");
    let deadline = Cancel::default().within(limit);
    let git = |arguments: &[&str]| {
        let mut git = process::command(find_program("git", &environment)?, &environment);
        git.arg("-C")
            .arg(folder)
            .args(["--no-optional-locks", "-c", "core.fsmonitor=false"]);
        let output = process::output(git.args(arguments), b"", &deadline).ok()?;
        let text = String::from_utf8_lossy(&output.stdout).into_owned();
        output.status.success().then_some(text)
    };
    let commit = git(&["rev-parse", "--verify", "HEAD"]).map(|name| name.trim().to_owned());
    let changes = git(&["status", "--porcelain", "--untracked-files=no"]);
    (commit, changes.map(|changes| !changes.is_empty()))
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
            let mut git = process::command("git", &environment);
            git.current_dir(path).args(line.split(' '));
            let output = process::output(&mut git, b"", &Cancel::default());
            String::from_utf8(output.unwrap().stdout).unwrap()
        };
        git("init -q");
        fs::write(path.join("tracked"), "1").unwrap();
        git("add tracked");
        git("-c user.name=test -c user.email=test@example.invalid commit -q -m first");
        let commit = Some(git("log --format=%H").trim().to_owned());
        fs::write(path.join("untracked"), "1").unwrap();
        assert_eq!(
            state(path, &environment, Duration::from_secs(60)),
            (commit.clone(), Some(false))
        );
        fs::write(path.join("tracked"), "22").unwrap();
        assert_eq!(
            state(path, &environment, Duration::from_secs(60)),
            (commit, Some(true))
        );
        assert_eq!(
            state(path, &Environment::new(), Duration::from_secs(60)),
            (None, None)
        );
    }

    #[test]
    fn a_git_that_hangs_is_stopped() {
        let folder = tempfile::tempdir().unwrap();
        let git = folder.path().join("git");
        fs::write(&git, "#!/bin/sh\nexec /bin/sleep 1000\n").unwrap();
        fs::set_permissions(&git, fs::Permissions::from_mode(0o755)).unwrap();
        let environment = Environment::from([("PATH".into(), folder.path().into())]);
        fs::create_dir(folder.path().join(".git")).unwrap();
        assert_eq!(
            state(folder.path(), &environment, Duration::from_millis(100)),
            (None, None)
        );
    }
}
