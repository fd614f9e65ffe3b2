//! Where a prompt goes: into a new run, or into the queue and from there to the run that is going on.

use agentd_agent::{Host, Queue};
use agentd_protocol::*;

use super::{Due, Phase, Preparation, new_id};
use crate::{
    config::commands,
    session::{Session, prompts::Offer},
    shutting_down,
};

impl Session {
    pub fn queued(&self) -> Prompts {
        Prompts { prompts: self.waiting() }
    }

    pub fn clear_queue(&mut self) -> Result<Prompts, Error> {
        let cleared = self.queued();
        self.append(Vec::from_iter(Queue::removing(&cleared.prompts)))?;
        Ok(cleared)
    }

    /// `screened` has the prompts as the `input` hooks have left them.
    pub(in crate::session) fn deliver(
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

    pub(in crate::session) fn refuse_prompts(&mut self) {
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
        Some(Accepted {
            prompt_id: String::new(),
            run_id: String::new(),
            queued: false,
            output: Some(String::new()),
        })
    }

    /// Broken configuration stops a new run, but not a prompt for one that is going on.
    pub(in crate::session) fn accept(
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
            return Ok(Accepted {
                prompt_id: String::new(),
                run_id: String::new(),
                queued: true,
                output: None,
            });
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
        Ok(Accepted { prompt_id: String::new(), run_id, queued, output: None })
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

    pub(in crate::session) fn waiting(&self) -> Vec<QueuedPrompt> {
        self.queue.prompts().to_vec()
    }
}
