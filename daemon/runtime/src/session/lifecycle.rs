//! The steps by which a run begins and ends, and the next one follows.

use agentd_protocol::*;
use tracing::info;

use super::{Due, RunToOpen, Session};
use crate::{
    new_id, outcomes,
    run_options::RunOptions,
    runs::{ActiveRun, UnstoredPrompt},
    shutting_down,
    view::Activity,
};

/// Why a run begins.
pub(super) enum Cause {
    Prompt(Box<UnstoredPrompt>),
    /// Prompts came while the session could not take them.
    Queue,
    /// Something has happened that the model is to hear of.
    News,
}

impl Session {
    /// Starts a run with no prompt, on what the run before it left of its limits.
    pub fn wake(&mut self) {
        if self.ensure_idle().is_ok()
            && self.file.queue().prompts().is_empty()
            && let Some(options) = self.runs.options_to_go_on()
        {
            self.begin_run(new_id(), options, Cause::News);
        }
    }

    pub fn record_outcome(&mut self, end: &RunEnd) -> Result<(), Error> {
        let was_asked_by_first =
            self.runs.active.as_ref().is_some_and(|run| run.options.keeps_outcome);
        if self.runs.to_record.remove(&end.run_id) || was_asked_by_first {
            self.store_outcome(end)?;
        }
        Ok(())
    }

    pub fn store_outcome(&mut self, end: &RunEnd) -> Result<(), Error> {
        self.file.append(vec![outcomes::entry(end, self.prompts.conclusions(end))])
    }

    /// Ends a run that never stored its prompt as if it had not begun, and says whether it was one.
    pub fn refuse_first_prompt(&mut self, why: Error) -> bool {
        let first = self.runs.active.as_mut().and_then(|run| run.first_prompt.take());
        let Some(UnstoredPrompt { prompt, reply }) = first else { return false };
        self.prompts.refuse(&prompt.id, &why.message);
        self.runs.active = None;
        self.parent = None;
        // Unless the prompt itself was wrong, nobody is likely to use the session.
        if !why.is(ErrorKind::InvalidParams) {
            self.awaits_prompt = false;
        }
        let _ = reply.send(Err(if self.is_stopping { shutting_down() } else { why }));
        self.move_on(None);
        true
    }

    pub fn finish_run(&mut self, end: RunEnd) {
        info!(session = self.id(), run = end.run_id, outcome = ?end.outcome, turns = end.turns, "run ended");
        self.drop_unclaimed_dialogs(|_| true);
        if let Some(run) = self.runs.active.take() {
            self.runs.last_options = run.options;
        }
        self.parent = None;
        self.move_on(Some(end));
    }

    /// After a run, which has an `end` to announce, or after an operation.
    pub fn move_on(&mut self, end: Option<RunEnd>) {
        if let Err(error) = self.file.store_held() {
            self.notice(Level::Error, error.message);
        }
        // A command may have begun an operation inside its run, and either may end first.
        let next = if self.runs.is_busy() { None } else { self.runs.next.take() };
        if let Some(end) = &end {
            self.runs.note_end(end);
        }
        if next.is_none() {
            self.refresh_status();
        }
        if let Some(end) = end {
            self.announce_end(end);
        }
        if let Some((id, options)) = next {
            self.begin_run(id, options, Cause::Queue);
            // A frontend was promised this run, so it starts and ends even if it has nothing to do.
            if self.is_stopping || self.file.queue().prompts().is_empty() {
                self.runs.cancel();
            }
        } else if self.ensure_idle().is_ok() {
            self.due.push(Due::BecameIdle);
        }
    }

    /// Those who wait for its prompts hear of it after the event.
    pub fn announce_end(&mut self, end: RunEnd) {
        self.frontends.emit(Event::RunEnd(Box::new(end.clone())));
        self.prompts.run_ended(&end);
    }

    pub fn interrupt(&mut self) {
        self.runs.cancel();
        std::mem::take(&mut self.runs.cancel_commands).cancel();
        self.withdraw_dialogs(|_| true);
    }

    /// For shutdown. Unlike an abort, it leaves the queue in the file.
    pub fn stop(&mut self) {
        self.is_stopping = true;
        if self.runs.is_working() {
            self.notice(Level::Warning, "the daemon is shutting down");
        }
        self.interrupt();
    }

    /// Every run begins here, and goes on in `opening.rs`.
    pub(super) fn begin_run(&mut self, id: String, options: RunOptions, cause: Cause) {
        let cancel = self.parent.as_ref().map(|parent| parent.cancel.clone()).unwrap_or_default();
        let needs_prompt = !matches!(cause, Cause::News);
        let first_prompt = match cause {
            Cause::Prompt(prompt) => Some(*prompt),
            Cause::Queue | Cause::News => None,
        };
        let run = RunToOpen {
            id: id.clone(),
            options: options.clone(),
            cancel: cancel.clone(),
            needs_prompt,
            carried: None,
        };
        self.due.push(Due::Run(Box::new(run), standstill::Work::begin(self.id())));
        self.runs.active = Some(ActiveRun {
            id,
            options,
            cancel,
            phase: Activity::Opening,
            takes_prompts: true,
            needs_prompt,
            first_prompt,
            controls: None,
            screening: None,
            ending: None,
        });
        self.announce_run();
    }

    pub(super) fn accept_first_prompt(&mut self) {
        if let Some(first) = self.runs.active.as_mut().and_then(|run| run.first_prompt.take()) {
            let _ = first.reply.send(Ok(()));
            self.announce_run();
        }
    }

    fn announce_run(&mut self) {
        let Some(run_id) = self.runs.announced_id().map(String::from) else { return };
        info!(session = self.id(), run = run_id, "run started");
        self.frontends.emit(Event::RunStart { run_id });
        self.refresh_status();
    }
}
