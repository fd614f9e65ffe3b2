//! Params and results of the `memory/…` methods.

use std::{fmt, path::PathBuf};

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

/// Something that a project's sessions are to know.
#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub struct Fact {
    /// It is never used again.
    pub id: i64,
    pub text: String,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub why: Option<String>,
    /// Where it lives in the project.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub r#where: Option<String>,
    /// What is still to be done or decided.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub open: Option<String>,
    /// The session that it came from.
    pub session_id: String,
    /// As in RFC 3339.
    pub created: String,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub superseded_by: Option<i64>,
}

#[derive(Clone, Default, Serialize, Deserialize, JsonSchema)]
#[serde(default)]
pub struct FactsParams {
    /// A folder of the project. The connection's unless given.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub cwd: Option<PathBuf>,
    /// Plain words. The best matches come first, and with none, the latest facts.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub query: Option<String>,
    /// Also those that were superseded.
    pub all: bool,
    pub offset: u32,
}

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub struct Facts {
    pub facts: Vec<Fact>,
    /// The `offset` of the next page, if there is one.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub next_offset: Option<u32>,
}

#[derive(Clone, Default, Serialize, Deserialize, JsonSchema)]
pub struct ForgetParams {
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub cwd: Option<PathBuf>,
    pub id: i64,
}

impl fmt::Display for Fact {
    fn fmt(&self, out: &mut fmt::Formatter) -> fmt::Result {
        write!(out, "{} ({:.10}): {}", self.id, self.created, self.text)?;
        let later = self.superseded_by.map(|id| id.to_string());
        let notes = [
            ("why", &self.why),
            ("where", &self.r#where),
            ("open", &self.open),
            ("superseded by", &later),
        ];
        notes.into_iter().try_for_each(|(name, text)| {
            text.iter().try_for_each(|text| write!(out, "\n  {name}: {text}"))
        })
    }
}
