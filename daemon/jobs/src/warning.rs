//! What a job goes on despite. People get a warning's text, and the job acts only on its kind.

use serde::{Deserialize, Serialize};

pub struct Warning {
    pub(crate) text: String,
    /// Only a warning that the job looks for again has one.
    pub(crate) kind: Option<WarningKind>,
}

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub(crate) enum WarningKind {
    /// A write to the tracker failed. The next one that succeeds withdraws the warning.
    TrackerBehind,
    /// Files have changes that nobody has committed. Each commit or stash renews the warning.
    LeftOut,
    /// It says where the changes of the blocked task with this id are. That task's next session is told.
    SetAside(String),
}

impl Warning {
    /// `command` shows the changes.
    pub fn set_aside(task_id: &str, command: &str) -> Self {
        Self {
            text: format!("the changes of the blocked task {task_id} are in `{command}`"),
            kind: Some(WarningKind::SetAside(task_id.into())),
        }
    }

    pub(crate) fn tracker_behind(problem: &str) -> Self {
        Self {
            text: format!("the tracker is behind: {problem}"),
            kind: Some(WarningKind::TrackerBehind),
        }
    }

    pub(crate) fn left_out(files: &str) -> Self {
        Self {
            text: format!(
                "these have uncommitted changes that are not known to be a finished task's: {files}"
            ),
            kind: Some(WarningKind::LeftOut),
        }
    }
}

impl From<String> for Warning {
    fn from(text: String) -> Self {
        Self { text, kind: None }
    }
}

impl WarningKind {
    /// For a checkpoint that was stored without kinds. This is the wording of those files, so it
    /// stays when the wording above changes.
    pub fn of_old_text(text: &str) -> Option<Self> {
        if text.starts_with("the tracker is behind: ") {
            return Some(Self::TrackerBehind);
        }
        if text.starts_with("these have uncommitted changes that are not known to be ") {
            return Some(Self::LeftOut);
        }
        let rest = text.strip_prefix("the changes of the blocked task ")?;
        let (task_id, _) = rest.rsplit_once(" are in `")?;
        Some(Self::SetAside(task_id.into()))
    }
}
