//! Writes a commented project file.

use crate::Context;
use crate::project::quoted;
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
    /// A line for a shell that builds the target.
    pub build: Option<String>,
    pub source: Option<String>,
}

pub fn run(request: &Request, context: &Context) -> Result<()> {
    let output = request.output.display();
    match files::create(&request.output, request.text()) {
        Err(cause) if cause.kind() == ErrorKind::AlreadyExists => {
            bail!("{output} exists and is left as it is: name another file with -o")
        }
        written => written?,
    }
    let is_expected = |word: &&String| word.contains('/') && request.build.is_none();
    let program = request.command.first().filter(is_expected);
    let paths = (program.into_iter().chain(&request.input)).chain(&request.source);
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
            ("source", self.source.as_deref().map(quoted)),
            ("command", self.build.as_deref().map(quoted)),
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
