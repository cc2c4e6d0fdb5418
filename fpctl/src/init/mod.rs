//! `fpctl init`: writes a commented starter config.

use crate::terminal::warn;
use anyhow::{Context, Result, bail};
use fuzzpilot_base::text::printable;
use std::fs::File;
use std::io::{ErrorKind, Write};
use std::path::{Path, PathBuf};
use std::process::ExitCode;

const STARTER: &str = include_str!("starter.yaml");

#[derive(clap::Args)]
#[command(after_help = "Example: fpctl init -i seeds -- ./target @@")]
pub struct Arguments {
    /// The folder of seeds
    #[arg(short, long, value_name = "FOLDER")]
    input: Option<String>,
    /// The file to create
    #[arg(short, long, value_name = "FILE", default_value = "fuzzpilot.yaml")]
    output: PathBuf,
    /// The target and its arguments; @@ stands for the input file
    #[arg(last = true, value_name = "TARGET")]
    command: Vec<String>,
}

impl Arguments {
    pub fn run(self, out: &mut impl Write) -> Result<ExitCode> {
        let name = self.output.to_string_lossy();
        match File::create_new(&self.output)
            .and_then(|mut file| file.write_all(self.text().as_bytes()))
        {
            Err(cause) if cause.kind() == ErrorKind::AlreadyExists => {
                bail!("{name} exists and is left as it is: name another file with -o")
            }
            written => written.with_context(|| format!("cannot write {name}"))?,
        }
        let program = self.command.first().filter(|program| program.contains('/'));
        for path in program.into_iter().chain(&self.input) {
            if !Path::new(path).exists() {
                warn(&format!("{path} does not exist yet"));
            }
        }
        let step = match self.command.is_empty() || self.input.is_none() {
            true => "Fill in target.binary and target.input_dir, then run",
            false => "To fuzz, run",
        };
        let word = shlex::try_quote(&name)?;
        let advice = format!("Wrote {name}. {step}: fpctl run --config {word} -o out");
        writeln!(out, "{}", printable(&advice))?;
        Ok(ExitCode::SUCCESS)
    }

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
