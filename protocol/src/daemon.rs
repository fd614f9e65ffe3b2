//! Params and results of the methods that concern the daemon as a whole.

use std::{collections::BTreeMap, path::PathBuf};

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use crate::{JobState, Outcome, Status, json::is_default};

#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct Empty {}

#[derive(Clone, Default, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase", default)]
pub struct InitializeParams {
    /// The version that the frontend speaks. Another one than the daemon's is an error.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub protocol_version: Option<u32>,
    /// The folder that relative paths on this connection start from.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub cwd: Option<PathBuf>,
    /// A folder to keep and find sessions in, in place of the `sessionDir` setting.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub session_dir: Option<PathBuf>,
    /// The `env` of each `session/create` and `session/open` on this connection that gives none.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub env: Option<BTreeMap<String, String>>,
}

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub struct DaemonInfo {
    pub protocol_version: u32,
    /// The daemon's release.
    pub version: String,
    pub pid: u32,
    /// Whether its program has been replaced since it started, as by an upgrade. A daemon that has no `daemon/restart` leaves it out.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub outdated: Option<bool>,
}

#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(default)]
pub struct RestartParams {
    /// The absolute path of the `agentd` to hand over to. Unless given, the one where the daemon's own was.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub program: Option<PathBuf>,
}

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub struct DaemonState {
    #[serde(flatten)]
    pub daemon: DaemonInfo,
    /// The sessions that are loaded.
    pub sessions: Vec<SessionState>,
    /// The jobs that are running, interrupted or paused.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub jobs: Vec<JobState>,
    /// This connection's folder, in which a session that is given none starts.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub cwd: Option<PathBuf>,
    /// In words, what a `daemon/restart` is waiting for.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub restart_waits_for: Vec<String>,
    /// How many commands are running in the background. They end with the daemon.
    #[serde(default, skip_serializing_if = "is_default")]
    pub background_commands: usize,
}

#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub struct SessionState {
    pub session_id: String,
    pub cwd: PathBuf,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub name: Option<String>,
    pub status: Status,
    /// How its last run ended, if that is known.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub outcome: Option<Outcome>,
    /// The title of the oldest open dialog.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub waiting_for: Option<String>,
    /// The session that it is a subagent of.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub parent_id: Option<String>,
    /// False in the feed's last word on a session that was unloaded.
    pub loaded: bool,
}

#[derive(Debug, Clone, Default, Serialize, Deserialize, JsonSchema)]
#[serde(default)]
pub struct WebParams {
    /// `PORT` on loopback, or `IP:PORT`. Unless given, port 7433 or else any that is free.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub address: Option<String>,
    /// Names beside `localhost` that a browser may use, as behind a proxy.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub hosts: Vec<String>,
}

#[derive(Clone, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct WebLink {
    /// It holds the token, which gives full control of the daemon.
    pub url: String,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub warning: Option<String>,
}
