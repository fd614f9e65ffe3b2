//! Which run or operation has the session, and which run comes next. It starts and stores nothing.

use std::{collections::HashSet, sync::Arc};

use agentd_agent::{ActiveTools, Hook, Run, Selection};
use agentd_protocol::{
    Delivery, Error, Finding, FindingStatus, Outcome, Policy, QueuedPrompt, RunEnd,
    standstill::Work,
};
use tokio::sync::oneshot;
use tokio_util::sync::CancellationToken;

use crate::{
    factory::{Assembled, DeliversAll},
    policy::OnBehalfOf,
    run_options::RunOptions,
    view::Activity,
};

#[derive(Default)]
pub struct Runs {
    pub active: Option<ActiveRun>,
    pub operation: Option<Operation>,
    /// Ends the commands that go on beside a run or an operation, which they may outlast.
    pub cancel_commands: CancellationToken,
    /// The run for prompts that came during an operation, or when the active run was past taking them.
    pub next: Option<(String, RunOptions)>,
    /// The latest end that says something of the session's work.
    pub last: Option<RunEnd>,
    /// The options of the latest run that has ended.
    pub last_options: RunOptions,
    /// The runs that a prompt with `keepOutcome` has joined.
    pub to_record: HashSet<String>,
    /// The warnings on the configuration that were last given, which every run would otherwise repeat.
    pub warned: Vec<Finding>,
}

pub struct ActiveRun {
    pub id: String,
    pub options: RunOptions,
    pub cancel: CancellationToken,
    pub phase: Activity,
    pub takes_prompts: bool,
    /// Whether it ends with no turn if no prompt is left for the model.
    pub needs_prompt: bool,
    /// Until it is stored, nobody knows of the run.
    pub first_prompt: Option<UnstoredPrompt>,
    /// From when the run has its agent.
    pub controls: Option<RunControls>,
    /// The prompt that has joined the run, while the `input` hooks look at it.
    pub screening: Option<String>,
    /// Once it is aborted, a restart waits for its end.
    pub ending: Option<Work>,
}

/// A compaction, a move or a restore that has the session.
pub struct Operation {
    pub cancel: CancellationToken,
    /// Cancelled once it has ended.
    pub ended: CancellationToken,
    /// The id under which frontends see it, if a command began it.
    pub run_id: Option<String>,
    /// What answers its dialogs in place of a person.
    pub policy: Option<Policy>,
}

/// The prompt that started a run, while it can still be refused.
pub struct UnstoredPrompt {
    pub prompt: QueuedPrompt,
    pub reply: oneshot::Sender<Result<(), Error>>,
}

/// What the session keeps of a run's agent.
pub struct RunControls {
    pub run: Run,
    pub selection: Selection,
    pub tools: ActiveTools,
    pub hooks: Vec<Arc<dyn Hook>>,
    delivers_all: DeliversAll,
}

/// What ties a subagent's session to the run that started it, for its one run.
pub struct Parent {
    pub run: Arc<Run>,
    /// Aborts the subagent.
    pub cancel: CancellationToken,
    /// The subagent's kind and its task, for its dialogs and its bills.
    pub agent_name: String,
    pub task: String,
    /// Whether the subagent has a copy of the files to itself.
    pub works_apart: bool,
}

impl Runs {
    pub fn is_busy(&self) -> bool {
        self.active.is_some() || self.operation.is_some()
    }

    /// As frontends see it.
    pub fn is_working(&self) -> bool {
        self.operation.is_some() || self.announced_id().is_some()
    }

    pub fn announced_id(&self) -> Option<&str> {
        let run = self.active.as_ref()?;
        if run.first_prompt.is_some() { None } else { Some(&run.id) }
    }

    pub fn activity(&self) -> Activity {
        match (&self.operation, &self.active) {
            (Some(_), _) => Activity::Operation,
            (None, Some(run)) => run.phase,
            (None, None) => Activity::Idle,
        }
    }

    pub fn takes_prompts(&self) -> bool {
        self.active.as_ref().is_some_and(|run| run.takes_prompts)
    }

    /// The run that a prompt would join now.
    pub fn taker(&self) -> Option<&str> {
        match (&self.active, &self.next) {
            (Some(run), _) if run.takes_prompts => Some(&run.id),
            (_, Some((id, _))) => Some(id),
            (_, None) => None,
        }
    }

    pub fn refuse_prompts(&mut self) {
        if let Some(run) = &mut self.active {
            run.takes_prompts = false;
        }
    }

    pub fn set_phase(&mut self, phase: Activity) {
        if let Some(run) = &mut self.active {
            run.phase = phase;
        }
    }

    pub fn controls(&self) -> Option<&RunControls> {
        self.active.as_ref()?.controls.as_ref()
    }

    pub fn equip(&mut self, run: Run, assembled: &Assembled) {
        if let Some(active) = &mut self.active {
            active.phase = if run.is_resumed { Activity::Turns } else { Activity::Starting };
            active.controls = Some(RunControls {
                run,
                selection: assembled.agent.selection.clone(),
                tools: assembled.tools.clone(),
                hooks: assembled.agent.hooks.clone(),
                delivers_all: assembled.delivers_all,
            });
        }
    }

    pub fn delivers_all(&self, kind: Delivery) -> bool {
        self.controls().is_some_and(|controls| match kind {
            Delivery::Steer => controls.delivers_all.steering,
            Delivery::FollowUp => controls.delivers_all.follow_ups,
        })
    }

    /// While the run screens a prompt, whatever is done for the run is done for that prompt.
    pub fn narrowed(&self, on_behalf_of: OnBehalfOf) -> OnBehalfOf {
        match (on_behalf_of, self.active.as_ref().and_then(|run| run.screening.clone())) {
            (OnBehalfOf::Run, Some(id)) => OnBehalfOf::Prompt(id),
            (other, _) => other,
        }
    }

    /// That of the prompts which the run is working on, or else that of the operation.
    pub fn policy(&self) -> Option<Policy> {
        match &self.active {
            Some(run) => run.options.policy,
            None => self.operation.as_ref()?.policy,
        }
    }

    pub fn cancel(&mut self) {
        if let Some(run) = &mut self.active {
            run.ending = Some(Work::begin("a run that is being aborted"));
            run.cancel.cancel();
        }
        if let Some(operation) = &self.operation {
            operation.cancel.cancel();
        }
        self.refuse_prompts();
    }

    /// A command that went well says nothing of how the work before it went.
    pub fn note_end(&mut self, end: &RunEnd) {
        if end.turns > 0 || end.verified || end.outcome != Outcome::Done {
            self.last = Some(end.clone());
        }
    }

    /// For a run that starts by itself. After one that was stopped, it is for the user to go on.
    pub fn options_to_go_on(&self) -> Option<RunOptions> {
        let end = self.last.as_ref()?;
        match end.outcome {
            Outcome::Done | Outcome::Unverified => self.last_options.left_after(end),
            Outcome::Failed | Outcome::Aborted | Outcome::Limit => None,
        }
    }

    /// The problems that are news. A file that is out of force is worth a word at every run.
    pub fn worth_telling(&mut self, mut problems: Vec<Finding>) -> Vec<Finding> {
        let warned = std::mem::replace(&mut self.warned, problems.clone());
        problems
            .retain(|problem| problem.status == FindingStatus::Error || !warned.contains(problem));
        problems
    }
}
