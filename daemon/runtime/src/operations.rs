//! Work that has a session to itself and is no turn of the model, and the commands that do such work.

use std::{panic::AssertUnwindSafe, sync::Arc};

use agentd_agent::{Run, Stop};
use agentd_protocol::{task::Erased, *};
use futures_util::{FutureExt, future::BoxFuture};
use tokio::task::JoinHandle;
use tokio_util::sync::CancellationToken;

use crate::{
    handle::Handle,
    new_id,
    prompt_ends::{Conclusion, Terms},
    run_options::RunOptions,
    runs::Operation,
    session::Session,
    view::Activity,
};

/// With one type for all operations, the code around them is compiled only once.
type Work = Box<dyn FnOnce(Arc<Run>) -> BoxFuture<'static, Result<Erased, Error>> + Send>;

impl Handle {
    /// Gives `work` the session to itself: it reads as `working`, prompts wait, and an abort cancels.
    /// It runs in a task of its own, so it ends in order even if its caller has gone.
    pub async fn operate<T, F>(
        &self,
        work: impl FnOnce(Arc<Run>) -> F + Send + 'static,
    ) -> Result<T, Error>
    where
        T: Send + 'static,
        F: Future<Output = Result<T, Error>> + Send,
    {
        self.operate_under(None, work).await
    }

    /// The same, and the `policy` answers its dialogs.
    pub async fn operate_under<T, F>(
        &self,
        policy: Option<Policy>,
        work: impl FnOnce(Arc<Run>) -> F + Send + 'static,
    ) -> Result<T, Error>
    where
        T: Send + 'static,
        F: Future<Output = Result<T, Error>> + Send,
    {
        let options = RunOptions::under(policy);
        let operation = self.spawn_operation(None, options, erased(work)).await?;
        operation.await.unwrap_or_else(|_| Err(hit_a_bug())).map(Erased::restore)
    }

    /// A command's operation, which frontends see as a run with no turns. Returns once it has started.
    pub async fn command_as_run<F>(
        &self,
        work: impl FnOnce(Arc<Run>) -> F + Send + 'static,
    ) -> Result<Accepted, Error>
    where
        F: Future<Output = Result<(), Error>> + Send,
    {
        self.prompt_as_run(RunOptions::default(), work).await
    }

    /// The same for a prompt that a hook answers by other means than the session's own turns.
    pub async fn prompt_as_run<F>(
        &self,
        options: RunOptions,
        work: impl FnOnce(Arc<Run>) -> F + Send + 'static,
    ) -> Result<Accepted, Error>
    where
        F: Future<Output = Result<(), Error>> + Send,
    {
        let accepted =
            Accepted { prompt_id: new_id(), run_id: new_id(), queued: false, output: None };
        self.spawn_operation(Some(accepted.clone()), options, erased(work)).await?;
        Ok(accepted)
    }

    /// Reports a command that has been carried out. In an idle session it is a run with no turns, so
    /// a frontend needs to know nothing of commands.
    pub async fn answer_command(&self, output: String) -> Result<Accepted, Error> {
        self.call(|session| {
            let prompt_id = new_id();
            let mut run_id = String::new();
            if session.runs.is_busy() {
                session.notice(Level::Info, &output);
                session.prompts.conclude(&prompt_id, Conclusion::done(output.clone()));
            } else {
                run_id = new_id();
                let end =
                    RunEnd { run_id: run_id.clone(), text: output.clone(), ..RunEnd::default() };
                session.prompts.in_hand(&prompt_id, &run_id);
                session.frontends.emit(Event::RunStart { run_id: run_id.clone() });
                session.notice(Level::Info, &output);
                session.announce_end(end);
            }
            Ok(Accepted { prompt_id, run_id, queued: false, output: Some(output) })
        })
        .await
    }

    /// For a command that may take a while and changes nothing: a run with no turns in an idle
    /// session, and beside the work of a busy one.
    pub async fn command_that_reads(
        &self,
        work: impl Future<Output = Result<String, Error>> + Send + 'static,
    ) -> Result<Accepted, Error> {
        // No prompt can start a run meanwhile.
        let _intake = self.0.intake.lock().await;
        if !self.is_idle().await? {
            return self.command_beside_run(None, |_| work).await;
        }
        self.command_as_run(|run| async move {
            let output = run.unless_aborted(work).await??;
            run.notice(Level::Info, output.clone());
            run.tally().text = output;
            Ok(())
        })
        .await
    }

    /// Lets a command go on beside the run or the operation, until it ends or the session is aborted.
    /// Its output comes as a notice. `start` is given the id of its prompt.
    pub async fn command_beside_run<F>(
        &self,
        policy: Option<Policy>,
        start: impl FnOnce(String) -> F,
    ) -> Result<Accepted, Error>
    where
        F: Future<Output = Result<String, Error>> + Send + 'static,
    {
        let prompt_id = new_id();
        let work = start(prompt_id.clone());
        let id = prompt_id.clone();
        let handle = self.clone();
        self.call(move |session| {
            session.prompts.queued(&id, None);
            session.prompts.set_terms(&id, Terms { policy, ..Terms::default() });
            let cancel = session.runs.cancel_commands.clone();
            let until_done = standstill::Work::begin(session.id());
            task::spawn(async move {
                let _until_done = until_done;
                let working = AssertUnwindSafe(work).catch_unwind();
                let outcome = match cancel.run_until_cancelled(working).await {
                    Some(Ok(outcome)) => outcome,
                    Some(Err(_)) => Err(hit_a_bug()),
                    None => Err(Stop::aborted().into()),
                };
                let conclusion = match outcome {
                    Ok(output) => {
                        if !output.is_empty() {
                            handle.notice(Level::Info, &output);
                        }
                        Conclusion::done(output)
                    }
                    Err(error) => {
                        handle.notice(Level::Error, &error.message);
                        let Stop { outcome, reason } = error.into();
                        Conclusion::stopped(outcome, reason)
                    }
                };
                handle.send(move |session| {
                    // If it has sent a message into the run, the answer to that is its end.
                    if session.prompts.has_no_run(&id) {
                        session.prompts.conclude(&id, conclusion);
                    }
                });
            });
            Ok(())
        })
        .await?;
        Ok(Accepted {
            prompt_id,
            run_id: String::new(),
            queued: false,
            output: Some(String::new()),
        })
    }

    /// For an `input` hook that carries out a prompt which opens a run. Meanwhile the session can be
    /// compacted or moved as if it were idle, and this waits for what has been begun so.
    pub async fn command_in_opening<T>(
        &self,
        prompt: QueuedPrompt,
        command: impl Future<Output = Result<T, Error>>,
    ) -> Result<T, Error> {
        // It leaves the queue first, so that a crash cannot have it carried out twice.
        self.write(|session| {
            session.take_off(prompt, None)?;
            session.runs.set_phase(Activity::Command);
            Ok(())
        })
        .await?;
        let outcome = command.await;
        let operation = self.call(|session| {
            session.runs.set_phase(Activity::Opening);
            Ok(session.runs.operation.as_ref().map(|operation| operation.ended.clone()))
        });
        if let Some(ended) = operation.await? {
            ended.cancelled().await;
        }
        outcome
    }

    /// With a `command`, frontends see it as that command's run.
    async fn spawn_operation(
        &self,
        command: Option<Accepted>,
        options: RunOptions,
        work: Work,
    ) -> Result<JoinHandle<Result<Erased, Error>>, Error> {
        let handle = self.clone();
        self.write(move |session| {
            let cancel = begin(session, command.as_ref(), options.policy)?;
            let run_id = command.map(|command| command.run_id);
            let run =
                Run::new(run_id.clone().unwrap_or_default(), Arc::new(handle.clone()), cancel);
            let run = Arc::new(run);
            let until_done = standstill::Work::begin(session.id());
            Ok(task::spawn(async move {
                let _until_done = until_done;
                let working = AssertUnwindSafe(async { work(run.clone()).await });
                let outcome = working.catch_unwind().await.unwrap_or_else(|_| Err(hit_a_bug()));
                let outcome = handle.sync().await.and(outcome);
                let ending = outcome.as_ref().map(drop).map_err(|error| error.clone().into());
                let end = run_id.map(|_| run.end(ending));
                if let Some(end) = &end {
                    if options.keeps_outcome {
                        let end = end.clone();
                        let _ = handle.write(move |session| session.store_outcome(&end)).await;
                    }
                    handle.tell_of_end(end).await;
                }
                let _ = handle.call_refreshed(|session| finish(session, end)).await;
                outcome
            }))
        })
        .await
    }
}

fn erased<T, F>(work: impl FnOnce(Arc<Run>) -> F + Send + 'static) -> Work
where
    T: Send + 'static,
    F: Future<Output = Result<T, Error>> + Send,
{
    Box::new(|run| async { work(run).await.map(Erased::new) }.boxed())
}

fn begin(
    session: &mut Session,
    command: Option<&Accepted>,
    policy: Option<Policy>,
) -> Result<CancellationToken, Error> {
    let is_within_command =
        session.runs.activity() == Activity::Command && session.runs.takes_prompts();
    if command.is_some() || !is_within_command {
        session.ensure_idle()?;
    }
    let cancel = CancellationToken::new();
    let run_id = command.map(|command| command.run_id.clone());
    session.runs.operation =
        Some(Operation { cancel: cancel.clone(), ended: CancellationToken::new(), run_id, policy });
    if let Some(Accepted { prompt_id, run_id, .. }) = command {
        session.prompts.in_hand(prompt_id, run_id);
        session.frontends.emit(Event::RunStart { run_id: run_id.clone() });
    }
    session.refresh_status();
    Ok(cancel)
}

fn finish(session: &mut Session, end: Option<RunEnd>) -> Result<(), Error> {
    // A command that began it waits for this.
    if let Some(operation) = session.runs.operation.take() {
        operation.ended.cancel();
    }
    session.move_on(end);
    Ok(())
}

fn hit_a_bug() -> Error {
    Error::new(ErrorKind::Internal, "that hit a bug; see the daemon's log")
}
