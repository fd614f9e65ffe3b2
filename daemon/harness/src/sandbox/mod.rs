//! A session's sandbox: which one its commands get in each mode, and what the user is told of it.
//! The platform enforces it, and the gate decides what may leave it.

mod layout;
mod toolchains;

use std::sync::Arc;

use agentd_platform::{Confinement, Sandboxes};
use agentd_protocol::{Error, ErrorKind, Sandbox as Level};

pub use self::layout::Layout;
use crate::modes::{Changes, Definition};

pub struct Sandbox {
    /// What is in force.
    pub level: Level,
    /// Whether the user asked for that level, and so for no exceptions that they did not make here.
    pub is_chosen: bool,
    /// Why this machine can have no sandbox.
    pub obstacle: Option<String>,
    pub working: Option<Arc<Confinement>>,
    /// For the modes that change nothing. They have it whatever the level.
    pub reading: Option<Arc<Confinement>>,
    /// For a check on a copy of the project, which must not write to the project itself.
    pub copying: Option<Arc<Confinement>>,
    /// For git, when agentd has it read or write the files of a worktree.
    pub merging: Option<Arc<Confinement>>,
    /// For the commit of a landing, and its hooks.
    pub committing: Option<Arc<Confinement>>,
}

impl Sandbox {
    /// With no level `chosen`, it is the usual one wherever that can be enforced.
    pub fn new(
        chosen: Option<Level>,
        layout: Layout,
        sandboxes: &Arc<Sandboxes>,
    ) -> Result<Self, Error> {
        let wanted = chosen.unwrap_or_default();
        let layout = Arc::new(layout);
        let confinement = |plan, sandboxes: &Arc<Sandboxes>| {
            let search_path = layout.env.get("PATH").cloned().unwrap_or_default();
            Arc::new(Confinement::new(Box::new(plan), sandboxes.clone(), search_path))
        };
        let working = confinement(layout.for_working(wanted == Level::Workspace), sandboxes);
        let mut sandbox = Self {
            level: Level::Off,
            is_chosen: chosen.is_some(),
            obstacle: working.obstacle(),
            working: None,
            reading: None,
            copying: None,
            merging: None,
            committing: None,
        };
        match &sandbox.obstacle {
            Some(obstacle) if sandbox.is_chosen && wanted != Level::Off => {
                let problem = format!(
                    "the sandbox `{wanted}` cannot be enforced here: {obstacle}. --sandbox off goes without it"
                );
                return Err(Error::new(ErrorKind::Config, problem));
            }
            Some(_) => {}
            None => {
                sandbox.level = wanted;
                sandbox.reading = Some(confinement(layout.for_reading(), sandboxes));
                let has_network = wanted != Level::Offline;
                sandbox.copying =
                    Some(confinement(layout.for_copies(has_network), &Arc::default()));
                if wanted != Level::Off {
                    sandbox.working = Some(working);
                    sandbox.merging = Some(confinement(layout.for_merging(), &Arc::default()));
                    sandbox.committing =
                        Some(confinement(layout.for_committing(has_network), &Arc::default()));
                }
            }
        }
        Ok(sandbox)
    }

    pub fn in_mode(&self, mode: Definition) -> Option<&Arc<Confinement>> {
        match mode.changes {
            Changes::Never => self.reading.as_ref(),
            Changes::Gated | Changes::Confirmed => self.working.as_ref(),
        }
    }

    /// Whether the user expects a sandbox, and has none.
    pub fn is_missing(&self) -> bool {
        self.obstacle.is_some() && !self.is_chosen
    }

    /// How it falls short of what the user expects, if it does.
    pub fn shortfall(&self) -> Option<String> {
        if self.is_missing()
            && let Some(obstacle) = &self.obstacle
        {
            return Some(format!(
                "commands run with no sandbox, as {obstacle}. Risky calls still ask, and secrets are still masked. \
                 --sandbox off accepts this"
            ));
        }
        self.working.as_ref()?.shortfall()
    }

    /// What it is made of here. It may run bubblewrap.
    pub fn describe(&self) -> Option<String> {
        Some(self.reading.as_ref()?.describe())
    }
}
