//! Prints what mining finds in a target, with the time and memory that it took.

use std::error::Error;
use std::path::Path;
use std::process::ExitCode;
use std::sync::atomic::AtomicBool;
use std::time::Instant;
use std::{env, fs};

use fuzzpilot_controller::mining::{Knowledge, mine};

fn main() -> ExitCode {
    match run() {
        Ok(()) => ExitCode::SUCCESS,
        Err(error) => {
            eprintln!("{error}");
            ExitCode::FAILURE
        }
    }
}

fn run() -> Result<(), Box<dyn Error>> {
    let mut arguments = env::args_os().skip(1);
    let target = arguments.next().ok_or("usage: mine TARGET [FUZZ_BITMAP]")?;
    let library_path: Vec<_> = env::var_os("LD_LIBRARY_PATH")
        .iter()
        .flat_map(env::split_paths)
        .collect();
    let start = Instant::now();
    let knowledge = mine(Path::new(&target), &library_path, &AtomicBool::new(false))?;
    let elapsed = start.elapsed();

    print_list("words", &knowledge.words);
    for table in &knowledge.tables {
        print_list("table", table);
    }
    print_list("constants", &knowledge.constants);
    print_list("phrases", &knowledge.phrases);
    if let Some(bitmap) = arguments.next() {
        print_frontier(&knowledge, &fs::read(bitmap)?);
    }
    if let Some(note) = &knowledge.note {
        println!("note: {note}");
    }
    let status = fs::read_to_string("/proc/self/status")?;
    let peak = status.lines().find_map(|line| line.strip_prefix("VmHWM:"));
    println!(
        "mined in {elapsed:.1?}, peak memory {}",
        peak.unwrap_or("unknown").trim()
    );
    Ok(())
}

fn print_frontier(knowledge: &Knowledge, bitmap: &[u8]) {
    let reached: Vec<u8> = bitmap.iter().map(|entry| !entry).collect();
    let start = Instant::now();
    let frontier = knowledge.frontier(&reached, None);
    println!(
        "frontier of {} functions in {:.1?}",
        frontier.len(),
        start.elapsed()
    );
    for function in frontier {
        let title = format!(
            "{}: {} edges reached, {} not; unreached callees {:?}; words",
            function.name,
            function.reached_edges,
            function.unreached_edges,
            function.unreached_callees
        );
        print_list(&title, &function.words);
    }
}

fn print_list(title: &str, items: &[Vec<u8>]) {
    let quoted: Vec<_> = items
        .iter()
        .map(|item| format!("\"{}\"", item.escape_ascii()))
        .collect();
    println!("{title} ({}): {}", items.len(), quoted.join(" "));
}
