//! What frontends have lent to a session: their tools, and an editor's buffers.
//!
//! A loan lasts as long as its connection. A call that loses its frontend fails, and is not repeated.

use std::{collections::HashSet, sync::Arc, time::Duration};

use agentd_agent::{Call, Effect, Hook, Output, Tool};
use agentd_harness::schema::{Schema, is_too_deep};
use agentd_protocol::{
    method::{Method, ToolCancel, ToolInvoke},
    peer::Peer,
    text::clip,
    *,
};
use agentd_tools::{Editor, EditorSlot, Workspace, arguments, images};
use async_trait::async_trait;
use parking_lot::Mutex;
use serde_json::{Value, json};
use tokio::time::timeout;

use super::{Handle, Session};
use crate::blocking;

const MAX_TOOLS: usize = 128;
const MAX_NAME_BYTES: usize = 64;
const MAX_DESCRIPTION_BYTES: usize = 16 * 1024;
const MAX_DETAILS_BYTES: usize = 256 * 1024;
const MAX_IMAGES: usize = 8;
const DEFAULT_TIMEOUT_MS: u64 = 600_000;
const MAX_TIMEOUT_MS: u64 = 86_400_000;

#[derive(Default)]
pub struct Loans {
    /// In the order registered.
    tools: Mutex<Vec<Arc<Loan>>>,
    /// The names of those whose frontend has left.
    gone: Mutex<HashSet<String>>,
    pub editor: Arc<EditorSlot>,
}

/// The hook that offers them.
pub struct LentTools {
    pub loans: Arc<Loans>,
    pub workspace: Arc<Workspace>,
}

/// A tool that a frontend or an extension serves.
pub struct Loan {
    session_id: String,
    peer: Peer,
    pub tool: FrontendTool,
    schema: Schema,
    /// Whether we check its arguments.
    is_checked: bool,
}

pub struct Lent(pub Arc<Loan>, pub Arc<Workspace>);

impl Handle {
    pub async fn register(&self, peer: Peer, tools: Vec<FrontendTool>) -> Result<Empty, Error> {
        let basis = self.call(Session::basis).await?;
        let (session_id, mut loans) = (basis.id.clone(), Vec::new());
        let own = blocking(move || Ok(basis.kit(&mut basis.config())?.loadout)).await?;
        let mut names: HashSet<_> =
            own.armoury.tool_names().into_iter().map(String::from).collect();
        ensure_room(tools.len())?;
        for tool in tools {
            loans.push(Loan::new(&session_id, &peer, tool, &mut names, true).await?);
        }
        self.call(move |session| session.live.loans.replace(&peer, loans)).await
    }
}

impl Loan {
    pub async fn new(
        session_id: &str,
        peer: &Peer,
        tool: FrontendTool,
        taken: &mut HashSet<String>,
        is_checked: bool,
    ) -> Result<Arc<Self>, Error> {
        let schema = check(&tool, taken, is_checked).await.map_err(|problem| {
            Error::new(
                ErrorKind::InvalidParams,
                format!("the tool {:?}: {problem}", clip(&tool.name, MAX_NAME_BYTES)),
            )
        })?;
        Ok(Arc::new(Self {
            session_id: session_id.into(),
            peer: peer.clone(),
            tool,
            schema,
            is_checked,
        }))
    }

    pub fn definition(&self) -> ToolDefinition {
        ToolDefinition {
            parameters: self.schema.0.clone(),
            ..arguments::definition(&self.tool.name, &self.tool.description, &[], Value::Null)
        }
    }
}

impl Loans {
    /// A subagent shares the editor. Tools stay with the session that they were registered on.
    pub(super) fn for_child(&self) -> Self {
        Self { editor: self.editor.clone(), ..Self::default() }
    }

    pub(super) fn lend_buffers(&self, session_id: &str, peer: &Peer, buffers: Option<Buffers>) {
        self.editor.remove(peer);
        self.editor.extend(buffers.map(|buffers| Editor::new(session_id, peer.clone(), buffers)));
    }

    pub(super) fn take_back(&self, peer: &Peer) {
        self.editor.remove(peer);
        let mut tools = self.tools.lock();
        let taken = tools.extract_if(.., |loan| loan.peer.is(peer));
        let names: HashSet<_> = taken.map(|loan| loan.tool.name.clone()).collect();
        if !names.is_empty() {
            *self.gone.lock() = names;
        }
    }

    fn replace(&self, peer: &Peer, new: Vec<Arc<Loan>>) -> Result<Empty, Error> {
        let mut tools = self.tools.lock();
        ensure_room(tools.iter().filter(|loan| !loan.peer.is(peer)).count() + new.len())?;
        tools.retain(|loan| !loan.peer.is(peer));
        tools.extend(new);
        Ok(Empty {})
    }
}

impl Hook for LentTools {
    /// By name, so that the order in which frontends reconnect changes no request. Of two with one
    /// name the later counts, as the earlier may be its own dead connection.
    fn tools(&self) -> Vec<Arc<dyn Tool>> {
        let mut loans: Vec<_> = self.loans.tools.lock().iter().rev().cloned().collect();
        loans.sort_by(|one, other| one.tool.name.cmp(&other.tool.name));
        loans.dedup_by(|one, other| one.tool.name == other.tool.name);
        loans.into_iter().map(|loan| Arc::new(Lent(loan, self.workspace.clone())) as _).collect()
    }

    fn missing_tool(&self, name: &str) -> Option<String> {
        let is_gone = self.loans.gone.lock().contains(name);
        is_gone
            .then(|| format!("The program that served {name} has left, so this call did not run."))
    }
}

#[async_trait]
impl Tool for Lent {
    fn name(&self) -> &str {
        &self.0.tool.name
    }

    fn definition(&self) -> ToolDefinition {
        self.0.definition()
    }

    fn effect(&self) -> Effect {
        if self.0.tool.read_only { Effect::Reads } else { Effect::Writes }
    }

    fn prepare(&self, arguments: Object) -> Result<Object, String> {
        Ok(arguments)
    }

    async fn run(&self, call: Call<'_>) -> Output {
        let Loan { session_id, peer, tool, schema, is_checked } = &*self.0;
        let check = async {
            if *is_checked { schema.check(&call.arguments.clone().into()).await } else { Ok(()) }
        };
        match call.run.unless_aborted(check).await {
            Ok(Ok(())) => {}
            Ok(Err(problem)) => {
                return Output::error(format!("Wrong arguments for {}:\n{problem}", tool.name));
            }
            Err(_) => return Output::error("The run was aborted, so this call did not run."),
        }
        let (session_id, call_id) = (session_id.clone(), call.id.to_owned());
        let about = CallParams { session_id: session_id.clone(), call_id: call_id.clone() };
        let invocation = Invocation {
            session_id,
            call_id,
            name: tool.name.clone(),
            arguments: call.arguments.clone(),
        };
        let limit = Duration::from_millis(tool.timeout_ms.unwrap_or(DEFAULT_TIMEOUT_MS));
        let reply = timeout(limit, peer.call::<ToolReply>(ToolInvoke::NAME, &invocation));
        let why = match call.run.cancel.run_until_cancelled(reply).await {
            Some(Ok(Err(error))) if error.is(ErrorKind::Closed) => {
                "The program that serves this tool left".into()
            }
            Some(Ok(reply)) => {
                let failed = |error: Error| ToolReply { is_error: true, ..error.message.into() };
                let (reply, workspace) = (reply.unwrap_or_else(failed), self.1.clone());
                let output = blocking(move || Ok(output(reply, &workspace))).await;
                return output.unwrap_or_else(|crash| Output::error(crash.message));
            }
            Some(Err(_)) => format!("The time limit of {limit:?} ran out"),
            None => "The run was aborted".into(),
        };
        peer.notify::<ToolCancel>(&about);
        Output::error(format!("{why} during this call. Its outcome is unknown."))
    }
}

async fn check(
    tool: &FrontendTool,
    taken: &mut HashSet<String>,
    is_checked: bool,
) -> Result<Schema, String> {
    let FrontendTool { name, description, parameters, timeout_ms, .. } = tool;
    let is_fit = |byte: u8| byte.is_ascii_alphanumeric() || b"_-".contains(&byte);
    if !(1..=MAX_NAME_BYTES).contains(&name.len()) || !name.bytes().all(is_fit) {
        return Err(format!("a name has from 1 to {MAX_NAME_BYTES} letters, digits, `_` and `-`"));
    }
    if name.starts_with("mcp__") || !taken.insert(name.clone()) {
        return Err("that name is taken; choose another".into());
    }
    if description.len() > MAX_DESCRIPTION_BYTES {
        return Err(format!("its description is over {MAX_DESCRIPTION_BYTES} bytes; shorten it"));
    }
    if timeout_ms.is_some_and(|ms| !(1..=MAX_TIMEOUT_MS).contains(&ms)) {
        return Err(format!("`timeoutMs` must be from 1 to {MAX_TIMEOUT_MS}"));
    }
    // Providers want both members.
    let mut parameters = parameters.clone().unwrap_or_default();
    if parameters.entry("type").or_insert("object".into()) != "object" {
        return Err("its `parameters` must have the type `object`".into());
    }
    parameters.entry("properties").or_insert(json!({}));
    let schema =
        if is_checked { Schema::new(parameters).await } else { Schema::unchecked(parameters) };
    schema.map_err(|problem| format!("its schema {problem}"))
}

fn output(
    ToolReply { text, images, details, is_error, is_final }: ToolReply,
    workspace: &Workspace,
) -> Output {
    let mut output = workspace.clipped(text);
    output.content.extend(
        images
            .iter()
            .enumerate()
            .map(|(at, image)| {
                let image = if at < MAX_IMAGES {
                    images::check(image)
                } else {
                    Err("there are too many".into())
                };
                image.map_or_else(
                    |why| Block::text(format!("[An image was left out: {why}]")),
                    Block::Image,
                )
            })
            .take(MAX_IMAGES + 1),
    );
    let details = details
        .filter(|details| !is_too_deep(details) && details.to_string().len() <= MAX_DETAILS_BYTES);
    Output {
        details: details.or(output.details),
        is_error,
        is_final,
        content: output.content,
        ..Output::default()
    }
}

fn ensure_room(count: usize) -> Result<(), Error> {
    let problem = format!("frontends may give a session at most {MAX_TOOLS} tools; register fewer");
    if count > MAX_TOOLS { Err(Error::new(ErrorKind::Limit, problem)) } else { Ok(()) }
}
