//! The control thread: its start, its loop and its end.

use crate::arena_file::ArenaFile;
use crate::campaign::Campaign;
use crate::link::{CHANNEL_CAPACITY, Report, Shared};
use crate::live::Live;
use crate::periodic_tasks::PeriodicTasks;
use crossbeam_channel::{Receiver, RecvTimeoutError, Sender};
use fuzzpilot_base::process;
use fuzzpilot_campaign::record::{self, Record, privacy};
use fuzzpilot_engine::arena::{ArenaError, Reader, Writer};
use std::panic::{self, AssertUnwindSafe};
use std::sync::Arc;
use std::sync::atomic::Ordering::Relaxed;
use std::thread::{self, JoinHandle};
use std::time::Duration;

const TICK: Duration = Duration::from_millis(200);
/// While the binary is mined, so that its words go live as soon as they are known.
const EAGER_TICK: Duration = Duration::from_millis(25);
/// How long the end of a campaign waits for the record to be written.
const STOP_DEADLINE: Duration = Duration::from_millis(1200);

/// The hooks' handle on the control thread.
pub(crate) struct Controller {
    shared: Arc<Shared>,
    reports: Sender<Report>,
    thread: JoinHandle<()>,
    /// Disconnects when the thread ends.
    ended: Receiver<()>,
}

impl Controller {
    /// Starts the thread, which stays parked until [`Shared::started`] is set.
    pub fn start(campaign: Campaign, shared: Arc<Shared>) -> Result<(Self, Reader), ArenaError> {
        let arena = Writer::anonymous()?;
        let file = prepare_folder(&campaign, &arena, &shared);
        let reader = arena.reader();
        record::initialize_sqlite();
        let (reports, inbox) = crossbeam_channel::bounded(CHANNEL_CAPACITY);
        let (alive, ended) = crossbeam_channel::bounded(0);
        let (campaign, thread_shared) = (Arc::new(campaign), Arc::clone(&shared));
        let thread = process::spawn_without_signals("fuzzpilot", move || {
            let _alive = alive;
            let work = || run(&campaign, arena, file, &thread_shared, &inbox);
            if let Err(panic) = panic::catch_unwind(AssertUnwindSafe(work)) {
                let outcome = "fuzzing goes on with the last good recipes";
                let notices = &thread_shared.notices;
                notices.say_panicked("the control thread", &*panic, outcome);
            }
        })?;
        let controller = Self {
            shared,
            reports,
            thread,
            ended,
        };
        Ok((controller, reader))
    }

    pub fn wake(&self) {
        self.thread.thread().unpark();
    }

    pub fn report(&self, report: Report) {
        let _ = self.reports.try_send(report);
    }

    /// A thread stuck on a stalled disk is left behind: the library is never unloaded.
    pub fn stop(self) {
        self.shared.cancel.cancel();
        self.wake();
        if self.ended.recv_timeout(STOP_DEADLINE) == Err(RecvTimeoutError::Disconnected) {
            let _ = self.thread.join();
        }
    }
}

/// The arena's file, if there is a campaign's folder and it can be written to.
fn prepare_folder(campaign: &Campaign, arena: &Writer, shared: &Shared) -> Option<ArenaFile> {
    let (instance, folder) = campaign.instance.as_deref().zip(campaign.folder())?;
    let prepare = || {
        std::fs::create_dir_all(&folder)?;
        privacy::mark(instance, campaign.config.model.is_private)?;
        // Later commands need this even if the control thread never gets to add the surroundings.
        campaign.target.save(instance)?;
        ArenaFile::create(&folder, arena.reader())
    };
    let outcome = "fuzzing goes on, but the record may be incomplete and nothing can attach";
    let tell = |cause: &ArenaError| {
        let message = format!("cannot write to {}: {cause}; {outcome}", folder.display());
        shared.notices.say(&message);
    };
    prepare().inspect_err(tell).ok()
}

fn run(
    campaign: &Arc<Campaign>,
    arena: Writer,
    arena_file: Option<ArenaFile>,
    shared: &Arc<Shared>,
    inbox: &Receiver<Report>,
) {
    // `afl_custom_fuzz` may set the flag but cannot wake us, as that is a system call.
    while !shared.started.load(Relaxed) {
        if shared.cancel.is_cancelled() {
            return;
        }
        thread::park_timeout(EAGER_TICK);
    }
    if campaign.is_in_afl_fuzz() && !campaign.has_switch("AFL_NO_AFFINITY") {
        process::allow_every_core();
    }
    let is_folder_usable = arena_file.is_some();
    let record = campaign.folder().map(|folder| {
        let shared = Arc::clone(shared);
        // The user has heard about an unusable folder already.
        let warn = move |message: String| {
            if is_folder_usable {
                shared.notices.say(&message)
            }
        };
        Record::open(&folder, campaign.is_resumed, Box::new(warn))
    });
    let is_muted = !campaign.config.mutation_enabled;
    let live = Live::new(arena, record, Arc::clone(shared), is_muted);
    let mut tasks = PeriodicTasks::new(campaign, live, arena_file, shared);
    loop {
        let is_last = shared.cancel.is_cancelled();
        for report in inbox.try_iter().take(CHANNEL_CAPACITY) {
            tasks.take(report);
        }
        if is_last {
            return tasks.finish();
        }
        tasks.update();
        #[cfg(debug_assertions)]
        assert!(!campaign.asks_for_panic("control"), "asked for by a test");
        thread::park_timeout(if tasks.is_mining() { EAGER_TICK } else { TICK });
    }
}
