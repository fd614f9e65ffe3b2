//! Takes a prompt that asks for attempts, as the session's own turns do not answer it.

use agentd_protocol::{Accepted, Error, PromptParams};
use async_trait::async_trait;

use crate::{methods::attempts, session::WeakSession};

pub struct Attempts(pub WeakSession);

#[async_trait]
impl agentd_runtime::SessionHook for Attempts {
    async fn command(&self, prompt: &PromptParams) -> Option<Result<Accepted, Error>> {
        let params = prompt.attempts.clone()?;
        if params.count == 1 && params.models.is_empty() {
            return None;
        }
        let prompt = PromptParams { attempts: None, ..prompt.clone() };
        Some(async { attempts::start(self.0.get()?, prompt, params).await }.await)
    }
}
