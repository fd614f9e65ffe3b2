//! Masks the secrets in a prompt, as in a pasted log or an attached file, before it is stored.

use agentd_agent::{Host, Run};
use agentd_platform::blocking;
use agentd_protocol::{text::command_in, *};
use agentd_runtime::{Input, RunOptions, SessionHook};
use async_trait::async_trait;

use crate::session::WeakSession;

pub struct MaskPrompts(pub WeakSession);

#[async_trait]
impl SessionHook for MaskPrompts {
    /// An extension's own command gets its arguments as they were typed, as it may be a login.
    async fn check(&self, prompt: &mut QueuedPrompt, _: &RunOptions, _: bool) -> Result<(), Error> {
        let extensions = &self.0.resources.programs.extensions;
        let command = prompt.command.as_deref().and_then(command_in);
        if command.is_some_and(|(name, _)| extensions.owner_of(name).is_some()) {
            return Ok(());
        }
        self.mask(prompt).await
    }

    /// A template, a server or an extension may have added to it.
    async fn input(&self, _: &Run, prompt: &mut QueuedPrompt, _: bool) -> Result<Input, Error> {
        if prompt.command.is_some() || self.0.resources.programs.extensions.is_in_use() {
            self.mask(prompt).await?;
        }
        Ok(Input::Deliver)
    }
}

impl MaskPrompts {
    async fn mask(&self, prompt: &mut QueuedPrompt) -> Result<(), Error> {
        let session = self.0.get()?;
        let scope = session.scope().await?;
        let mut text = std::mem::take(&mut prompt.text);
        let mut command = prompt.command.take();
        let count;
        (prompt.text, prompt.command, count) = blocking(move || {
            let secrets = scope.secrets_for(&text);
            if let Some(command) = &mut command {
                secrets.mask(command);
            }
            let count = secrets.mask(&mut text);
            Ok((text, command, count))
        })
        .await?;
        if count > 0 {
            let message = "a secret in the prompt is masked, and the model does not see it. \
                           Put it into a file or a variable yourself, and name that";
            session.handle.emit(Event::Notice { level: Level::Warning, message: message.into() });
        }
        Ok(())
    }
}
