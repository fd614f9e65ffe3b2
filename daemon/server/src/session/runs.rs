//! From a prompt to `run_end`: accepting, queueing, starting, aborting and closing runs.

use std::{collections::HashSet, panic::AssertUnwindSafe, sync::Arc};

use agentd_agent::{Agent, Hook, Host, Queue, Run, Selection, Stop};
use agentd_harness::{loadout::Loadout, modes::Switch};
use agentd_protocol::*;
use futures_util::FutureExt;
use tokio_util::sync::CancellationToken;
use tracing::info;

use super::{Handle, Session, progress, prompts::Offer};
use crate::{
    assemble::{Assembled, Caps},
    blocking,
    config::{Settings, commands},
    shutting_down,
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

    pub fn queued(&self) -> Prompts {
        Prompts { prompts: self.waiting() }
    }

    pub fn clear_queue(&mut self) -> Result<Prompts, Error> {
        let cleared = self.queued();
        self.append(Vec::from_iter(Queue::removing(&cleared.prompts)))?;
        Ok(cleared)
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

    /// `screened` has the prompts as the `input` hooks have left them.
    pub(super) fn deliver(
        &mut self,
        point: Delivery,
        screened: &[QueuedPrompt],
    ) -> Result<Due, Error> {
        self.store_held()?;
        let Some(run) = self.runs.active.as_mut().filter(|run| run.takes_prompts) else {
            return Ok(Due::Delivered(false));
        };
        let mut due = self.queue.due(point, |kind| {
            run.outfit.as_ref().is_some_and(|outfit| outfit.settings.delivers_all(kind))
        });
        for prompt in &mut due {
            match screened.iter().find(|known| known.id == prompt.id) {
                Some(known) => *prompt = known,
                None if self.live.extensions.has_hook(HookName::Input) => {
                    return Ok(Due::Unscreened(Box::new(prompt.clone()), run.cancel.clone()));
                }
                None => {}
            }
        }
        let any = !due.is_empty();
        run.takes_prompts = any || point == Delivery::Steer;
        self.append(Queue::delivering(due)).map(|()| Due::Delivered(any))
    }

    pub(super) fn refuse_prompts(&mut self) {
        self.runs.active.iter_mut().for_each(|run| run.takes_prompts = false);
    }

    /// An extension's command does not wait for the run's turns, or another command, to end.
    fn command_beside_run(&self, typed: &QueuedPrompt) -> Option<Accepted> {
        let run = self.runs.active.as_ref().filter(|run| {
            run.takes_prompts && (run.outfit.is_some() || run.phase == Phase::Command)
        })?;
        let (name, arguments) = commands::parse(typed.command.as_ref()?)?;
        let (extension, handle) = (self.live.extensions.owner_of(name)?, self.me.upgrade()?);
        let (name, arguments, cancel) = (name.to_owned(), arguments.to_owned(), run.cancel.clone());
        tokio::spawn(async move {
            match extension.command(&name, &arguments, &cancel).await {
                Ok(text) if text.is_empty() => {}
                Ok(message) => handle.emit(Event::Notice { level: Level::Info, message }),
                Err(error) => {
                    handle.emit(Event::Notice { level: Level::Error, message: error.message })
                }
            }
        });
        Some(Accepted { run_id: String::new(), queued: false, output: Some(String::new()) })
    }

    /// Broken configuration stops a new run, but not a prompt for one that is going on.
    pub(super) fn accept(
        &mut self,
        Offer { typed, expanded, preparation, hold, needs_idle, keep_outcome }: Offer,
    ) -> Result<Accepted, Error> {
        if self.stopping {
            return Err(shutting_down());
        }
        if needs_idle {
            self.ensure_idle()?;
        }
        if let Some(accepted) = self.command_beside_run(&typed) {
            return Ok(accepted);
        }
        if hold && self.runs.next.is_none() && !self.runs.takes_prompts() {
            let prompt = self.queue.adding(expanded.unwrap_or(Ok(typed))?)?;
            self.log.save()?;
            self.append(vec![prompt])?;
            return Ok(Accepted { run_id: String::new(), queued: true, output: None });
        }
        let (run_id, knows_commands, preparation) = match (&self.runs.active, &self.runs.next) {
            (Some(run), _) if run.takes_prompts => {
                (run.progress.run_id.clone(), run.outfit.is_some(), None)
            }
            (_, Some((run_id, next))) => {
                (run_id.clone(), matches!(next, Preparation::Ready(_)), None)
            }
            (_, None) => {
                let preparation = preparation.inspect_err(|_| self.abandon_if_unused())?;
                (new_id(), matches!(preparation, Preparation::Ready(_)), Some(preparation))
            }
        };
        let prompt = expanded.filter(|_| knows_commands).unwrap_or(Ok(typed))?;
        let queued = self.runs.is_active();
        let stored = match preparation.as_ref().filter(|_| !queued) {
            Some(Preparation::Ready(ready)) => {
                self.record_profile()?;
                self.store_opening(&ready.agent, self.waiting(), vec![Queue::message(prompt)])?
            }
            Some(Preparation::Late(_)) => self.enqueue_opening(prompt).map(|()| Vec::new())?,
            None => {
                self.log.save()?;
                self.append(vec![self.queue.adding(prompt)?]).map(|()| Vec::new())?
            }
        };
        self.runs.to_record.extend(keep_outcome.then(|| run_id.clone()));
        match preparation {
            Some(preparation) if queued => self.runs.next = Some((run_id.clone(), preparation)),
            Some(preparation) => self.start(run_id.clone(), preparation, Ok(stored)),
            None => {}
        }
        Ok(Accepted { run_id, queued, output: None })
    }

    /// It waits for no other prompt, so frontends are not told of a queue.
    fn enqueue_opening(&mut self, prompt: QueuedPrompt) -> Result<(), Error> {
        self.log.save()?;
        self.refresh()?;
        for entry in self.log.append(vec![self.queue.adding(prompt)?])? {
            entry.custom_data(Queue::CUSTOM_TYPE).inspect(|data| self.queue.apply(data));
            self.emit(Event::Entry { entry });
        }
        Ok(())
    }

    pub(super) fn waiting(&self) -> Vec<QueuedPrompt> {
        self.queue.prompts().to_vec()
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
