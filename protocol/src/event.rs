//! What a session tells its frontends.

use std::sync::Arc;

use indexmap::IndexMap;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use crate::{
    Compacted, CompactionReason, Dialog, Entry, Level, Object, QueuedPrompt, Receipt, Resolution,
    Usage, Verification, json::present,
};

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub struct SessionEvent {
    pub session_id: Arc<str>,
    /// One more than the event before. A merged delta has the last number that it covers.
    pub seq: u64,
    /// On a merged delta, the first number that it covers.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub first_seq: Option<u64>,
    pub event: Event,
}

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(tag = "type", rename_all = "snake_case", rename_all_fields = "camelCase")]
pub enum Event {
    RunStart {
        run_id: String,
    },
    /// A turn is one reply of the model with its tool calls. They count from 1 in each run.
    TurnStart {
        turn: u32,
    },
    TextDelta {
        text: String,
    },
    ThinkingDelta {
        text: String,
    },
    /// A piece of the arguments of the reply's call number `index`.
    ToolCallDelta {
        index: usize,
        /// As the provider gave it. The stored call has another if this one is empty or repeated.
        #[serde(default)]
        call_id: String,
        name: String,
        text: String,
    },
    /// The entry is in the session file. An assistant message ends the deltas before it.
    Entry {
        entry: Arc<Entry>,
    },
    ToolStart {
        call_id: String,
        name: String,
        arguments: Object,
    },
    /// A preview of what a running tool prints. It may skip; the result's entry is what counts.
    ToolOutput {
        call_id: String,
        text: String,
    },
    ToolEnd {
        call_id: String,
        is_error: bool,
    },
    /// The reply failed, and is asked for again after a wait.
    Retry(Retry),
    /// The model is down or out of quota, and another takes over for the rest of the run.
    Fallback {
        from: String,
        to: String,
        error: String,
    },
    /// `usage` includes the turn's failed attempts.
    TurnEnd {
        turn: u32,
        usage: Box<Usage>,
    },
    /// The project's checks have begun. Their output comes as that of the call `verify`.
    VerifyStart {
        command: String,
    },
    /// Files were changed, and this is what came of checking them. It also comes with no start.
    VerifyEnd(Verification),
    /// Comes exactly once for each `run_start`, whatever went wrong.
    RunEnd(Box<RunEnd>),
    CompactionStart {
        reason: CompactionReason,
    },
    /// With an `error`, the context is as it was.
    CompactionEnd {
        #[serde(default, skip_serializing_if = "Option::is_none")]
        outcome: Option<Box<Compacted>>,
        #[serde(default, skip_serializing_if = "Option::is_none")]
        error: Option<String>,
        /// Whether the `error` is an abort.
        #[serde(default, skip_serializing_if = "std::ops::Not::not")]
        aborted: bool,
    },
    /// The active branch now ends at `leafId`, after a move or another program's writing.
    /// `session/entries` gives the new branch.
    BranchChanged {
        leaf_id: Option<String>,
    },
    /// The whole queue, after any change.
    Queue {
        prompts: Vec<QueuedPrompt>,
    },
    DialogOpen {
        dialog: Box<Dialog>,
    },
    DialogClose {
        dialog_id: String,
        #[serde(flatten)]
        resolution: Resolution,
    },
    Notice {
        level: Level,
        message: String,
    },
    Status {
        status: Status,
    },
    /// The user's own commands that are running, after any change. They print as the call `shell`.
    Shell {
        commands: Vec<String>,
    },
    /// An extension has set or cleared a badge.
    Badge(Badge),
    /// The session's extensions have started or changed, and with them perhaps its commands.
    ExtensionsChanged,
    /// An extension asks the frontends that a person has open to end. The session stays.
    Quit,
    /// The session is in the trash, and no event follows.
    Deleted,
    /// An event of a later release. Frontends pass over what they do not know.
    #[serde(untagged)]
    #[schemars(skip)]
    Other(Object),
}

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub struct Retry {
    /// Which retry this is, from 1.
    pub attempt: u32,
    pub max_attempts: u32,
    pub delay_ms: u64,
    pub error: String,
}

#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub struct RunEnd {
    pub run_id: String,
    pub outcome: Outcome,
    /// Whether the changed code was checked, and every check passed.
    pub verified: bool,
    /// The text of the run's last reply, if that was not a failed one.
    pub text: String,
    /// With an `outputSchema`, the JSON that fits it.
    #[serde(default, deserialize_with = "present", skip_serializing_if = "Option::is_none")]
    pub output: Option<serde_json::Value>,
    /// Why the outcome is not `done`.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub error: Option<String>,
    /// If the provider ended the run, of what kind its failure was.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub provider_fault: Option<ProviderFault>,
    pub turns: u32,
    pub usage: Usage,
    /// The calls that were not allowed to run.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub denied: Vec<Denial>,
    /// Absent if the run ended before it could ask the model, as a command's does.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub receipt: Option<Receipt>,
    /// For a prompt with `attempts`, what came of each.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub attempts: Vec<Attempt>,
}

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub struct Attempt {
    /// The session that it ran in.
    pub session_id: String,
    pub model: String,
    pub outcome: Outcome,
    pub verified: bool,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub error: Option<String>,
    /// Where its branch of the tree ends. `session/goto` with `files` takes it in place of the winner.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub entry_id: Option<String>,
    pub file_count: usize,
    /// Whether its changes were applied.
    pub applied: bool,
}

#[derive(Debug, Clone, Copy, Default, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "snake_case")]
pub enum Outcome {
    #[default]
    Done,
    Failed,
    Aborted,
    Limit,
    Unverified,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "snake_case")]
pub enum ProviderFault {
    /// The account is out of money or allowance.
    Quota,
    /// It may pass, but outlasted the retries.
    Outage,
    /// The same request would fail the same way.
    Refusal,
}

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub struct Denial {
    pub call_id: String,
    pub tool: String,
    pub reason: String,
}

/// `blocked` exactly while a dialog is open; otherwise `working` during a run, a compaction or a move.
#[derive(
    Debug, Clone, Copy, Default, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize, JsonSchema,
)]
#[serde(rename_all = "snake_case")]
pub enum Status {
    #[default]
    Idle,
    Working,
    Blocked,
}

impl Event {
    /// Appends the text of `next`, if that is a piece of the same stream.
    #[doc(hidden)]
    pub fn absorb(&mut self, next: &Self) -> bool {
        use Event::{TextDelta, ThinkingDelta, ToolCallDelta, ToolOutput};
        match (self, next) {
            (TextDelta { text }, TextDelta { text: more })
            | (ThinkingDelta { text }, ThinkingDelta { text: more }) => text.push_str(more),
            (
                ToolCallDelta { index, name, text, .. },
                ToolCallDelta { index: i, name: n, text: more, .. },
            ) if index == i && name == n => text.push_str(more),
            (ToolOutput { call_id, text }, ToolOutput { call_id: id, text: more })
                if call_id == id =>
            {
                text.push_str(more)
            }
            _ => return false,
        }
        true
    }

    /// The text of an event that is one piece of a stream.
    #[doc(hidden)]
    pub fn piece(&self) -> Option<&str> {
        match self {
            Self::TextDelta { text }
            | Self::ThinkingDelta { text }
            | Self::ToolCallDelta { text, .. }
            | Self::ToolOutput { text, .. } => Some(text),
            _ => None,
        }
    }
}

impl SessionEvent {
    /// Takes in `next` if it is the very next piece of the same stream.
    pub(crate) fn absorb(&mut self, next: &Self) -> bool {
        if next.seq != self.seq + 1
            || next.session_id != self.session_id
            || !self.event.absorb(&next.event)
        {
            return false;
        }
        self.first_seq.get_or_insert(self.seq);
        self.seq = next.seq;
        true
    }
}

/// A few words that frontends keep in view.
#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct Badge {
    pub key: String,
    /// With none, the badge goes.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub text: Option<String>,
}

pub type Badges = IndexMap<String, String>;

/// The `callId` of the output of the user's own commands.
#[doc(hidden)]
pub const SHELL_CALL: &str = "shell";
