//! Asks a model outside the conversation, and records what that has cost.

use std::sync::Arc;

use agentd_agent::Host;
use agentd_llm::{Choice, Model, Request};
use agentd_platform::blocking;
use agentd_protocol::*;
use agentd_session::size;
use tokio_util::sync::CancellationToken;

use crate::{agent::models, session::Session};

pub enum Asker {
    Extension,
    /// Of attempts. It has its model already.
    Judge(Arc<Model>),
}

pub async fn complete(
    session: &Session,
    params: CompletionParams,
    asker: Asker,
    cancel: &CancellationToken,
) -> Result<AssistantMessage, Error> {
    let CompletionParams { model, thinking, system, messages } = params;
    let scope = session.scope().await?;
    let (kind, chosen) = match asker {
        Asker::Extension => ("agentd.extension", None),
        Asker::Judge(model) => ("agentd.judge", Some(model)),
    };
    let (model, idle_timeout) = blocking(move || {
        let mut config = scope.config();
        let catalog = config.catalog(scope.env());
        let own =
            models::selection(&scope, &mut config, &catalog).map(|selection| selection.model());
        let model = match model {
            _ if let Some(chosen) = chosen => chosen,
            Some(name) if !own.as_ref().is_ok_and(|own| own.name() == name) => {
                let other = catalog.choose(Choice::named(&name));
                other.map_err(|error| Error::new(ErrorKind::NoModel, error))?.into()
            }
            _ => own?,
        };
        Ok((model, config.settings.http_idle_timeout_ms.0))
    })
    .await?;
    let estimated = size::of_text(&system) + messages.iter().map(size::of_message).sum::<u64>();
    let request = Request {
        model: &model,
        system: &system,
        tools: &[],
        messages: messages.iter().collect(),
        thinking: model.clamp(thinking.unwrap_or(ThinkingLevel::Off)),
        input_tokens: size::Size { counted: 0, estimated }.at_most(),
        cache_key: None,
        idle_timeout,
        taps: &[],
        encoded: None,
    };
    let reply = session.services.models.stream(&request, &drop, cancel).await.message;
    if reply.usage.total() > 0 {
        let spent = EntryBody::Usage {
            kind: kind.into(),
            provider: reply.provider.clone(),
            model: reply.model.clone(),
            usage: Box::new(reply.usage.clone()),
            other: Object::new(),
        };
        session.handle.append(vec![spent]).await?;
    }
    Ok(reply)
}
