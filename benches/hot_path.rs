//! The time of one `afl_custom_fuzz` call, beside a plain copy of its input.

#[path = "support/fitting.rs"]
mod fitting;
#[path = "support/hooks.rs"]
mod hooks;

use criterion::measurement::WallTime;
use criterion::{BenchmarkGroup, Criterion, SamplingMode};
use fuzzpilot_engine::MAX_INPUT;
use fuzzpilot_engine::operators::Operator;
use fuzzpilot_engine::packs::Pack;
use hooks::Hooks;
use std::hint::black_box;
use std::path::Path;
use std::process::Command;
use std::time::{Duration, Instant};
use std::{env, fs, thread};

const STORE_VARIABLE: &str = "FUZZPILOT_RECIPE_STORE";
const TEXT_PACK: &str = "lua";
const BINARY_PACK: &str = "png";
const SINGLE_CALLS: usize = 10_000;

type Group<'a> = BenchmarkGroup<'a, WallTime>;

fn main() {
    let Some(store) = env::var_os(STORE_VARIABLE).filter(|_| env::var_os("BENCH_CHILD").is_some())
    else {
        // The hooks take their settings from the environment, so a child does the measuring.
        let store = tempfile::tempdir().unwrap();
        let status = Command::new(env::current_exe().unwrap())
            .args(env::args_os().skip(1))
            .env("BENCH_CHILD", "1")
            .env(STORE_VARIABLE, store.path())
            .env("FUZZPILOT_PACKS", "off")
            .status();
        return assert!(status.unwrap().success());
    };
    let file = Path::new(&store).join("recipe.json");
    let mut criterion = Criterion::default()
        .warm_up_time(Duration::from_millis(100))
        .measurement_time(Duration::from_millis(350))
        .sample_size(30)
        .nresamples(2000)
        .configure_from_args();
    operators(&mut criterion.benchmark_group("operator"), &file);
    mixes(&mut criterion.benchmark_group("mix"), &file);
    sizes(&mut criterion.benchmark_group("size"), &file);
    criterion.final_summary();
}

fn operators(group: &mut Group<'_>, file: &Path) {
    copy(group, "text", &fitting::input(Operator::BitFlip));
    copy(group, "records", &fitting::input(Operator::AddRecord));
    for &operator in Operator::ALL {
        let recipe = fitting::recipe(operator).to_string();
        let (input, partner) = (fitting::input(operator), fitting::partner(operator));
        hook(group, operator.name(), file, &recipe, &input, &partner);
    }
}

fn mixes(group: &mut Group<'_>, file: &Path) {
    for (pack, like) in [
        (TEXT_PACK, Operator::BitFlip),
        (BINARY_PACK, Operator::AddRecord),
    ] {
        let (input, partner) = (fitting::input(like), fitting::partner(like));
        copy(group, pack, &input);
        hook(
            group,
            pack,
            file,
            Pack::named(pack).unwrap().json,
            &input,
            &partner,
        );
    }
}

fn sizes(group: &mut Group<'_>, file: &Path) {
    let pack = Pack::named(TEXT_PACK).unwrap().json;
    for len in [16, 256, 4 << 10, 64 << 10, MAX_INPUT] {
        let input: Vec<u8> = fitting::TEXT.bytes().cycle().take(len).collect();
        copy(group, &len.to_string(), &input);
        hook(
            group,
            &len.to_string(),
            file,
            pack,
            &input,
            fitting::TEXT.as_bytes(),
        );
    }
}

fn copy(group: &mut Group<'_>, name: &str, input: &[u8]) {
    let mut output = input.to_vec();
    group.sampling_mode(SamplingMode::Flat);
    group.bench_function(format!("{name}/copy"), |bencher| {
        bencher.iter(|| black_box(&mut output).copy_from_slice(black_box(input)))
    });
}

fn hook(
    group: &mut Group<'_>,
    name: &str,
    file: &Path,
    recipe: &str,
    input: &[u8],
    partner: &[u8],
) {
    // Started on first use, so that a filtered run skips it.
    let mut started = None;
    group.bench_function(format!("{name}/hook"), |bencher| {
        let hooks = started.get_or_insert_with(|| start(file, recipe));
        bencher.iter(|| hooks.fuzz(black_box(input), partner).len())
    });
    if let Some(mut hooks) = started {
        let mut changed = 0;
        let per_call = median_time(|| hooks.fuzz(black_box(input), partner).len());
        for _ in 0..SINGLE_CALLS {
            changed += usize::from(![input, b""].contains(&hooks.fuzz(input, partner)));
        }
        println!(
            "{name}: median call {:?}; {:.1} % of calls changed the {} bytes\n",
            per_call.saturating_sub(median_time(|| 0)),
            100.0 * changed as f64 / SINGLE_CALLS as f64,
            input.len()
        );
    }
}

/// Criterion times batches, and so gives the mean of a call. This times calls one by one.
fn median_time(mut call: impl FnMut() -> usize) -> Duration {
    let mut time = |_| {
        let began = Instant::now();
        black_box(call());
        began.elapsed()
    };
    let mut times: Vec<Duration> = (0..SINGLE_CALLS).map(&mut time).collect();
    *times.select_nth_unstable(SINGLE_CALLS / 2).1
}

/// Returns once the recipe is live and its fragments have had their single runs.
fn start(file: &Path, recipe: &str) -> Hooks {
    fs::write(file, recipe).unwrap();
    let mut hooks = Hooks::init(1);
    let mut runs_fragment = || {
        hooks.fuzz(b"input", b"");
        hooks
            .describe()
            .is_some_and(|(_, operator)| operator == Operator::Fragment.name())
    };
    let deadline = Instant::now() + Duration::from_secs(20);
    while !runs_fragment() {
        assert!(Instant::now() < deadline, "the recipe never went live");
        thread::sleep(Duration::from_millis(2));
    }
    (0..fuzzpilot_engine::recipe::limits::MAX_FRAGMENTS)
        .take_while(|_| runs_fragment())
        .for_each(drop);
    hooks
}
