//! Params and results of the `review/…` methods and of `session/attempts`. Paths are from the project's root.

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use crate::{Attempt, ChangeKind, Policy, json::is_default};

/// A session's changes by file and hunk, and the comments on them.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct Review {
    pub files: Vec<ReviewedFile>,
    /// By file and line.
    pub comments: Vec<Comment>,
    /// Whether files are listed without their hunks, for the length.
    pub truncated: bool,
    /// Absent if the session works in the user's own folder, and so has nothing to land.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub worktree: Option<ReviewedWorktree>,
}

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct ReviewedWorktree {
    pub name: String,
    /// The branch that it lands on.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub target: Option<String>,
    /// A run or a restore has changed files in it since its last landing.
    pub unlanded: bool,
    /// The files that still have the markers of a landing's conflict, which the hunks do not show.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub conflicts: Vec<String>,
}

/// The attempts at one prompt. Empty if the active branch has had none.
#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct Attempts {
    pub attempts: Vec<ReviewedAttempt>,
}

/// `applied` marks the one that the active branch runs through.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct ReviewedAttempt {
    #[serde(flatten)]
    pub attempt: Attempt,
    /// Its last reply.
    pub text: String,
    /// In git's format.
    pub patch: String,
    /// Whether the patch leaves files out for its length.
    pub truncated: bool,
}

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct ReviewedFile {
    pub path: String,
    pub change: ChangeKind,
    /// None for a file that is binary, too large or secret.
    pub hunks: Vec<Hunk>,
}

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub struct Hunk {
    /// It stays the same for as long as the hunk's lines do.
    pub id: String,
    /// Its first line in the file without the session's changes, from 1.
    pub old_start: usize,
    /// Its first line in the file as it is.
    pub new_start: usize,
    /// Each starts with a space, `-` or `+`, and has no line ending.
    pub lines: Vec<String>,
}

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub struct Comment {
    pub id: String,
    pub path: String,
    /// Where its line is now, from 1. For one that is `outdated`, where it was.
    pub line: usize,
    /// The line is one that the session has removed, and is numbered as before its changes.
    #[serde(default, skip_serializing_if = "is_default")]
    pub old: bool,
    /// The line is in the file as this branch has it.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub branch: Option<String>,
    /// The line's text when the comment was made.
    pub quote: String,
    pub text: String,
    pub author: CommentAuthor,
    /// Its line has since been changed or removed.
    #[serde(default, skip_serializing_if = "is_default")]
    pub outdated: bool,
    /// The agent has been given it.
    #[serde(default, skip_serializing_if = "is_default")]
    pub sent: bool,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "snake_case")]
pub enum CommentAuthor {
    User,
    /// The agent of `/review`.
    Reviewer,
}

#[derive(Debug, Clone, Default, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub struct CommentParams {
    pub session_id: String,
    pub path: String,
    /// In the file as it is, from 1.
    pub line: usize,
    /// `line` is in the file without the session's changes, as for a line that it has removed.
    #[serde(default, skip_serializing_if = "is_default")]
    pub old: bool,
    /// The line as the user saw it, which is then counted as in the hunks. If it now says something else, the comment is refused.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub quote: Option<String>,
    pub text: String,
}

#[derive(Debug, Clone, Default, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub struct RemoveCommentParams {
    pub session_id: String,
    pub id: String,
}

#[derive(Debug, Clone, Default, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub struct SendCommentsParams {
    pub session_id: String,
    /// Goes after the comments.
    #[serde(default, skip_serializing_if = "String::is_empty")]
    pub text: String,
    /// As for `session/prompt`.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub on_ask: Option<Policy>,
}

#[derive(Debug, Clone, Default, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub struct RejectParams {
    pub session_id: String,
    pub path: String,
    /// A hunk's `id`. With none, all that the session has changed in the file.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub hunk: Option<String>,
    /// Go ahead where that clashes with someone else's changes.
    #[serde(default, skip_serializing_if = "is_default")]
    pub force: bool,
}
