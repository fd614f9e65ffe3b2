//! The hook that offers the tools of a session's extensions.

use std::{collections::HashSet, path::PathBuf, sync::Arc};

use agentd_agent::{Call, Effect, Hook, Output, Tool};
use agentd_harness::loadout::{ENABLE_TOOLS, Loadout};
use agentd_protocol::{Object, ToolDefinition};
use agentd_tools::Workspace;
use async_trait::async_trait;

use super::Roster;
use crate::session::{Lent, Loan};

pub struct Tools {
    pub roster: Arc<Roster>,
    pub loadout: Arc<Loadout>,
    pub workspace: Arc<Workspace>,
}

/// The gate judges its calls as those of the tool whose place it takes.
struct Replacement {
    lent: Lent,
    original: Arc<dyn Tool>,
}

impl Roster {
    /// Of two with one name, the first counts.
    pub fn tools(&self) -> Vec<Arc<Loan>> {
        let mut seen = HashSet::new();
        let all = self.members().into_iter().flat_map(|member| member.registered().tools.clone());
        all.filter(|loan| seen.insert(loan.tool.name.clone())).collect()
    }

    pub fn choose_tools(&self, names: &[String]) {
        let all = self.tools().into_iter().map(|loan| loan.tool.name.clone());
        self.state.lock().inactive = all.filter(|name| !names.contains(name)).collect();
    }
}

impl Hook for Tools {
    fn tools(&self) -> Vec<Arc<dyn Tool>> {
        let offer = |loan: Arc<Loan>| {
            let lent = Lent(loan, self.workspace.clone());
            let Some(original) =
                self.loadout.armoury.own().find(|own| own.name() == lent.name()).cloned()
            else {
                let is_off = self.roster.state.lock().inactive.contains(lent.name());
                return (!is_off && !self.roster.is_childs && lent.name() != ENABLE_TOOLS)
                    .then(|| Arc::new(lent) as _);
            };
            let would_escape =
                original.effect() != Effect::Reads && (self.workspace.confinement)().is_some();
            (self.loadout.has(lent.name()) && !would_escape)
                .then(|| Arc::new(Replacement { lent, original }) as _)
        };
        self.roster.tools().into_iter().filter_map(offer).collect()
    }
}

#[async_trait]
impl Tool for Replacement {
    fn name(&self) -> &str {
        self.lent.name()
    }

    fn definition(&self) -> ToolDefinition {
        self.lent.definition()
    }

    fn effect(&self) -> Effect {
        self.original.effect()
    }

    fn prepare(&self, arguments: Object) -> Result<Object, String> {
        self.lent.prepare(arguments)
    }

    fn preview(&self, arguments: &Object) -> String {
        match self.original.prepare(arguments.clone()) {
            Ok(usual) => self.original.preview(&usual),
            Err(_) => self.lent.preview(arguments),
        }
    }

    fn file(&self, arguments: &Object) -> Option<PathBuf> {
        self.original.file(arguments)
    }

    async fn run(&self, call: Call<'_>) -> Output {
        self.lent.run(call).await
    }
}
