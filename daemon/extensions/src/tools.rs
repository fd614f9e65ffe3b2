//! The hook that offers the tools of a session's extensions.

use std::{path::PathBuf, sync::Arc};

use agentd_agent::{Call, Effect, Hook, Output, Tool};
use agentd_harness::loadout::{ENABLE_TOOLS, Loadout};
use agentd_protocol::{Object, ToolDefinition};
use agentd_tools::Workspace;
use async_trait::async_trait;

use crate::{
    remote_tool::{RegisteredTool, RemoteTool},
    set::Extensions,
};

pub struct OfferExtensionTools {
    pub extensions: Arc<Extensions>,
    pub loadout: Arc<Loadout>,
    pub workspace: Arc<Workspace>,
}

/// The gate judges its calls as those of the tool whose place it takes.
struct Replacement {
    remote: RemoteTool,
    original: Arc<dyn Tool>,
    workspace: Arc<Workspace>,
}

impl Hook for OfferExtensionTools {
    fn tools(&self) -> Vec<Arc<dyn Tool>> {
        self.extensions.tools().into_iter().filter_map(|tool| self.offer(tool)).collect()
    }
}

impl OfferExtensionTools {
    fn offer(&self, registered: Arc<RegisteredTool>) -> Option<Arc<dyn Tool>> {
        let remote = RemoteTool(registered, self.workspace.clone());
        let name = remote.name();
        let Some(original) = self.loadout.catalog.own().find(|own| own.name() == name).cloned()
        else {
            if name == ENABLE_TOOLS || !self.extensions.offers_own_tool(name) {
                return None;
            }
            return Some(Arc::new(remote));
        };
        let replacement = Replacement { remote, original, workspace: self.workspace.clone() };
        if replacement.would_escape() || !self.loadout.has(replacement.name()) {
            return None;
        }
        Some(Arc::new(replacement))
    }
}

impl Replacement {
    /// No sandbox can hold an extension. It gives way to one that the user has asked for, and not to the default.
    fn would_escape(&self) -> bool {
        self.original.effect() != Effect::Reads && self.workspace.warden.is_strict()
    }
}

#[async_trait]
impl Tool for Replacement {
    fn name(&self) -> &str {
        self.remote.name()
    }

    fn definition(&self) -> ToolDefinition {
        self.remote.definition()
    }

    fn effect(&self) -> Effect {
        self.original.effect()
    }

    fn prepare(&self, arguments: Object) -> Result<Object, String> {
        self.remote.prepare(arguments)
    }

    fn preview(&self, arguments: &Object) -> String {
        match self.original.prepare(arguments.clone()) {
            Ok(usual) => self.original.preview(&usual),
            Err(_) => self.remote.preview(arguments),
        }
    }

    fn files(&self, arguments: &Object) -> Vec<PathBuf> {
        self.original.files(arguments)
    }

    async fn run(&self, call: Call<'_>) -> Output {
        if self.would_escape() {
            return Output::error(
                "The user chose a mode that confines commands while this call waited, so it did not run. \
                 Make it again if it is still needed.",
            );
        }
        self.remote.run(call).await
    }
}
