//! What a page's function is given, and what it answers.

use anyhow::{Error, Result};
use axum::http::StatusCode;
use serde::Serialize;
use serde_json::{Value, json};
use std::collections::BTreeMap;
use std::fmt;

const ROWS_PER_PAGE: usize = 100;

/// The parts of the path and of the query, and a form's fields, by their names.
pub struct Asked(pub BTreeMap<String, String>);

/// An answer, before it becomes HTTP.
pub enum Reply {
    /// A template, with what it shows.
    Page(&'static str, Value),
    /// A form again, with what was wrong.
    Refusal(&'static str, Value),
    Json(Value),
    Download {
        name: String,
        content: Vec<u8>,
    },
    Redirect(String),
}

/// An error that is the request's, and says what to do.
#[derive(Debug)]
pub struct Problem(pub StatusCode, pub String);

/// One page of a long list.
#[derive(Serialize)]
pub struct Paging {
    pub page: usize,
    pub pages: usize,
    pub rows: usize,
}

impl Asked {
    /// Empty if it is absent.
    pub fn get(&self, name: &str) -> &str {
        self.0.get(name).map_or("", |it| it.trim())
    }

    /// The items of the page that is asked for, which is the last if there are not that many.
    pub fn page_of<T>(&self, items: Vec<T>) -> (Vec<T>, Paging) {
        let (rows, pages) = (items.len(), items.len().div_ceil(ROWS_PER_PAGE).max(1));
        let page = self.get("page").parse().unwrap_or(1).clamp(1, pages);
        let shown = items
            .into_iter()
            .skip((page - 1) * ROWS_PER_PAGE)
            .take(ROWS_PER_PAGE);
        (shown.collect(), Paging { page, pages, rows })
    }

    /// Whether each word of the search is in one of the texts, in any letter case.
    pub fn matches(&self, texts: &[&str]) -> bool {
        let is_in = |word: &str, text: &str| {
            (text.as_bytes().windows(word.len())).any(|it| it.eq_ignore_ascii_case(word.as_bytes()))
        };
        (self.get("q").split_whitespace()).all(|word| texts.iter().any(|text| is_in(word, text)))
    }
}

impl fmt::Display for Problem {
    fn fmt(&self, out: &mut fmt::Formatter) -> fmt::Result {
        out.write_str(&self.1)
    }
}

impl std::error::Error for Problem {}

pub fn not_found(message: impl Into<String>) -> Error {
    Problem(StatusCode::NOT_FOUND, message.into()).into()
}

pub fn refused(message: impl Into<String>) -> Error {
    Problem(StatusCode::BAD_REQUEST, message.into()).into()
}

/// A page whose facts are those of `common`, and then its `own`.
pub fn page_with(template: &'static str, mut common: Value, own: Value) -> Result<Reply> {
    if let (Some(all), Value::Object(own)) = (common.as_object_mut(), own) {
        all.extend(own);
    }
    Ok(Reply::Page(template, common))
}

/// The facts of the page that tells of an error.
pub fn trouble(status: StatusCode, message: &str) -> Value {
    json!({"title": status.canonical_reason(), "message": message})
}
