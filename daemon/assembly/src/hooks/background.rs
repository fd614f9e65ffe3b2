//! A session's background commands: they keep it loaded, end with it, and wake it when one is done.

use agentd_protocol::Work;
use agentd_runtime::{SessionHook, WeakHandle};
use agentd_tools::Tasks;
use async_trait::async_trait;
use std::sync::Arc;

use crate::session::WeakSession;

pub struct BackgroundCommands {
    session: WeakHandle,
    tasks: Arc<Tasks>,
}

impl BackgroundCommands {
    pub fn new(session: WeakSession) -> Self {
        let tasks = session.resources.tasks.clone();
        let weak_tasks = Arc::downgrade(&tasks);
        let handle = session.handle.clone();
        let _ = tasks.on_end.set(Box::new(move || {
            if let Some(tasks) = weak_tasks.upgrade() {
                wake(&handle, tasks);
            }
        }));
        Self { session: session.handle, tasks }
    }
}

#[async_trait]
impl SessionHook for BackgroundCommands {
    fn became_idle(&self) {
        if self.tasks.has_news() {
            wake(&self.session, self.tasks.clone());
        }
    }

    fn aborted(&self, only: Option<Work>) {
        if only == Some(Work::Background) {
            self.tasks.stop_all(true);
        }
    }

    fn keeps_loaded(&self) -> bool {
        self.tasks.any_running()
    }

    fn is_running(&self) -> bool {
        self.tasks.any_running()
    }

    async fn end(&self) {
        self.tasks.stop_all(true);
        self.tasks.until(|tasks| !tasks.any_running()).await;
    }
}

fn wake(session: &WeakHandle, tasks: Arc<Tasks>) {
    if let Some(session) = session.upgrade() {
        session.wake_if(move || tasks.has_news());
    }
}
