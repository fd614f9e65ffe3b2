//! The limits that hold for a run and all its subagents together. It starts no subagent.

use std::sync::{
    Arc, OnceLock,
    atomic::{AtomicU32, Ordering::Relaxed},
};

use agentd_agent::{Carried, Hook, Run, Selection, Stop, Tool, Verdict};
use agentd_llm::Model;
use agentd_protocol::{AssistantMessage, Message, Outcome, ToolCall};
use async_trait::async_trait;
use parking_lot::Mutex;

use super::Settings;
use crate::{
    TurnLimit,
    budget::{Budget, Reservation},
};

/// What a run and all its subagents share.
#[derive(Default)]
pub struct Tree {
    pub(super) settings: Settings,
    started: AtomicU32,
    turns: AtomicU32,
    turn_limit: OnceLock<Arc<TurnLimit>>,
    budget: OnceLock<Arc<Budget>>,
}

/// The hook that holds one subagent to its tree's limits.
pub struct SubagentLimits {
    tree: Arc<Tree>,
    selection: Selection,
    /// Whether `subagents.maxTurns` holds for it, as it does not for an attempt.
    counts_turns: bool,
    /// Held from before a turn's compaction and request until its tools run, as they may be
    /// subagents that need the budget in turn.
    reservation: Mutex<Option<Reservation>>,
}

impl Tree {
    pub fn new(settings: Settings) -> Self {
        Self { settings, ..Self::default() }
    }

    /// Makes the root's limits those of the whole tree, and returns them as the root's hooks.
    pub fn share(
        self: &Arc<Self>,
        turns: Option<TurnLimit>,
        budget: Option<Budget>,
    ) -> Vec<Arc<dyn Hook>> {
        let mut hooks: Vec<Arc<dyn Hook>> = vec![self.clone()];
        if let Some(turns) = turns {
            hooks.push(self.turn_limit.get_or_init(|| Arc::new(turns)).clone());
        }
        if let Some(budget) = budget {
            hooks.push(self.budget.get_or_init(|| Arc::new(budget)).clone());
        }
        hooks
    }

    /// For a root that has no turns of its own, ahead of its first subagent.
    pub async fn begin(&self, root: &Run) -> Result<(), Stop> {
        let Some(budget) = self.budget.get() else { return Ok(()) };
        budget.before_run(root).await?;
        budget.before_turn(root).await
    }

    /// For a request that the root can do without. It is refused unless the budget has room for its input.
    pub async fn afford(&self, root: &Run, model: &Model, input_tokens: u64) -> Result<(), Stop> {
        match self.budget.get() {
            Some(budget) => budget.afford(root, model, input_tokens).await,
            None => Ok(()),
        }
    }

    pub(super) fn admit(&self, run: &Run, count: u32) -> Result<(), String> {
        let Settings { max_depth, max_started, max_turns, .. } = self.settings;
        if std::iter::successors(Some(run), |run| run.parent.as_deref()).count()
            > max_depth as usize
        {
            return Err(format!(
                "Subagents can be only {max_depth} level(s) deep. Do this yourself."
            ));
        }
        let has_turns = self.turns.load(Relaxed) < max_turns;
        let taken = self.started.try_update(Relaxed, Relaxed, |started| {
            Some(started + count).filter(|&sum| has_turns && sum <= max_started)
        });
        taken.map(drop).map_err(|_| format!("One run may have {max_started} subagents, with {max_turns} turns in all. Do this yourself."))
    }
}

/// As a hook of the root, it only keeps its counts through a restart.
#[async_trait]
impl Hook for Tree {
    fn carry(&self, state: &mut Carried) {
        state.put("subagents", &(&self.started, &self.turns));
    }

    async fn resume(&self, _: &Run, state: &Carried) -> Result<(), Stop> {
        let (started, turns) = state.get("subagents")?;
        self.started.store(started, Relaxed);
        self.turns.store(turns, Relaxed);
        Ok(())
    }
}

impl SubagentLimits {
    pub fn new(tree: Arc<Tree>, selection: Selection, counts_turns: bool) -> Self {
        Self { tree, selection, counts_turns, reservation: Mutex::default() }
    }

    async fn reserve(&self, run: &Run) -> Result<(), Stop> {
        let Some(budget) = self.tree.budget.get() else { return Ok(()) };
        // Otherwise it could wait for itself.
        self.release();
        let input_tokens = run.host.context().await?.size().at_most();
        let reservation = budget.reserve(run.root(), &self.selection.model(), input_tokens).await?;
        *self.reservation.lock() = Some(reservation);
        Ok(())
    }

    fn release(&self) {
        *self.reservation.lock() = None;
    }
}

#[async_trait]
impl Hook for SubagentLimits {
    async fn before_turn(&self, run: &Run) -> Result<(), Stop> {
        let limit = self.tree.settings.max_turns;
        if self.counts_turns && self.tree.turns.fetch_add(1, Relaxed) >= limit {
            return Err(Stop {
                outcome: Outcome::Limit,
                reason: format!("the subagents have had their {limit} turns (subagents.maxTurns)"),
            });
        }
        if let Some(turn_limit) = self.tree.turn_limit.get() {
            turn_limit.before_turn(run.root()).await?;
        }
        self.reserve(run).await
    }

    async fn before_request(&self, run: &Run, _: &mut Vec<Arc<Message>>) -> Result<(), Stop> {
        self.reserve(run).await
    }

    fn after_response(&self, run: &Run, reply: &mut AssistantMessage) {
        if let Some(budget) = self.tree.budget.get() {
            budget.after_response(run.root(), reply);
        }
    }

    async fn before_tool(&self, _: &Run, _: &dyn Tool, _: &mut ToolCall) -> Verdict {
        self.release();
        Verdict::Allow
    }

    async fn after_run(&self, _: &Run) {
        self.release();
    }
}
