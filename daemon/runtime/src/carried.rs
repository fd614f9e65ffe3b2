//! What a loaded session has beside its file, as it goes through a restart of the daemon.

use std::{collections::HashSet, path::PathBuf, sync::Arc};

use agentd_agent::CarriedRun;
use agentd_protocol::{Badges, Dialog, EntryBody, Finding, Progress, Resolution, RunEnd, Status};
use serde::{Deserialize, Serialize};

use crate::{glance::Glance, options::Options, prompt_ends::PromptEnds, run_options::RunOptions};

/// It has the session's environment, and so must never reach a disk.
#[derive(Default, Serialize, Deserialize)]
#[serde(rename_all = "camelCase", default)]
pub struct CarriedSession {
    pub id: String,
    pub(crate) path: PathBuf,
    /// All of a session that has no file.
    pub(crate) text: Option<String>,
    pub(crate) options: Options,
    pub(crate) status: Status,
    pub(crate) awaits_prompt: bool,
    /// Entries that wait for the end of the turn.
    pub(crate) held: Vec<EntryBody>,
    pub(crate) events: CarriedEvents,
    pub(crate) glance: Glance,
    /// Each with its end, if its asker has yet to hear of that.
    pub(crate) dialogs: Vec<(Dialog, Option<Resolution>)>,
    pub(crate) prompts: PromptEnds,
    pub(crate) runs: CarriedRuns,
}

/// A session that is not loaded, and whose environment and options are kept.
#[derive(Serialize, Deserialize)]
pub struct Parked {
    pub(crate) id: String,
    pub(crate) path: PathBuf,
    pub(crate) options: Options,
}

#[derive(Default, Serialize, Deserialize)]
#[serde(rename_all = "camelCase", default)]
pub(crate) struct CarriedEvents {
    pub seq: u64,
    /// The frames of the events up to `seq`.
    pub replay: Vec<Arc<str>>,
    pub before_run: u64,
    pub run: Option<Progress>,
    pub badges: Badges,
}

#[derive(Default, Serialize, Deserialize)]
#[serde(rename_all = "camelCase", default)]
pub(crate) struct CarriedRuns {
    pub active: Option<RestingRun>,
    pub next: Option<(String, RunOptions)>,
    pub last: Option<RunEnd>,
    pub last_options: RunOptions,
    pub to_record: HashSet<String>,
    pub warned: Vec<Finding>,
}

#[derive(Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub(crate) struct RestingRun {
    pub id: String,
    pub options: RunOptions,
    pub takes_prompts: bool,
    pub needs_prompt: bool,
    /// `None` while it opens, which it then does from the start.
    pub turns: Option<CarriedRun>,
}

impl CarriedSession {
    pub fn has_run(&self) -> bool {
        self.runs.active.is_some()
    }

    /// The number of its latest event.
    pub fn seq(&self) -> u64 {
        self.events.seq
    }
}
