//! Answers from a recording: each role gets its own replies, in their order.

use super::{ModelError, Reply};
use fuzzpilot_base::files::read_text;
use fuzzpilot_base::http::MAX_REPLY_BYTES;
use fuzzpilot_base::secrets::one_line;
use serde_json::{Deserializer, Map, Value};
use std::collections::{HashMap, VecDeque};
use std::path::Path;

const MAX_FILE_KIB: u64 = 64 << 10;

/// What the model wrote, or why it wrote nothing.
type Recorded = Result<String, String>;

/// Holds only roles that have replies left.
pub(super) struct Recording(HashMap<String, VecDeque<Recorded>>);

impl Recording {
    pub fn read(path: &Path) -> Result<Self, ModelError> {
        read_text(path, MAX_FILE_KIB)
            .and_then(|text| Self::parse(&text))
            .map_err(|cause| ModelError::BadRecording {
                path: path.to_owned(),
                cause,
            })
    }

    /// An entry may span lines, as one written in an editor or printed by `jq` does.
    fn parse(text: &str) -> Result<Self, String> {
        let mut replies: HashMap<String, VecDeque<Recorded>> = HashMap::new();
        let mut entries = Deserializer::from_str(text).into_iter::<Map<String, Value>>();
        let mut start = 0;
        while let Some(fields) = entries.next() {
            let fields = fields.map_err(|cause| one_line(&cause.to_string()));
            let entry = fields.and_then(entry).map_err(|cause| {
                let before = &text[..text.len() - text[start..].trim_start().len()];
                let line = before.matches('\n').count() + 1;
                format!(
                    r#"line {line}: {cause}; expected {{"agent": ROLE, "reply": TEXT or OBJECT}}"#
                )
            })?;
            if let Some((agent, recorded)) = entry {
                replies.entry(agent).or_default().push_back(recorded);
            }
            start = entries.byte_offset();
        }
        if replies.is_empty() {
            return Err("it holds no model's reply; name the agent_decisions.jsonl of a campaign that had a model".into());
        }
        Ok(Self(replies))
    }

    pub fn next(&mut self, agent: &str) -> Reply {
        if self.0.is_empty() {
            return ModelError::RecordingSpent.into();
        }
        let recorded = self.0.get_mut(agent).and_then(VecDeque::pop_front);
        if self.0.get(agent).is_some_and(VecDeque::is_empty) {
            self.0.remove(agent);
        }
        match recorded {
            Some(Ok(text)) => text.into(),
            Some(Err(cause)) => ModelError::RecordedFailure(cause).into(),
            None => ModelError::NotRecorded(agent.to_owned()).into(),
        }
    }
}

/// `None` for a decision of the rules.
fn entry(fields: Map<String, Value>) -> Result<Option<(String, Recorded)>, String> {
    let field = |name: &str| {
        let mut fields = fields.iter();
        fields.find_map(|(key, value)| key.eq_ignore_ascii_case(name).then_some(value))
    };
    let text_of = |name: &str| field(name).and_then(Value::as_str).map(str::trim);
    if text_of("source").is_some_and(|source| source.eq_ignore_ascii_case("rules")) {
        return Ok(None);
    }
    let agent = text_of("agent").ok_or("`agent` is missing or not a string")?;
    let recorded = match field("reply").ok_or("`reply` is missing")? {
        Value::String(text) => Ok(text.clone()),
        object @ Value::Object(_) => Ok(object.to_string()),
        // A failed call keeps its place, so that later replies come in the same rounds.
        Value::Null => Err(one_line(text_of("error").unwrap_or("no reply"))),
        _ => return Err("`reply` is neither a string nor an object".into()),
    };
    if matches!(&recorded, Ok(text) if text.len() > MAX_REPLY_BYTES) {
        return Err("`reply` is larger than 1 MiB".into());
    }
    Ok(Some((agent.to_lowercase(), recorded)))
}
