mod editing;
mod formats;
mod inference;
mod refusals;
