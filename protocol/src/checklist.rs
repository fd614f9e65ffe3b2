//! The list of steps that a model keeps with the `plan` tool.

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

/// The type of the `custom` entry that stores a [`Checklist`]. The last one on a branch holds.
pub const CHECKLIST_ENTRY: &str = "agentd.checklist";

#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct Checklist {
    pub items: Vec<ChecklistItem>,
}

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct ChecklistItem {
    pub text: String,
    pub status: ItemStatus,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "snake_case")]
pub enum ItemStatus {
    Pending,
    InProgress,
    Completed,
}

impl crate::Entry {
    /// The list that this entry stores, if it does.
    pub fn checklist(&self) -> Option<Checklist> {
        Checklist::deserialize(self.custom_data(CHECKLIST_ENTRY)?).ok()
    }
}
