//! Going on from another point of the conversation, or in another session.

use agentd_protocol::{method::*, *};
use anyhow::Result;

use super::Chat;
use crate::render::Style;

impl Chat<'_> {
    /// With what this session has come to use, so that a new one is never less guarded.
    pub(super) async fn begin(&mut self) -> Result<()> {
        self.ask_to_leave(None).await?;
        let mut options =
            SessionOptions { interactive: true, ..self.arguments.start.choices.options() };
        self.standing.read_setup(self.client).await;
        if let Some(Setup { model, thinking, mode, sandbox, sandbox_is_default, .. }) =
            self.standing.setup.clone()
        {
            options.thinking = Some(thinking);
            options.mode = Some(mode);
            options.sandbox = (!sandbox_is_default).then_some(sandbox);
            options.model = if options.base_url.is_some() { options.model } else { Some(model) };
        }
        let (cwd, no_session) = (self.standing.cwd.clone(), self.arguments.start.no_session);
        let new = self
            .client
            .call::<SessionCreate>(&CreateParams { cwd, no_session, options, ..Default::default() })
            .await?;
        self.screen.line(Style::Cyan, "now in a new session")?;
        self.enter(new.session_id, 0, true).await
    }

    pub(super) async fn go_on_in_copy(&mut self, name: &str) -> Result<()> {
        let selector = Selector { session: self.standing.session.session_id.clone() };
        let name = if name.is_empty() { None } else { Some(name.into()) };
        let copy = self
            .call_asking::<SessionClone>(&CloneParams { selector, name, auto_name: true })
            .await?;
        self.go_on_in(copy.session_id, "a copy").await
    }

    pub(super) async fn go_on_in(&mut self, session_id: String, what: &str) -> Result<()> {
        self.screen.line(Style::Cyan, &format!("now in {what}, {session_id}"))?;
        self.enter(session_id, 0, false).await
    }

    /// The prompt that was taken back is offered for editing.
    pub(super) fn arrive(
        &mut self,
        Moved { handed_back, summary, files, .. }: Moved,
    ) -> Result<()> {
        if let Some(summary) = summary {
            let told = format!("the model is told of the other branch:\n{summary}");
            self.screen.line(Style::Dim, &told)?;
        }
        self.screen.line(Style::Cyan, &phrases::files_of_move(files.as_ref()))?;
        self.hand_back(handed_back)
    }

    pub(super) fn hand_back(&mut self, HandedBack { text, images }: HandedBack) -> Result<()> {
        if !images.is_empty() {
            self.screen.line(Style::Yellow, "that prompt's images are not sent again")?;
        }
        self.line.draft = text.unwrap_or_default();
        Ok(())
    }
}
