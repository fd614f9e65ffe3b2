//! Ahead of a run's first request to a model's server, has the way there set up and the server asked
//! for its real limits.

use std::sync::Arc;

use agentd_agent::{Hook, Run, Selection, Stop};
use agentd_llm::Client;
use agentd_protocol::Level;
use async_trait::async_trait;
use parking_lot::Mutex;

pub struct ServerLimits {
    client: Arc<Client>,
    selection: Selection,
    /// The model that was last asked about.
    asked: Mutex<String>,
}

impl ServerLimits {
    pub fn new(client: Arc<Client>, selection: Selection) -> Self {
        Self { client, selection, asked: Mutex::default() }
    }
}

#[async_trait]
impl Hook for ServerLimits {
    async fn before_run(&self, _: &Run) -> Result<(), Stop> {
        self.client.prepare(&self.selection.model());
        Ok(())
    }

    async fn before_turn(&self, run: &Run) -> Result<(), Stop> {
        let model = self.selection.model();
        let before = std::mem::replace(&mut *self.asked.lock(), model.name());
        if before != model.name()
            && let Some(warning) = self.client.survey(&model).await
        {
            run.notice(Level::Warning, warning);
        }
        Ok(())
    }
}
