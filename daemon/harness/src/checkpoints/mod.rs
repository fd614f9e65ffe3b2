//! Saves the workspace around each run that uses a tool, so that files can move with the
//! conversation.

mod git;
mod locate;
mod manifest;
mod restore;
mod store;
mod walk;

use std::{fs::File, pin::pin, sync::Arc, time::Duration};

use agentd_agent::{Hook, Run, Tool, Verdict};
use agentd_protocol::{Error, Level, Moment, ToolCall};
use async_trait::async_trait;
use tokio::{sync::Mutex, time::timeout};

pub use self::{
    locate::{Record, locate},
    store::{Settings, Store},
};
use crate::blocking;

/// After this long, frontends are told what the wait is for.
const SLOW: Duration = Duration::from_secs(2);

pub struct Checkpoints {
    store: Arc<Store>,
    stage: Mutex<Stage>,
}

enum Stage {
    NoToolYet,
    /// While this is open, no daemon restores files in the folder.
    Working {
        _lock: File,
    },
    Unavailable,
}

impl Checkpoints {
    pub fn new(store: Arc<Store>) -> Self {
        Self { store, stage: Mutex::new(Stage::NoToolYet) }
    }

    async fn begin(&self, run: &Run) -> Result<Stage, Error> {
        let store = self.store.clone();
        let lock = blocking(move || store.share()).await?;
        self.save(run, Moment::BeforeRun).await.map(|()| Stage::Working { _lock: lock })
    }

    async fn save(&self, run: &Run, moment: Moment) -> Result<(), Error> {
        let store = self.store.clone();
        let mut taking = pin!(blocking(move || store.take()));
        let tree = match timeout(SLOW, &mut taking).await {
            Ok(taken) => taken?,
            Err(_) => {
                run.notice(
                    Level::Info,
                    "saving a checkpoint of the folder; the first one reads every file".into(),
                );
                taking.await?
            }
        };
        run.host.append(vec![Record::entry(tree, moment)]).await
    }
}

// The work matters more than being able to take it back, so a failure only warns.
#[async_trait]
impl Hook for Checkpoints {
    async fn before_tool(&self, run: &Run, _: &dyn Tool, _: &mut ToolCall) -> Verdict {
        let mut stage = self.stage.lock().await;
        if let Stage::NoToolYet = *stage {
            *stage = self
                .begin(run)
                .await
                .map_err(|error| warn(run, &error))
                .unwrap_or(Stage::Unavailable);
        }
        Verdict::Allow
    }

    async fn after_run(&self, run: &Run) {
        let stage = std::mem::replace(&mut *self.stage.lock().await, Stage::Unavailable);
        if let Stage::Working { .. } = stage {
            let _ = self.save(run, Moment::AfterRun).await.map_err(|error| warn(run, &error));
            let store = self.store.clone();
            tokio::task::spawn_blocking(move || {
                store.collect().map_err(|error| tracing::warn!("{error}"))
            });
        }
    }
}

fn warn(run: &Run, error: &Error) {
    run.notice(Level::Warning, format!("this run's changes to files cannot be undone: {error}"));
}
