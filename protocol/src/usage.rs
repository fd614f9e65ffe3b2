//! Token counts, what they cost, and reports of both. Knows no prices.

use std::{ops::AddAssign, path::PathBuf};

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use crate::{Object, json::is_default};

/// The tokens of one reply, or the sum over several.
#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase", default)]
pub struct Usage {
    /// Prompt tokens that were neither read from the cache nor written to it.
    pub input: u64,
    pub output: u64,
    pub cache_read: u64,
    pub cache_write: u64,
    /// The part of `output` that was spent on thinking.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub reasoning: Option<u64>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub total_tokens: Option<u64>,
    pub cost: Cost,
    #[serde(flatten)]
    pub other: Object,
}

/// US dollars.
#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase", default)]
pub struct Cost {
    pub input: f64,
    pub output: f64,
    pub cache_read: f64,
    pub cache_write: f64,
    pub total: f64,
    /// Whether `total` is the provider's own figure.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub total_from_provider: Option<bool>,
    /// Some of these tokens have no known price, so the amounts leave them out.
    #[serde(skip_serializing_if = "is_default")]
    pub unknown: bool,
    #[serde(flatten)]
    pub other: Object,
}

#[derive(Debug, Clone, Default, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase", default)]
pub struct ReportParams {
    /// One row for each combination of these. With none, by day.
    pub by: Vec<Dimension>,
    /// The first day, as `2026-01-31`. Days are those of the frontend's time zone.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub since: Option<String>,
    /// The last day.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub until: Option<String>,
    /// An IANA name such as `Europe/Paris`, in place of the connection's `TZ`.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub time_zone: Option<String>,
    /// Only the sessions of this folder and those below it.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub project: Option<PathBuf>,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub enum Dimension {
    Day,
    Project,
    Model,
    Session,
}

#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct Report {
    pub rows: Vec<ReportRow>,
    pub total: ReportRow,
    /// The files that could not be read.
    pub warnings: Vec<String>,
}

/// It has the dimensions that were asked for.
#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase", default)]
pub struct ReportRow {
    #[serde(skip_serializing_if = "Option::is_none")]
    pub day: Option<String>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub project: Option<String>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub model: Option<String>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub session: Option<String>,
    /// Replies and summaries that used any tokens.
    pub requests: u64,
    /// Prompt tokens that were neither read from the cache nor written to it.
    pub input: u64,
    pub output: u64,
    pub cache_read: u64,
    pub cache_write: u64,
    /// The part of all prompt tokens that came from the cache, from 0 to 1.
    pub cache_hit_rate: f64,
    /// US dollars. `null` if any of the tokens have no known price.
    pub cost: Option<f64>,
    /// The cost of those that have one.
    pub known_cost: f64,
}

impl Usage {
    /// All prompt tokens, cached or not.
    pub fn prompt(&self) -> u64 {
        self.input.saturating_add(self.cache_read).saturating_add(self.cache_write)
    }

    /// The recorded total, or the sum of the counters in files that have none.
    pub fn total(&self) -> u64 {
        let recorded = self.total_tokens.filter(|&total| total > 0);
        recorded.unwrap_or(self.prompt().saturating_add(self.output))
    }
}

impl AddAssign<&Usage> for Usage {
    fn add_assign(&mut self, more: &Usage) {
        self.total_tokens = Some(self.total().saturating_add(more.total()));
        self.input = self.input.saturating_add(more.input);
        self.output = self.output.saturating_add(more.output);
        self.cache_read = self.cache_read.saturating_add(more.cache_read);
        self.cache_write = self.cache_write.saturating_add(more.cache_write);
        if let Some(reasoning) = more.reasoning {
            self.reasoning = Some(self.reasoning.unwrap_or(0).saturating_add(reasoning));
        }
        self.cost.input += more.cost.input;
        self.cost.output += more.cost.output;
        self.cost.cache_read += more.cost.cache_read;
        self.cost.cache_write += more.cost.cache_write;
        self.cost.total += more.cost.total;
        self.cost.unknown |= more.cost.unknown;
    }
}
