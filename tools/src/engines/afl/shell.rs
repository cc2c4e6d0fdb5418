//! An instance's command as a line for a shell.

use super::{FuzzJob, Instance};
use fuzzpilot_base::environment::Environment;
use fuzzpilot_base::shell;

impl FuzzJob {
    /// It sets only what differs from the caller's environment, and secrets appear as `"$NAME"`.
    pub fn shell_line(&self, instance: &Instance, caller: &Environment) -> String {
        let (command, environment) = (self.command(instance), self.environment_of(instance));
        let folder = Some(&self.working_folder).filter(|folder| folder.is_absolute());
        let mut words =
            Vec::from_iter(folder.map(|folder| format!("cd {} &&", shell::quote(folder))));
        words.push("env".into());
        let removed = caller
            .keys()
            .filter(|&name| !environment.contains_key(name));
        words.extend(removed.map(|name| format!("-u {}", shell::quote(name))));
        let shareable = self.config.secrets().shareable(&environment);
        for (name, _) in
            (environment.iter()).filter(|&(name, value)| caller.get(name) != Some(value))
        {
            let (value, name) = (shareable.get(name), shell::quote(name));
            words.push(format!(
                "{name}={}",
                value.map_or(format!("\"${name}\""), shell::quote)
            ));
        }
        words.extend(
            [command.get_program()]
                .into_iter()
                .chain(command.get_args())
                .map(shell::quote),
        );
        words.join(" ")
    }
}
