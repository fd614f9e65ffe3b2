//! An extension as its session's hook: trust, input, and changes to the session.

use std::path::Path;

use agentd_agent::Run;
use agentd_protocol::{method::*, text::command_in, *};
use agentd_runtime::{Change, Input, Proposal};
use async_trait::async_trait;

use crate::extension::Extension;

#[async_trait]
impl agentd_runtime::SessionHook for Extension {
    async fn trust(&self, folder: &Path) -> TrustDecision {
        self.hook::<OnProjectTrust>(HookName::ProjectTrust, || TrustHook { folder: folder.into() })
            .await
    }

    async fn input(
        &self,
        _: &Run,
        prompt: &mut QueuedPrompt,
        opens_run: bool,
    ) -> Result<Input, Error> {
        let is_custom = prompt.sender.as_ref().is_some_and(|sender| sender.custom_type.is_some());
        if is_custom {
            return Ok(Input::Deliver);
        }
        let told = || InputHook {
            text: prompt.text.clone(),
            images: prompt.images.clone(),
            delivery: if opens_run { None } else { Some(prompt.delivery) },
            from_extension: prompt.sender.is_some(),
        };
        let InputChange { text, images, handled } =
            self.hook::<OnInput>(HookName::Input, told).await;
        if handled {
            return Ok(Input::Handled);
        }
        if text.is_some() || images.is_some() {
            let text = text.unwrap_or(prompt.text.clone());
            let images = images.unwrap_or(prompt.images.clone());
            match self.message(Injection { text, images, ..Injection::default() }) {
                Ok(changed) => rewrite(prompt, changed),
                Err(error) => self.fault(None, &format!("hook/input: {error}")),
            }
        }
        Ok(Input::Deliver)
    }

    async fn before_change(&self, proposal: Proposal<'_>) -> Intervention {
        let mut intervention = match proposal {
            Proposal::Compaction(about) => {
                self.hook::<OnBeforeCompaction>(HookName::BeforeCompaction, || about.clone()).await
            }
            Proposal::Move(about) => {
                self.hook::<OnBeforeMove>(HookName::BeforeMove, || about.clone()).await
            }
            Proposal::Fork(about) => {
                self.hook::<OnBeforeFork>(HookName::BeforeFork, || about.clone()).await
            }
            Proposal::Leave(about) => {
                self.hook::<OnBeforeLeave>(HookName::BeforeLeave, || about.clone()).await
            }
        };
        if let Some(summary) = &mut intervention.summary {
            self.secrets.mask(summary);
        }
        intervention
    }

    async fn after_change(&self, change: &Change) {
        match change {
            Change::Move(about) => {
                self.hook::<OnAfterMove>(HookName::AfterMove, || about.clone()).await
            }
            Change::Model(about) => {
                self.hook::<OnModelSelect>(HookName::ModelSelect, || about.clone()).await
            }
        };
    }
}

/// What was typed stays in `command`, for frontends to show, unless the new text is a command itself.
fn rewrite(prompt: &mut QueuedPrompt, changed: QueuedPrompt) {
    prompt.images = changed.images;
    if changed.text == prompt.text {
        return;
    }
    let typed = std::mem::replace(&mut prompt.text, changed.text);
    let may_be_command = prompt.command.is_some() || prompt.sender.is_none();
    if may_be_command && command_in(&prompt.text).is_some() {
        prompt.command = Some(prompt.text.clone());
    } else {
        prompt.command.get_or_insert(typed);
    }
}
