//! From `session/prompt` to something that a run can start with: checking the prompt, filling in
//! its command, and asking whether the project may be trusted.

use std::path::Path;

use agentd_agent::{Agent, Run, Stop};
use agentd_protocol::*;

use super::{
    Handle, Options, Session,
    runs::{Preparation, new_id},
};
use crate::{
    assemble::Caps,
    blocking,
    config::{Undecided, commands},
};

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
                (caps.schema.is_some(), checked(params)?, basis.config());
            if let Some((text, command)) = fetched.zip(typed.command.as_ref()) {
                typed.text =
                    format!("{}{text}", typed.text.strip_suffix(command).unwrap_or_default());
            }
            let expanded = typed.command.is_some().then(|| config.commands().expand(typed.clone()));
            let can_ask = can_ask && caps.policy.is_none() && basis.asks(&config);
            let preparation = match config.project.undecided.take_if(|_| can_ask) {
                Some(undecided) => Ok(Preparation::AfterTrust(undecided, caps)),
                None => {
                    basis.assemble(config, caps).map(|ready| Preparation::Ready(Box::new(ready)))
                }
            };
            Ok(Offer { typed, expanded, preparation, hold, needs_idle, keep_outcome })
        });
        let offer = offer.await?;
        let accepted = self.call(|session| session.accept(offer)).await?;
        self.sync().await.map(|()| accepted)
    }

    /// The start of a run whose prompts wait in the queue until the project's trust is settled.
    pub(super) async fn after_trust(
        &self,
        run: &Run,
        undecided: Undecided,
        caps: Caps,
    ) -> Result<Agent, Stop> {
        let resolution = run.unless_aborted(self.ask(question(&undecided))).await??;
        let option = match resolution {
            Resolution::Answered { answer: Answer { option_id, automatic: false, .. } } => {
                option_id
            }
            Resolution::Answered { .. } | Resolution::TimedOut | Resolution::Withdrawn => None,
        };
        let trust = option.as_deref().map(|option| option != "distrust");
        let is_once = option.as_deref() == Some("trust_once");
        let basis = self.call(move |session| {
            let trust = trust.filter(|_| is_once).or(session.options.trust);
            session.set_options(Options { trust, ..session.options.clone() });
            session.basis()
        });
        let basis = basis.await?;
        let prepared = blocking(move || {
            if trust.is_some() && !is_once {
                basis.daemon.set_trust(&undecided.folder, trust)?;
                basis.daemon.sessions.trust_changed(&undecided.folder, trust);
            }
            let mut config = basis.config();
            Ok((config.commands(), basis.assemble(config, caps)?))
        });
        let prepared = prepared.await;
        let open = move |session: &mut Session| match prepared {
            Ok((commands, assembled)) => {
                session.record_profile().and_then(|()| session.open_late(assembled, &commands))
            }
            // A profile that could not be tried when it was chosen may be the cause.
            Err(error) => {
                session.set_options(Options { profile: None, ..session.options.clone() });
                Err(error)
            }
        };
        Ok(run.unless_aborted(self.call(open)).await??)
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

/// Its option ids are not those of a permission, so that nothing which grants those can grant this.
fn question(Undecided { folder, contents }: &Undecided) -> Question {
    let names = contents
        .iter()
        .map(|path| format!("\n  {}", path.strip_prefix(folder).unwrap_or(path).display()));
    let risk = "Its own configuration can change the agent's instructions and permissions, and run commands:";
    Question {
        kind: DialogKind::Select,
        title: format!("Trust {}?", folder.display()),
        message: Some([risk.into()].into_iter().chain(names).collect()),
        options: vec![
            DialogOption::new("trust", "Trust it"),
            DialogOption::new("trust_once", "For this session only"),
            DialogOption::new("distrust", "Never load it"),
        ],
        ..Question::default()
    }
}

fn checked(params: PromptParams) -> Result<QueuedPrompt, Error> {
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
    Ok(QueuedPrompt { id: new_id(), delivery, text, command, images })
}
