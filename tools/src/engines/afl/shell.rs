//! An instance's command as a line for a shell.

use super::{FuzzJob, Instance};
use fuzzpilot_base::environment::Environment;
use fuzzpilot_base::shell;
use std::ffi::OsString;

impl FuzzJob {
    /// It sets only what differs from the caller's environment, and secrets appear as `"$NAME"`.
    pub fn shell_line(&self, instance: &Instance, caller: &Environment) -> String {
        let job = self.of_engine(instance.engine);
        let environment = job.environment_of(instance);
        let command = job.command_line(instance).to_command(&environment);
        let folder = Some(&self.working_folder).filter(|folder| folder.is_absolute());
        let mut words =
            Vec::from_iter(folder.map(|folder| format!("cd {} &&", shell::quote(folder))));
        words.push("env".into());
        let is_removed = |name: &&OsString| !environment.contains_key(*name);
        for name in caller.keys().filter(is_removed) {
            words.push(format!("-u {}", shell::quote(name)));
        }
        let shareable = self.config.secrets().shareable(&environment);
        for (name, value) in &environment {
            if caller.get(name) != Some(value) {
                let (value, name) = (shareable.get(name), shell::quote(name));
                let value = value.map_or(format!("\"${name}\""), shell::quote);
                words.push(format!("{name}={value}"));
            }
        }
        words.push(shell::quote(command.get_program()));
        words.extend(command.get_args().map(shell::quote));
        words.join(" ")
    }
}
