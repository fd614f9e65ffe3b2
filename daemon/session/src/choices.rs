//! What the user has chosen for a session as a whole. It holds on every branch, and goes into copies.

use agentd_protocol::{Entry, EntryBody, Mode, Sandbox, json::to_value};
use serde::{Deserialize, Serialize};
use serde_json::json;

use crate::{Error, Log};

const GUARDS_TYPE: &str = "agentd.mode";
const PROFILE_TYPE: &str = "agentd.profile";
const VERSION: u32 = 1;

/// A session's choices, or a change to them. Of each, the latest that was recorded counts.
#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct Choices {
    #[serde(skip_serializing_if = "Option::is_none")]
    pub mode: Option<Mode>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub sandbox: Option<Sandbox>,
    /// The tools that the user has taken away.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub tools_off: Option<Vec<String>>,
    /// Rules that ask, beside those of the settings.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub ask: Option<Vec<String>>,
    /// It has an entry type of its own.
    #[serde(skip)]
    pub profile: Option<String>,
}

impl Choices {
    pub fn of(log: &Log) -> Result<Self, Error> {
        let changes = Self::history(log)?.into_iter();
        Ok(changes.fold(Self::default(), |earlier, later| later.over(&earlier)))
    }

    /// Every recorded change. Those of one choice come oldest first.
    pub fn history(log: &Log) -> Result<Vec<Self>, Error> {
        let mut entries = log.custom_entries(GUARDS_TYPE)?;
        entries.extend(log.custom_entries(PROFILE_TYPE)?);
        Ok(entries.iter().filter_map(Self::in_entry).collect())
    }

    /// The change that an entry records, if it records one.
    pub fn in_entry(entry: &Entry) -> Option<Self> {
        if let Some(data) = entry.custom_data(PROFILE_TYPE) {
            return Some(Self {
                profile: data["name"].as_str().map(Into::into),
                ..Self::default()
            });
        }
        Self::deserialize(entry.custom_data(GUARDS_TYPE)?).ok()
    }

    pub fn ask_rules(&self) -> &[String] {
        self.ask.as_deref().unwrap_or_default()
    }

    pub fn over(self, earlier: &Self) -> Self {
        Self {
            mode: self.mode.or(earlier.mode),
            sandbox: self.sandbox.or(earlier.sandbox),
            tools_off: self.tools_off.or_else(|| earlier.tools_off.clone()),
            ask: self.ask.or_else(|| earlier.ask.clone()),
            profile: self.profile.or_else(|| earlier.profile.clone()),
        }
    }

    /// The entries that record this change. There are none for what `current` has already.
    pub fn entries_over(&self, current: &Self) -> Vec<EntryBody> {
        let custom = |custom_type: &str, data| EntryBody::Custom {
            custom_type: custom_type.into(),
            data: Some(data),
        };
        let mut entries = Vec::new();
        let guards = Self { profile: None, ..self.clone() };
        if guards.over(current) != *current {
            let mut data = to_value(self);
            data["version"] = VERSION.into();
            entries.push(custom(GUARDS_TYPE, data));
        }
        if self.profile.is_some() && self.profile != current.profile {
            entries.push(custom(PROFILE_TYPE, json!({ "version": VERSION, "name": self.profile })));
        }
        entries
    }

    /// The entries that give a copy all the changes of its source, if it lacks any. The earlier ones
    /// count too: an approved plan goes back to the mode before it.
    pub(crate) fn missing_in_copy(
        source: &Log,
        is_copied: impl Fn(&Entry) -> bool,
    ) -> Result<Vec<EntryBody>, Error> {
        let mut missing = Vec::new();
        for custom_type in [GUARDS_TYPE, PROFILE_TYPE] {
            let entries = source.custom_entries(custom_type)?;
            let from_first_gap = entries.into_iter().skip_while(&is_copied);
            missing.extend(from_first_gap.map(|entry| entry.body));
        }
        Ok(missing)
    }
}
