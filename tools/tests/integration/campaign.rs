//! Whole campaigns, with their triage and report, several to a process.

use fuzzpilot_base::cancel::Cancel;
use fuzzpilot_test_support::{Fixture, Workspace, assert_holds, library, processes};
use fuzzpilot_tools::engines::afl::TargetOptions;
use fuzzpilot_tools::fleet::{self, Ending, Start};
use fuzzpilot_tools::library::Library;
use fuzzpilot_tools::pipeline::{self, Outcome, Summary};
use fuzzpilot_tools::{Context, Event, report, triage};
use std::collections::BTreeSet;
use std::path::{Path, PathBuf};
use std::sync::{Arc, Mutex};
use std::thread;
use std::time::Duration;

/// Ends a campaign whose test has gone wrong.
const TIME_LIMIT: Duration = Duration::from_secs(120);

fn workspace_with_target() -> Workspace {
    let workspace = Workspace::new();
    workspace.install(Fixture::Letters.path(), "target");
    workspace
}

/// A caller with the workspace's environment, which is not this process's.
fn context_in(workspace: &Workspace, listener: impl Fn(Event) + Send + Sync + 'static) -> Context {
    let mut command = workspace.command("afl-fuzz");
    command.env("FUZZPILOT_LIBRARY", library());
    let variables = command.get_envs();
    Context {
        environment: variables
            .filter_map(|(name, value)| Some((name.into(), value?.into())))
            .collect(),
        cancel: Cancel::default(),
        listener: Arc::new(listener),
    }
}

/// Fuzzes, and goes on to triage, the corpus, coverage and the report.
fn fuzz(workspace: &Workspace, end_fuzzing: Cancel, context: &Context) -> Summary {
    let request = pipeline::Request {
        fleet: fleet::Request {
            output: workspace.path("out"),
            target: TargetOptions {
                input: Some(workspace.path("seeds")),
                afl: vec!["-t 1000".into()],
                command: vec![workspace.path("target").display().to_string()],
                ..TargetOptions::default()
            },
            jobs: None,
            time: Some(TIME_LIMIT),
            until_plateau: None,
            start: Start::Refuse,
            library: Library::find(&context.environment, || panic!("the variable is set")).unwrap(),
        },
        has_triage: true,
        end_fuzzing,
        slurm: None,
        is_dry_run: false,
    };
    match pipeline::run(&request, context).unwrap() {
        Outcome::Finished(summary) => *summary,
        _ => panic!("the campaign did not run"),
    }
}

fn has_crash(out: &Path) -> bool {
    let names = fuzzpilot_test_support::file_names_or_empty(&out.join("default/crashes"));
    names.iter().any(|name| name.starts_with("id"))
}

#[test]
fn two_campaigns_run_at_once_and_cancelling_one_leaves_the_other() {
    let (finished, cancelled) = (workspace_with_target(), workspace_with_target());
    // The folders that each listener has heard of, and the tasks whose progress the first has.
    let heard: Arc<Mutex<[BTreeSet<PathBuf>; 2]>> = Arc::default();
    let tasks: Arc<Mutex<BTreeSet<String>>> = Arc::default();
    let (cancel, second_has_ended) = (Cancel::default(), Cancel::default());

    let first_cancel = Cancel::default();
    let end_fuzzing = first_cancel.child();
    let mut first = context_in(&finished, {
        let (heard, tasks) = (heard.clone(), tasks.clone());
        let (end_fuzzing, second_has_ended) = (end_fuzzing.clone(), second_has_ended.clone());
        move |event| match event {
            Event::Fuzzing(state) if state.fuzzing == 1 => {
                heard.lock().unwrap()[0].insert(state.folder.into());
                if second_has_ended.is_cancelled() && has_crash(state.folder) {
                    end_fuzzing.cancel();
                }
            }
            Event::Progress { task, .. } => drop(tasks.lock().unwrap().insert(task.into())),
            _ => {}
        }
    });
    first.cancel = first_cancel;
    let mut second = context_in(&cancelled, {
        let (heard, cancel) = (heard.clone(), cancel.clone());
        move |event| {
            if let Event::Fuzzing(state) = event
                && state.fuzzing == 1
            {
                let mut heard = heard.lock().unwrap();
                heard[1].insert(state.folder.into());
                if !heard[0].is_empty() {
                    cancel.cancel();
                }
            }
        }
    });
    second.cancel = cancel;

    let (whole, cut_short) = thread::scope(|scope| {
        let whole = scope.spawn(|| fuzz(&finished, end_fuzzing, &first));
        let cut_short = fuzz(&cancelled, second.cancel.child(), &second);
        second_has_ended.cancel();
        (whole.join().unwrap(), cut_short)
    });

    let own_folders = [&finished, &cancelled].map(|place| BTreeSet::from([place.path("out")]));
    assert_eq!(*heard.lock().unwrap(), own_folders);
    assert!(!tasks.lock().unwrap().is_empty());

    assert!(whole.run.ended_by == Ending::Interrupt);
    let results = whole.results.unwrap();
    assert_eq!(results.failed_steps, [""; 0]);
    let bugs = results.findings.unwrap().bugs;
    let abort = bugs
        .iter()
        .find(|bug| bug.title.contains("SIGABRT"))
        .unwrap();
    assert_holds(&finished.read("out/report.md"), &[&abort.id]);
    assert!(!finished.list("out/corpus").is_empty());

    // The cancelled one has skipped its triage, and still has a report.
    assert!(cut_short.run.ended_by == Ending::Interrupt);
    assert!(cut_short.results.unwrap().findings.is_none());
    assert_holds(&cancelled.read("out/report.md"), &["Edges"]);
    for workspace in [&finished, &cancelled] {
        let folder = workspace.path("").display().to_string();
        let mut lines = processes::all()
            .into_iter()
            .filter_map(processes::command_line);
        assert_eq!(lines.find(|line| line.contains(&folder)), None);
    }
}

#[test]
fn a_triage_cancelled_from_its_progress_goes_on_where_it_stopped() {
    let workspace = workspace_with_target();
    succeed_in_fuzzing(&workspace);
    for number in 0..20 {
        workspace.write(
            &format!("out/default/crashes/id:9000{number:02}"),
            format!("!{number}"),
        );
    }
    let request = triage::Request {
        jobs: Some(1),
        ..triage::Request::of(&workspace.path("out"))
    };
    let cancel = Cancel::default();
    let mut impatient = context_in(&workspace, {
        let cancel = cancel.clone();
        move |event| {
            if matches!(event, Event::Progress { task, done: 1.., .. } if task.contains("eplay")) {
                cancel.cancel();
            }
        }
    });
    impatient.cancel = cancel;
    let part = triage::run(&request, &impatient).unwrap();
    assert!(part.pending_inputs > 0);

    let patient = context_in(&workspace, |_| ());
    let whole = triage::run(&request, &patient).unwrap();
    assert_eq!(
        (whole.pending_inputs, whole.new_inputs),
        (0, part.pending_inputs)
    );
    let abort = whole
        .bugs
        .iter()
        .find(|bug| bug.inputs.len() >= 20)
        .unwrap();
    let request = report::Request {
        folder: request.folder,
        output: None,
    };
    report::run(&request, &patient).unwrap();
    assert_holds(&workspace.read("out/report.html"), &[&abort.id]);
}

fn succeed_in_fuzzing(workspace: &Workspace) {
    let line = format!(
        "-i seeds -o out -E 1 -- {}",
        workspace.path("target").display()
    );
    fuzzpilot_test_support::succeed(&mut workspace.plain_afl_fuzz(&line));
}
