//! One session of a job, from its creation to the end of its run.

use std::{pin::pin, sync::Arc, time::Duration};

use agentd_client::{Client, Incoming};
use agentd_protocol::{
    method::{ExtensionsList, SessionAbort, SessionCreate, SessionPrompt, ToolInvoke},
    standstill::rest,
    *,
};
use tokio::time::{Instant, interval_at, sleep};

use crate::{
    Checkpoint, Runner,
    brief::brief,
    checkpoint::{Ending, TaskSession, TaskWorktree},
    headline,
    next::turns,
    seen::Seen,
    tasks::whole,
    tools::Tools,
    work::keep_ledger,
};

/// The most time that a crash can keep off the job's clock.
const BOOKING_INTERVAL: Duration = Duration::from_secs(30);
const KEPT_DENIALS: usize = 5;

/// Why a runner that follows a run has woken.
enum Wake {
    Unwanted,
    Booking,
    Heard(Option<Box<Incoming>>),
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
        let tools = self.tools(client, session_id.clone());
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
        self.let_go(&tools).await;
        outcome
    }

    /// What had been seen of the current session, if its run has gone on through a restart.
    pub(crate) fn interrupted_following(&self) -> Option<(String, Seen)> {
        let current = self.store.get().job.current.clone()?;
        self.shared.following.lock().remove_entry(&current.session_id)
    }

    pub(crate) async fn follow_again(
        &self,
        (session_id, seen): (String, Seen),
    ) -> Result<(), Error> {
        let tools = self.tools(self.site.connect()?, session_id);
        tools.take_up(seen.calls.clone());
        let following = async {
            join(&tools, Some(seen.seq)).await?;
            self.see_out(&tools, seen).await
        };
        let outcome = following.await;
        self.let_go(&tools).await;
        outcome
    }

    fn tools(&self, client: Client, session_id: String) -> Arc<Tools> {
        Arc::new(Tools::new(self.store.clone(), client, session_id, self.has_lost_env()))
    }

    async fn let_go(&self, tools: &Tools) {
        self.shared.following.lock().remove(&tools.session_id);
        for only in [None, Some(Work::Background)] {
            let _ = abort(tools, only).await;
        }
        let _ = tools.client.detach(&tools.session_id).await;
    }

    async fn converse(
        &self,
        tools: &Arc<Tools>,
        session: TaskSession,
        prompt: PromptParams,
    ) -> Result<(), Error> {
        let seq = join(tools, None).await?;
        self.store.change(|checkpoint| checkpoint.begin(session)).await?;
        self.write_back().await?;
        let ending = match tools.client.call::<SessionPrompt>(&prompt).await {
            Ok(Accepted { prompt_id, .. }) => {
                return self.see_out(tools, Seen { prompt_id, seq, ..Seen::default() }).await;
            }
            Err(_) if self.stop.is_cancelled() => Ending::Stopped,
            Err(error) => self.needs_help(error.message),
        };
        self.record_end(tools, ending, false).await
    }

    async fn see_out(&self, tools: &Tools, mut seen: Seen) -> Result<(), Error> {
        let session_id = tools.session_id.clone();
        tools.client.wait(WaitParams { session_id, prompt_id: seen.prompt_id.clone() });
        let end = self.follow(tools, &mut seen).await?;
        self.warn_of_changed_tests(&end).await?;
        self.record_end(tools, self.ending(end, &seen), seen.was_answered).await
    }

    async fn record_end(
        &self,
        tools: &Tools,
        ending: Ending,
        was_answered: bool,
    ) -> Result<(), Error> {
        // What a check prints comes as events, which must not pile up.
        let drain = async { while tools.client.next().await.is_some() {} };
        let is_confirmed = tokio::select! {
            biased;
            checked = tools.check_again() => checked.map(|()| true)?,
            () = drain => return Err(gone()),
            () = self.unwanted() => false,
        };
        self.store
            .change(move |checkpoint| {
                checkpoint.unconfirmed &= !is_confirmed;
                checkpoint.finish(ending, was_answered);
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
        let mut booking = interval_at(Instant::now() + BOOKING_INTERVAL, BOOKING_INTERVAL);
        let end = loop {
            seen.calls = tools.calls();
            self.shared.following.lock().insert(tools.session_id.clone(), seen.clone());
            let waking = rest(async {
                tokio::select! {
                    biased;
                    () = &mut unwanted, if !seen.was_stopped => Wake::Unwanted,
                    _ = booking.tick() => Wake::Booking,
                    incoming = tools.client.next() => Wake::Heard(incoming.map(Box::new)),
                }
            });
            let event = match waking.await {
                Wake::Unwanted => {
                    seen.was_stopped = true;
                    abort(tools, None).await?;
                    continue;
                }
                Wake::Booking => {
                    // Every change books the time.
                    self.store.change(|_| ()).await?;
                    continue;
                }
                Wake::Heard(incoming) => match *incoming.ok_or_else(gone)? {
                    Incoming::Event(event) => {
                        seen.seq = event.seq;
                        event.event
                    }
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
                        seen.usage.cost.unknown |= reply.usage.total() == 0;
                    }
                    // What subagents spend comes as entries too, while they work.
                    if let Some(more) = entry.body.usage() {
                        seen.usage += &more;
                        self.charge(&seen.usage.cost).await?;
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

/// Attaches to the session and lends it the tools. Returns the number of its latest event.
async fn join(tools: &Arc<Tools>, after_seq: Option<u64>) -> Result<u64, Error> {
    let Tools { client, session_id, .. } = &**tools;
    let served = Arc::downgrade(tools);
    client.on::<ToolInvoke, _>(move |call| {
        let tools = served.upgrade();
        async { tools.ok_or_else(gone)?.call(call).await }
    });
    let attach = AttachParams {
        session_id: session_id.clone(),
        after_seq,
        reports_ends: true,
        limit: Some(0),
        ..AttachParams::default()
    };
    let snapshot = client.attach(attach).await?;
    client
        .register(RegisterParams { session_id: session_id.clone(), tools: Tools::declared() })
        .await?;
    Ok(snapshot.seq)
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
