//! A session's task, and the task of each of its runs.

use std::{
    panic::{AssertUnwindSafe, catch_unwind},
    pin::pin,
    sync::Arc,
    time::Duration,
};

use agentd_agent::{Run, Stop};
use agentd_protocol::{Error, ErrorKind, Status, task};
use futures_util::FutureExt;
use tokio::{
    sync::mpsc,
    time::{Instant, timeout_at},
};

use crate::{
    handle::{Command, Handle},
    opening::Opening,
    options::Options,
    runs::Parent,
    session::{Due, RunToOpen, Session},
};

/// How long a session with no file yet stays loaded, as unloading ends it for good.
const LINGER_UNSAVED: Duration = Duration::from_secs(24 * 3600);

pub(crate) struct Task {
    pub session: Session,
    pub commands: mpsc::Receiver<Command>,
    pub handle: Handle,
}

impl Task {
    /// Serves the session until it is stopped, or is not needed and `unload` agrees.
    pub async fn serve(mut self, unload: impl Fn(&Options) -> bool) {
        self.session.refresh_status();
        loop {
            self.serve_while_needed().await;
            let is_stopping = self.session.is_stopping;
            let were_hooks_running = self.end_hooks().await;
            if is_stopping || !were_hooks_running && unload(self.session.options()) {
                break;
            }
        }
        self.session.announce_unloading();
    }

    async fn serve_while_needed(&mut self) {
        let mut needed_at = Instant::now();
        while !self.session.is_stopping || self.session.runs.is_busy() {
            if self.is_needed() {
                let Some(command) = self.commands.recv().await else { return };
                self.carry_out(command);
                needed_at = Instant::now();
                continue;
            }
            let are_hooks_running = self.handle.hooks().iter().any(|hook| hook.is_running());
            let is_unsaved = self.session.awaits_prompt && !self.session.file.log.is_saved();
            let linger =
                if is_unsaved && !are_hooks_running { LINGER_UNSAVED } else { self.session.linger };
            let Ok(Some(command)) = timeout_at(needed_at + linger, self.commands.recv()).await
            else {
                return;
            };
            self.carry_out(command);
            // The requests of its own extensions must not keep the session loaded.
            if !are_hooks_running {
                needed_at = Instant::now();
            }
        }
    }

    fn is_needed(&self) -> bool {
        self.session.runs.is_busy()
            || self.session.status() != Status::Idle
            || self.session.frontends.keep_loaded()
            || self.handle.hooks().iter().any(|hook| hook.keeps_loaded())
    }

    /// Says whether any was running. Their last words may still use the session.
    async fn end_hooks(&mut self) -> bool {
        let hooks = self.handle.hooks();
        if !hooks.iter().any(|hook| hook.is_running()) {
            return false;
        }
        // A prompt may come meanwhile, and what its run starts is not to be ended.
        let is_stopping = self.session.is_stopping;
        let ending = async move {
            for hook in hooks {
                if hook.is_running() && (is_stopping || !hook.keeps_loaded()) {
                    hook.end().await;
                }
            }
        };
        let mut ended = pin!(task::spawn(ending));
        loop {
            tokio::select! {
                _ = &mut ended => return true,
                Some(command) = self.commands.recv() => self.carry_out(command),
            }
        }
    }

    fn carry_out(&mut self, command: Command) {
        // A bug costs the one request that hit it, whose caller is told.
        let _ = catch_unwind(AssertUnwindSafe(|| command(&mut self.session)));
        for due in std::mem::take(&mut self.session.due) {
            match due {
                Due::Run(run, work) => {
                    let parent = self.session.parent.clone();
                    let driving = drive(self.handle.clone(), *run, parent.clone());
                    // A subagent never rests, as its parent's call could not be taken up.
                    if parent.is_some() {
                        task::spawn(driving.map(|()| drop(work)));
                    } else {
                        task::spawn(work.scope(driving));
                    }
                }
                Due::StatusChanged(state) => {
                    for hook in self.handle.hooks() {
                        hook.status_changed(&state, self.session.options());
                    }
                }
                Due::BecameIdle => {
                    for hook in self.handle.hooks() {
                        hook.became_idle();
                    }
                }
            }
        }
    }
}

/// A run's task. Whatever happens in it, the session is told of the end exactly once.
async fn drive(session: Handle, to_open: RunToOpen, parent: Option<Arc<Parent>>) {
    let RunToOpen { id, options, cancel, needs_prompt, carried } = to_open;
    let mut run = Run::new(id, Arc::new(session.clone()), cancel);
    if let Some(parent) = parent {
        run.parent = Some(parent.run.clone());
        run.works_apart = parent.works_apart;
    }
    run.is_resumed = carried.is_some();
    let work = async {
        // An abort waits for this, so that the hooks can end the run in order.
        if let Some(carried) = carried {
            let agent = Opening::new(&session, &run).reopen(options, &carried.hooks).await?;
            return Ok(agent.resume(&run, carried).await);
        }
        let opening = Opening::new(&session, &run).open(options, needs_prompt);
        match run.unless_aborted(opening).await?? {
            Some(agent) => Ok(agent.run(&run).await),
            None => Ok(Ok(())),
        }
    };
    let crashed =
        |_| Err(Error::new(ErrorKind::Internal, "the run hit a bug; see the daemon's log"));
    let ending = match AssertUnwindSafe(work).catch_unwind().await.unwrap_or_else(crashed) {
        Ok(ending) => ending,
        Err(error) => {
            let why = error.clone();
            let was_refused =
                session.call_refreshed(|session| Ok(session.refuse_first_prompt(why))).await;
            if matches!(was_refused, Ok(true) | Err(_)) {
                return;
            }
            Err(error.into())
        }
    };
    let end = run.end(ending.clone());
    let recorded = session
        .call_refreshed(move |session| {
            session.runs.refuse_prompts();
            session.record_outcome(&end)
        })
        .await;
    let synced = session.sync().await.and(recorded).map_err(Stop::from);
    let end = run.end(ending.and(synced));
    session.tell_of_end(&end).await;
    let finish = |session: &mut Session| {
        session.finish_run(end);
        Ok(())
    };
    let _ = session.call_refreshed(finish).await;
}
