//! Talking to model providers: which models there are, and one streamed reply from one of them.
//!
//! Knows no session. It makes one attempt and says whether another could help; retrying is the
//! loop's business.

mod catalog;
mod chat;
mod compat;
mod failure;
mod history;
mod http;
mod model;
mod overflow;
mod secret;

use std::time::Duration;

use agentd_protocol::{AssistantMessage, Event, Message, ThinkingLevel, ToolDefinition};

pub use self::{
    catalog::{Catalog, Choice, ModelError},
    failure::{Failure, Remedy},
    http::Client,
    model::Model,
    secret::Secrets,
};

pub struct Request<'a> {
    pub model: &'a Model,
    pub system: &'a str,
    pub tools: &'a [ToolDefinition],
    pub messages: Vec<&'a Message>,
    pub thinking: ThinkingLevel,
    /// The most that the provider is likely to count for all of the above.
    pub input_tokens: u64,
    /// How long the stream may go without new content.
    pub idle_timeout: Option<Duration>,
}

/// A failed or aborted attempt is a message too, with whatever had arrived.
pub struct Reply {
    pub message: AssistantMessage,
    pub failure: Option<Failure>,
}

/// Receives the deltas of a reply.
pub type Deltas<'a> = &'a (dyn Fn(Event) + Send + Sync);
