//! `afl_custom_fuzz` neither allocates nor makes a system call, and so never waits for a lock.
//!
//! Each test runs itself again as a child with a campaign's environment. There one thread calls the
//! hook, from its very first call on, while another swaps the recipes.
//!
//! The counting allocator serves all tests of this program, but counts only on a thread that asks
//! for it. The seccomp filter exists only in a child.

use crate::fitting;
use crate::hooks::Hooks;
use fuzzpilot_engine::MAX_INPUT;
use fuzzpilot_engine::mutator::Mutator;
use fuzzpilot_engine::operators::Operator;
use fuzzpilot_engine::packs::PACKS;
use fuzzpilot_test_support::wait_until;
use seccompiler::{BpfProgram, SeccompAction, SeccompFilter};
use serde_json::{Value, json};
use std::alloc::{GlobalAlloc, Layout, System};
use std::cell::Cell;
use std::collections::BTreeMap;
use std::os::unix::process::ExitStatusExt;
use std::path::Path;
use std::process::{self, Command, Output};
use std::sync::LazyLock;
use std::sync::atomic::{AtomicBool, AtomicUsize, Ordering::SeqCst};

use std::{env, fs, hint, thread};

const CHILD_VARIABLE: &str = "HOT_PATH_CHILD";
const STORE: &str = "recipes";
const SWAPS: [&str; 3] = ["swap-1", "swap-2", "swap-3"];
/// More than a round, so that earlier inputs get mutated too.
const CALLS_PER_INPUT: usize = 64;

thread_local! {
    static IS_WATCHED: Cell<bool> = const { Cell::new(false) };
}
static HEAP_CALLS: AtomicUsize = AtomicUsize::new(0);
/// Whether each recipe has made an output, other than by running a fragment once.
static HAS_MUTATED: LazyLock<BTreeMap<&str, AtomicBool>> = LazyLock::new(|| {
    let names = lasting_recipes().chain(SWAPS);
    names.map(|name| (name, AtomicBool::new(false))).collect()
});

fn count_if_watched() {
    if IS_WATCHED.get() {
        HEAP_CALLS.fetch_add(1, SeqCst);
    }
}

struct CountingAllocator;

#[global_allocator]
static ALLOCATOR: CountingAllocator = CountingAllocator;

#[allow(unsafe_code)]
// SAFETY: every call goes unchanged to the system's allocator, and counting does not allocate.
unsafe impl GlobalAlloc for CountingAllocator {
    unsafe fn alloc(&self, layout: Layout) -> *mut u8 {
        count_if_watched();
        // SAFETY: the caller's promises are the same.
        unsafe { System.alloc(layout) }
    }

    unsafe fn alloc_zeroed(&self, layout: Layout) -> *mut u8 {
        count_if_watched();
        // SAFETY: the caller's promises are the same.
        unsafe { System.alloc_zeroed(layout) }
    }

    unsafe fn realloc(&self, block: *mut u8, layout: Layout, new_size: usize) -> *mut u8 {
        count_if_watched();
        // SAFETY: the block came from `System`, with this layout.
        unsafe { System.realloc(block, layout, new_size) }
    }

    unsafe fn dealloc(&self, block: *mut u8, layout: Layout) {
        count_if_watched();
        // SAFETY: the block came from `System`, with this layout.
        unsafe { System.dealloc(block, layout) }
    }
}

#[test]
fn the_hook_never_allocates_or_frees() {
    assert_passes(&in_child(|| {
        exercise(|| IS_WATCHED.set(true));
        assert_eq!(HEAP_CALLS.load(SeqCst), 0);
        IS_WATCHED.set(true);
        drop(hint::black_box(Box::new(1)));
        assert_eq!(HEAP_CALLS.load(SeqCst), 2, "the counter must count");
    }));
}

#[test]
fn stressing_finds_and_exploring_crashes_never_allocate() {
    assert_passes(&in_child(|| {
        let mut mutator = Mutator::new(1);
        mutator.follow_finds();
        mutator.follow_crashes();
        mutator.set_stress_share(0.5);
        let inputs = [Operator::BitFlip, Operator::AddRecord].map(fitting::input);
        IS_WATCHED.set(true);
        for input in &inputs {
            mutator.report_crash(input, None, true);
            for _ in 0..2000 {
                mutator.mutate(input, input, MAX_INPUT);
                if let Some(receipt) = mutator.receipt() {
                    mutator.report_cost(receipt, 1.0);
                }
            }
        }
        assert_eq!(HEAP_CALLS.load(SeqCst), 0);
    }));
}

#[test]
fn the_hook_makes_no_system_call() {
    assert_passes(&in_child(|| exercise(trap_system_calls)));
}

#[test]
fn a_deliberate_system_call_is_trapped() {
    let child = in_child(|| {
        let calling = thread::spawn(|| {
            trap_system_calls();
            thread::yield_now();
            // Ending the thread would be a system call too.
            IS_PAST_THE_CALL.store(true, SeqCst);
            loop {
                hint::spin_loop();
            }
        });
        static IS_PAST_THE_CALL: AtomicBool = AtomicBool::new(false);
        wait_until("the system call", || {
            IS_PAST_THE_CALL.load(SeqCst) || calling.is_finished()
        });
    });
    assert_eq!(child.status.signal(), Some(libc::SIGSYS), "{child:?}");
}

/// From now on, any system call of this thread, and of no other, ends the process with SIGSYS.
fn trap_system_calls() {
    let architecture = env::consts::ARCH.try_into().unwrap();
    let filter = SeccompFilter::new(
        BTreeMap::new(),
        SeccompAction::Trap,
        SeccompAction::Allow,
        architecture,
    );
    let program = BpfProgram::try_from(filter.unwrap()).unwrap();
    seccompiler::apply_filter(program.leak()).unwrap();
}

/// Runs the calling test again in a child, where this calls `work` and exits.
fn in_child(work: fn()) -> Output {
    if env::var_os(CHILD_VARIABLE).is_some() {
        work();
        println!("the child is done");
        process::exit(0);
    }
    let instance = tempfile::tempdir().unwrap();
    fs::create_dir(instance.path().join(STORE)).unwrap();
    let packs: Vec<&str> = PACKS.iter().map(|pack| pack.name).collect();
    Command::new(env::current_exe().unwrap())
        .args(["--exact", thread::current().name().unwrap(), "--nocapture"])
        .current_dir(instance.path())
        .env(CHILD_VARIABLE, "1")
        .env("__AFL_OUT_DIR", instance.path())
        .env("FUZZPILOT_RECIPE_STORE", instance.path().join(STORE))
        .env("FUZZPILOT_PACKS", packs.join(","))
        .output()
        .unwrap()
}

fn assert_passes(child: &Output) {
    let stderr = String::from_utf8_lossy(&child.stderr);
    assert!(
        child.status.success() && stderr.is_empty(),
        "{}\n{stderr}",
        child.status
    );
    assert!(String::from_utf8_lossy(&child.stdout).contains("the child is done"));
}

/// One named after each operator, and the packs.
fn lasting_recipes() -> impl Iterator<Item = &'static str> {
    let operators = Operator::ALL.iter().map(|operator| operator.name());
    operators.chain(PACKS.iter().map(|pack| pack.name))
}

/// Returns once every operator, pack and swapped-in recipe has mutated on a thread that ran `watch`.
fn exercise(watch: fn()) {
    for &operator in Operator::ALL {
        let mut recipe = fitting::recipe(operator);
        recipe["name"] = operator.name().into();
        store(operator.name(), &recipe);
    }
    LazyLock::force(&HAS_MUTATED);
    thread::spawn(move || fuzz_forever(watch));
    lasting_recipes().for_each(await_mutation);
    for name in SWAPS {
        let recipe = json!({
            "name": name, "tokens": [name], "fragments": [format!("local {name}")],
            "applies_to": {"contains": "local"}, "focus": [[8, 64]], "protect": [[0, 4]],
        });
        store("swapped", &recipe);
        await_mutation(name);
    }
}

fn store(stem: &str, recipe: &Value) {
    fs::write(
        Path::new(STORE).join(format!("{stem}.json")),
        recipe.to_string(),
    )
    .unwrap();
}

fn await_mutation(recipe: &str) {
    wait_until(&format!("recipe {recipe} to mutate"), || {
        HAS_MUTATED[recipe].load(SeqCst)
    });
}

fn fuzz_forever(watch: fn()) -> ! {
    let mut inputs = vec![vec![], vec![0xff], b"(".repeat(20_000)];
    inputs.push(fitting::TEXT.bytes().cycle().take(MAX_INPUT).collect());
    for pack in PACKS {
        inputs.push(pack.recipe().unwrap().fragments.swap_remove(0).0);
        inputs.extend([Operator::BitFlip, Operator::AddRecord].map(fitting::input));
    }
    let mut hooks = Hooks::init(1);
    // In afl-fuzz the hooks silence panics; the test's must show.
    drop(std::panic::take_hook());
    watch();
    loop {
        for (input, partner) in inputs.iter().zip(inputs.iter().rev()) {
            for _ in 0..CALLS_PER_INPUT {
                hooks.fuzz(input, partner);
                if let Some((recipe, operator)) = hooks.describe()
                    && (operator != Operator::Fragment.name() || recipe == operator)
                    && let Some(has_mutated) = HAS_MUTATED.get(recipe)
                {
                    has_mutated.store(true, SeqCst);
                }
            }
        }
    }
}
