//! Writes a commented starter config.

use crate::Context;
use anyhow::{Result, bail};
use fuzzpilot_base::files;
use std::io::ErrorKind;
use std::path::{Path, PathBuf};

const STARTER: &str = include_str!("starter.yaml");

/// The file to create, and the settings to fill in.
pub struct Request {
    pub output: PathBuf,
    /// The folder of seeds.
    pub input: Option<String>,
    pub command: Vec<String>,
}

pub fn run(request: &Request, context: &Context) -> Result<()> {
    match files::create(&request.output, request.text()) {
        Err(cause) if cause.kind() == ErrorKind::AlreadyExists => {
            bail!(
                "{} exists and is left as it is: name another file with -o",
                request.output.display()
            )
        }
        written => written?,
    }
    let program = request
        .command
        .first()
        .filter(|program| program.contains('/'));
    let missing = program
        .into_iter()
        .chain(&request.input)
        .filter(|path| !Path::new(path).exists());
    missing.for_each(|path| context.warn(&format!("{path} does not exist yet")));
    Ok(())
}

impl Request {
    fn text(&self) -> String {
        let mut words = self.command.iter().map(|word| quoted(word));
        let binary = words.next();
        let arguments = words.collect::<Vec<_>>().join(", ");
        let settings = [
            ("binary", binary),
            (
                "args",
                (!arguments.is_empty()).then(|| format!("[{arguments}]")),
            ),
            ("input_dir", self.input.as_deref().map(quoted)),
        ];
        let filled = |line: &str| {
            let (key, _) = line.strip_prefix("  #")?.split_once(':')?;
            let (_, value) = settings.iter().find(|&&(name, _)| name == key)?;
            Some(format!("  {key}: {}\n", value.as_ref()?))
        };
        let lines = STARTER.split_inclusive('\n');
        lines
            .map(|line| filled(line).unwrap_or_else(|| line.to_owned()))
            .collect()
    }
}

/// A YAML string in double quotes, within which some characters are line breaks or forbidden.
fn quoted(text: &str) -> String {
    let spell = |letter: char| match letter {
        '"' | '\\' => format!("\\{letter}"),
        '\0'..' '
        | '\u{7f}'..'\u{a0}'
        | '\u{2028}'
        | '\u{2029}'
        | '\u{feff}'
        | '\u{fffe}'
        | '\u{ffff}' => {
            format!("\\u{:04x}", u32::from(letter))
        }
        _ => letter.to_string(),
    };
    format!("\"{}\"", text.chars().map(spell).collect::<String>())
}
