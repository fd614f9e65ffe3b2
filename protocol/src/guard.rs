//! What holds an agent back: modes, the sandbox, the gate's rulings and the project's check.

use std::{fmt, path::PathBuf, str::FromStr};

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use crate::Scope;

#[derive(Debug, Clone, Copy, Default, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "lowercase")]
#[non_exhaustive]
pub enum Mode {
    /// Asks before what is risky.
    #[default]
    Default,
    /// Confirms every change.
    Ask,
    /// Changes nothing, and ends in a plan to approve.
    Plan,
    /// Explains and guides, and changes nothing.
    Teacher,
    /// Opens no dialogs. Deny rules still hold.
    Auto,
}

/// What the kernel lets the agent's shell commands do.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "lowercase")]
#[non_exhaustive]
pub enum Sandbox {
    Off,
    /// Write only in the project, temporary folders and caches, and read no credentials.
    #[default]
    Workspace,
    /// The same, and no network.
    Offline,
}

/// From the mildest to the strictest.
#[derive(
    Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize, JsonSchema,
)]
#[serde(rename_all = "lowercase")]
pub enum Permission {
    Allow,
    Ask,
    Deny,
}

/// Give exactly one of `command`, `read` and `write`.
#[derive(Clone, Default, Serialize, Deserialize, JsonSchema)]
#[serde(default)]
pub struct RulingParams {
    #[serde(flatten)]
    pub scope: Scope,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub command: Option<String>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub read: Option<PathBuf>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub write: Option<PathBuf>,
}

/// What the gate says to a call.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct Ruling {
    /// The strictest of the points'.
    pub verdict: Permission,
    pub points: Vec<Point>,
}

/// One command or file of a call.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct Point {
    pub verdict: Permission,
    pub subject: String,
    /// It continues a sentence that starts with the subject.
    pub reason: String,
}

/// Something that the user has answered "always" to.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub struct Approval {
    pub id: String,
    pub holds_for: Extent,
    /// `bash`, `read`, `write` or another tool's name. `outside` lets a command leave the sandbox, and
    /// `destroy` lets a file go unsaved.
    pub tool: String,
    pub subject: String,
    /// Whether it covers every command that starts with the subject and asks for no other `reasons`.
    pub is_prefix: bool,
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub reasons: Vec<String>,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "lowercase")]
pub enum Extent {
    Session,
    Project,
}

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct Approvals {
    pub approvals: Vec<Approval>,
}

#[derive(Clone, Serialize, Deserialize, JsonSchema)]
pub struct RevokeParams {
    #[serde(flatten)]
    pub scope: Scope,
    pub ids: Vec<String>,
}

impl fmt::Display for Point {
    fn fmt(&self, out: &mut fmt::Formatter) -> fmt::Result {
        write!(out, "`{}` {}", self.subject, self.reason)
    }
}

/// Reads and shows an enum by its names on the wire.
macro_rules! as_on_the_wire {
    ($($name:ty),+) => {$(
        impl FromStr for $name {
            type Err = serde_json::Error;

            fn from_str(name: &str) -> Result<Self, Self::Err> {
                serde_json::from_value(name.into())
            }
        }

        impl fmt::Display for $name {
            fn fmt(&self, out: &mut fmt::Formatter) -> fmt::Result {
                self.serialize(out)
            }
        }
    )+};
}

as_on_the_wire!(Mode, Sandbox, crate::ThinkingLevel);
