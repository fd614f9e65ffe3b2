//! Decides when a session is worth a notification. A subagent never is: its dialogs are open in its
//! root too, and its end is its parent's business.

use std::{
    sync::{Arc, atomic::Ordering::Relaxed},
    time::Duration,
};

use agentd_outbound::notify::News;
use agentd_protocol::{peer::Peer, *};
use agentd_runtime::{Options, SessionHook};
use async_trait::async_trait;
use parking_lot::Mutex;
use tokio::{
    sync::Notify,
    time::{Instant, sleep, timeout_at},
};
use tokio_util::sync::{CancellationToken, DropGuard};

use crate::{notifying, session::WeakSession};

/// Time for a program to answer a dialog, and for a frontend that has dropped to come back.
const GRACE: Duration = Duration::from_secs(1);

pub struct Notifications {
    session: WeakSession,
    /// Held while the session is blocked. Dropping it calls off the message about that.
    blocked: Mutex<Option<DropGuard>>,
    frontends_changed: Arc<Notify>,
    /// The attached frontends that report the ends of runs themselves.
    reporters: Mutex<Vec<Peer>>,
}

impl Notifications {
    pub fn new(session: WeakSession) -> Self {
        Self {
            session,
            blocked: Mutex::default(),
            frontends_changed: Arc::default(),
            reporters: Mutex::default(),
        }
    }

    fn tell_if_owed(&self) {
        let mut blocked = self.blocked.lock();
        *blocked = None;
        if !self.session.resources.owes_notification.load(Relaxed) {
            return;
        }
        let answered = CancellationToken::new();
        *blocked = Some(answered.clone().drop_guard());
        let telling =
            tell_of_block(self.session.clone(), self.frontends_changed.clone(), answered.clone());
        task::spawn(answered.run_until_cancelled_owned(telling));
    }

    fn is_subagent(&self) -> bool {
        self.session.resources.lineage.lock().is_some()
    }
}

#[async_trait]
impl SessionHook for Notifications {
    fn attached(&self, frontend: &Peer, params: &AttachParams, _: bool) {
        self.detached(frontend);
        if params.reports_ends {
            self.reporters.lock().push(frontend.clone());
        }
    }

    fn detached(&self, frontend: &Peer) {
        self.reporters.lock().retain(|known| !known.is(frontend));
        self.frontends_changed.notify_one();
    }

    fn status_changed(&self, state: &SessionState, _: &Options) {
        let is_owed = state.status == Status::Blocked && !self.is_subagent();
        self.session.resources.owes_notification.store(is_owed, Relaxed);
        self.tell_if_owed();
    }

    fn restarted(&self) {
        self.tell_if_owed();
    }

    async fn after_run(&self, end: &RunEnd) {
        let Ok(session) = self.session.get() else { return };
        let is_heard = session.handle.is_attended() || !self.reporters.lock().is_empty();
        if is_heard || self.is_subagent() || !is_news(end) {
            return;
        }
        let Ok(scope) = session.scope().await else { return };
        // Another run follows at once, and its end will be told.
        if scope.view.has_queued && end.outcome == Outcome::Done {
            return;
        }
        let news = News::RunEnded { outcome: end.outcome, verified: end.verified };
        notifying::tell_of_session(scope, news, CancellationToken::new());
    }
}

/// Whoever aborted a run knows of it, and a command that went well has done no work.
fn is_news(end: &RunEnd) -> bool {
    match end.outcome {
        Outcome::Aborted => false,
        Outcome::Done => end.turns > 0 || end.verified || !end.attempts.is_empty(),
        Outcome::Failed | Outcome::Limit | Outcome::Unverified => true,
    }
}

/// Waits until nobody attends to the session, or whoever does has left the dialog for too long.
async fn tell_of_block(
    session: WeakSession,
    frontends_changed: Arc<Notify>,
    answered: CancellationToken,
) -> Option<()> {
    let since = Instant::now();
    sleep(GRACE).await;
    let settings = notifying::recipients(session.services.upgrade()?).await?.settings;
    while session.handle.upgrade()?.is_attended() {
        match settings.unanswered() {
            Some(patience) => {
                if timeout_at(since + patience, frontends_changed.notified()).await.is_err() {
                    break;
                }
            }
            None => frontends_changed.notified().await,
        }
        sleep(GRACE).await;
    }
    let scope = session.get().ok()?.scope().await.ok()?;
    session.resources.owes_notification.store(false, Relaxed);
    notifying::tell_of_session(scope, News::Blocked, answered);
    Some(())
}
