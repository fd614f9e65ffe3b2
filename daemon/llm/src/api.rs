//! The four wire formats, and all that the rest of the crate has to know of each.

use std::str::FromStr;

use agentd_protocol::{AssistantMessage, StopReason, json::repair_surrogates};
use reqwest::Url;
use serde::de::DeserializeOwned;

use crate::{Deltas, Failure, Model, Request, anthropic, chat, failure::clip, gemini, responses};

#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) enum Api {
    Chat,
    Responses,
    Anthropic,
    Gemini,
}

/// Builds a reply from the events of its stream. Knows nothing of HTTP.
pub(crate) trait Decoder: Send {
    /// Takes the data of one event.
    fn take(&mut self, data: &str) -> Result<(), Failure>;

    /// How much content has arrived. It grows exactly when the reply makes progress.
    fn bytes(&self) -> usize;

    /// Whether the stream's last event has come.
    fn is_over(&self) -> bool {
        false
    }

    fn is_paused(&self) -> bool {
        false
    }

    /// How the reply ended, once the stream has.
    fn stop_reason(&self) -> Result<StopReason, Failure>;

    /// The content and the token counts so far. A cost is there only if the provider gave one.
    fn into_message(self: Box<Self>) -> AssistantMessage;
}

impl Api {
    const ALL: [Self; 4] = [Self::Chat, Self::Responses, Self::Anthropic, Self::Gemini];

    /// As in `models.json` and in sessions.
    pub fn name(self) -> &'static str {
        match self {
            Self::Chat => "openai-completions",
            Self::Responses => "openai-responses",
            Self::Anthropic => "anthropic-messages",
            Self::Gemini => "google-generative-ai",
        }
    }

    /// A base that already ends in the endpoint's path, or in part of it, works too.
    pub fn url(self, base: &str, model: &str) -> Option<Url> {
        let mut url = Url::parse(base.trim()).ok()?;
        let method = format!("{}:streamGenerateContent", model.trim_start_matches("models/"));
        let path: &[&str] = match self {
            Self::Chat => &["chat", "completions"],
            Self::Responses => &["responses"],
            Self::Anthropic => &["v1", "messages"],
            Self::Gemini => &["models", &method],
        };
        let has = |count: &usize| {
            url.path().trim_end_matches('/').ends_with(&format!("/{}", path[..*count].join("/")))
        };
        let given = (1..=path.len()).rfind(has).unwrap_or(0);
        url.path_segments_mut().ok()?.pop_if_empty().extend(&path[given..]);
        if self == Self::Gemini {
            url.query_pairs_mut().append_pair("alt", "sse");
        }
        matches!(url.scheme(), "http" | "https").then_some(url)
    }

    /// The header that carries a key, and what goes ahead of the key in it.
    pub fn key_header(self) -> (&'static str, &'static str) {
        match self {
            Self::Chat | Self::Responses => ("authorization", "Bearer "),
            Self::Anthropic => ("x-api-key", ""),
            Self::Gemini => ("x-goog-api-key", ""),
        }
    }

    pub fn headers(self, request: &Request) -> Vec<(&'static str, String)> {
        match self {
            Self::Anthropic => anthropic::headers(request),
            Self::Chat | Self::Responses | Self::Gemini => Vec::new(),
        }
    }

    /// The same history always gives the same bytes, so caches keep hitting.
    pub fn body(self, request: &Request) -> String {
        match self {
            Self::Chat => chat::body(request),
            Self::Responses => responses::body(request),
            Self::Anthropic => anthropic::body(request),
            Self::Gemini => gemini::body(request),
        }
    }

    pub fn decoder<'a>(self, model: &'a Model, deltas: Deltas<'a>) -> Box<dyn Decoder + 'a> {
        match self {
            Self::Chat => Box::new(chat::Assembly::new(model, deltas)),
            Self::Responses => Box::new(responses::Assembly::new(deltas)),
            Self::Anthropic => Box::new(anthropic::Assembly::new(deltas)),
            Self::Gemini => Box::new(gemini::Assembly::new(deltas)),
        }
    }
}

impl FromStr for Api {
    type Err = String;

    fn from_str(name: &str) -> Result<Self, String> {
        let unknown = || {
            let known = Self::ALL.map(Self::name).join(", ");
            format!("its api {name:?} is not supported; use one of {known}")
        };
        Self::ALL.into_iter().find(|api| api.name() == name).ok_or_else(unknown)
    }
}

/// An event that cannot be decoded is an error, and never a quiet end of the reply.
pub(crate) fn decode<T: DeserializeOwned>(data: &str) -> Result<T, Failure> {
    serde_json::from_slice(&repair_surrogates(data.as_bytes()))
        .map_err(|error| Failure::transient(format!("undecodable chunk ({error}): {}", clip(data))))
}
