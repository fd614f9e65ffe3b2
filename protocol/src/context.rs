//! Params and results of the methods that read, shrink or add to what the model sees.

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use crate::{BashExecution, Message, Selector, Usage};

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct Messages {
    /// As they are stored, failed replies and hidden shell commands included.
    #[schemars(with = "Vec<Message>")]
    pub messages: Vec<serde_json::Value>,
}

#[derive(Debug, Clone, Default, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub struct CompactParams {
    pub session_id: String,
    /// What the summary should attend to.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub instructions: Option<String>,
    /// Return the summary, and leave the context as it is.
    #[serde(default)]
    pub preview: bool,
    /// Use this text, such as an edited preview, and ask no model.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub summary: Option<String>,
    /// Cut where a preview did, whatever has been added since.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub first_kept_entry_id: Option<String>,
}

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(tag = "result", rename_all = "camelCase", rename_all_fields = "camelCase")]
pub enum Compacted {
    /// Nothing is old enough to summarise.
    Nothing,
    /// Hiding old tool output freed enough.
    Masked {
        results: usize,
        tokens_before: u64,
        tokens_after: u64,
    },
    Preview(Draft),
    Summarized(Draft),
}

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub struct Draft {
    /// The written part. The user's own messages and the lists of files are added to it.
    pub summary: String,
    /// Paths, identifiers and numbers in it that appear nowhere in what it summarises.
    pub unverified: Vec<String>,
    pub first_kept_entry_id: String,
    pub tokens_before: u64,
    /// An estimate.
    pub tokens_after: u64,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub enum CompactionReason {
    Manual,
    Threshold,
    /// The provider refused the request as too long, or the reply ran out of room.
    Overflow,
}

#[derive(Debug, Clone, Default, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub struct ShellParams {
    pub session_id: String,
    pub command: String,
    /// Keep it from the model, as `!!` does.
    #[serde(default)]
    pub hidden: bool,
    /// Run it as a check runs: in the session's sandbox, and without the providers' keys.
    #[serde(default, skip_serializing_if = "crate::json::is_default")]
    pub confined: bool,
    /// After this long it is cancelled: 24 hours unless given.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub timeout_ms: Option<u32>,
}

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct ShellRan {
    pub execution: BashExecution,
    /// A run is going on, so it enters the session when the current turn has ended.
    pub held: bool,
}

/// Counts and sums cover every branch, as that is what was paid for.
#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub struct Stats {
    pub session_id: String,
    pub entries: usize,
    /// Of every role.
    pub messages: usize,
    pub user_messages: usize,
    pub assistant_messages: usize,
    pub tool_calls: usize,
    pub tool_results: usize,
    pub compactions: usize,
    pub usage: Usage,
    /// The part of all prompt tokens that came from the cache, from 0 to 1.
    pub cache_hit_rate: f64,
    /// The size of the active branch's context.
    pub context_tokens: u64,
    /// Absent if the session's model is not configured.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub context_window: Option<u64>,
}

#[derive(Debug, Clone, Default, Serialize, Deserialize, JsonSchema)]
pub struct ExportParams {
    #[serde(flatten)]
    pub selector: Selector,
    #[serde(default)]
    pub format: ExportFormat,
    /// Also remove whatever looks like a secret, home paths, the user's name, and images.
    #[serde(default)]
    pub redact: bool,
}

#[derive(Debug, Clone, Copy, Default, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "lowercase")]
pub enum ExportFormat {
    /// A session file.
    #[default]
    Jsonl,
    /// One page that loads nothing and runs no script.
    Html,
    /// The active branch, with its subagents, in Harbor's Agent Trajectory Interchange Format.
    Atif,
}

/// The folder, beside an exported trajectory, in which it expects its images.
pub const EXPORTED_IMAGES: &str = "images";

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct Exported {
    pub content: String,
    /// The images of an `atif` export in Base64, by file name. The content expects them in the
    /// folder `images` beside it.
    #[serde(default, skip_serializing_if = "std::collections::BTreeMap::is_empty")]
    pub images: std::collections::BTreeMap<String, String>,
    /// The session's own file, which a frontend must not write the content over.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub source: Option<std::path::PathBuf>,
    /// How many of each kind of thing were removed.
    pub removed: std::collections::BTreeMap<String, usize>,
}
