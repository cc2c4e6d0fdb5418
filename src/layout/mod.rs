//! Binary records: describing, inferring, editing and repairing them. `docs/reference/layouts.md` has the format.

mod break_ops;
mod check;
mod checksum;
mod choice;
mod deflate;
mod directory;
mod directory_ops;
mod editor;
mod field;
mod field_ops;
mod file_ops;
mod infer;
mod offsets;
mod parse;
mod parsed_parent;
mod payload;
mod payoffs;
mod record_ops;
mod rewrite;
mod spec;
mod survey;
mod table;
#[cfg(test)]
mod tests;

pub use check::LayoutError;
pub use editor::{EditBytes, RecordContext, RecordEditor, RecordOp};
pub(crate) use field::{Encoding, Field};
pub use infer::infer;
pub use parse::has_records;
pub use spec::LayoutSpec;
pub use survey::{Survey, likely_types};
