//! Talking to model providers: which models there are, and one streamed reply from one of them.
//!
//! Knows no session. It mends a request that is refused for its form, and otherwise says whether
//! another attempt could help; retrying is the loop's business.

mod adapters;
mod anthropic;
mod api;
mod catalog;
mod chat;
mod client;
mod compat;
mod credentials;
mod decoder;
mod draft;
mod encoded;
mod events;
mod failure;
mod files;
mod gemini;
mod health;
mod history;
mod http;
mod lessons;
mod memory;
mod mending;
mod model;
mod network;
mod other_servers;
mod overflow;
mod pace;
mod responses;
mod schema;
mod search;
mod survey;
mod tap;

use std::{collections::BTreeMap, sync::Arc, time::Duration};

use agentd_protocol::{AssistantMessage, Event, Message, ThinkingLevel, ToolDefinition};

pub use self::{
    catalog::{Catalog, Choice, ModelError, Preferences},
    client::Client,
    compat::UNSUPPORTED_FLAGS,
    encoded::EncodedResults,
    events::assemble,
    failure::{Failure, Remedy},
    files::{AuthFile, ModelsFile},
    memory::Memory,
    model::Model,
    search::SearchFindings,
    tap::{Headers, Tap},
};

type Env = Arc<BTreeMap<String, String>>;

pub struct Request<'a> {
    pub model: &'a Model,
    pub system: &'a str,
    pub tools: &'a [ToolDefinition],
    pub messages: Vec<&'a Message>,
    /// Those results among the messages that have been encoded ahead.
    pub encoded: Option<&'a EncodedResults>,
    pub thinking: ThinkingLevel,
    /// The most that the provider is likely to count for all of the above.
    pub input_tokens: u64,
    /// Names the conversation to the provider's cache. A request that stands alone has none, as
    /// writing to a cache can cost extra.
    pub cache_key: Option<&'a str>,
    /// How long the stream may go without new content.
    pub idle_timeout: Option<Duration>,
    pub taps: &'a [&'a dyn Tap],
}

impl Request<'_> {
    /// The same for another model.
    fn to<'b>(&'b self, model: &'b Model) -> Request<'b> {
        Request { model, messages: self.messages.clone(), ..*self }
    }
}

/// A failed or aborted attempt is a message too, with whatever had arrived.
pub struct Reply {
    pub message: AssistantMessage,
    pub failure: Option<Failure>,
    /// The model has not finished, and goes on if it is sent the conversation as it now stands.
    pub is_paused: bool,
    pub first_token: Option<Duration>,
}

/// Receives the deltas of a reply.
pub type Deltas<'a> = &'a (dyn Fn(Event) + Send + Sync);
