//! Gets a session ready for a run: decides on its project's trust, and starts its extensions. It also
//! hands their commands to them, and ends them with the session.

use std::sync::Arc;

use agentd_agent::{Host, Run};
use agentd_extensions::{Extension, Extensions, PI_PACKAGE, PI_VERSION, install_modules};
use agentd_platform::blocking;
use agentd_protocol::{peer::Peer, text::command_in, *};
use agentd_runtime::{Activity, Input};
use async_trait::async_trait;

use super::trust;
use crate::{
    running_extensions,
    session::{Session, WeakSession},
};

pub struct Startup(pub WeakSession);

/// A command that an extension has registered, as it was typed.
struct ExtensionCommand {
    owner: Arc<Extension>,
    name: String,
    arguments: String,
}

#[async_trait]
impl agentd_runtime::SessionHook for Startup {
    /// A person may want the extensions' commands before any prompt.
    fn attached(&self, _: &Peer, params: &AttachParams, is_own_extension: bool) {
        if params.dialogs
            && !is_own_extension
            && let Ok(session) = self.0.get()
        {
            running_extensions::start_early(session);
        }
    }

    /// An extension's command does not wait for the run's turns, or for another command, to end.
    async fn command(&self, prompt: &PromptParams) -> Option<Result<Accepted, Error>> {
        let command = self.extension_command(&prompt.text)?;
        let handle = self.0.handle.upgrade()?;
        let view = handle.view().await.ok()?;
        let is_opening = view.activity == Activity::Opening;
        if !view.run_takes_prompts || is_opening {
            return None;
        }
        Some(
            handle
                .command_beside_run(prompt.on_ask, |prompt_id| command.run_beside(prompt_id))
                .await,
        )
    }

    async fn before_open(&self, run: &Run) -> Result<(), Error> {
        let session = self.0.get()?;
        let scope = session.scope().await?;
        let (will_ask, has_extensions) = blocking(move || {
            let mut config = scope.config();
            let will_ask = config.project.undecided.is_some() && scope.can_reach_person(&config);
            let has_extensions = scope.has_extensions(&mut config);
            if !will_ask && has_extensions {
                config.usable()?;
            }
            Ok((will_ask, has_extensions))
        })
        .await?;
        if !will_ask && !has_extensions {
            return Ok(());
        }
        // A project that is yet to be trusted may name the model, and a command may need none.
        let first_prompt = session.handle.first_prompt().await?;
        if !will_ask && first_prompt.is_some_and(|prompt| prompt.command.is_none()) {
            session.handle.rehearse_first_prompt().await?;
        }
        session.handle.store_first_prompt().await?;
        standstill::redoable(prepare(&session, run)).await
    }

    async fn input(
        &self,
        run: &Run,
        prompt: &mut QueuedPrompt,
        opens_run: bool,
    ) -> Result<Input, Error> {
        let Some(command) =
            prompt.command.as_deref().and_then(|typed| self.extension_command(typed))
        else {
            return Ok(Input::Deliver);
        };
        let session = self.0.get()?;
        let output = if opens_run {
            session.handle.command_in_opening(prompt.clone(), command.run()).await?
        } else {
            command.run().await?
        };
        if !output.is_empty() {
            run.notice(Level::Info, output.clone());
            if opens_run {
                run.tally().text = output;
            }
        }
        if opens_run && self.extensions().is_stale() {
            prepare(&session, run).await?;
        }
        Ok(Input::Handled)
    }

    fn became_idle(&self) {
        if let Ok(session) = self.0.get() {
            running_extensions::act_on_requests(session);
        }
    }

    fn is_running(&self) -> bool {
        self.extensions().is_in_use_or_starting()
    }

    async fn end(&self) {
        self.extensions().end().await;
        if let Some(handle) = self.0.handle.upgrade() {
            handle.forget_badges();
        }
    }
}

impl Startup {
    fn extensions(&self) -> &Extensions {
        &self.0.resources.programs.extensions
    }

    fn extension_command(&self, typed: &str) -> Option<ExtensionCommand> {
        let (name, arguments) = command_in(typed)?;
        let owner = self.extensions().owner_of(name)?;
        Some(ExtensionCommand { owner, name: name.into(), arguments: arguments.into() })
    }
}

impl ExtensionCommand {
    async fn run(self) -> Result<String, Error> {
        self.owner.command(&self.name, &self.arguments).await
    }

    async fn run_beside(self, prompt_id: String) -> Result<String, Error> {
        self.owner.command_beside_run(prompt_id, &self.name, &self.arguments).await
    }
}

/// The home's extensions start first, as they have a say in whether the project's do.
async fn prepare(session: &Session, run: &Run) -> Result<(), Error> {
    let scope = session.scope().await?;
    let is_resumed = run.is_resumed;
    let (undecided, can_reach_person) = blocking(move || {
        let config = scope.config();
        let can_reach_person = !is_resumed && scope.can_reach_person(&config);
        Ok((config.project.undecided, can_reach_person))
    })
    .await?;
    start_extensions(session, run, can_reach_person).await?;
    if let Some(undecided) = undecided
        && !run.is_resumed
        && trust::decide(session, undecided, can_reach_person).await?
    {
        start_extensions(session, run, can_reach_person).await?;
    }
    let extensions = &session.resources.programs.extensions;
    extensions.ensure_required()?;
    extensions.begin().await;
    Ok(())
}

/// Also offers to install what Pi's extensions lack.
async fn start_extensions(
    session: &Session,
    run: &Run,
    can_reach_person: bool,
) -> Result<(), Error> {
    running_extensions::update(session).await?;
    if !can_reach_person || !session.resources.programs.extensions.should_ask_for_modules() {
        return Ok(());
    }
    let home = &session.services.homes.ours;
    let question = Question {
        title: "Install the packages that Pi's extensions need?".into(),
        message: Some(format!(
            "npm would put {PI_PACKAGE} {PI_VERSION} and its dependencies, about 170 MB, in {}. No install script runs.",
            home.display()
        )),
        ..Question::default()
    };
    if let Resolution::Answered { answer: Answer { option_id: Some(id), automatic: false, .. } } =
        session.handle.ask(question).await?
        && id == "yes"
    {
        run.notice(Level::Info, "installing Pi's packages".into());
        match install_modules(home, session.scope().await?.env()).await {
            Ok(_) => running_extensions::update(session).await?,
            Err(error) => run.notice(Level::Error, error.message),
        }
    }
    Ok(())
}
