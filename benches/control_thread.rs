//! The control thread's CPU share and FuzzPilot's memory, in a campaign with a long, growing queue.
//!
//! `cargo bench --bench control_thread -- SECONDS`

#[path = "support/hooks.rs"]
mod hooks;

use fuzzpilot_engine::packs::Pack;
use fuzzpilot_engine::playbook::CompiledRecipe;
use fuzzpilot_engine::rng::Rng;
use hooks::Hooks;
use std::path::{Path, PathBuf};
use std::process::{self, Command};
use std::time::{Duration, Instant, SystemTime};
use std::{env, fs, thread};

const INSTANCE_VARIABLE: &str = "__AFL_OUT_DIR";
const QUEUE_LEN: usize = 50_000;
const SEEDS: usize = 2;
/// Each visit ends in a find.
const VISIT_INTERVAL: Duration = Duration::from_millis(20);
const CALLS_PER_VISIT: usize = 200;
/// The number is even, so that one reading falls at half time.
const READINGS: u32 = 6;
/// Linux counts CPU time in `/proc` in clock ticks.
const TICKS_PER_SECOND: f64 = 100.0;

fn main() {
    let argument = env::args().skip(1).find(|argument| argument != "--bench");
    let seconds = argument.map_or(60, |text| {
        text.parse().expect("the argument is a number of seconds")
    });
    if let Some(instance) = env::var_os(INSTANCE_VARIABLE) {
        return measure(Path::new(&instance), Duration::from_secs(seconds));
    }
    // A child measures: the hooks read the environment, and our own heap must not count.
    let instance = tempfile::tempdir().unwrap();
    write_queue(instance.path());
    write_stats(instance.path(), Duration::ZERO, QUEUE_LEN);
    let status = Command::new(env::current_exe().unwrap())
        .arg(seconds.to_string())
        .env(INSTANCE_VARIABLE, instance.path())
        .current_dir(instance.path())
        .status();
    assert!(status.unwrap().success());
}

fn entry_path(instance: &Path, id: usize) -> PathBuf {
    let origin = match id {
        0..SEEDS => "time:0,execs:0,orig:seed",
        _ if id.is_multiple_of(3) => "src:000000,time:1,execs:1,fp:sql:generate,+cov",
        _ => "src:000000,time:1,execs:1,fp:sql:generate",
    };
    instance.join(format!("queue/id:{id:06},{origin}"))
}

fn write_queue(instance: &Path) {
    let recipe = Pack::named("sql").unwrap().recipe().unwrap();
    let (compiled, mut rng) = (CompiledRecipe::new(&recipe).unwrap(), Rng::new(1));
    fs::create_dir(instance.join("queue")).unwrap();
    for id in 0..QUEUE_LEN {
        let entry = match id {
            0..SEEDS => recipe.fragments[id].to_vec(),
            _ => compiled.generate(&mut rng).unwrap(),
        };
        fs::write(entry_path(instance, id), entry).unwrap();
    }
}

fn write_stats(instance: &Path, run_time: Duration, queue_len: usize) {
    let now = SystemTime::UNIX_EPOCH.elapsed().unwrap().as_secs();
    let (seconds, execs, edges) = (
        run_time.as_secs(),
        queue_len * CALLS_PER_VISIT,
        queue_len / 3,
    );
    let stats = format!(
        "last_update : {now}\nrun_time : {seconds}\ncycles_done : 0\nexecs_done : {execs}\n\
         execs_per_sec : 10000.00\ncorpus_count : {queue_len}\nbitmap_cvg : 25.00%\n\
         saved_crashes : 0\nsaved_hangs : 0\nedges_found : {edges}\ntotal_edges : 65536\n\
         afl_version : ++4.04c\ncommand_line : afl-fuzz -i - -o out -- ./target\n"
    );
    fs::write(instance.join("fuzzer_stats"), stats).unwrap();
}

fn measure(instance: &Path, duration: Duration) {
    let resident_before = resident_megabytes();
    let mut hooks = Hooks::init(1);
    // In afl-fuzz the hooks silence panics; ours must show.
    drop(std::panic::take_hook());
    (0..QUEUE_LEN).for_each(|id| hooks.queue_new_entry(&entry_path(instance, id), None));

    let (began, mut queue_len, mut rng) = (Instant::now(), QUEUE_LEN, Rng::new(1));
    let mut readings = vec![(0.0, 0.0)];
    println!("seconds    queue   CPU seconds   MB above the start");
    for reading in 1..=READINGS {
        while began.elapsed() < duration * reading / READINGS {
            let parent = entry_path(instance, rng.below(queue_len));
            visit(&mut hooks, &parent, &entry_path(instance, queue_len));
            queue_len += 1;
            let due = VISIT_INTERVAL * (queue_len - QUEUE_LEN) as u32;
            thread::sleep(due.saturating_sub(began.elapsed()));
        }
        write_stats(instance, began.elapsed(), queue_len);
        let (seconds, cpu) = (began.elapsed().as_secs_f64(), control_cpu_seconds());
        let megabytes = resident_megabytes() - resident_before;
        println!("{seconds:7.1} {queue_len:8} {cpu:13.2} {megabytes:20.1}");
        readings.push((seconds, cpu));
    }
    let (end, cpu_at_end) = readings[READINGS as usize];
    for (name, from) in [("overall", 0), ("in the last half", READINGS / 2)] {
        let (start, cpu_at_start) = readings[from as usize];
        let percent = 100.0 * (cpu_at_end - cpu_at_start) / (end - start);
        println!("control thread: {percent:.2} % of a core {name}");
    }
}

fn visit(hooks: &mut Hooks, parent: &Path, find: &Path) {
    let input = fs::read(parent).unwrap();
    hooks.queue_get(parent);
    hooks.fuzz_count(&input);
    let mut output = Vec::new();
    for _ in 0..CALLS_PER_VISIT {
        hooks.fuzz(&input, &input).clone_into(&mut output);
        hooks.post_process(&mut output);
    }
    hooks.describe();
    fs::write(find, output).unwrap();
    hooks.queue_new_entry(find, Some(parent));
}

/// The CPU time of every thread but the main one.
fn control_cpu_seconds() -> f64 {
    let tasks = fs::read_dir("/proc/self/task")
        .unwrap()
        .map(|task| task.unwrap().path());
    let ticks = tasks
        .filter(|task| !task.ends_with(process::id().to_string()))
        .map(|task| {
            let stat = fs::read_to_string(task.join("stat")).unwrap();
            let user_and_system = stat
                .rsplit_once(") ")
                .unwrap()
                .1
                .split(' ')
                .skip(11)
                .take(2);
            user_and_system
                .map(|ticks| ticks.parse::<f64>().unwrap())
                .sum::<f64>()
        });
    ticks
        .reduce(|a, b| a + b)
        .expect("the control thread has ended")
        / TICKS_PER_SECOND
}

fn resident_megabytes() -> f64 {
    let status = fs::read_to_string("/proc/self/status").unwrap();
    let kibibytes = status
        .split_once("VmRSS:")
        .unwrap()
        .1
        .split_whitespace()
        .next()
        .unwrap();
    kibibytes.parse::<f64>().unwrap() * 1024.0 / 1e6
}
