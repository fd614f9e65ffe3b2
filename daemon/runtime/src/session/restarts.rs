//! The steps by which a session goes through a restart of the daemon.

use std::{mem::take, sync::Arc};

use agentd_protocol::{Error, standstill::Work};
use agentd_session::Log;
use tokio_util::sync::CancellationToken;

use super::{Due, RunToOpen, Session};
use crate::{
    carried::{CarriedRuns, CarriedSession, RestingRun},
    dialogs::Dialogs,
    feed::Feed,
    file::SessionFile,
    frontends::Frontends,
    runs::ActiveRun,
    view::Activity,
};

impl Session {
    /// At a standstill. The session is of no use afterwards.
    pub fn carry(&mut self) -> CarriedSession {
        let active = self.runs.active.as_ref().map(|run| RestingRun {
            id: run.id.clone(),
            options: run.options.clone(),
            takes_prompts: run.takes_prompts,
            needs_prompt: run.needs_prompt,
            turns: run.controls.as_ref().map(|it| agentd_agent::carry(&it.run, &it.hooks)),
        });
        let runs = CarriedRuns {
            active,
            next: self.runs.next.clone(),
            last: self.runs.last.clone(),
            last_options: self.runs.last_options.clone(),
            to_record: self.runs.to_record.clone(),
            warned: self.runs.warned.clone(),
        };
        CarriedSession {
            id: self.id().into(),
            path: self.file.log.path().into(),
            text: self.file.log.unsaved_text(),
            options: self.options.clone(),
            status: self.status,
            awaits_prompt: self.awaits_prompt,
            held: self.file.held().to_vec(),
            events: self.frontends.carry(),
            glance: self.feed.glance(self.id()),
            dialogs: self.dialogs.carry(),
            prompts: take(&mut self.prompts),
            runs,
        }
    }

    /// It reads the file. Frontends hear of nothing, and the run waits for [`Self::go_on`].
    pub fn take_up(carried: CarriedSession, feed: Arc<Feed>) -> Result<Self, Error> {
        let log = match carried.text {
            Some(text) => Log::unsaved(carried.path, text)?,
            None => Log::open(&carried.path)?,
        };
        let frontends = Arc::new(Frontends::new(&carried.id, feed.clone()));
        frontends.take_up(carried.events);
        feed.set_glance(&carried.id, carried.glance);
        let file = SessionFile::as_it_is(log, carried.held, frontends.clone())?;
        let mut session = Self {
            dialogs: Dialogs::taken_up(carried.dialogs),
            prompts: carried.prompts,
            awaits_prompt: carried.awaits_prompt,
            status: carried.status,
            ..Self::with_file(file, frontends, carried.options, feed)
        };
        let CarriedRuns { active, next, last, last_options, to_record, warned } = carried.runs;
        session.runs.next = next;
        session.runs.last = last;
        session.runs.last_options = last_options;
        session.runs.to_record = to_record;
        session.runs.warned = warned;
        if let Some(run) = active {
            session.take_up_run(run);
        }
        Ok(session)
    }

    pub fn go_on(&mut self) {
        match self.resting.take() {
            Some(run) => self.due.push(Due::Run(run, Work::begin(self.id()))),
            None if self.ensure_idle().is_ok() => self.due.push(Due::BecameIdle),
            None => {}
        }
    }

    fn take_up_run(&mut self, run: RestingRun) {
        let RestingRun { id, options, takes_prompts, needs_prompt, turns } = run;
        let cancel = CancellationToken::new();
        self.runs.active = Some(ActiveRun {
            id: id.clone(),
            options: options.clone(),
            cancel: cancel.clone(),
            phase: if turns.is_some() { Activity::Turns } else { Activity::Opening },
            takes_prompts,
            needs_prompt,
            first_prompt: None,
            controls: None,
            screening: None,
            ending: None,
        });
        self.resting =
            Some(Box::new(RunToOpen { id, options, cancel, needs_prompt, carried: turns }));
    }
}
