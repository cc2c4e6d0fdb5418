//! Holds a round of planning: asks the roles in turn, and lets the rules fill the gaps.

use super::board::Board;
use super::ledger::Ledger;
use super::proposal::{self, Proposal, Reply};
use super::roles::{self, Role};
use super::{prompt, rules};
use crate::campaign::Campaign;
use crate::model::{Gateway, ModelError, Question};
use fuzzpilot_base::cancel::Cancel;
use fuzzpilot_campaign::config::{Ablation, ModelSettings};
use fuzzpilot_campaign::record::{Decision, Source, Usage, privacy, spending};
use fuzzpilot_engine::recipe::Recipe;
use std::path::Path;

/// Start-up proposals have no trial, so only the two roles that bring new material are asked.
const START_UP_ROLES: [&Role; 2] = [&roles::FORMAT, &roles::DICTIONARY];
const START_UP_RULES: [&Role; 3] = [&roles::DICTIONARY, &roles::COMPARISON, &roles::COVERAGE];
/// A model's error may quote its whole reply.
const MAX_ERROR_CHARS: usize = 400;

/// Makes the proposals of each round, by asking the model or applying the rules.
pub struct Agents {
    gateway: Option<Gateway>,
    settings: ModelSettings,
    /// `Some` inside a running campaign.
    ledger: Option<Ledger>,
    is_random: bool,
    /// The model cannot be asked: for this round after an outage, or for good once it is spent.
    is_model_out: bool,
    is_model_spent: bool,
    /// The round's proposals so far. The analysis may leave one for the next round.
    proposals: Vec<Proposal>,
}

/// Hears of each decision as soon as it is made.
type Listener<'a> = &'a mut dyn FnMut(Decision);

impl Agents {
    /// `spent` is what earlier runs of the campaign used of the model's budget.
    pub fn new(campaign: &Campaign, spent: Usage) -> Result<Self, ModelError> {
        let (settings, key) = (&campaign.config.model, campaign.api_key()?);
        Ok(Self {
            gateway: Gateway::new(settings, key, &campaign.environment, spent)?,
            ..Self::without_model(campaign)
        })
    }

    /// For the instance that plans, which has the budget and the privacy of all instances.
    pub(super) fn for_instance(campaign: &Campaign, instance: &Path) -> Result<Self, ModelError> {
        Ok(Self {
            ledger: Some(Ledger::open(instance)),
            ..Self::new(campaign, spending::of_campaign(instance))?
        })
    }

    pub(super) fn without_model(campaign: &Campaign) -> Self {
        Self {
            gateway: None,
            settings: campaign.config.model.clone(),
            ledger: None,
            is_random: campaign.config.ablation == Ablation::RandomRecipe,
            is_model_out: false,
            is_model_spent: false,
            proposals: Vec::new(),
        }
    }

    pub fn has_model(&self) -> bool {
        self.gateway.is_some() && !self.is_model_spent
    }

    pub fn plan_start_up(
        &mut self,
        board: &mut Board,
        cancel: &Cancel,
        hear: Listener<'_>,
    ) -> Vec<Proposal> {
        self.is_model_out = self.is_model_spent;
        for role in START_UP_ROLES {
            self.ask(role, board, cancel, hear);
        }
        for role in START_UP_RULES {
            self.apply_rule(role, board, hear);
        }
        std::mem::take(&mut self.proposals)
    }

    /// Up to `count` proposals. The rules fill the places that the model leaves.
    pub fn plan(
        &mut self,
        board: &mut Board,
        count: usize,
        cancel: &Cancel,
        hear: Listener<'_>,
    ) -> Vec<Proposal> {
        self.is_model_out = self.is_model_spent;
        let mut chosen = Vec::new();
        for role in [&roles::DIAGNOSIS, &roles::COORDINATOR] {
            if self.proposals.len() < count {
                chosen = self.ask(role, board, cancel, hear);
            }
        }
        if chosen.is_empty() {
            chosen.extend(rules::in_turn(board.round).take(count.saturating_sub(1).max(1)));
        }
        let mut asked = Vec::new();
        for role in chosen {
            if self.proposals.len() < count && !asked.contains(&role.name) {
                asked.push(role.name);
                self.ask(role, board, cancel, hear);
            }
        }
        for role in rules::in_order(board.round) {
            if self.proposals.len() < count {
                self.apply_rule(role, board, hear);
            }
        }
        std::mem::take(&mut self.proposals)
    }

    /// Draws a lesson from the trials, whose outcomes are the board's latest memos.
    pub(super) fn analyse(&mut self, board: &mut Board, cancel: &Cancel, hear: Listener<'_>) {
        self.ask(&roles::ANALYSIS, board, cancel, hear);
    }

    /// Asks the model, if there is one, and returns the roles that it wants asked.
    fn ask(
        &mut self,
        role: &'static Role,
        board: &mut Board,
        cancel: &Cancel,
        hear: Listener<'_>,
    ) -> Vec<&'static Role> {
        let is_out = self.is_model_out || cancel.is_cancelled();
        let Some(gateway) = self.gateway.as_mut().filter(|_| !is_out) else {
            return Vec::new();
        };
        if let Some(ledger) = self.ledger.as_ref().filter(|_| !gateway.is_replay()) {
            // A private instance may have joined since the last question.
            self.settings.is_private |= privacy::of_campaign(&ledger.instance);
            if let Err(cause) = ledger.reserve(&self.settings) {
                let mut decision = decision_by_rule(role, board);
                let cause = format!("not asked, as its cost could not be recorded: {cause}");
                note_failure(&mut decision, "unrecorded", &cause);
                hear(decision);
                self.is_model_out = true;
                return Vec::new();
            }
        }
        let room = gateway.max_prompt_tokens();
        let max_tokens = room.unwrap_or(self.settings.max_prompt_tokens) as usize;
        let user = prompt::write(role, board, max_tokens, self.settings.is_private);
        let (system, schema) = (role.system_prompt(board), role.schema());
        let question = Question {
            agent: role.name,
            system: &system,
            user: &user,
            schema: &schema,
        };
        let answer = gateway.ask(&question, cancel);
        if let Some(ledger) = &mut self.ledger {
            ledger.settle(answer.usage);
        }
        let mut decision = Decision {
            source: match gateway.is_replay() {
                true => Source::Replay,
                false => Source::Model,
            },
            latency_ms: answer.latency.as_millis() as u64,
            usage: answer.usage,
            system_prompt: Some(system),
            prompt: Some(user),
            reply: answer.text,
            ..decision_by_rule(role, board)
        };
        let mut chosen = Vec::new();
        let read = |fields| Reply::read(role, fields, &board.samples);
        match answer.object.map(read) {
            Ok(Ok(reply)) => {
                if board.diagnosis.is_empty() {
                    board.diagnosis = reply.diagnosis.clone();
                }
                (decision.diagnosis, decision.memory) = (reply.diagnosis, reply.memory);
                if let Some(recipe) = reply.recipe {
                    decision.repeats = self.duplicate_of(&recipe, board);
                    decision.recipe = self.accept(role, recipe, decision.source, board);
                }
                chosen = reply.ask;
            }
            Ok(Err(cause)) => {
                let cause = format!("the reply is not a valid recipe: {cause}");
                note_failure(&mut decision, "off_schema", &cause);
            }
            Err(ModelError::Stopped) => return Vec::new(),
            // The server has just shown how much it reads, so a shorter prompt will do.
            Err(cause @ ModelError::PromptCut(_)) if room.is_none() => {
                note_failure(&mut decision, cause.kind(), &cause.to_string());
                hear(decision);
                return self.ask(role, board, cancel, hear);
            }
            Err(cause) => {
                self.is_model_spent = cause.is_spent();
                self.is_model_out = cause.is_outage();
                note_failure(&mut decision, cause.kind(), &cause.to_string());
            }
        }
        if decision.fallback_used {
            decision.recipe = rules::apply(role, board)
                .and_then(|recipe| self.accept(role, recipe, Source::Rules, board));
        }
        hear(decision);
        chosen
    }

    fn apply_rule(&mut self, role: &'static Role, board: &Board, hear: Listener<'_>) {
        let mut recipe = rules::apply(role, board);
        if self.is_random {
            recipe = recipe.map(|recipe| rules::randomised(&recipe, "random"));
        }
        if let Some(recipe) =
            recipe.and_then(|recipe| self.accept(role, recipe, Source::Rules, board))
        {
            hear(Decision {
                recipe: Some(recipe),
                fallback_used: self.is_model_out,
                ..decision_by_rule(role, board)
            });
        }
    }

    fn duplicate_of(&self, recipe: &Recipe, board: &Board) -> Option<String> {
        let digest = proposal::digest(recipe);
        let proposed = self.proposals.iter().map(|proposal| &proposal.recipe.name);
        let mut names = proposed.chain(&board.live_recipes);
        names.find(|name| name.ends_with(&digest)).cloned()
    }

    /// Adds a proposal without its harmful words, unless one that does the same is live or proposed already.
    fn accept(
        &mut self,
        role: &Role,
        recipe: Recipe,
        source: Source,
        board: &Board,
    ) -> Option<Recipe> {
        if self.duplicate_of(&recipe, board).is_some() {
            return None;
        }
        let recipe = board.harm_filter.apply(&recipe)?;
        self.proposals.push(Proposal {
            agent: role.name,
            is_by_rule: source == Source::Rules,
            recipe: recipe.clone(),
        });
        Some(recipe)
    }
}

fn decision_by_rule(role: &Role, board: &Board) -> Decision {
    Decision {
        round: board.round,
        agent: role.name,
        source: Source::Rules,
        schema_valid: true,
        fallback_used: false,
        latency_ms: 0,
        error: None,
        error_kind: None,
        recipe: None,
        repeats: None,
        diagnosis: String::new(),
        memory: String::new(),
        usage: Usage::default(),
        system_prompt: None,
        prompt: None,
        reply: None,
    }
}

fn note_failure(decision: &mut Decision, kind: &'static str, cause: &str) {
    (decision.schema_valid, decision.fallback_used) = (false, true);
    decision.error = Some(cause.chars().take(MAX_ERROR_CHARS).collect());
    decision.error_kind = Some(kind);
}
