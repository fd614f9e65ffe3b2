//! One session of a job, from its creation to the end of its run.

use std::{pin::pin, sync::Arc, time::Duration};

use agentd_client::{Client, Incoming};
use agentd_protocol::{
    method::{ExtensionsList, SessionAbort, SessionCreate, SessionPrompt, ToolInvoke},
    *,
};
use tokio::time::{Instant, interval_at, sleep};

use crate::{
    Checkpoint, Runner,
    brief::brief,
    checkpoint::{Ending, TaskSession, TaskWorktree},
    headline,
    next::turns,
    tasks::whole,
    tools::Tools,
    work::keep_ledger,
};

/// The most time that a crash can keep off the job's clock.
const BOOKING_INTERVAL: Duration = Duration::from_secs(30);
const KEPT_DENIALS: usize = 5;

/// What was seen of a run.
#[derive(Default)]
struct Seen {
    was_answered: bool,
    /// By us.
    was_stopped: bool,
}

impl Runner {
    pub(crate) async fn work(&self, task_id: &str) -> Result<(), Error> {
        if !self.may_use_repository().await? {
            return Ok(());
        }
        let checkpoint = self.store.get();
        let job = &checkpoint.job;
        let Some(task) = job.task(task_id) else { return Ok(()) };
        let mut options = self.with_env(checkpoint.session_options());
        options.name = Some(format!("{task_id}: {}", headline(&task.description)));
        let overrides = options.overrides.get_or_insert_default();
        overrides.sections = self.store.sections().await?;
        // The job has its own.
        overrides.settings.insert("progress".into(), false.into());
        let mut head = None;
        if self.commits_from_ledger() {
            keep_ledger(overrides);
            head = Some(self.checked_out_commit().await?);
        }

        let client = self.site.connect()?;
        let scope =
            Scope { session: None, cwd: Some(job.project().clone()), options: options.clone() };
        ensure_extensions(&client, &scope).await?;
        let create = CreateParams { options, ..checkpoint.place_for(task) };
        let Opened { session_id, cwd, .. } = client.call::<SessionCreate>(&create).await?;
        if create.worktree.is_some() {
            let worktree =
                TaskWorktree { cwd, landed_before: checkpoint.landed.len(), refusal: None };
            let owner = whole(job, task).id.clone();
            self.store.change(|checkpoint| checkpoint.worktrees.insert(owner, worktree)).await?;
        }
        let session = TaskSession { task_id: task_id.into(), session_id: session_id.clone(), head };
        let tools = Arc::new(Tools::new(
            self.store.clone(),
            client,
            session_id.clone(),
            self.has_lost_env(),
        ));
        let prompt = PromptParams {
            session_id,
            text: brief(&checkpoint, task, &self.store.notes().await?),
            max_turns: Some(turns(&job.limits)),
            max_cost: job.limits.cost.map(|limit| limit - job.spent.cost),
            on_ask: checkpoint.policy(),
            skip_verify: true,
            ..PromptParams::default()
        };
        let outcome = self.converse(&tools, session, prompt).await;
        for only in [None, Some(Work::Background)] {
            let _ = abort(&tools, only).await;
        }
        let _ = tools.client.detach(&tools.session_id).await;
        outcome
    }

    async fn converse(
        &self,
        tools: &Arc<Tools>,
        session: TaskSession,
        prompt: PromptParams,
    ) -> Result<(), Error> {
        let client = &tools.client;
        let session_id = tools.session_id.clone();
        let served = Arc::downgrade(tools);
        client.on::<ToolInvoke, _>(move |call| {
            let tools = served.upgrade();
            async { tools.ok_or_else(gone)?.call(call).await }
        });
        client
            .attach(AttachParams {
                session_id: session_id.clone(),
                reports_ends: true,
                limit: Some(0),
                ..AttachParams::default()
            })
            .await?;
        client.register(RegisterParams { session_id, tools: Tools::declared() }).await?;
        self.store.change(|checkpoint| checkpoint.begin(session)).await?;
        self.write_back().await?;

        let mut seen = Seen::default();
        let ending = match client.call::<SessionPrompt>(&prompt).await {
            Ok(Accepted { prompt_id, .. }) => {
                client.wait(WaitParams { session_id: prompt.session_id, prompt_id });
                let end = self.follow(tools, &mut seen).await?;
                self.warn_of_changed_tests(&end).await?;
                self.ending(end, &seen)
            }
            Err(_) if self.stop.is_cancelled() => Ending::Stopped,
            Err(error) => self.needs_help(error.message),
        };
        // What a check prints comes as events, which must not pile up.
        let drain = async { while client.next().await.is_some() {} };
        let is_confirmed = tokio::select! {
            biased;
            checked = tools.check_again() => checked.map(|()| true)?,
            () = drain => return Err(gone()),
            () = self.unwanted() => false,
        };
        self.store
            .change(move |checkpoint| {
                checkpoint.unconfirmed &= !is_confirmed;
                checkpoint.finish(ending, seen.was_answered);
            })
            .await
    }

    /// Nobody watches a job's sessions, so its report has this line of their receipts.
    async fn warn_of_changed_tests(&self, end: &RunEnd) -> Result<(), Error> {
        let changed = end.receipt.iter().flat_map(|receipt| &receipt.changed_tests);
        let names: Vec<_> = changed.map(phrases::changed_test).collect();
        let checkpoint = self.store.get();
        let Some(task) = checkpoint.current_task().filter(|_| !names.is_empty()) else {
            return Ok(());
        };
        let warning = format!("{} changed existing tests: {}", task.id, text::name_some(&names));
        self.store.change(|checkpoint| checkpoint.warn(warning)).await
    }

    async fn follow(&self, tools: &Tools, seen: &mut Seen) -> Result<RunEnd, Error> {
        let Job { limits, spent, parallel, .. } = &self.store.get().job;
        let left = limits.seconds.map_or(Duration::MAX, |limit| {
            Duration::from_secs_f64((f64::from(limit.get()) - spent.seconds).max(0.0))
        });
        // The sessions of other lanes spend of the same budget.
        let is_spent = |checkpoint: &Checkpoint| {
            limits.cost.is_some_and(|limit| checkpoint.job.spent.cost >= limit)
        };
        let mut unwanted = pin!(async {
            tokio::select! {
                () = self.store.until(is_spent), if parallel.is_some() => {}
                () = sleep(left) => {}
                () = self.unwanted() => {}
            }
        });
        let mut usage = Usage::default();
        let mut booking = interval_at(Instant::now() + BOOKING_INTERVAL, BOOKING_INTERVAL);
        let end = loop {
            let event = tokio::select! {
                biased;
                () = &mut unwanted, if !seen.was_stopped => {
                    seen.was_stopped = true;
                    abort(tools, None).await?;
                    continue;
                }
                _ = booking.tick() => {
                    // Every change books the time.
                    self.store.change(|_| ()).await?;
                    continue;
                }
                incoming = tools.client.next() => match incoming.ok_or_else(gone)? {
                    Incoming::Event(event) => event.event,
                    Incoming::PromptEnded(_, end) => break end?,
                    _ => continue,
                },
            };
            match event {
                Event::Entry { entry } => {
                    let message = entry.message().inspect(|message| tools.observe(message));
                    if let Some(Message::Assistant(reply)) = message
                        && !reply.failed()
                    {
                        seen.was_answered = true;
                        // A reply that the server did not count was not therefore free.
                        usage.cost.unknown |= reply.usage.total() == 0;
                    }
                    // What subagents spend comes as entries too, while they work.
                    if let Some(more) = entry.body.usage() {
                        usage += &more;
                        self.charge(&usage.cost).await?;
                    }
                }
                Event::Notice { level: Level::Error, message } => {
                    self.store
                        .change(move |checkpoint| checkpoint.warn(headline(&message)))
                        .await?;
                }
                _ => {}
            }
        };
        self.charge(&end.usage.cost).await?;
        let denied = end.denied[end.denied.len().saturating_sub(KEPT_DENIALS)..].to_vec();
        if self.store.get().current_task().is_some_and(|task| task.denied != denied) {
            self.store
                .change(|checkpoint| checkpoint.change_task(|task| task.denied = denied))
                .await?;
        }
        Ok(*end)
    }

    fn needs_help(&self, problem: String) -> Ending {
        let (cause, reason) = self.explain_failure(problem);
        Ending::Pause(cause, reason)
    }

    fn ending(
        &self,
        RunEnd { outcome, error, provider_fault, denied, usage, .. }: RunEnd,
        seen: &Seen,
    ) -> Ending {
        let Job { limits, spent, .. } = &self.store.get().job;
        let is_spent = limits.cost.is_some_and(|limit| spent.cost >= limit);
        let is_blind = limits.cost.is_some() && usage.input + usage.output == 0;
        let error = error.unwrap_or_default();
        match (outcome, provider_fault) {
            (Outcome::Aborted, _) if seen.was_stopped => Ending::Stopped,
            (Outcome::Aborted, _) => {
                Ending::Pause(PauseCause::User, "its session was aborted".into())
            }
            (Outcome::Failed, Some(ProviderFault::Quota)) => {
                Ending::Pause(PauseCause::Quota, error)
            }
            (Outcome::Failed, Some(ProviderFault::Outage)) => {
                Ending::Pause(PauseCause::Outage, error)
            }
            (Outcome::Limit, _) if is_spent => Ending::Stopped,
            // The next session would fare no better, as with a wrong key or the day's budget spent.
            (Outcome::Failed | Outcome::Limit, _) if !seen.was_answered => self.needs_help(error),
            (Outcome::Limit, _) if is_blind => self.needs_help(error),
            (Outcome::Failed | Outcome::Limit, _) => {
                Ending::Attempt(error.split("; ").next().unwrap_or_default().into())
            }
            (Outcome::Done | Outcome::Unverified, _) => Ending::Attempt(match denied.last() {
                Some(denial) => format!("a call of {} was denied; see --on-ask", denial.tool),
                None => "the model stopped without marking it".into(),
            }),
        }
    }
}

/// Nobody is there to see that one is missing, and it may be a guard.
async fn ensure_extensions(client: &Client, scope: &Scope) -> Result<(), Error> {
    let all = client.call::<ExtensionsList>(scope).await?.extensions;
    match all.into_iter().find_map(|extension| Some((extension.error?, extension.path))) {
        Some((error, path)) => Err(Error::new(
            ErrorKind::Config,
            format!(
                "{} did not load; repair it, or go on with --no-extensions: {error}",
                path.display()
            ),
        )),
        None => Ok(()),
    }
}

async fn abort(tools: &Tools, only: Option<Work>) -> Result<(), Error> {
    tools
        .client
        .call::<SessionAbort>(&AbortParams { session_id: tools.session_id.clone(), only })
        .await
        .map(drop)
}

fn gone() -> Error {
    Error::new(ErrorKind::Closed, "the connection to the job's session was lost")
}
