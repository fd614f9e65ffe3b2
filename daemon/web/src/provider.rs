//! A search by the provider's own tool.
//!
//! It is a request of its own, which holds nothing but the query. So the gate and masking see the
//! query first, and the conversation stays one that any other model can take over.

use std::time::Duration;

use agentd_agent::Run;
use agentd_llm::{Client, Model, Reply, Request, SearchFindings};
use agentd_protocol::{EntryBody, Message, Object, ThinkingLevel, UserMessage, text::clip};

use crate::services::listed;

const SYSTEM: &str = "Search the web for the user's query. Say briefly what the best results hold, each with its URL.";
/// For a reply with nothing new in it.
const PATIENCE: Duration = Duration::from_secs(120);
const MAX_PAUSES: usize = 3;
const MAX_ANSWER_BYTES: usize = 8000;

/// `model` is one that [`Model::searching`] has made. What it uses counts for the run.
pub(crate) async fn search(
    client: &Client,
    model: &Model,
    run: &Run,
    query: &str,
) -> Result<String, String> {
    let mut messages = vec![Message::User(UserMessage {
        content: query.to_owned().into(),
        ..UserMessage::default()
    })];
    let mut findings = SearchFindings::default();
    for _ in 0..=MAX_PAUSES {
        let request = Request {
            model,
            system: SYSTEM,
            tools: &[],
            messages: messages.iter().collect(),
            thinking: model.clamp(ThinkingLevel::Low),
            input_tokens: 0,
            cache_key: None,
            idle_timeout: Some(PATIENCE),
            taps: &[],
            encoded: None,
        };
        let Reply { message, failure, is_paused, .. } =
            client.stream(&request, &drop, &run.cancel).await;
        if message.usage.total() > 0 {
            run.spend(&message.usage);
            let spent = EntryBody::Usage {
                kind: "agentd.search".into(),
                provider: model.provider.clone(),
                model: model.id.clone(),
                usage: Box::new(message.usage.clone()),
                other: Object::new(),
            };
            run.host.append(vec![spent]).await.map_err(|error| error.message)?;
        }
        if message.failed() {
            return Err(failure.map_or("the run was aborted".into(), |failure| failure.message));
        }
        findings.add(&message);
        if !is_paused {
            break;
        }
        messages.push(Message::Assistant(Box::new(message)));
    }
    let SearchFindings { answer, sources, error } = findings;
    // An answer with no source is the model's own memory, and must not pass for a search.
    if sources.is_empty() {
        return error
            .map_or(Ok(String::new()), |code| Err(format!("the provider answered {code}")));
    }
    Ok(format!(
        "{}\n\nSources:\n{}",
        clip(answer.trim(), MAX_ANSWER_BYTES),
        listed(&sources, "page_age")
    ))
}
