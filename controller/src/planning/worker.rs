//! The thread that holds the rounds. It waits for models and children, so that nothing else has to.

use super::agents::Agents;
use super::board::Board;
use super::proposal::{self, Proposal};
use crate::batches::Batch;
use crate::campaign::Campaign;
use crate::link::Shared;
use crate::trials::{self, Contest, Launcher, TrialError, snapshot};
use crossbeam_channel::{Receiver, Sender};
use fuzzpilot_campaign::afl::folder::FOLDER_NAME;
use fuzzpilot_campaign::afl::inputs::Kind;
use fuzzpilot_campaign::afl::queue::{self, Entry};
use fuzzpilot_campaign::record::memory::{Memo, MemoKind};
use fuzzpilot_campaign::record::{Decision, Outcome, TrialResult};
use fuzzpilot_engine::recipe::Recipe;
use parking_lot::Mutex;
use std::panic::{self, AssertUnwindSafe};
use std::path::PathBuf;
use std::sync::Arc;
use std::time::Duration;
use std::{io, thread};

pub(super) enum Occasion {
    StartUp,
    /// Proposals go live on probation.
    WithoutTrials,
    WithTrials(Box<TrialSetup>),
}

pub(super) struct TrialSetup {
    pub launcher: Launcher,
    /// The fuzzing time of each arm.
    pub budget: Duration,
    pub live_playbook: Vec<u32>,
    /// Otherwise only a model's proposals are tried, and the rules' go on probation.
    pub includes_rules: bool,
}

pub(super) enum News {
    Decided(Box<Decision>),
    Probation(Box<Recipe>),
    /// An arm's result, with its recipe and what to remember of it unless it was the control.
    Tried(TrialResult, Option<Box<(Recipe, Memo)>>),
    RoundEnded,
}

/// The control thread's handle.
pub(super) struct Worker {
    rounds: Sender<(Board, Occasion)>,
    pub news: Receiver<News>,
    /// Held while there are children, whose end is worth waiting for. A model's reply is not.
    has_children: Arc<Mutex<()>>,
}

impl Worker {
    pub fn start(
        campaign: Arc<Campaign>,
        instance: PathBuf,
        shared: Arc<Shared>,
    ) -> io::Result<Self> {
        let (rounds, inbox) = crossbeam_channel::unbounded::<(Board, Occasion)>();
        let (outbox, news) = crossbeam_channel::unbounded();
        let has_children = Arc::default();
        let rounds_side = Rounds {
            campaign,
            instance,
            shared,
            outbox,
            has_children: Arc::clone(&has_children),
        };
        let work = move || {
            let serve = AssertUnwindSafe(|| rounds_side.serve(&inbox));
            if let Err(panic) = panic::catch_unwind(serve) {
                let notices = &rounds_side.shared.notices;
                notices.say_panicked("planning", &*panic, "fuzzing goes on without it");
            }
        };
        let thread = thread::Builder::new().name("fuzzpilot-plan".to_owned());
        thread.spawn(work)?;
        Ok(Self {
            rounds,
            news,
            has_children,
        })
    }

    pub fn hold_round(&self, board: Board, occasion: Occasion) {
        let _ = self.rounds.send((board, occasion));
    }

    /// After [`Shared::cancel`] is set.
    pub fn wait_for_children(&self, deadline: Duration) {
        drop(self.has_children.try_lock_for(deadline));
    }
}

struct Rounds {
    campaign: Arc<Campaign>,
    instance: PathBuf,
    shared: Arc<Shared>,
    outbox: Sender<News>,
    has_children: Arc<Mutex<()>>,
}

impl Rounds {
    fn serve(&self, inbox: &Receiver<(Board, Occasion)>) {
        let mut agents =
            Agents::for_instance(&self.campaign, &self.instance).unwrap_or_else(|cause| {
                self.say(&format!("no model is asked: {cause}; the rules plan alone"));
                Agents::without_model(&self.campaign)
            });
        for (board, occasion) in inbox {
            self.hold(&mut agents, board, occasion);
            self.tell(News::RoundEnded);
        }
    }

    fn hold(&self, agents: &mut Agents, mut board: Board, occasion: Occasion) {
        let cancel = &self.shared.cancel;
        let entries = queue::list(&self.instance.join("queue"), Kind::Saved);
        board.add_samples(&entries);
        board.add_blockers(&self.campaign, &self.instance);
        let is_start_up = matches!(occasion, Occasion::StartUp);
        if agents.has_model() {
            board.add_source(&self.campaign, &entries, cancel);
        }
        // Ghidra takes minutes, and the start-up round is worth most when it is early.
        if !is_start_up {
            let _children = self.has_children.lock();
            if let Err(cause) = board.add_decompiled(&self.campaign, &self.home(), cancel) {
                self.say(&format!("planning goes on without Ghidra: {cause}"));
            }
        }
        let gets_trial = |is_by_rule: bool| match &occasion {
            Occasion::WithTrials(setup) => setup.includes_rules || !is_by_rule,
            _ => false,
        };
        let mut hear = |decision: Decision| {
            let untried = (decision.recipe.clone()).filter(|_| !gets_trial(decision.is_by_rule()));
            self.tell(News::Decided(Box::new(decision)));
            if let Some(recipe) = untried {
                self.tell(News::Probation(Box::new(recipe)));
            }
        };
        let count = self.campaign.config.trials.candidates;
        let mut proposals = match is_start_up {
            true => agents.plan_start_up(&mut board, cancel, &mut hear),
            false => agents.plan(&mut board, count, cancel, &mut hear),
        };
        proposals.retain(|proposal| gets_trial(proposal.is_by_rule));
        if let Occasion::WithTrials(setup) = &occasion
            && !proposals.is_empty()
        {
            match self.try_out(proposals, &mut board, entries, setup) {
                Ok(()) => agents.analyse(&mut board, cancel, &mut hear),
                Err(TrialError::Stopped) => {}
                Err(cause) => self.say(&format!("no trials were run: {cause}")),
            }
        }
    }

    fn try_out(
        &self,
        proposals: Vec<Proposal>,
        board: &mut Board,
        entries: Vec<Entry>,
        setup: &TrialSetup,
    ) -> Result<(), TrialError> {
        let _children = self.has_children.lock();
        let (config, coverage) = (&self.campaign.config, &self.shared.coverage);
        let candidates: Vec<Recipe> = proposals.into_iter().map(|one| one.recipe).collect();
        let shown = Vec::from_iter(board.samples.iter().filter_map(|sample| sample.id));
        let speed =
            (board.telemetry.as_ref()).map(|now| now.execs_done as f64 / now.elapsed.as_secs_f64());
        let contest = Contest {
            launcher: &setup.launcher,
            home: &self.home(),
            snapshot: &snapshot::choose(entries, &coverage.edges_held(), &shown, speed),
            live_playbook: &setup.live_playbook,
            candidates: &candidates,
            budget: setup.budget,
            parallel: config.trials.parallel,
            uses_dictionaries: !config.mutation_enabled,
            reached: &|| coverage.snapshot(),
        };
        let verdict = contest.run(&self.shared.cancel, &mut |_, _| {})?;
        for result in &verdict.results {
            let inputs = trials::inputs_of(&result.instance);
            if !inputs.is_empty() {
                let batch = Batch::import(&result.recipe, inputs);
                self.shared.batches.lock().push(batch);
            }
            let recipe = result.candidate.map(|place| &candidates[place]);
            let judged = recipe.map(|recipe| (recipe.clone(), memo_of(result, recipe)));
            if result.outcome == Outcome::Won {
                board.live_recipes.push(result.recipe.clone());
            }
            if let Some((_, memo)) = &judged {
                board.memory.push(memo.clone());
            }
            self.tell(News::Tried(result.clone(), judged.map(Box::new)));
        }
        Ok(())
    }

    fn home(&self) -> PathBuf {
        self.instance.join(FOLDER_NAME)
    }

    fn tell(&self, news: News) {
        let _ = self.outbox.send(news);
    }

    fn say(&self, message: &str) {
        self.shared.notices.say(message);
    }
}

fn memo_of(result: &TrialResult, recipe: &Recipe) -> Memo {
    let kind = match result.outcome {
        Outcome::Won => MemoKind::Promoted,
        Outcome::Failed => MemoKind::Untried,
        _ => MemoKind::Lost,
    };
    let (new_edges, execs, outline) = (result.new_edges, result.execs, proposal::outline(recipe));
    let text = format!("{new_edges} new edges in a trial of {execs} executions; {outline}");
    Memo::new(kind, &recipe.name, text)
}
