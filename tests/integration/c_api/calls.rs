//! Runs the cases of `calls.c`.

use super::programs::{afl_fuzz, build};
use fuzzpilot_test_support::{Running, Workspace, library, succeed};
use std::fs;

/// `calls.c` holds the assertions.
fn run_case(workspace: &Workspace, case: &str) {
    let program = build("clang", &["tests/integration/c_api/calls.c"]);
    succeed(workspace.command(program).arg(case));
}

macro_rules! cases {
    ($($case:ident),* $(,)?) => {$(
        #[test]
        fn $case() {
            run_case(&Workspace::new(), stringify!($case));
        }
    )*};
}

cases! {
    errors_name_their_cause,
    recipes_load_whole_or_not_at_all,
    nulls_are_refused,
    output_stays_within_capacity,
    buffers_may_overlap,
    finds_shift_the_choice,
    recipes_expire,
}

#[test]
fn attaching_follows_a_running_campaign() {
    let workspace = Workspace::new();
    fs::create_dir(workspace.path("store")).unwrap();
    let mut command = afl_fuzz(&workspace, &library(), "-o out");
    let _campaign = Running::start(command.env("FUZZPILOT_RECIPE_STORE", "store"));
    run_case(&workspace, "attaching_follows_a_running_campaign");
}
