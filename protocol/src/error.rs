//! The errors of the protocol, and the one table of their codes.

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

/// A JSON-RPC error. Its message names the cause and the next step.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize, JsonSchema, thiserror::Error)]
#[error("{message}")]
pub struct Error {
    pub code: i32,
    pub message: String,
    /// For the daemon's errors, an object with the error's `kind`. It has `needsKey` if a stored key would
    /// mend the error, and may have `plain`: the message without its advice for a command line.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub data: Option<serde_json::Value>,
}

macro_rules! kinds {
    ($($(#[doc = $doc:literal])+ $kind:ident = $code:literal,)+) => {
        #[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
        #[serde(rename_all = "snake_case")]
        #[non_exhaustive]
        pub enum ErrorKind {
            $($(#[doc = $doc])+ $kind = $code,)+
        }

        impl ErrorKind {
            pub(crate) const ALL: &[(Self, &str)] = &[$((Self::$kind, concat!($($doc),+)),)+];
        }
    };
}

kinds! {
    /// The line is not JSON.
    Parse = -32700,
    /// The JSON is not a JSON-RPC 2.0 message.
    InvalidRequest = -32600,
    /// There is no such method.
    MethodNotFound = -32601,
    /// A parameter is missing or has a wrong value.
    InvalidParams = -32602,
    /// A fault in the daemon.
    Internal = -32603,
    /// No session, entry or folder matches.
    NotFound = -32001,
    /// Another process has the session open.
    Locked = -32002,
    /// No usable model is configured.
    NoModel = -32003,
    /// A configuration file is broken.
    Config = -32004,
    /// The session file cannot be read or written.
    Storage = -32005,
    /// The dialog was already answered, timed out or was withdrawn.
    DialogClosed = -32006,
    /// A size or a count is past its limit.
    Limit = -32007,
    /// The daemon speaks another version of the protocol.
    Version = -32008,
    /// The connection is closed, or the daemon is shutting down.
    Closed = -32009,
    /// The session is working. Try again when it is idle.
    Busy = -32010,
    /// The work was started and did not succeed.
    Failed = -32011,
    /// The work was aborted.
    Aborted = -32012,
    /// An extension called it off.
    Cancelled = -32013,
    /// Someone else has changed the same lines or files, which `data.files` names. Nothing was changed.
    Clash = -32014,
}

impl Error {
    pub fn new(kind: ErrorKind, message: impl ToString) -> Self {
        let data = Some(serde_json::json!({ "kind": kind }));
        Self { code: kind as i32, message: message.to_string(), data }
    }

    pub fn is(&self, kind: ErrorKind) -> bool {
        self.code == kind as i32
    }

    /// Adds a member to `data`.
    #[doc(hidden)]
    pub fn with(mut self, key: &str, value: impl Into<serde_json::Value>) -> Self {
        self.data.get_or_insert_default()[key] = value.into();
        self
    }

    /// Whether a stored key would mend it.
    pub fn needs_key(&self) -> bool {
        self.data.as_ref().is_some_and(|data| data["needsKey"] == true)
    }

    /// The message, without any advice for a command line.
    pub fn plain(&self) -> &str {
        self.data.as_ref().and_then(|data| data["plain"].as_str()).unwrap_or(&self.message)
    }
}
