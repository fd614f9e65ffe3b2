//! What only an extension may do to its session.

use agentd_agent::Host;
use agentd_extensions::Extension;
use agentd_platform::blocking;
use agentd_protocol::*;

use super::asking::{self, Asker};
use crate::{
    agent::{self, AgentParts},
    session::Session,
};

pub use crate::running_extensions::{quit, reload};

/// Outside a run's turns nothing would bring a frontend to the dialog, so it does not wait for one.
pub async fn ask(
    session: &Session,
    extension: &Extension,
    id: Option<String>,
    question: Question,
) -> Result<Resolution, Error> {
    let _pause = extension.pause();
    let on_behalf_of = extension.on_behalf_of();
    let scope = session.scope().await?;
    let policy = session.handle.policy(on_behalf_of.clone()).await?;
    let may_wait = scope.view.has_dialog_frontend || scope.view.activity.has_agent();
    let may_open = may_wait && blocking(move || Ok(scope.asks(&scope.config()))).await?;
    if policy.is_none() && may_open {
        return session.handle.open_dialog(on_behalf_of, id, question).await;
    }
    Ok(Resolution::Answered { answer: question.answer_by(policy.unwrap_or(Policy::Deny)) })
}

pub async fn state(session: &Session) -> Result<ExtensionState, Error> {
    let scope = session.scope().await?;
    let run_hooks = session.handle.run_hooks().await?;
    blocking(move || {
        let view = &scope.view;
        let mut config = scope.config();
        let (parts, setup) = match agent::build(&scope, &mut config) {
            Ok(built) => (built.parts, Some(built.setup)),
            // An extension can run in a session that has no usable model.
            Err(_) => (AgentParts::new(&scope, &mut scope.config())?, None),
        };
        let system = match run_hooks {
            Some(hooks) => agentd_agent::system(&hooks, &view.context),
            None => parts.system(&view.context),
        };
        let offered = system.tools.iter().map(|tool| tool.name.clone()).collect();
        let setup = setup.map(|setup| Setup { tools: offered, ..setup });
        let system_prompt = system.prompt();
        let mut tools = system.tools;
        let own = parts.loadout.catalog.own().map(|tool| tool.definition());
        for tool in scope.programs.extensions.tool_definitions().into_iter().chain(own) {
            if tools.iter().all(|known| known.name != tool.name) {
                tools.push(tool);
            }
        }
        Ok(ExtensionState {
            session: view.about.clone(),
            name: view.name.clone(),
            is_idle: !view.activity.is_mid_turn(),
            has_queued: view.has_queued && view.activity.is_mid_turn(),
            can_ask: scope.can_reach_person(&config),
            is_trusted: config.project.untrusted.is_empty(),
            context_tokens: view.context.size().total(),
            system_prompt,
            setup,
            tools,
        })
    })
    .await
}

pub async fn store(
    session: &Session,
    extension: &Extension,
    params: StoreParams,
) -> Result<(), Error> {
    let StoreParams { custom_type, data } = params;
    Extension::check_type(&custom_type)?;
    let data = data.map(|data| extension.storable(data)).transpose()?;
    session.handle.append(vec![EntryBody::Custom { custom_type, data }]).await
}

pub async fn send(
    session: &Session,
    extension: &Extension,
    params: SendParams,
) -> Result<Accepted, Error> {
    let SendParams { text, images, sender, delivery, when_idle, may_be_command } = params;
    let message = extension.message(Injection { text, images, sender })?;
    if let Some(stored) = session.handle.store_unprompted(message.clone(), when_idle).await? {
        return Ok(stored);
    }
    let QueuedPrompt { text, images, sender, .. } = message;
    let mut prompt = PromptParams {
        images,
        delivery,
        hold: when_idle != WhenIdle::Run,
        ..PromptParams::default()
    };
    if may_be_command {
        prompt.text = text;
    } else {
        prompt.attachments = vec![text];
    }
    session.handle.prompt(prompt, sender, extension.on_behalf_of()).await
}

pub fn show_output(
    session: &Session,
    extension: &Extension,
    CallOutput { call_id, mut text }: CallOutput,
) {
    extension.secrets.mask_piece(&mut text);
    let mut preview = String::new();
    text::extend_preview(&mut preview, &text);
    session.handle.emit(Event::ToolOutput { call_id, text: preview });
}

/// A name that stands for nothing is passed over.
pub async fn choose_tools(session: &Session, names: Vec<String>) -> Result<(), Error> {
    let scope = session.scope().await?;
    scope.programs.extensions.choose_tools(&names);
    let ours = blocking(move || {
        let parts = AgentParts::new(&scope, &mut scope.config())?;
        Ok(names.iter().flat_map(|name| parts.loadout.catalog.recognise(name)).collect())
    });
    session.handle.replace_tools(ours.await?).await
}

pub async fn complete(
    session: &Session,
    params: CompletionParams,
) -> Result<AssistantMessage, Error> {
    asking::complete(session, params, Asker::Extension, &session.services.shutdown).await
}
