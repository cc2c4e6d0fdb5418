//! Fills the templates. Every value is escaped and has its secrets blanked here, whatever the page.

use anyhow::Result;
use fuzzpilot_base::secrets::Redactor;
use fuzzpilot_base::text::{self, UNKNOWN};
use fuzzpilot_campaign::overview::now;
use minijinja::value::{Kwargs, Serde};
use minijinja::{Environment, Error, State, Value, escape_formatter};
use std::collections::BTreeMap;
use std::sync::Arc;

macro_rules! embedded {
    ($($name:literal),* $(,)?) => {
        [$(($name, include_str!(concat!("../templates/", $name)))),*]
    };
}

/// The templates, with the secrets that none of them may show.
pub struct Templates {
    environment: Environment<'static>,
    pub redactor: Arc<Redactor>,
}

impl Templates {
    pub fn new(redactor: Redactor) -> Result<Self> {
        let (mut environment, redactor) = (Environment::new(), Arc::new(redactor));
        #[rustfmt::skip]
        let sources = embedded![
            "base.html", "parts.html", "run.html", "overview.html", "campaign.html", "tables.html",
            "planning.html", "logs.html", "bugs.html", "bug.html", "coverage.html", "source.html",
            "compare.html", "launches.html", "launch.html", "harness.html", "comparison.html",
            "jobs.html", "doctor.html", "trouble.html", "login.html",
        ];
        for (name, source) in sources {
            environment.add_template(name, source)?;
        }
        let secrets = redactor.clone();
        environment.set_formatter(move |out, state, value| match value.as_str() {
            _ if value.is_none() => Ok(()),
            Some(text) if !value.is_safe() => {
                escape_formatter(out, state, &visible(&secrets.hide(text)).into())
            }
            _ => escape_formatter(out, state, value),
        });
        let shown = |show: fn(f64) -> String| {
            move |number: Option<f64>| number.map_or(UNKNOWN.into(), show)
        };
        environment.add_filter("number", shown(|it| text::count(it as u64)));
        environment.add_filter("compact", shown(text::compact));
        environment.add_filter("duration", shown(text::duration));
        environment.add_filter("date", shown(text::date));
        environment.add_filter("ago", shown(ago));
        environment.add_filter("percent", text::percent);
        environment.add_filter("counted", |number: u64, one: &str, many: &str| {
            text::counted(number, one, many)
        });
        environment.add_function("query", query);
        Ok(Self {
            environment,
            redactor,
        })
    }

    pub fn render(&self, name: &str, facts: &serde_json::Value) -> Result<String> {
        Ok(self
            .environment
            .get_template(name)?
            .render(Value::from(Serde(facts)))?)
    }
}

/// Spells out the characters that would be invisible, or would reorder the text around them.
fn visible(foreign: &str) -> String {
    let mut shown = String::with_capacity(foreign.len());
    for letter in foreign.chars() {
        match text::steers_display(letter) && !matches!(letter, '\n' | '\t') {
            true if letter.is_ascii() => shown += &(letter as u8).escape_ascii().to_string(),
            true => shown.extend(letter.escape_default()),
            false => shown.push(letter),
        }
    }
    shown
}

/// In one unit, so that a page which is left open seldom changes for it.
fn ago(ts: f64) -> String {
    match now() - ts {
        ..60.0 => "just now".into(),
        seconds => format!(
            "{} ago",
            text::duration(seconds)
                .split(' ')
                .next()
                .unwrap_or_default()
        ),
    }
}

/// The page's own query with some parts changed, as in `query(sort="title", page="")`.
fn query(state: &State, changes: Kwargs) -> Result<String, Error> {
    let (own, mut parts) = (state.lookup("asked").unwrap_or_default(), BTreeMap::new());
    for name in own.try_iter()? {
        parts.insert(name.to_string(), own.get_item(&name)?.to_string());
    }
    for name in changes.args() {
        parts.insert(name.to_owned(), changes.get::<Value>(name)?.to_string());
    }
    parts.retain(|_, value| !value.is_empty());
    Ok(format!(
        "?{}",
        serde_urlencoded::to_string(parts).unwrap_or_default()
    ))
}
