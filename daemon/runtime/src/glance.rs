//! What a list of sessions shows of one that is at work, folded from its events.

use agentd_protocol::{CHECKLIST_ENTRY, Checklist, Dialog, Event, phrases::call_heading};
use serde::{Deserialize, Serialize};

const MAX_DOING_CHARS: usize = 200;

#[derive(Clone, Default, Serialize, Deserialize)]
#[serde(rename_all = "camelCase", default)]
pub struct Glance {
    /// The oldest first.
    pub dialogs: Vec<Dialog>,
    /// The run's latest call or check.
    pub doing: Option<String>,
    pub checklist: Option<Checklist>,
}

impl Glance {
    /// It is asked of every event, deltas included.
    pub(crate) fn depends_on(event: &Event) -> bool {
        match event {
            Event::Entry { entry } => entry.custom_data(CHECKLIST_ENTRY).is_some(),
            _ => matches!(
                event,
                Event::DialogOpen { .. }
                    | Event::DialogClose { .. }
                    | Event::ToolStart { .. }
                    | Event::VerifyStart { .. }
                    | Event::VerifyEnd(_)
                    | Event::RunEnd(_)
            ),
        }
    }

    pub(crate) fn observe(&mut self, event: &Event) {
        let brief = |line: String| {
            line.lines().next().map(|line| line.chars().take(MAX_DOING_CHARS).collect())
        };
        match event {
            Event::DialogOpen { dialog } => self.dialogs.push(Dialog::clone(dialog)),
            Event::DialogClose { dialog_id, .. } => {
                self.dialogs.retain(|dialog| dialog.dialog_id != *dialog_id)
            }
            Event::ToolStart { name, arguments, .. } => {
                self.doing = brief(call_heading(name, arguments))
            }
            Event::VerifyStart { command } => self.doing = brief(format!("checking {command}")),
            Event::VerifyEnd(_) => self.doing = None,
            Event::Entry { entry } => self.checklist = entry.checklist(),
            Event::RunEnd(_) => {
                self.doing = None;
                self.checklist = None;
            }
            _ => {}
        }
    }
}
