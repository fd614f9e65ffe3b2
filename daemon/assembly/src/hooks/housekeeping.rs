//! What every session needs beside its features: checked prompts, the status command, and letting go.

use agentd_harness::schema::Schema;
use agentd_platform::blocking;
use agentd_protocol::*;
use agentd_runtime::{Options, RunOptions, SessionHook};
use async_trait::async_trait;

use crate::{agent, images, session::WeakSession};

pub struct Housekeeping(pub WeakSession);

#[async_trait]
impl SessionHook for Housekeeping {
    async fn check(
        &self,
        prompt: &mut QueuedPrompt,
        options: &RunOptions,
        _: bool,
    ) -> Result<(), Error> {
        if let Some(source) = options.output_schema.clone() {
            let invalid = |problem| {
                Error::new(ErrorKind::InvalidParams, format!("the output schema {problem}"))
            };
            Schema::new(source).await.map_err(invalid)?;
        }
        if prompt.images.is_empty() {
            return Ok(());
        }
        prompt.images = images::checked(std::mem::take(&mut prompt.images)).await?;

        let session = self.0.get()?;
        let scope = session.scope().await?;
        let setup = blocking(move || Ok(agent::build(&scope, &mut scope.config())?.setup)).await;
        if let Ok(Setup { model, images: false, .. }) = setup {
            let warning =
                format!("{model} reads text only, so it is not shown the prompt's images");
            session.handle.notice(Level::Warning, warning);
        }
        Ok(())
    }

    fn status_changed(&self, state: &SessionState, options: &Options) {
        let Some(services) = self.0.services.upgrade() else { return };
        let env = options.env.clone().unwrap_or(services.env.clone());
        services.status_command.changed(
            services.homes.clone(),
            state.clone(),
            env,
            self.0.handle.clone(),
        );
    }

    /// A subagent's one run is over, and its parent's programs must be free to end.
    fn became_idle(&self) {
        self.0.resources.lineage.lock().take();
    }

    fn aborted(&self, only: Option<Work>) {
        if let None | Some(Work::Shell) = only {
            std::mem::take(&mut *self.0.resources.shells.lock()).cancel();
        }
    }
}
