//! A server's tools and resources, as tools of ours.

use std::{sync::Arc, time::Duration};

use agentd_agent::{Call, Effect, Output, Tool};
use agentd_platform::blocking;
use agentd_protocol::{McpState, Object, ToolDefinition, text::clip};
use agentd_tools::{Workspace, arguments};
use async_trait::async_trait;
use serde_json::{Value, json};

use crate::{
    Server,
    connection::{Caller, Connection},
    content::{self, text},
    names,
};

/// How long a prompt waits for a server that is on from the start.
const START_PATIENCE: Duration = Duration::from_secs(10);
const MAX_DESCRIPTION_BYTES: usize = 4000;
const MAX_SCHEMA_BYTES: usize = 64 * 1024;
const RESOURCES: &str = "read_resource";

/// A server as one run uses it.
#[derive(Clone)]
pub struct Link {
    pub server: Arc<Server>,
    /// Its tools as the model was last told of them. They stand in while it is not connected, so
    /// that a server which is slow or down does not change the request's prefix.
    pub recorded: Arc<[ToolDefinition]>,
    pub workspace: Arc<Workspace>,
    /// Whether dialogs may open.
    pub asks: Arc<dyn Fn() -> bool + Send + Sync>,
}

struct Remote {
    link: Link,
    definition: ToolDefinition,
    /// The server's own name for it. The tool for resources has none.
    original: Option<String>,
    only_reads: bool,
}

impl Link {
    pub fn tools(&self) -> Vec<Arc<dyn Tool>> {
        let stand_in = |definition: &ToolDefinition| Remote {
            link: self.clone(),
            definition: definition.clone(),
            original: None,
            only_reads: false,
        };
        let all = self.server.latest().map_or_else(
            || self.recorded.iter().map(stand_in).collect(),
            |connection| self.remotes(&connection),
        );
        all.into_iter().map(|remote| Arc::new(remote) as _).collect()
    }

    /// At the start of a run. Only the session's first try is waited for.
    pub async fn start(&self) -> Result<(), String> {
        let (state, _, problem) = self.server.state();
        let attempt = self.server.begin();
        match state {
            McpState::Unused => {
                let slow = |_| Err("it is still starting, and its tools will follow".into());
                tokio::time::timeout(START_PATIENCE, attempt).await.unwrap_or_else(slow).map(drop)
            }
            _ => {
                problem.map_or(Ok(()), |problem| Err(format!("{problem}. It is being tried again")))
            }
        }
    }

    /// Between two requests.
    pub async fn refresh(&self) -> Result<(), String> {
        match self.server.latest().filter(|connection| !connection.is_closed()) {
            Some(connection) => connection.refresh().await,
            None => Ok(()),
        }
    }

    fn remotes(&self, connection: &Connection) -> Vec<Remote> {
        let prefix = names::prefix(&self.server.name);
        let listed = connection.tools.lock().clone();
        let originals = listed.iter().map(|tool| text(tool, "name"));
        let shown = listed.iter().filter(|tool| self.server.entry.shows(text(tool, "name")));
        let remote = |tool: &Value| {
            let about = tool["description"]
                .as_str()
                .or(tool["title"].as_str())
                .unwrap_or(text(tool, "name"));
            let schema = Some(&tool["inputSchema"])
                .filter(|schema| schema.to_string().len() <= MAX_SCHEMA_BYTES);
            let definition = ToolDefinition {
                name: names::of_tool(&prefix, text(tool, "name"), originals.clone()),
                description: clip(about, MAX_DESCRIPTION_BYTES).into(),
                parameters: schema.cloned().unwrap_or(json!({ "type": "object" })),
                other: Object::new(),
            };
            let only_reads = tool["annotations"]["readOnlyHint"] == true;
            Remote {
                link: self.clone(),
                definition,
                original: Some(text(tool, "name").into()),
                only_reads,
            }
        };
        let mut all: Vec<_> = shown.map(remote).collect();
        let name = format!("{prefix}{RESOURCES}");
        if connection.offers("resources")
            && self.server.entry.shows(RESOURCES)
            && all.iter().all(|tool| tool.definition.name != name)
        {
            let about = "Read one of this server's resources. With no uri, list them.";
            let definition =
                arguments::definition(&name, about, &[], json!({ "uri": { "type": "string" } }));
            all.push(Remote { link: self.clone(), definition, original: None, only_reads: true });
        }
        all
    }
}

#[async_trait]
impl Tool for Remote {
    fn name(&self) -> &str {
        &self.definition.name
    }

    fn definition(&self) -> ToolDefinition {
        self.definition.clone()
    }

    fn effect(&self) -> Effect {
        if self.only_reads { Effect::Reads } else { Effect::Writes }
    }

    fn prepare(&self, arguments: Object) -> Result<Object, String> {
        Ok(arguments::convert(&self.definition.parameters, arguments))
    }

    async fn run(&self, call: Call<'_>) -> Output {
        let workspace = self.link.workspace.clone();
        let output = match self.call(&call).await {
            Ok(result) => blocking(move || Ok(content::output(&result, &workspace)))
                .await
                .map_err(|crash| crash.message),
            Err(problem) => Err(problem),
        };
        output.unwrap_or_else(|problem| {
            Output::error(format!("The MCP server {} failed: {problem}", self.link.server.name))
        })
    }
}

impl Remote {
    async fn call(&self, call: &Call<'_>) -> Result<Value, String> {
        let cancel = call.run.cancel.clone();
        let connection = cancel
            .run_until_cancelled(self.link.server.connection())
            .await
            .ok_or("the run was aborted")??;
        let current =
            self.link.remotes(&connection).into_iter().find(|tool| tool.name() == self.name());
        let show = |text| call.show(text);
        let caller = Caller {
            host: (self.link.asks)().then(|| call.run.host.clone()),
            cancel,
            show: Some(&show),
        };
        match (
            current.ok_or("it no longer has this tool")?.original,
            arguments::text(call.arguments, "uri"),
        ) {
            (Some(name), _) => {
                connection
                    .request(
                        "tools/call",
                        json!({ "name": name, "arguments": call.arguments }),
                        caller,
                    )
                    .await
            }
            (None, "") => {
                let mut all = connection.list("resources/list", "resources").await?;
                all.extend(
                    connection
                        .list("resources/templates/list", "resourceTemplates")
                        .await
                        .unwrap_or_default(),
                );
                let line = |one: &Value| {
                    let line = format!(
                        "{}{} {} {}",
                        text(one, "uri"),
                        text(one, "uriTemplate"),
                        text(one, "name"),
                        text(one, "description")
                    );
                    json!({ "text": line.trim_end() })
                };
                Ok(json!({ "content": all.iter().map(line).collect::<Value>() }))
            }
            (None, uri) => {
                connection.request("resources/read", json!({ "uri": uri }), caller).await
            }
        }
    }
}
