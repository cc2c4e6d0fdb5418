//! Runs the target in gdb: for a signal that the probe missed, for a hang, and for a report.

use super::{Frame, Symbolizer};
use crate::exec::{Ending, FRAME_MARK, Limits, Runner};
use anyhow::{Context as _, Result};
use fuzzpilot_base::cancel::Cancel;
use fuzzpilot_base::files::read_head;
use fuzzpilot_base::process::{self, Capture, Child};
use rustix::process::Signal;
use std::ffi::OsStr;
use std::fs;
use std::time::{Duration, Instant};

/// For gdb to read a large program's symbols.
const MAX_START_TIME: Duration = Duration::from_secs(60);
const OWN_MEMORY_MB: u64 = 4096;
/// A function that has not returned in this time holds the endless loop.
const RETURN_TIME: Duration = Duration::from_millis(500);
const MAX_LOG_BYTES: u64 = 4 << 20;

/// gdb's own output goes to a file, where the target's cannot mix with it. `dump` ends with
/// the file closed, so that it is whole if gdb is killed.
const PROLOGUE: &str = r#"
set disable-randomization off
set logging redirect on
set print elements 32
handle all nostop noprint pass
handle SIGSEGV SIGBUS SIGILL SIGFPE SIGABRT SIGSYS stop print
define dump
  set logging on
  echo @dump\n
  frame apply 200 -q -s printf "@frame %lx %lx\n", $pc, $sp
  echo @end\n
  set logging off
end
starti
set logging on
echo @started\n
set logging off
continue
set logging on
printf "@signal %d %d %lx %lx\n", $_siginfo.si_signo, $_siginfo.si_code, $_siginfo._sifields._sigfault.si_addr, $sp
info proc mappings
set logging off
"#;
/// Comes before the prologue. The stop shows as a SIGTRAP.
const STOP_AT_EXIT: &str = "catch syscall exit_group";
const ON_SIGNAL: &str = "dump\n";
const ON_HANG: &str = "while 1\n  dump\n  finish\nend\n";
const BACKTRACE: &str = "set logging on\necho @backtrace\\n\nbacktrace 16\nset logging off\n";

/// A report in the probe's form; empty if no signal came.
pub fn signal_report(
    runner: &mut Runner,
    input: &[u8],
    stops_at_exit: bool,
    cancel: &Cancel,
) -> Result<String> {
    let first = if stops_at_exit { STOP_AT_EXIT } else { "" };
    let (log, _) = debug(runner, input, &[first, PROLOGUE, ON_SIGNAL], cancel)?;
    let header = log.lines().find(|line| line.starts_with("@signal "));
    let (mut lines, _) = frame_lines(&log, dumps(&log).next().unwrap_or_default());
    lines.splice(..0, header.map(String::from));
    Ok(lines.join("\n"))
}

/// The stack of the function that does not return, wherever the target is when it is stopped.
pub fn hang_stack(
    runner: &mut Runner,
    input: &[u8],
    symbolizer: &Symbolizer,
    cancel: &Cancel,
) -> Result<Vec<Frame>> {
    let (log, has_ended) = debug(runner, input, &[PROLOGUE, ON_HANG], cancel)?;
    let dump = match has_ended {
        true => dumps(&log).next(),
        false => dumps(&log).last(),
    };
    let (lines, top_frames) = frame_lines(&log, dump.unwrap_or_default());
    let lines = || lines.iter().map(String::as_str);
    // gdb has stepped out of the inlined functions that it no longer lists.
    let left = (symbolizer.stack(lines().take(1))?.len()).saturating_sub(top_frames);
    Ok(symbolizer.stack(lines())?.split_off(left))
}

/// gdb's own backtrace of a fatal signal, with the values of arguments.
pub fn backtrace(runner: &mut Runner, input: &[u8], cancel: &Cancel) -> Result<Option<String>> {
    let (log, _) = debug(runner, input, &[PROLOGUE, BACKTRACE], cancel)?;
    let (_, trace) = log.split_once("@backtrace\n").unwrap_or_default();
    let frames: Vec<&str> = trace.lines().filter(|line| line.starts_with('#')).collect();
    Ok((!frames.is_empty()).then(|| frames.join("\n")))
}

/// gdb's log, and whether gdb ended by itself. A target that outlasts its time is stopped.
fn debug(
    runner: &mut Runner,
    input: &[u8],
    commands: &[&str],
    cancel: &Cancel,
) -> Result<(String, bool)> {
    let [script, log] = ["gdb.script", "gdb.log"].map(|name| runner.scratch.path(name));
    fs::write(&script, commands.concat())?;
    fs::write(&log, "")?;
    let read_log = || {
        String::from_utf8_lossy(&read_head(&log, MAX_LOG_BYTES).unwrap_or_default()).into_owned()
    };
    let (target, mut environment) = (&runner.target, runner.environment.clone());
    environment.remove(OsStr::new("DEBUGINFOD_URLS"));
    // gdb starts the target through this, and quotes the arguments for sh.
    environment.insert("SHELL".into(), "/bin/sh".into());
    let preloaded = environment.remove(OsStr::new("LD_PRELOAD"));
    let mut gdb = process::command("gdb", &environment);
    gdb.args(["-nx", "-batch", "-iex", "set auto-load off"]);
    // The C library's debug information would take most of the time.
    gdb.args(["-iex", "set debug-file-directory", "-iex"]);
    gdb.arg(format!("set logging file {}", log.display()));
    if let Some(libraries) = preloaded {
        let setting = format!("set environment LD_PRELOAD={}", libraries.display());
        gdb.arg("-iex").arg(setting);
    }
    gdb.arg("-x").arg(&script).arg("--args");
    // gdb follows an exec, but cannot start a script.
    let is_script = read_head(&target.path, 2).is_some_and(|start| start == b"#!");
    gdb.args(is_script.then_some("env"));
    gdb.args(target.words(&runner.scratch.input));
    gdb.current_dir(&runner.scratch.working_folder);

    let mut child = Child::spawn_quickly(gdb.stdin(runner.place(input)?), Capture::Nothing)
        .context("cannot run gdb, which is needed for hangs and for bare signals")?;

    let within = |time: Duration| Limits {
        time,
        memory_mb: runner.limits.memory_mb.saturating_add(OWN_MEMORY_MB),
    };
    let (began, mut ending) = (Instant::now(), Ending::TimedOut);
    while ending == Ending::TimedOut && read_log().is_empty() && began.elapsed() < MAX_START_TIME {
        ending = within(Duration::ZERO).wait_for(&mut child, cancel)?;
    }
    if ending == Ending::TimedOut {
        ending = within(runner.time_allowed()).wait_for(&mut child, cancel)?;
    }
    if ending == Ending::TimedOut {
        child.signal(Signal::INT);
        let (stopped, mut seen) = (Instant::now(), 0);
        while ending == Ending::TimedOut && stopped.elapsed() < MAX_START_TIME / 6 {
            ending = within(RETURN_TIME).wait_for(&mut child, cancel)?;
            let count = dumps(&read_log()).count();
            if count > 0 && count == std::mem::replace(&mut seen, count) {
                break;
            }
        }
    }
    drop(child);
    runner.scratch.take_log()?;
    Ok((read_log(), ending != Ending::TimedOut))
}

fn dumps(log: &str) -> impl Iterator<Item = &str> {
    (log.split("@dump\n").skip(1)).filter_map(|rest| Some(rest.split_once("@end\n")?.0))
}

/// The frames as a sanitizer would print them, and how many gdb lists at the first address.
fn frame_lines(log: &str, dump: &str) -> (Vec<String>, usize) {
    let number = |text: &str| u64::from_str_radix(text.trim_start_matches("0x"), 16).ok();
    let frame = |line: &str| {
        let (pc, sp) = line.strip_prefix("@frame ")?.split_once(' ')?;
        number(pc).zip(number(sp))
    };
    let mut frames: Vec<(u64, u64)> = dump.lines().filter_map(frame).collect();
    let top_frames = frames.iter().take_while(|&at| *at == frames[0]).count();
    // An inlined function has its caller's address and stack pointer.
    frames.dedup();
    let mappings: Vec<(u64, u64, &str)> = (log.lines())
        .filter_map(|line| {
            let mut words = line.split_whitespace().map(number);
            Some((words.next()??, words.next()??, &line[line.find('/')?..]))
        })
        .collect();
    let line = |(index, &(pc, _)): (usize, &(u64, u64))| {
        let pc = pc.checked_sub((index > 0).into())?;
        let &(.., module) = (mappings.iter()).find(|(from, to, _)| (from..to).contains(&&pc))?;
        let &(start, ..) = mappings.iter().find(|(.., path)| *path == module)?;
        let offset = if is_relocated(module) { pc - start } else { pc };
        let place = format!("({module}+{offset:#x})");
        Some(format!("    #{index} {pc:#x} {place}{FRAME_MARK}"))
    };
    let lines = frames.iter().enumerate().filter_map(line).collect();
    (lines, top_frames)
}

fn is_relocated(module: &str) -> bool {
    /// `ET_DYN` in the header's `e_type`.
    const SHARED: (usize, u8) = (16, 3);
    read_head(module.as_ref(), 17).is_some_and(|header| header.get(SHARED.0) == Some(&SHARED.1))
}
