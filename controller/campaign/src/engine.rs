//! The fuzzers that can run an instance. Each leaves a folder in AFL++'s layout.

use serde::{Deserialize, Serialize};
use std::fmt;
use std::path::PathBuf;
use std::str::FromStr;

/// A fuzzer.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum Engine {
    #[default]
    Afl,
    LibFuzzer,
    Honggfuzz,
    Zzuf,
    Radamsa,
}

impl Engine {
    pub const ALL: [Self; 5] = [
        Self::Afl,
        Self::LibFuzzer,
        Self::Honggfuzz,
        Self::Zzuf,
        Self::Radamsa,
    ];

    pub fn name(self) -> &'static str {
        match self {
            Self::Afl => "afl",
            Self::LibFuzzer => "libfuzzer",
            Self::Honggfuzz => "honggfuzz",
            Self::Zzuf => "zzuf",
            Self::Radamsa => "radamsa",
        }
    }

    /// Whether it mutates without seeing coverage, so that nothing we learn can help it.
    pub fn is_black_box(self) -> bool {
        matches!(self, Self::Zzuf | Self::Radamsa)
    }
}

impl fmt::Display for Engine {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        formatter.write_str(self.name())
    }
}

impl FromStr for Engine {
    type Err = String;

    fn from_str(text: &str) -> Result<Self, String> {
        let name = text.trim().trim_end_matches('+');
        let is_named = |engine: &Self| engine.name().eq_ignore_ascii_case(name);
        Self::ALL.into_iter().find(is_named).ok_or_else(|| {
            let names = Self::ALL.map(Self::name).join(", ");
            format!("there is no engine {text:?}, only {names}")
        })
    }
}

/// An engine as the user names it: `NAME`, or `NAME=PROGRAM` for one that has a build of its own.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct EngineChoice {
    pub engine: Engine,
    pub program: Option<PathBuf>,
}

impl FromStr for EngineChoice {
    type Err = String;

    fn from_str(text: &str) -> Result<Self, String> {
        let (name, program) = text.split_once('=').unwrap_or((text, ""));
        Ok(Self {
            engine: name.parse()?,
            program: Some(program.trim().into()).filter(|_| !program.trim().is_empty()),
        })
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn an_engine_is_named_as_people_write_it() {
        let parse = |text: &str| text.parse().map(|it: EngineChoice| (it.engine, it.program));
        assert_eq!(parse("AFL++"), Ok((Engine::Afl, None)));
        assert_eq!(
            parse("libFuzzer=./a=b"),
            Ok((Engine::LibFuzzer, Some("./a=b".into())))
        );
        assert!(parse("peach").unwrap_err().contains("only afl, libfuzzer"));
    }
}
