//! An instance's command as a line for a shell.

use super::{Instance, Launch, is_secret};
use fuzzpilot_base::shell;

impl Launch {
    /// Secrets appear as `"$NAME"`.
    pub fn shell_line(&self, instance: &Instance) -> String {
        let command = self.command(instance);
        let (mut words, mut settings) = (vec!["env".to_owned()], Vec::new());
        for (name, value) in command.get_envs() {
            let is_hidden = is_secret(&name.to_string_lossy(), &self.config);
            let name = shell::quote(name);
            match value {
                None => words.push(format!("-u {name}")),
                Some(_) if is_hidden => settings.push(format!("{name}=\"${name}\"")),
                Some(value) => settings.push(format!("{name}={}", shell::quote(value))),
            }
        }
        words.extend(settings);
        words.push(shell::quote(command.get_program()));
        words.extend(command.get_args().map(shell::quote));
        words.join(" ")
    }
}
