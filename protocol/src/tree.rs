//! Params and results of the methods that show a session's tree, move in it and copy from it.

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use crate::{Image, Opened, Restored, json::is_default};

/// Names a session for a method that only reads. It is not loaded, locked or changed.
#[derive(Debug, Clone, Default, Serialize, Deserialize, JsonSchema)]
pub struct Selector {
    /// A path, an id, the start of an id, or a name.
    #[serde(alias = "sessionId")]
    pub session: String,
}

#[derive(Debug, Clone, Default, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub struct TreeParams {
    #[serde(flatten)]
    pub selector: Selector,
    #[serde(default)]
    pub filter: TreeFilter,
    /// Only entries whose text or label has all of these words, in any case.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub search: Option<String>,
    /// 1,000 unless given.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub limit: Option<usize>,
    /// The `nextCursor` of the page before.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub cursor: Option<String>,
}

#[derive(Debug, Clone, Copy, Default, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub enum TreeFilter {
    /// Messages, summaries and whatever has a label.
    #[default]
    Default,
    /// The same without tool results and hidden messages.
    NoTools,
    User,
    Labelled,
    /// Bookkeeping too.
    All,
}

/// The entries that pass the filter, each followed by its descendants, older branches first.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub struct Tree {
    pub nodes: Vec<TreeNode>,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub next_cursor: Option<String>,
}

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub struct TreeNode {
    pub id: String,
    /// The nearest ancestor that passes the filter.
    pub parent_id: Option<String>,
    /// How many forks lie above it.
    pub depth: usize,
    /// Whether its parent has other children that pass the filter.
    pub starts_branch: bool,
    /// A message's role, or else the entry's type.
    pub kind: String,
    /// The start of its text, on one line.
    pub preview: String,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub label: Option<String>,
    pub timestamp: String,
    /// Whether it is on the active branch.
    pub active: bool,
}

#[derive(Debug, Clone, Default, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub struct LabelParams {
    pub session_id: String,
    /// An entry's id or label.
    pub entry: String,
    /// Empty to clear it.
    #[serde(default)]
    pub label: String,
}

#[derive(Debug, Clone, Default, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub struct RenameParams {
    pub session_id: String,
    /// Empty to clear it.
    pub name: String,
}

#[derive(Debug, Clone, Default, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub struct GotoParams {
    pub session_id: String,
    /// An entry's id or label.
    pub entry: String,
    /// Also take the session's own changes out of the files, or put them in, to match.
    #[serde(default)]
    pub files: bool,
    /// Go ahead where that clashes with someone else's changes. What is replaced is saved.
    #[serde(default)]
    pub force: bool,
    /// Tell the model, in a summary, of the branch that is left.
    #[serde(default)]
    pub summarize: bool,
    /// What that summary should attend to. It implies `summarize`.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub instructions: Option<String>,
    /// As for `session/undo`.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub as_of: Option<String>,
}

#[derive(Debug, Clone, Default, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub struct UndoParams {
    pub session_id: String,
    /// Go ahead where that clashes with someone else's changes. What is replaced is saved.
    #[serde(default)]
    pub force: bool,
    /// The `leafId` of a move or a preview. If the session has worked or moved since, nothing changes.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub as_of: Option<String>,
}

#[derive(Debug, Clone, Default, Serialize, Deserialize, JsonSchema)]
pub struct PreviewParams {
    #[serde(flatten)]
    pub selector: Selector,
    #[serde(default, rename = "move")]
    pub kind: MoveKind,
    /// For `goto`: an entry's id or label.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub entry: Option<String>,
}

#[derive(Debug, Clone, Copy, Default, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub enum MoveKind {
    #[default]
    Undo,
    Redo,
    /// As with `files`.
    Goto,
}

/// What a move would do to the files as they are now.
#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub struct MovePreview {
    /// For `asOf`.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub leaf_id: Option<String>,
    /// The prompt that it would take back.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub text: Option<String>,
    pub written: Vec<String>,
    pub deleted: Vec<String>,
    /// Paths that it would leave alone, each with the reason.
    pub skipped: Vec<String>,
    /// The files in which someone else's changes clash, so that it needs `force`.
    pub clashes: Vec<String>,
}

#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub struct Moved {
    /// The entry that the conversation now continues from, or `null` for the very start.
    pub entry_id: Option<String>,
    /// The last entry that the move has stored, for `asOf`.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub leaf_id: Option<String>,
    #[serde(flatten)]
    pub handed_back: HandedBack,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub summary: Option<String>,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub files: Option<Restored>,
}

/// The user's message that a move or a fork stopped just short of, for editing.
#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(default)]
pub struct HandedBack {
    #[serde(skip_serializing_if = "Option::is_none")]
    pub text: Option<String>,
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub images: Vec<Image>,
}

#[derive(Debug, Clone, Default, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub struct ForkParams {
    #[serde(flatten)]
    pub selector: Selector,
    /// The id or label of a user message. The copy ends just before it.
    pub entry: String,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub name: Option<String>,
    /// With no `name`, give it one that no other session of the folder has.
    #[serde(default, skip_serializing_if = "is_default")]
    pub auto_name: bool,
}

#[derive(Debug, Clone, Default, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub struct CloneParams {
    #[serde(flatten)]
    pub selector: Selector,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub name: Option<String>,
    /// With no `name`, give it one that no other session of the folder has.
    #[serde(default, skip_serializing_if = "is_default")]
    pub auto_name: bool,
}

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct Forked {
    #[serde(flatten)]
    pub session: Opened,
    #[serde(flatten)]
    pub handed_back: HandedBack,
}
