//! How a tool learns what its commands are held to.

use std::sync::Arc;

use agentd_platform::Confinement;

/// It is asked for each command, as the mode may change in mid-run.
pub trait Warden: Send + Sync {
    /// For the command of this call.
    fn terms(&self, call_id: &str) -> Terms;

    /// Whether there is a sandbox that a command could ask to leave.
    fn has_sandbox(&self) -> bool;

    /// Whether the user has asked for commands to be confined, by a level or by a mode.
    fn is_strict(&self) -> bool;
}

#[derive(Default)]
pub struct Terms {
    pub confinement: Option<Arc<Confinement>>,
    /// Whether that is the sandbox of the modes that only read.
    pub only_reads: bool,
    /// Whether the model may ask for the command to run outside it.
    pub may_ask_to_leave: bool,
    /// A failed check is put down to the sandbox only on firm evidence, as it then counts as not run.
    pub is_check: bool,
    /// Whether git is to ignore the file monitor that its repository names.
    pub stills_git: bool,
}

/// For commands that no gate judges, such as the user's own: each gets this sandbox, or none.
pub struct FixedWarden(pub Option<Arc<Confinement>>);

impl Warden for FixedWarden {
    fn terms(&self, _: &str) -> Terms {
        Terms { confinement: self.0.clone(), ..Terms::default() }
    }

    fn has_sandbox(&self) -> bool {
        false
    }

    fn is_strict(&self) -> bool {
        false
    }
}
