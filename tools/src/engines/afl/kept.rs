//! Keeps the failing inputs that afl-fuzz does not save.

use crate::Context;
use fuzzpilot_base::files;
use fuzzpilot_campaign::afl::faults;
use sha2::{Digest, Sha256};
use std::path::Path;
use std::{fs, io};

const MAX_FIELD_BYTES: usize = 100;

/// Saves an input among the instance's `crashes` or `leaks`, unless it is there already.
pub fn keep(instance: &Path, kind: &str, source: &Path, input: &[u8]) -> io::Result<()> {
    let folder = faults::own_folder(instance, kind);
    let start = format!("id:{}", hex::encode(&Sha256::digest(input)[..8]));
    let is_same = |file: &Path| name_of(file).starts_with(&start);
    if files::children(&folder).any(|file| is_same(&file)) {
        return Ok(());
    }
    fs::create_dir_all(&folder)?;
    files::replace(&folder.join(format!("{start},{}", origin(source))), input)
}

/// Keeps the queue entries that afl-fuzz named as crashing. `names` are as it printed them.
pub fn keep_crashing_seeds(instance: &Path, names: &[String]) -> io::Result<()> {
    // Only the first field, a number or a hash, is sure to be printed unchanged.
    let first_field = |name: &str| name.split(',').next().map(String::from);
    let wanted = Vec::from_iter(names.iter().map(|name| first_field(name)));
    let queue = files::children(&instance.join("queue"));
    for file in queue.filter(|file| wanted.contains(&first_field(&name_of(file)))) {
        keep(instance, "crashes", &file, &fs::read(&file)?)?;
    }
    Ok(())
}

/// Keeps a queue entry that crashes the target, and tells the user.
pub fn keep_crashing_seed(
    instance: &Path,
    entry: &Path,
    input: &[u8],
    context: &Context,
) -> io::Result<()> {
    context.warn(&crashing_seed_notice(&name_of(entry)));
    keep(instance, "crashes", entry, input)
}

/// `name` is the seed's in the queue.
pub fn crashing_seed_notice(name: &str) -> String {
    let seed = name.rsplit_once("orig:").map_or(name, |(_, seed)| seed);
    format!("the seed {seed:?} crashes the target, so it is not fuzzed")
}

/// The field of AFL++'s names that tells where an input came from.
fn origin(source: &Path) -> String {
    let name = name_of(source);
    let tells = |field: &&str| {
        ["op:", "fp:", "orig:"]
            .iter()
            .any(|key| field.starts_with(key))
    };
    let mut field = (name.split(',').find(tells)).map_or(format!("orig:{name}"), String::from);
    while field.len() > MAX_FIELD_BYTES {
        field.pop();
    }
    field
}

fn name_of(file: &Path) -> String {
    file.file_name().unwrap_or_default().display().to_string()
}
