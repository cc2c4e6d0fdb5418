//! Runs the cases of `calls.c`.

use crate::workshop::{Workshop, library, run};
use std::fs;
use std::process::{Child, Command, Stdio};

fn run_case(workshop: &Workshop, case: &str) {
    workshop.compile("clang", &[], &["tests/c_api/calls.c"], "calls");
    run(workshop.command(workshop.path("calls")).arg(case));
}

macro_rules! cases {
    ($($case:ident),* $(,)?) => {$(
        #[test]
        fn $case() {
            run_case(&Workshop::new(), stringify!($case));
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

struct Campaign(Child);

impl Drop for Campaign {
    /// Sends SIGTERM, because SIGKILL would leak AFL++'s shared memory.
    fn drop(&mut self) {
        let id = self.0.id().to_string();
        let _ = Command::new("sh").args(["-c", "kill $0", &id]).status();
        let _ = self.0.wait();
    }
}

#[test]
fn attaching_follows_a_running_campaign() {
    let workshop = Workshop::new();
    workshop.compile_afl_target();
    fs::create_dir(workshop.path("store")).unwrap();
    let campaign = workshop
        .afl_fuzz(&library("libfuzzpilot.so"), "out", ["-V", "300"])
        .env("FUZZPILOT_RECIPE_STORE", "store")
        .stdout(Stdio::null())
        .spawn();
    let _campaign = Campaign(campaign.unwrap());
    run_case(&workshop, "attaching_follows_a_running_campaign");
}
