mod directories;
mod editing;
mod formats;
mod inference;
mod refusals;
mod surveying;
