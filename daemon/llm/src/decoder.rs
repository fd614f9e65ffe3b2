//! What every API's reader of a streamed reply has in common.

use agentd_protocol::{AssistantMessage, StopReason, json::repair_surrogates};
use serde::de::DeserializeOwned;

use crate::{Failure, failure::clip};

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

/// An event that cannot be decoded is an error, and never a quiet end of the reply.
pub(crate) fn decode<T: DeserializeOwned>(data: &str) -> Result<T, Failure> {
    let parse = |text: &str| serde_json::from_str(text);
    parse(data)
        .or_else(|_| parse(&String::from_utf8_lossy(&repair_surrogates(data.as_bytes()))))
        .map_err(|error| Failure::transient(format!("undecodable chunk ({error}): {}", clip(data))))
}
