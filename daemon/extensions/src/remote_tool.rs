//! A tool that a frontend or an extension serves. A call that loses its program fails, and is not repeated.

use std::{collections::HashSet, sync::Arc, time::Duration};

use agentd_agent::{Call, Effect, Output, Tool};
use agentd_harness::schema::{Schema, is_too_deep};
use agentd_platform::awake;
use agentd_platform::blocking;
use agentd_protocol::{
    method::{Method, ToolCancel, ToolInvoke},
    peer::Peer,
    text::clip,
    *,
};
use agentd_tools::{Workspace, arguments, images};
use async_trait::async_trait;
use serde_json::{Value, json};

const MAX_NAME_BYTES: usize = 64;
const MAX_DESCRIPTION_BYTES: usize = 16 * 1024;
const MAX_DETAILS_BYTES: usize = 256 * 1024;
const MAX_IMAGES: usize = 8;
const DEFAULT_TIMEOUT_MS: u64 = 600_000;
const MAX_TIMEOUT_MS: u64 = 86_400_000;

/// As it was registered.
pub struct RegisteredTool {
    session_id: String,
    pub peer: Peer,
    pub tool: FrontendTool,
    schema: Schema,
    /// Whether we check its arguments.
    is_checked: bool,
}

/// The tool as one run has it.
pub struct RemoteTool(pub Arc<RegisteredTool>, pub Arc<Workspace>);

impl RegisteredTool {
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

#[async_trait]
impl Tool for RemoteTool {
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
        Ok(agentd_tools::arguments::convert(&self.0.schema.0, arguments))
    }

    async fn run(&self, call: Call<'_>) -> Output {
        let RegisteredTool { session_id, peer, tool, schema, is_checked } = &*self.0;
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
        let reply = awake::timeout(limit, peer.call::<ToolReply>(ToolInvoke::NAME, &invocation));
        let why = match call.run.cancel.run_until_cancelled(reply).await {
            Some(Some(Err(error))) if error.is(ErrorKind::Closed) => {
                "The program that serves this tool left".into()
            }
            Some(Some(reply)) => {
                let failed = |error: Error| ToolReply { is_error: true, ..error.message.into() };
                let (reply, workspace) = (reply.unwrap_or_else(failed), self.1.clone());
                let output = blocking(move || Ok(output(reply, &workspace))).await;
                return output.unwrap_or_else(|crash| Output::error(crash.message));
            }
            Some(None) => format!("The time limit of {limit:?} ran out"),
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
