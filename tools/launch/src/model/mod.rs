//! Has a language model write a harness, and mend it until it passes the checks.

mod check;
pub mod packet;

use crate::api::Api;
use crate::harness::Harness;
use crate::project::Compiler;
use anyhow::Result;
use fuzzpilot_base::environment::Environment;
use fuzzpilot_base::text::shortened;
use fuzzpilot_campaign::config::Config;
use fuzzpilot_campaign::record::Usage;
use fuzzpilot_controller::model::{ApiKey, Gateway, Question};
use serde_json::{Value, json};
use std::fs;

/// For each function: the harnesses that are tried, and the times that the model may ask for more.
const MAX_DRAFTS: usize = 3;
const MAX_LOOKUPS: usize = 2;
const MAX_SYMBOLS: usize = 6;
const MAX_CODE_CHARS: usize = 32 << 10;
const REPLY_FORM: &str = "Reply with one JSON object. `code` is the whole source file. If you need \
to see more of the library first, leave `code` empty and list the names in `symbols`.";

/// The way to the model that writes harnesses.
pub struct Writer(Gateway);

impl Writer {
    /// `None` if there is no model, or if it may see nothing of the project.
    pub fn new(config: &Config, environment: &Environment) -> Result<Option<Self>> {
        let settings = &config.model;
        if settings.is_private {
            return Ok(None);
        }
        let key = ApiKey::if_needed(config, environment)?;
        Ok(Gateway::new(settings, key, environment, Usage::default())?.map(Self))
    }

    /// Leaves a harness for the function `number` in `draft`'s source file. Returns how many drafts
    /// that took, or else what was wrong with the last.
    pub fn write(
        &mut self,
        number: usize,
        draft: &Harness,
        api: &Api,
        pool: &[Vec<u8>],
        compiler: &Compiler,
    ) -> Result<Result<usize, String>> {
        let (site, system) = (compiler.site, format!("{} {REPLY_FORM}", packet::RULES));
        let schema = json!({
            "type": "object",
            "properties": {
                "symbols": {"type": "array", "items": {"type": "string"}},
                "code": {"type": "string"},
            },
            "required": ["symbols", "code"],
            "additionalProperties": false,
        });
        let (mut task, mut feedback) = (packet::describe(number, api), String::new());
        let (mut drafts, mut lookups, mut log) = (0, 0, String::new());
        loop {
            site.context
                .progress("asking the model", drafts, MAX_DRAFTS);
            let question = Question {
                agent: "harness",
                system: &system,
                user: &format!("{task}{feedback}"),
                schema: &schema,
            };
            let reply = self.0.ask(&question, &site.context.cancel).object;
            site.context.cancel.check()?;
            let reply = match reply {
                Ok(reply) => Value::Object(reply),
                Err(cause) => return Ok(Err(cause.to_string())),
            };
            let code = shortened(
                reply["code"].as_str().unwrap_or_default().trim(),
                MAX_CODE_CHARS,
            );
            if code.is_empty() && lookups < MAX_LOOKUPS {
                let symbols = reply["symbols"]
                    .as_array()
                    .into_iter()
                    .flatten()
                    .filter_map(Value::as_str);
                let symbols = symbols
                    .filter(|it| (1..200).contains(&it.len()))
                    .take(MAX_SYMBOLS);
                task.extend(symbols.map(|symbol| packet::look_up(symbol, api)));
                lookups += 1;
                continue;
            }
            drafts += 1;
            fs::write(&draft.unit.source, format!("{code}\n"))?;
            let Some(fault) = check::fault(draft, number, api, pool, compiler)? else {
                return Ok(Ok(drafts));
            };
            feedback = format!(
                "\n## Your last harness\n\n{code}\n\n## What is wrong with it\n\n{fault}\n"
            );
            log += &feedback;
            let file = site.folder.log(&format!("{}-drafts", draft.name));
            fs::write(&file, &log)?;
            if drafts == MAX_DRAFTS {
                return Ok(Err(format!(
                    "none of the model's {drafts} drafts passed: see {file:?}"
                )));
            }
        }
    }
}
