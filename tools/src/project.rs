//! The project file: a config file that says how to build a project, and which programs to fuzz.
//!
//! A command looks for one only when it lacks something that the file could tell.

use crate::Context;
use crate::settings::CONFIG_VARIABLE;
use anyhow::{Context as _, Result, bail};
use fuzzpilot_base::environment::variable;
use fuzzpilot_campaign::built::LAUNCH_MARKER;
use fuzzpilot_campaign::config::{Config, HARNESS_VARIABLE};
use std::path::{Path, PathBuf, absolute};

pub const FILE_NAME: &str = "fuzzpilot.yaml";

/// The project file that the user has named, and one of its harnesses.
#[derive(Default)]
pub struct Choice {
    pub config: Option<PathBuf>,
    pub harness: Option<String>,
}

impl Choice {
    /// Puts the choice into the environment, from which every step reads its settings.
    pub fn apply(self, context: &mut Context) -> Result<()> {
        let environment = &mut context.environment;
        environment.extend(self.config.map(|it| (CONFIG_VARIABLE.into(), it.into())));
        if let Some(name) = self.harness {
            environment.insert(HARNESS_VARIABLE.into(), name.into());
            load(Path::new("."), context)?.with_context(|| {
                format!(
                    "--harness needs a project file: give --config, as there is no {FILE_NAME} here"
                )
            })?;
        }
        Ok(())
    }
}

/// The project file in a folder, if it has one.
pub fn file_in(folder: &Path) -> Option<PathBuf> {
    Some(folder.join(FILE_NAME)).filter(|file| file.is_file())
}

/// The settings of the named config file, or else of the launch that holds `subject`, or else of the
/// project file in the working folder. From then on, that file is the context's config.
pub fn load(subject: &Path, context: &mut Context) -> Result<Option<Config>> {
    if variable(&context.environment, CONFIG_VARIABLE).is_none() {
        let subject = subject.canonicalize().unwrap_or_default();
        // The project's own code can write in a campaign's folder, and so could plant a marker there.
        let launches = subject
            .ancestors()
            .filter(|it| it.join(LAUNCH_MARKER).exists());
        // A repository that was launched by its URL has not been trusted to run uncontained.
        let found = launches
            .last()
            .filter(|it| !it.join("clone").exists())
            .and_then(file_in);
        let Some(file) = found.or_else(|| file_in(Path::new(""))) else {
            return Ok(None);
        };
        (context.environment).insert(CONFIG_VARIABLE.into(), absolute(file)?.into());
    }
    let (config, _) = Config::load_strictly(&context.environment).map_err(anyhow::Error::msg)?;
    Ok(Some(config))
}

/// Fails if the file has several harnesses and none is chosen.
pub fn program(config: &Config) -> Result<Option<&Path>> {
    let run = &config.run;
    if run.binary.is_none() && !run.harnesses.is_empty() {
        bail!(
            "the project has several harnesses: choose one with --harness or {HARNESS_VARIABLE}, among {}",
            run.harness_names()
        );
    }
    Ok(run.binary.as_deref())
}

/// A YAML string in double quotes. Escapes what YAML forbids there, or takes for a line break.
pub fn quoted(text: &str) -> String {
    const SPECIAL: [char; 5] = ['\u{2028}', '\u{2029}', '\u{feff}', '\u{fffe}', '\u{ffff}'];
    let needs_escape = |letter: char| letter.is_control() || SPECIAL.contains(&letter);
    let spell = |letter: char| match letter {
        '"' | '\\' => format!("\\{letter}"),
        _ if needs_escape(letter) => format!("\\u{:04x}", u32::from(letter)),
        _ => letter.to_string(),
    };
    format!("\"{}\"", text.chars().map(spell).collect::<String>())
}
