//! Sending a prompt, waiting for it, and stopping what it has begun.

use agentd_agent::Carried;
use agentd_agent::{Queue, Stop};
use agentd_platform::blocking;
use agentd_protocol::*;

use crate::{
    handle::Handle,
    new_id, outcomes,
    policy::OnBehalfOf,
    prompt_ends::Conclusion,
    run_options::RunOptions,
    session::{Session, TAKEN_OFF},
    shutting_down,
    view::Activity,
};

impl Handle {
    /// Returns once the prompt would survive a power cut. The run does not wait for that.
    /// `sender` is set if an extension sends it.
    pub async fn prompt(
        &self,
        params: PromptParams,
        sender: Option<Sender>,
        on_behalf_of: OnBehalfOf,
    ) -> Result<Accepted, Error> {
        let hooks = self.hooks();
        for hook in &hooks {
            if let Some(done) = hook.command(&params).await {
                return done;
            }
        }
        let options = RunOptions::of(&params);
        let is_held = params.hold;
        let mut prompt = queued(params, sender)?;

        let only_one = self.0.intake.lock().await;
        let will_wait = is_held || !self.is_idle().await?;
        for hook in &hooks {
            hook.check(&mut prompt, &options, will_wait).await?;
        }
        let (accepted, storing) = self
            .write(move |session| session.offer(prompt, options, is_held, on_behalf_of))
            .await?;
        if let Some(storing) = storing {
            storing.await.map_err(|_| shutting_down())??;
        }
        drop(only_one);

        match self.sync().await {
            Ok(()) => Ok(accepted),
            Err(error) => {
                let message = format!(
                    "the prompt was taken, but a power cut could lose it; do not send it again: {error}"
                );
                Err(Error { message, ..error })
            }
        }
    }

    /// Returns after the end of the run that takes the prompt, with that end as it concerns the prompt.
    pub async fn wait_for(&self, prompt_id: String) -> Result<RunEnd, Error> {
        let id = prompt_id.clone();
        let waiting = self.call(move |session| {
            if let Some(end) = session.prompts.wait(&id) {
                return Ok(Some(end));
            }
            // It may have been queued before the session was loaded.
            if session.file.queue().has(&id) {
                session.prompts.queued(&id, None);
            }
            Ok(session.prompts.wait(&id))
        });
        if let Some(end) = waiting.await? {
            return standstill::rest_if_redoable(end).await.map_err(|_| shutting_down());
        }
        let (log, _) = self.log_and_options().await?;
        blocking(move || {
            outcomes::of_prompt(&log, &prompt_id).ok_or_else(|| {
                let problem = format!(
                    "the session does not know how the prompt {:?} ended; its entries show how far it got",
                    text::clip(&prompt_id, 100)
                );
                Error::new(ErrorKind::NotFound, problem)
            })
        })
        .await
    }

    /// The prompt that started the run, while it can still be refused.
    pub async fn first_prompt(&self) -> Result<Option<QueuedPrompt>, Error> {
        self.call(|session| Ok(session.unstored_prompt().cloned())).await
    }

    /// Puts an agent together and drops it, so that what is broken refuses the first prompt before
    /// it is stored.
    pub async fn rehearse_first_prompt(&self) -> Result<(), Error> {
        let look = self.write(|session| match &session.runs.active {
            Some(run) if run.first_prompt.is_some() => {
                Ok(Some((run.options.clone(), session.view()?)))
            }
            _ => Ok(None),
        });
        if let Some((options, view)) = look.await? {
            self.0.factory.assemble(view, options, &Carried::default()).await?;
        }
        Ok(())
    }

    /// Puts the prompt that started the run into the queue on disk, and so accepts it. A hook does
    /// that before it waits for a person or a program. It does nothing the second time.
    pub async fn store_first_prompt(&self) -> Result<(), Error> {
        self.write(Session::store_first_prompt).await
    }

    /// Stores a message that is to cause no turn. `None` if the queue is its place.
    pub async fn store_unprompted(
        &self,
        message: QueuedPrompt,
        when_idle: WhenIdle,
    ) -> Result<Option<Accepted>, Error> {
        self.write(move |session| {
            let activity = session.runs.activity();
            let belongs_in_queue = match when_idle {
                WhenIdle::Run => true,
                WhenIdle::Hold => activity == Activity::Idle,
                WhenIdle::Store => activity.is_mid_turn() && session.runs.takes_prompts(),
            };
            if belongs_in_queue {
                return Ok(None);
            }
            let prompt_id = new_id();
            let entry = Queue::message(QueuedPrompt { id: prompt_id.clone(), ..message });
            if activity.is_mid_turn() {
                session.file.hold(entry)?;
            } else {
                session.append(vec![entry])?;
            }
            session.prompts.conclude(&prompt_id, Conclusion::default());
            Ok(Some(Accepted { prompt_id, run_id: String::new(), queued: false, output: None }))
        })
        .await
    }

    /// Starts a run with no prompt if the session is idle, its last run went well, and there `is_news`.
    pub fn wake_if(&self, is_news: impl FnOnce() -> bool + Send + 'static) {
        self.send(|session| {
            if is_news() {
                session.wake();
            }
        });
    }

    pub async fn queue(&self) -> Result<Vec<QueuedPrompt>, Error> {
        self.call(|session| Ok(session.file.queue().prompts().to_vec())).await
    }

    pub async fn clear_queue(&self) -> Result<Vec<QueuedPrompt>, Error> {
        self.call_refreshed(|session| session.clear_queue(TAKEN_OFF)).await
    }

    /// With no `only`, it also hands back the queued prompts.
    pub async fn abort(&self, only: Option<Work>) -> Result<Vec<QueuedPrompt>, Error> {
        for hook in self.hooks() {
            hook.aborted(only);
        }
        if let Some(Work::Shell | Work::Background) = only {
            return Ok(Vec::new());
        }
        // The run stops at once. Only the queue has to wait for the file to be current.
        self.call(|session| {
            session.interrupt();
            Ok(())
        })
        .await?;
        if only.is_some() {
            return Ok(Vec::new());
        }
        let clear = |session: &mut Session| {
            // The run that was promised to a queued prompt may have begun meanwhile.
            session.interrupt();
            session.clear_queue(&Stop::aborted().reason)
        };
        self.call_refreshed(clear).await
    }
}

fn queued(params: PromptParams, sender: Option<Sender>) -> Result<QueuedPrompt, Error> {
    let text = params.joined();
    let PromptParams { text: last, images, delivery, prompt_id, .. } = params;
    if text.is_empty() && images.is_empty() {
        return Err(Error::new(
            ErrorKind::InvalidParams,
            "the prompt is empty; give `text` or `images`",
        ));
    }
    let command = if text::command_in(&last).is_some() { Some(last) } else { None };
    Ok(QueuedPrompt {
        id: prompt_id.unwrap_or_else(new_id),
        delivery,
        text,
        command,
        images,
        sender,
    })
}
