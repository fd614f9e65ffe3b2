//! What frontends give a session: their tools, and an editor's buffers. Each lasts as long as its
//! connection.

use std::{collections::HashSet, sync::Arc};

use agentd_agent::{Hook, Tool};
use agentd_protocol::{peer::Peer, *};
use agentd_runtime::SessionHook;
use agentd_tools::{Editor, EditorSlot, Workspace};
use parking_lot::Mutex;

use crate::remote_tool::{RegisteredTool, RemoteTool};

const MAX_TOOLS: usize = 128;

#[derive(Default)]
pub struct FrontendTools {
    /// In the order registered.
    tools: Mutex<Vec<Arc<RegisteredTool>>>,
    /// The names of those whose frontend has left.
    gone: Mutex<HashSet<String>>,
    pub editor: Arc<EditorSlot>,
}

/// The hook that offers them to a run.
pub struct OfferFrontendTools {
    pub tools: Arc<FrontendTools>,
    pub workspace: Arc<Workspace>,
}

impl FrontendTools {
    /// A subagent shares the editor. Tools stay with the session that they were registered on.
    pub fn for_subagent(&self) -> Self {
        Self { editor: self.editor.clone(), ..Self::default() }
    }

    /// Replaces the tools of one frontend. None may have a name that is `taken`.
    pub async fn register(
        &self,
        session_id: &str,
        frontend: &Peer,
        tools: Vec<FrontendTool>,
        mut taken: HashSet<String>,
    ) -> Result<(), Error> {
        ensure_room(tools.len())?;
        let mut new = Vec::new();
        for tool in tools {
            new.push(RegisteredTool::new(session_id, frontend, tool, &mut taken, true).await?);
        }
        let mut tools = self.tools.lock();
        ensure_room(tools.iter().filter(|tool| !tool.peer.is(frontend)).count() + new.len())?;
        tools.retain(|tool| !tool.peer.is(frontend));
        tools.extend(new);
        Ok(())
    }
}

impl SessionHook for FrontendTools {
    fn attached(&self, frontend: &Peer, params: &AttachParams, _: bool) {
        let editor = |buffers| Editor::new(&params.session_id, frontend.clone(), buffers);
        self.editor.remove(frontend);
        self.editor.extend(params.buffers.map(editor));
    }

    fn detached(&self, frontend: &Peer) {
        self.editor.remove(frontend);
        let mut tools = self.tools.lock();
        let taken = tools.extract_if(.., |tool| tool.peer.is(frontend));
        let names: HashSet<_> = taken.map(|registered| registered.tool.name.clone()).collect();
        if !names.is_empty() {
            *self.gone.lock() = names;
        }
    }
}

impl Hook for OfferFrontendTools {
    /// By name, so that the order in which frontends reconnect changes no request. Of two with one
    /// name the later counts, as the earlier may be its own dead connection.
    fn tools(&self) -> Vec<Arc<dyn Tool>> {
        let mut tools: Vec<_> = self.tools.tools.lock().iter().rev().cloned().collect();
        tools.sort_by(|one, other| one.tool.name.cmp(&other.tool.name));
        tools.dedup_by(|one, other| one.tool.name == other.tool.name);
        tools
            .into_iter()
            .map(|tool| Arc::new(RemoteTool(tool, self.workspace.clone())) as _)
            .collect()
    }

    fn missing_tool(&self, name: &str) -> Option<String> {
        if !self.tools.gone.lock().contains(name) {
            return None;
        }
        Some(format!("The program that served {name} has left, so this call did not run."))
    }
}

fn ensure_room(count: usize) -> Result<(), Error> {
    if count > MAX_TOOLS {
        let problem =
            format!("frontends may give a session at most {MAX_TOOLS} tools; register fewer");
        return Err(Error::new(ErrorKind::Limit, problem));
    }
    Ok(())
}
