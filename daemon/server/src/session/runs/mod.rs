//! From `run_start` to `run_end`: starting, aborting and closing runs.

mod intake;

use std::{collections::HashSet, panic::AssertUnwindSafe, sync::Arc};

use agentd_agent::{Agent, Hook, Queue, Run, Selection, Stop};
use agentd_harness::{loadout::Loadout, modes::Switch};
use agentd_protocol::*;
use futures_util::FutureExt;
use tokio_util::sync::CancellationToken;
use tracing::info;

use super::{Handle, Session, progress};
use crate::{
    assemble::{Assembled, Caps},
    blocking,
    config::Settings,
};

#[derive(Default)]
pub struct Runs {
    active: Option<Active>,
    /// Cancels the compaction or move that has the session in place of a run.
    pub(super) operation: Option<CancellationToken>,
    /// For prompts that came during an operation, or when the active run was past taking them.
    next: Option<(String, Preparation)>,
    pub(super) last: Option<RunEnd>,
    /// The runs that a prompt with `keepOutcome` has started or joined.
    pub(super) to_record: HashSet<String>,
    /// Those of the latest run.
    pub(super) caps: Caps,
    /// The configuration warnings already given, which every run would otherwise repeat.
    warned: Vec<Finding>,
}

struct Active {
    progress: Progress,
    /// `None` early in a late opening.
    outfit: Option<Outfit>,
    cancel: CancellationToken,
    takes_prompts: bool,
    phase: Phase,
}

#[derive(PartialEq)]
enum Phase {
    Opening,
    /// An extension's command has the session, as if it were idle.
    Command,
    Turns,
}

pub(super) enum Due {
    /// Whether there was any prompt.
    Delivered(bool),
    /// The `input` hooks have to see this one first, unless the run is aborted.
    Unscreened(Box<QueuedPrompt>, CancellationToken),
}

/// What the session needs of a run's agent.
pub(super) struct Outfit {
    settings: Settings,
    selection: Selection,
    mode: Switch,
    pub loadout: Arc<Loadout>,
    pub hooks: Vec<Arc<dyn Hook>>,
}

pub(super) enum Preparation {
    Ready(Box<Assembled>),
    /// What the agent is made of depends on the project's trust, or on extensions.
    Late(Caps),
}

impl Runs {
    pub fn is_active(&self) -> bool {
        self.active.is_some() || self.operation.is_some()
    }

    /// Whether an entry could come between a call and its result.
    pub(super) fn is_in_turns(&self) -> bool {
        self.operation.is_some()
            || self.active.as_ref().is_some_and(|run| run.phase == Phase::Turns)
    }

    pub(super) fn takes_prompts(&self) -> bool {
        self.active.as_ref().is_some_and(|run| run.takes_prompts)
    }

    pub(super) fn is_lent(&self) -> bool {
        self.operation.is_none()
            && self.takes_prompts()
            && self.active.as_ref().is_some_and(|run| run.phase == Phase::Command)
    }

    pub(super) fn lend(&mut self, is_lent: bool) {
        self.active
            .iter_mut()
            .for_each(|run| run.phase = if is_lent { Phase::Command } else { Phase::Opening });
    }

    pub(super) fn enter_turns(&mut self) {
        self.active.iter_mut().for_each(|run| run.phase = Phase::Turns);
    }

    pub(super) fn outfit(&self) -> Option<&Outfit> {
        self.active.as_ref()?.outfit.as_ref()
    }

    /// From the next request on, in this run and in one that is waiting.
    pub fn switch(&self, to: &Selection) {
        self.outfit().inspect(|outfit| outfit.selection.set(to.get()));
        if let Some((_, Preparation::Ready(next))) = &self.next {
            next.agent.selection.set(to.get());
        }
    }

    /// At once, in this run and in one that is waiting.
    pub fn set_mode(&self, mode: Mode) {
        self.active.iter().flat_map(|run| &run.outfit).for_each(|outfit| outfit.mode.set(mode));
        if let Some((_, Preparation::Ready(next))) = &self.next {
            next.mode.set(mode);
        }
    }

    pub fn snapshot(&self) -> (Option<Progress>, Option<RunEnd>) {
        (self.active.as_ref().map(|run| run.progress.clone()), self.last.clone())
    }

    pub fn observe(&mut self, event: &Event) {
        if let Some(run) = &mut self.active {
            progress::observe(&mut run.progress, event);
        }
    }
}

impl Handle {
    pub(super) async fn sync(&self) -> Result<(), Error> {
        let durability = self.call(|session| Ok(session.log.durability())).await?;
        blocking(|| Ok(durability.sync()?)).await
    }

    /// A run's task. Whatever happens in it, the session is told of the end exactly once.
    async fn drive(self, run: Arc<Run>, agent: impl Future<Output = Result<Option<Agent>, Stop>>) {
        let work = async {
            match agent.await? {
                Some(agent) => agent.run(&run).await,
                None => Ok(()),
            }
        };
        let crashed = |_| Err(Stop::failed("the run hit a bug; see the daemon's log"));
        let ending = AssertUnwindSafe(work).catch_unwind().await.unwrap_or_else(crashed);
        self.send(Session::refuse_prompts);
        let end = run.end(ending.clone());
        let recorded = self.call(move |session| session.record_outcome(&end)).await;
        let synced = self.sync().await.and(recorded).map_err(Stop::from);
        let end = run.end(ending.and(synced));
        self.send(|session| session.finish(end));
    }
}

impl Session {
    pub fn abort(&mut self, only: Option<Work>) -> Result<Prompts, Error> {
        match only {
            Some(Work::Run) => self.interrupt_run(),
            Some(Work::Shell) => std::mem::take(&mut self.shells).cancel(),
            Some(Work::Background) => self.live.tasks.stop_all(true),
            None => {
                self.interrupt();
                return self.clear_queue();
            }
        }
        Ok(Prompts::default())
    }

    pub(super) fn interrupt(&mut self) {
        std::mem::take(&mut self.shells).cancel();
        self.interrupt_run();
    }

    fn interrupt_run(&mut self) {
        self.runs.active.iter().for_each(|run| run.cancel.cancel());
        self.runs.operation.iter().for_each(CancellationToken::cancel);
        self.refuse_prompts();
        self.withdraw_if(|_| true);
    }

    /// Stores what a run begins with: prompts that were left waiting go ahead of what is new.
    pub(super) fn store_opening(
        &mut self,
        agent: &Agent,
        waiting: Vec<QueuedPrompt>,
        new: Vec<EntryBody>,
    ) -> Result<Vec<Arc<Entry>>, Error> {
        self.refresh()?;
        let mut bodies = agent.catch_up(&*self.log.context()?);
        bodies.extend(Queue::delivering(waiting.iter().collect()));
        bodies.extend(new);
        Ok(self.log.append(bodies)?)
    }

    pub(super) fn start(
        &mut self,
        run_id: String,
        preparation: Preparation,
        opening: Result<Vec<Arc<Entry>>, Stop>,
    ) {
        let Some(handle) = self.me.upgrade() else { return };
        let cancel =
            self.lineage.as_ref().map(|lineage| lineage.cancel.clone()).unwrap_or_default();
        let mut run = Run::new(run_id.clone(), Arc::new(handle.clone()), cancel.clone());
        run.parent = self.lineage.as_ref().map(|lineage| lineage.parent.clone());
        let run = Arc::new(run);
        info!(session = self.id(), run = run_id, "run started");
        let progress = Progress { run_id: run_id.clone(), ..Progress::default() };
        self.runs.active = Some(Active {
            progress,
            outfit: None,
            cancel,
            takes_prompts: opening.is_ok(),
            phase: Phase::Opening,
        });
        self.emit(Event::RunStart { run_id });
        self.refresh_status();
        match preparation {
            Preparation::Ready(assembled) => {
                let agent = self.equip(*assembled);
                let agent = opening.map(|entries| self.announce(entries)).map(|()| Some(agent));
                self.runs.enter_turns();
                tokio::spawn(handle.drive(run, std::future::ready(agent)));
            }
            Preparation::Late(caps) => {
                self.runs.caps = caps.clone();
                tokio::spawn(handle.clone().drive(run.clone(), async move {
                    opening?;
                    handle.open(&run, caps).await
                }));
            }
        }
    }

    pub(super) fn equip(
        &mut self,
        Assembled { agent, settings, mode, loadout, caps, adjusted, problems, .. }: Assembled,
    ) -> Agent {
        self.runs.caps = caps;
        // From here on the branch records them.
        let adjustments = self.options.adjustments.get(adjusted..).unwrap_or_default().to_vec();
        self.set_options(super::Options { adjustments, ..self.options.clone() });
        if let Some(run) = &mut self.runs.active {
            run.outfit = Some(Outfit {
                settings,
                selection: agent.selection.clone(),
                mode,
                loadout,
                hooks: agent.hooks.clone(),
            });
        }
        let warned = std::mem::replace(&mut self.runs.warned, problems.clone());
        for problem in problems {
            let level = match problem.status {
                FindingStatus::Ok | FindingStatus::Skipped => Level::Info,
                FindingStatus::Warning => Level::Warning,
                FindingStatus::Error => Level::Error,
            };
            // A file that is out of force is worth a word at every run.
            if level == Level::Error || !warned.contains(&problem) {
                self.emit(Event::Notice { level, message: problem.to_string() });
            }
        }
        agent
    }

    fn finish(&mut self, end: RunEnd) {
        info!(session = self.id(), run = end.run_id, outcome = ?end.outcome, turns = end.turns, "run ended");
        self.runs.active = None;
        self.report_to_parent(&end);
        self.move_on(Some(end));
    }

    /// After a run, which has an `end` to announce, or after an operation.
    pub(super) fn move_on(&mut self, end: Option<RunEnd>) {
        if let Err(error) = self.store_held() {
            self.emit(Event::Notice { level: Level::Error, message: error.message });
        }
        // A command that went well says nothing of how the work before it went.
        let is_news = |end: &RunEnd| end.turns > 0 || end.verified || end.outcome != Outcome::Done;
        self.runs.last = end.clone().filter(is_news).or(self.runs.last.take());
        // A command may have begun an operation inside its run, and either may end first.
        let is_free = !self.runs.is_active();
        let next = self.runs.next.take_if(|_| is_free);
        if next.is_none() {
            self.refresh_status();
        }
        end.into_iter().for_each(|end| self.emit(Event::RunEnd(Box::new(end))));
        // A frontend was promised this run, so it starts and ends even if it has nothing to do.
        if let Some((run_id, preparation)) = next {
            let opening = match &preparation {
                _ if self.stopping || self.queue.prompts().is_empty() => Err(Stop::aborted()),
                Preparation::Ready(ready) => {
                    self.store_opening(&ready.agent, self.waiting(), Vec::new()).map_err(Stop::from)
                }
                Preparation::Late(_) => Ok(Vec::new()),
            };
            self.start(run_id, preparation, opening);
        }
        self.grant_wishes();
        self.wake();
    }
}

pub(super) fn new_id() -> String {
    uuid::Uuid::now_v7().to_string()
}
