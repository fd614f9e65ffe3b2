//! The short requests to a session: looking at it, changing it, and consulting its hooks.

use std::sync::Arc;

use agentd_agent::{Hook, Run};
use agentd_platform::blocking;
use agentd_protocol::*;
use agentd_session::Log;

use crate::{
    carried::CarriedSession,
    handle::Handle,
    hook::{Change, Proposal},
    options::{Options, Reconfiguration},
    runs::Parent,
    session::{LINGER_AFTER_DETACH, Session},
    view::SessionView,
};

const DEFAULT_PAGE: usize = 200;
const MAX_NOTICE_BYTES: usize = 64 * 1024;

impl Handle {
    pub async fn view(&self) -> Result<SessionView, Error> {
        self.write(Session::view).await
    }

    /// The session for another thread to read. Drop the log soon: an append meanwhile must copy it.
    pub async fn log_and_options(&self) -> Result<(Log, Options), Error> {
        self.call_refreshed(|session| Ok((session.file.log.clone(), session.options().clone())))
            .await
    }

    pub async fn is_idle(&self) -> Result<bool, Error> {
        self.call(|session| Ok(session.ensure_idle().is_ok())).await
    }

    /// The hooks of the run that is going on, once it has its agent.
    pub async fn run_hooks(&self) -> Result<Option<Vec<Arc<dyn Hook>>>, Error> {
        self.call(|session| Ok(session.runs.controls().map(|run| run.hooks.clone()))).await
    }

    pub async fn history(
        &self,
        before: Option<String>,
        limit: Option<usize>,
    ) -> Result<History, Error> {
        let log = self.call(|session| Ok(session.file.log.clone())).await?;
        blocking(move || page_of(&log, before.as_deref(), limit)).await
    }

    /// Says whether the change was made. It is not if the session has moved on from its view.
    pub async fn reconfigure(&self, change: Reconfiguration) -> Result<bool, Error> {
        self.write(|session| session.reconfigure(change)).await
    }

    /// For a change that cannot fail, and does not depend on what the options were.
    pub async fn change_options(
        &self,
        change: impl FnOnce(&mut Options) + Send + 'static,
    ) -> Result<(), Error> {
        self.call(|session| {
            session.change_options(change);
            Ok(())
        })
        .await
    }

    /// In place of all that was chosen before, and for a run that is going on at once.
    pub async fn replace_tools(&self, names: Vec<String>) -> Result<(), Error> {
        self.call(|session| {
            if let Some(controls) = session.runs.controls() {
                controls.tools.set(names.clone());
            }
            session.change_options(|options| {
                options.tools = Some(names);
                options.leaves_tools = true;
                options.adjustments.clear();
            });
            Ok(())
        })
        .await
    }

    /// Has the task look again at which hooks are running, as that decides how long it stays.
    pub fn hooks_have_changed(&self) {
        self.send(|_| {});
    }

    /// For a session whose first request was refused, and which nobody is likely to use.
    pub fn abandon_if_unused(&self) {
        self.send(|session| session.awaits_prompt = false);
    }

    /// Makes a new session a subagent for its first run, and stores these entries.
    pub async fn adopt(&self, parent: Parent, entries: Vec<EntryBody>) -> Result<(), Error> {
        self.write(|session| {
            session.parent = Some(Arc::new(parent));
            session.linger = LINGER_AFTER_DETACH;
            session.awaits_prompt = false;
            session.append(entries)
        })
        .await
    }

    pub async fn rename(&self, name: String) -> Result<(), Error> {
        self.write(move |session| session.rename(&name)).await
    }

    pub async fn label(&self, entry: String, label: String) -> Result<(), Error> {
        self.write(move |session| session.file.label(&entry, &label)).await
    }

    /// Returns the id of the entry.
    pub async fn append_one(&self, body: EntryBody) -> Result<String, Error> {
        self.write(|session| {
            session.append(vec![body])?;
            Ok(session.file.log.leaf().unwrap_or_default().into())
        })
        .await
    }

    /// Stores a message now, or after the turn if it would part a call from its result. Says whether
    /// it has to wait.
    pub async fn append_or_hold(&self, message: EntryBody) -> Result<bool, Error> {
        self.write(|session| {
            let is_held = session.runs.is_busy();
            if is_held {
                session.file.hold(message)?;
            } else {
                session.append(vec![message])?;
            }
            Ok(is_held)
        })
        .await
    }

    /// Makes the active branch go on under `destination`. `entries` is given the leaf that is left.
    pub async fn move_to(
        &self,
        destination: Option<String>,
        entries: impl FnOnce(Option<String>) -> Vec<EntryBody> + Send + 'static,
    ) -> Result<(), Error> {
        self.write(|session| {
            let bodies = entries(session.file.log.leaf().map(Into::into));
            session.file.move_to(destination, bodies)
        })
        .await
    }

    /// Adds chains of entries from other sessions as branches under `fork`. The active branch
    /// then goes on from there with `next`.
    pub async fn graft(
        &self,
        fork: Option<String>,
        branches: Vec<Vec<Entry>>,
        next: EntryBody,
    ) -> Result<(), Error> {
        self.write(|session| {
            let mut grafted = Ok(());
            for branch in branches {
                grafted = grafted.and(session.file.log.graft(fork.clone(), branch));
            }
            session.file.move_to(fork, vec![next])?;
            Ok(grafted?)
        })
        .await
    }

    /// Gives a new session its file, for work that stores no message at first.
    pub async fn save(&self) -> Result<(), Error> {
        self.write(|session| Ok(session.file.log.save()?)).await
    }

    /// Whether a person is looking at the session through some frontend.
    pub fn is_attended(&self) -> bool {
        self.0.frontends.is_attended()
    }

    /// Has the hooks get the session ready, as they do for a run.
    pub async fn prepare(&self, run: &Run) -> Result<(), Error> {
        for hook in self.hooks() {
            hook.before_open(run).await?;
        }
        Ok(())
    }

    pub(crate) async fn tell_of_end(&self, end: &RunEnd) {
        for hook in self.hooks() {
            hook.after_run(end).await;
        }
    }

    /// At a standstill. The session is of no use afterwards.
    pub async fn carry(&self) -> Result<CarriedSession, Error> {
        self.call(|session| Ok(session.carry())).await
    }

    /// Lets the run of a session that has been taken up go on.
    pub async fn go_on(&self) -> Result<(), Error> {
        for hook in self.hooks() {
            hook.restarted();
        }
        self.call(|session| {
            session.go_on();
            Ok(())
        })
        .await
    }

    /// Returns once all that is stored would survive a power cut.
    pub async fn sync(&self) -> Result<(), Error> {
        let durability = self.call(|session| Ok(session.file.log.durability())).await?;
        blocking(|| Ok(durability.sync()?)).await
    }

    pub fn notice(&self, level: Level, message: impl Into<String>) {
        self.0.frontends.emit(Event::Notice { level, message: message.into() });
    }

    /// A notice of a frontend's.
    pub fn notify(&self, level: Level, message: String) -> Result<(), Error> {
        if message.len() > MAX_NOTICE_BYTES {
            let problem = format!("a notice has at most {MAX_NOTICE_BYTES} bytes; shorten it");
            return Err(Error::new(ErrorKind::Limit, problem));
        }
        self.notice(level, message);
        Ok(())
    }

    pub fn set_badge(&self, badge: Badge) -> Result<(), Error> {
        self.0.frontends.set_badge(badge)
    }

    pub fn forget_badges(&self) {
        self.0.frontends.forget_badges();
    }

    /// Returns the last summary that a hook has offered. The first hook to cancel ends it.
    pub async fn propose(&self, proposal: Proposal<'_>) -> Result<Option<String>, Error> {
        let mut offered = None;
        for hook in self.hooks() {
            let Intervention { cancel, summary } = hook.before_change(proposal).await;
            if cancel {
                return Err(Error::new(ErrorKind::Cancelled, "an extension cancelled that"));
            }
            offered = summary.filter(|summary| !summary.trim().is_empty()).or(offered);
        }
        Ok(offered)
    }

    pub async fn tell_hooks(&self, change: Change) {
        for hook in self.hooks() {
            hook.after_change(&change).await;
        }
    }

    /// The decision of the first hook that has one.
    pub async fn ask_hooks_for_trust(&self, folder: &std::path::Path) -> TrustDecision {
        for hook in self.hooks() {
            let decision = hook.trust(folder).await;
            if decision.trusted.is_some() {
                return decision;
            }
        }
        TrustDecision::default()
    }
}

pub(crate) fn page_of(
    log: &Log,
    before: Option<&str>,
    limit: Option<usize>,
) -> Result<History, Error> {
    Ok(log.history(before, limit.unwrap_or(DEFAULT_PAGE))?)
}
