//! From `session/prompt` to something that a run can start with: checking the prompt, and filling
//! in its command.

use std::path::Path;

use agentd_protocol::*;

use super::{
    Handle, Options, Session,
    runs::{Preparation, new_id},
};
use crate::{assemble::Caps, blocking, config::commands};

const MAX_IMAGES: usize = 20;

/// A prompt on its way into the session's task, which knows whether it starts a run.
pub(super) struct Offer {
    /// With its command as typed, for a run that does not know yet which commands there are.
    pub typed: QueuedPrompt,
    /// For a run that does, if there is a command.
    pub expanded: Option<Result<QueuedPrompt, Error>>,
    pub preparation: Result<Preparation, Error>,
    pub hold: bool,
    pub needs_idle: bool,
    pub keep_outcome: bool,
}

impl Handle {
    /// Returns once the prompt would survive a power cut. The run does not wait for that.
    pub async fn prompt(&self, params: PromptParams) -> Result<Accepted, Error> {
        self.prompt_from(None, params).await
    }

    pub(super) async fn prompt_from(
        &self,
        sender: Option<Sender>,
        params: PromptParams,
    ) -> Result<Accepted, Error> {
        if let Some(done) = self.built_in(&params).await {
            return done;
        }
        let fetched = self.mcp_prompt(&params.text).await?;
        let caps = Caps::of(&params).await?;
        let look = |session: &mut Session| Ok((session.basis()?, session.can_ask()));
        let (basis, can_ask) = self.call(look).await?;
        let offer = blocking(move || {
            let (hold, keep_outcome) = (params.hold, params.keep_outcome);
            let (needs_idle, mut typed, mut config) =
                (caps.schema.is_some(), checked(params, sender)?, basis.config());
            if let Some((text, command)) = fetched.zip(typed.command.as_ref()) {
                typed.text =
                    format!("{}{text}", typed.text.strip_suffix(command).unwrap_or_default());
            }
            let expanded =
                typed.command.is_some().then(|| basis.commands(&mut config).expand(typed.clone()));
            let can_ask = can_ask && caps.policy.is_none() && basis.asks(&config);
            let has_extensions = basis.has_extensions(&mut config);
            let preparation = if config.project.undecided.is_some() && can_ask {
                Ok(Preparation::Late(caps))
            } else if has_extensions && typed.command.is_some() {
                config.usable().map(|_| Preparation::Late(caps))
            } else {
                // Even if it is put together again later, what is broken is refused now.
                let ready = basis.assemble(config, caps.clone());
                ready.map(|ready| {
                    if has_extensions {
                        Preparation::Late(caps)
                    } else {
                        Preparation::Ready(Box::new(ready))
                    }
                })
            };
            Ok(Offer { typed, expanded, preparation, hold, needs_idle, keep_outcome })
        });
        let offer = offer.await?;
        let accepted = self.call(|session| session.accept(offer)).await?;
        let unsafe_yet = |error: Error| Error {
            message: format!(
                "the prompt was taken, but a power cut could lose it; do not send it again: {error}"
            ),
            ..error
        };
        self.sync().await.map(|()| accepted).map_err(unsafe_yet)
    }
}

impl Session {
    pub fn trust_changed(&mut self, folder: &Path, trusted: Option<bool>) {
        if trusted.is_some() && self.log.header().cwd.starts_with(folder) {
            let trust = self.options.trust.filter(|&own| !own || trusted == Some(true));
            self.set_options(Options { trust, ..self.options.clone() });
            self.withdraw_trust_question();
        }
    }

    /// The run then reads the configuration, and finds the decision there.
    pub(super) fn withdraw_trust_question(&mut self) {
        self.withdraw_if(Question::is_about_trust);
    }
}

fn checked(params: PromptParams, sender: Option<Sender>) -> Result<QueuedPrompt, Error> {
    let text = params.joined();
    let PromptParams { text: last, images, delivery, .. } = params;
    let invalid = |problem: String| Error::new(ErrorKind::InvalidParams, problem);
    if text.is_empty() && images.is_empty() {
        return Err(invalid("the prompt is empty; give `text` or `images`".into()));
    }
    if images.len() > MAX_IMAGES {
        return Err(Error::new(
            ErrorKind::Limit,
            format!("a prompt has at most {MAX_IMAGES} images"),
        ));
    }
    let check = |(number, image)| {
        agentd_tools::images::check(image)
            .map_err(|problem| invalid(format!("image {number}: {problem}")))
    };
    let images = (1..).zip(&images).map(check).collect::<Result<_, _>>()?;
    let command = commands::parse(&last).is_some().then_some(last);
    Ok(QueuedPrompt { id: new_id(), delivery, text, command, images, sender })
}
