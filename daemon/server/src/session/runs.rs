//! From a prompt to `run_end`: accepting, queueing, starting, aborting and closing runs.

use std::{panic::AssertUnwindSafe, sync::Arc};

use agentd_agent::{Agent, Queue, Run, Stop};
use agentd_protocol::*;
use futures_util::FutureExt;
use tokio_util::sync::CancellationToken;
use tracing::info;

use super::{Handle, Session, progress};
use crate::{assemble::Assembled, blocking, config::Settings, shutting_down};

const MAX_IMAGES: usize = 20;

#[derive(Default)]
pub struct Runs {
    active: Option<Active>,
    /// Cancels the compaction or move that has the session in place of a run.
    pub(super) operation: Option<CancellationToken>,
    /// For prompts that came during an operation, or when the active run was past taking them.
    next: Option<(String, Assembled)>,
    last: Option<RunEnd>,
    /// The configuration warnings already given, which every run would otherwise repeat.
    warned: Vec<String>,
}

struct Active {
    progress: Progress,
    settings: Settings,
    cancel: CancellationToken,
    takes_prompts: bool,
}

impl Runs {
    pub fn is_active(&self) -> bool {
        self.active.is_some() || self.operation.is_some()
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
    /// Returns once the prompt would survive a power cut. The run does not wait for that.
    pub async fn prompt(&self, params: PromptParams) -> Result<Accepted, Error> {
        let basis = self.call(Session::basis).await?;
        let max_turns = params.max_turns;
        let prepare = move || Ok((checked(params)?, basis.assemble(max_turns)));
        let (prompt, assembled) = blocking(prepare).await?;
        let accepted = self.call(|session| session.accept(prompt, assembled)).await?;
        self.sync().await.map(|()| accepted)
    }

    pub(super) async fn sync(&self) -> Result<(), Error> {
        let durability = self.call(|session| Ok(session.log.durability())).await?;
        blocking(|| Ok(durability.sync()?)).await
    }

    /// A run's task. Whatever happens in it, the session is told of the end exactly once.
    async fn drive(self, agent: Agent, run: Run, opening: Result<(), Stop>) {
        let work = async {
            opening?;
            agent.run(&run).await
        };
        let crashed = |_| Err(Stop::failed("the run hit a bug; see the daemon's log"));
        let ending = AssertUnwindSafe(work).catch_unwind().await.unwrap_or_else(crashed);
        self.send(Session::refuse_prompts);
        let synced = self.sync().await.map_err(Stop::from);
        let end = run.end(ending.and(synced));
        self.send(|session| session.finish(end));
    }
}

impl Session {
    pub fn abort(&mut self) -> Result<Prompts, Error> {
        self.interrupt();
        self.clear_queue()
    }

    pub fn queued(&self) -> Prompts {
        Prompts { prompts: self.queue.prompts().to_vec() }
    }

    pub fn clear_queue(&mut self) -> Result<Prompts, Error> {
        let cleared = self.queued();
        self.append(Vec::from_iter(Queue::removing(&cleared.prompts)))?;
        Ok(cleared)
    }

    pub(super) fn interrupt(&mut self) {
        self.runs.active.iter().for_each(|run| run.cancel.cancel());
        self.runs.operation.iter().for_each(CancellationToken::cancel);
        std::mem::take(&mut self.shells).cancel();
        self.refuse_prompts();
        self.withdraw_dialogs();
    }

    pub(super) fn deliver(&mut self, point: Delivery) -> Result<bool, Error> {
        self.store_held()?;
        let Some(run) = self.runs.active.as_mut().filter(|run| run.takes_prompts) else {
            return Ok(false);
        };
        let due = self.queue.due(point, |kind| run.settings.delivers_all(kind));
        let any = !due.is_empty();
        run.takes_prompts = any || point == Delivery::Steer;
        self.append(Queue::delivering(due)).map(|()| any)
    }

    fn refuse_prompts(&mut self) {
        self.runs.active.iter_mut().for_each(|run| run.takes_prompts = false);
    }

    /// Broken configuration stops a new run, but not a prompt for one that is going on.
    fn accept(
        &mut self,
        prompt: QueuedPrompt,
        assembled: Result<Assembled, Error>,
    ) -> Result<Accepted, Error> {
        if self.stopping {
            return Err(shutting_down());
        }
        let (run_id, next) = match (&self.runs.active, &self.runs.next) {
            (None, _) if !self.runs.is_active() => {
                let (run_id, assembled) =
                    (new_id(), assembled.inspect_err(|_| self.abandon_if_unused())?);
                let entries = self.store_opening(&assembled.agent, Some(prompt))?;
                self.start(run_id.clone(), assembled, Ok(entries));
                return Ok(Accepted { run_id, queued: false });
            }
            (Some(run), _) if run.takes_prompts => (run.progress.run_id.clone(), None),
            (_, Some((run_id, _))) => (run_id.clone(), None),
            (_, None) => (new_id(), Some(assembled?)),
        };
        self.append(vec![self.queue.adding(prompt)?])?;
        if let Some(assembled) = next {
            self.runs.next = Some((run_id.clone(), assembled));
        }
        Ok(Accepted { run_id, queued: true })
    }

    /// Stores what a run begins with: prompts that were left waiting go ahead of the new one.
    fn store_opening(
        &mut self,
        agent: &Agent,
        prompt: Option<QueuedPrompt>,
    ) -> Result<Vec<Arc<Entry>>, Error> {
        self.refresh()?;
        let mut bodies = agent.catch_up(&*self.log.context()?);
        bodies.extend(Queue::delivering(self.queue.prompts().iter().collect()));
        bodies.extend(prompt.map(Queue::message));
        Ok(self.log.append(bodies)?)
    }

    fn start(
        &mut self,
        run_id: String,
        assembled: Assembled,
        opening: Result<Vec<Arc<Entry>>, Stop>,
    ) {
        let Some(handle) = self.me.upgrade() else { return };
        let Assembled { agent, settings, warnings } = assembled;
        let cancel = CancellationToken::new();
        let run = Run::new(run_id.clone(), Arc::new(handle.clone()), cancel.clone());
        info!(session = self.id(), run = run_id, model = agent.model.id, "run started");
        let progress = Progress { run_id: run_id.clone(), ..Progress::default() };
        self.runs.active =
            Some(Active { progress, settings, cancel, takes_prompts: opening.is_ok() });
        self.emit(Event::RunStart { run_id });
        self.refresh_status();
        let warned = std::mem::replace(&mut self.runs.warned, warnings.clone());
        for message in warnings.into_iter().filter(|warning| !warned.contains(warning)) {
            self.emit(Event::Notice { level: Level::Warning, message });
        }
        let opening = opening.map(|entries| self.announce(entries));
        tokio::spawn(handle.drive(agent, run, opening));
    }

    fn finish(&mut self, end: RunEnd) {
        info!(session = self.id(), run = end.run_id, outcome = ?end.outcome, turns = end.turns, "run ended");
        self.runs.active = None;
        self.runs.last = Some(end.clone());
        self.move_on(Some(end));
    }

    /// After a run, which has an `end` to announce, or after an operation.
    pub(super) fn move_on(&mut self, end: Option<RunEnd>) {
        if let Err(error) = self.store_held() {
            self.emit(Event::Notice { level: Level::Error, message: error.message });
        }
        let next = self.runs.next.take();
        if next.is_none() {
            self.refresh_status();
        }
        end.into_iter().for_each(|end| self.emit(Event::RunEnd(Box::new(end))));
        // A frontend was promised this run, so it starts and ends even if it has nothing to do.
        if let Some((run_id, assembled)) = next {
            let opening = match self.stopping || self.queue.prompts().is_empty() {
                true => Err(Stop::aborted()),
                false => self.store_opening(&assembled.agent, None).map_err(Stop::from),
            };
            self.start(run_id, assembled, opening);
        }
    }
}

fn checked(
    PromptParams { text, images, delivery, .. }: PromptParams,
) -> Result<QueuedPrompt, Error> {
    let invalid = |problem: String| Error::new(ErrorKind::InvalidParams, problem);
    if text.trim().is_empty() && images.is_empty() {
        return Err(invalid("the prompt is empty; give `text` or `images`".into()));
    }
    if images.len() > MAX_IMAGES {
        return Err(Error::new(
            ErrorKind::Limit,
            format!("a prompt has at most {MAX_IMAGES} images"),
        ));
    }
    let check = |(number, image)| {
        agentd_tools::images::check(image)
            .map_err(|problem| invalid(format!("image {number}: {problem}")))
    };
    let images = (1..).zip(&images).map(check).collect::<Result<_, _>>()?;
    Ok(QueuedPrompt { id: new_id(), delivery, text, images })
}

fn new_id() -> String {
    uuid::Uuid::now_v7().to_string()
}
