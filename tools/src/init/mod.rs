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
    let output = request.output.display();
    match files::create(&request.output, request.text()) {
        Err(cause) if cause.kind() == ErrorKind::AlreadyExists => {
            bail!("{output} exists and is left as it is: name another file with -o")
        }
        written => written?,
    }
    let program = request.command.first().filter(|word| word.contains('/'));
    let paths = program.into_iter().chain(&request.input);
    for path in paths.filter(|path| !Path::new(path).exists()) {
        context.warn(&format!("{path} does not exist yet"));
    }
    Ok(())
}

impl Request {
    fn text(&self) -> String {
        let mut words = self.command.iter().map(|word| quoted(word));
        let binary = words.next();
        let arguments = words.collect::<Vec<_>>().join(", ");
        let args = (!arguments.is_empty()).then(|| format!("[{arguments}]"));
        let settings = [
            ("binary", binary),
            ("args", args),
            ("input_dir", self.input.as_deref().map(quoted)),
        ];
        let filled = |line: &str| {
            let (key, _) = line.strip_prefix("  #")?.split_once(':')?;
            let (_, value) = settings.iter().find(|&&(name, _)| name == key)?;
            Some(format!("  {key}: {}\n", value.as_ref()?))
        };
        let fill = |line: &str| filled(line).unwrap_or_else(|| line.to_owned());
        STARTER.split_inclusive('\n').map(fill).collect()
    }
}

/// A YAML string in double quotes. Escapes what YAML forbids there, or takes for a line break.
fn quoted(text: &str) -> String {
    const SPECIAL: [char; 5] = ['\u{2028}', '\u{2029}', '\u{feff}', '\u{fffe}', '\u{ffff}'];
    let needs_escape = |letter: char| letter.is_control() || SPECIAL.contains(&letter);
    let spell = |letter: char| match letter {
        '"' | '\\' => format!("\\{letter}"),
        _ if needs_escape(letter) => format!("\\u{:04x}", u32::from(letter)),
        _ => letter.to_string(),
    };
    format!("\"{}\"", text.chars().map(spell).collect::<String>())
}
