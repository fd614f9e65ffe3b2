//! `subagent`: tasks that child sessions carry out.
//!
//! It knows nothing of how a session is made. That is given to it as [`Start`].

mod tree;

use std::{sync::Arc, time::Duration};

use agentd_agent::{Call, Effect, Output, Run, Tool};
use agentd_protocol::{Error, Level, Object, Outcome, RunEnd, ToolDefinition, text::clip};
use agentd_tools::{Group, Workspace, arguments};
use async_trait::async_trait;
use futures_util::future::{BoxFuture, join_all};
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use serde_json::json;
use tokio_util::sync::CancellationToken;

pub use self::tree::{SubagentLimits, Tree};

const MAX_TASKS: usize = 8;
const MAX_RESULT_BYTES: usize = 6000;
const BRIEF: &str = "Another agent has handed you one task. It sees nothing but your last message, so make that a \
                     short, complete answer: the findings or changes, with paths and line numbers, and what is uncertain. \
                     Any background command of yours is ended once you answer.";

/// They hold for all the subagents of one run together.
#[derive(Clone, Copy, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase", default, deny_unknown_fields)]
#[schemars(rename = "SubagentSettings")]
pub struct Settings {
    /// How many levels there may be below the user's session.
    max_depth: u32,
    max_started: u32,
    max_turns: u32,
    /// For one task, with all that it starts.
    timeout_ms: u64,
}

#[derive(Clone, Default)]
pub struct Definition {
    pub name: String,
    pub description: String,
    pub prompt: String,
    pub model: Option<String>,
    /// The parent's, unless given.
    pub tools: Option<Vec<String>>,
    /// What its file asks for in vain. The user is told when it starts.
    pub caveats: Vec<String>,
}

pub struct Assignment {
    pub agent: Definition,
    pub task: String,
    /// It works in a copy of the files, and its changes are merged when it has finished.
    pub in_worktree: bool,
    pub parent: Run,
    pub cancel: CancellationToken,
}

/// Starts a child session, and returns its id and its end to come.
pub type Start = Box<
    dyn Fn(Assignment) -> BoxFuture<'static, Result<(String, BoxFuture<'static, RunEnd>), Error>>
        + Send
        + Sync,
>;

struct Subagent {
    agents: Vec<Definition>,
    tree: Arc<Tree>,
    start: Start,
    workspace: Arc<Workspace>,
}

#[derive(Serialize, Deserialize)]
struct Arguments {
    #[serde(deserialize_with = "arguments::list")]
    tasks: Vec<String>,
    #[serde(default, deserialize_with = "arguments::optional")]
    agent: Option<String>,
    #[serde(
        default,
        deserialize_with = "arguments::flag",
        skip_serializing_if = "std::ops::Not::not"
    )]
    worktree: bool,
}

/// `defined` agents replace the built-in ones of their names.
pub fn group(
    mut defined: Vec<Definition>,
    tree: Arc<Tree>,
    workspace: Arc<Workspace>,
    start: Start,
) -> Group {
    let explorer = Definition {
        name: "explorer".into(),
        description: "finds things out, and cannot change anything".into(),
        prompt: "Search widely, read only what matters, and report what you found.".into(),
        tools: Some(["read", "search", "git"].map(Into::into).into()),
        ..Definition::default()
    };
    let worker = Definition {
        name: "worker".into(),
        description: "has your tools".into(),
        ..Definition::default()
    };
    for (at, built_in) in [explorer, worker].into_iter().enumerate() {
        let own = defined
            .iter()
            .position(|agent| agent.name == built_in.name)
            .map(|found| defined.remove(found));
        defined.insert(at, own.unwrap_or(built_in));
    }
    let tools: Vec<Arc<dyn Tool>> =
        vec![Arc::new(Subagent { agents: defined, tree, start, workspace })];
    Group { name: "subagents", summary: "delegate tasks to agents with a clean context", tools }
}

impl Definition {
    pub fn persona(&self) -> String {
        format!("{}\n\n{BRIEF}", self.prompt).trim().into()
    }
}

#[async_trait]
impl Tool for Subagent {
    fn name(&self) -> &str {
        "subagent"
    }

    fn definition(&self) -> ToolDefinition {
        let agents: String = self
            .agents
            .iter()
            .map(|agent| format!("\n{}: {}", agent.name, agent.description))
            .collect();
        arguments::definition(
            self.name(),
            &format!(
                "Have each task done by a new agent, all at once, and get their answers. They share \
                 your files but see nothing of this conversation, so say all that each needs. Agents:{agents}"
            ),
            &["tasks"],
            json!({
                "tasks": { "type": "array", "items": { "type": "string" } },
                "agent": { "type": "string", "description": "Default explorer" },
                "worktree": { "type": "boolean", "description": "Each gets its own copy of the files, merged when it ends" },
            }),
        )
    }

    fn effect(&self) -> Effect {
        Effect::Delegates
    }

    fn prepare(&self, mut arguments: Object) -> Result<Object, String> {
        if !arguments.contains_key("tasks")
            && let Some(task) = arguments.shift_remove("task")
        {
            arguments.insert("tasks".into(), task);
        }
        let arguments = arguments::normalise::<Arguments>(self, &arguments)?;
        let Arguments { tasks, agent, .. } = arguments::parse(&arguments)?;
        if !(1..=MAX_TASKS).contains(&tasks.len())
            || tasks.iter().any(|task| task.trim().is_empty())
        {
            return Err(format!("tasks: must be from 1 to {MAX_TASKS} texts"));
        }
        self.agent(agent.as_deref())?;
        Ok(arguments)
    }

    async fn run(&self, call: Call<'_>) -> Output {
        self.delegate(&call).await.unwrap_or_else(Output::error)
    }
}

impl Subagent {
    fn agent(&self, name: Option<&str>) -> Result<&Definition, String> {
        let names = || self.agents.iter().map(|agent| &agent.name).collect::<Vec<_>>();
        let found = self.agents.iter().find(|agent| name.is_none_or(|name| name == agent.name));
        found.ok_or_else(|| format!("agent: must be one of {:?}", names()))
    }

    async fn delegate(&self, call: &Call<'_>) -> Result<Output, String> {
        let Arguments { tasks, agent, worktree } = arguments::parse(call.arguments)?;
        let agent = self.agent(agent.as_deref())?;
        self.tree.admit(call.run, tasks.len() as u32)?;
        for caveat in &agent.caveats {
            call.run.notice(Level::Warning, caveat.clone());
        }
        let ends =
            join_all(tasks.into_iter().map(|task| self.follow(call, agent, task, worktree))).await;

        let mut answers = Vec::new();
        let mut sessions = Vec::new();
        let mut is_error = false;
        for (number, (session, RunEnd { outcome, text, error, denied, .. })) in (1..).zip(ends) {
            sessions.push(json!({ "sessionId": session, "agent": agent.name, "outcome": outcome }));
            let saved =
                (text.len() > MAX_RESULT_BYTES).then(|| self.workspace.save(&text).ok()).flatten();
            let rest = saved
                .map(|path| format!("\n[The whole answer is in {}]", path.display()))
                .unwrap_or_default();
            let (text, refused) = (clip(text.trim(), MAX_RESULT_BYTES), denied.len());
            let problem = error.or(text.is_empty().then(|| "it ended without an answer".into()));
            is_error |= problem.is_some();
            let problem = problem
                .map(|problem| format!("[Failed: {}]\n", clip(&problem, 1000)))
                .unwrap_or_default();
            let refused = if refused > 0 {
                format!("\n[{refused} of its calls were denied.]")
            } else {
                String::new()
            };
            answers.push(format!(
                "<task number=\"{number}\">\n{}\n</task>",
                format!("{problem}{text}{rest}{refused}").trim()
            ));
            call.run.tally().denied.extend(denied);
        }
        Ok(Output {
            is_error,
            details: Some(json!({ "subagents": sessions })),
            ..Output::text(answers.join("\n"))
        })
    }

    async fn follow(
        &self,
        call: &Call<'_>,
        agent: &Definition,
        task: String,
        in_worktree: bool,
    ) -> (Option<String>, RunEnd) {
        let cancel = call.run.cancel.child_token();
        let assignment = Assignment {
            agent: agent.clone(),
            task,
            in_worktree,
            parent: call.run.clone(),
            cancel: cancel.clone(),
        };
        let (session, mut end) = match (self.start)(assignment).await {
            Ok(started) => started,
            Err(error) => {
                return (
                    None,
                    RunEnd {
                        outcome: Outcome::Failed,
                        error: Some(error.message),
                        ..RunEnd::default()
                    },
                );
            }
        };
        call.show(format!("{} works in session {session}\n", agent.name));
        let limit = Duration::from_millis(self.tree.settings.timeout_ms);
        let end = match agentd_platform::awake::timeout(limit, &mut end).await {
            Some(end) => end,
            None => {
                cancel.cancel();
                let error = Some(format!("it took over {limit:?} (subagents.timeoutMs)"));
                RunEnd { outcome: Outcome::Limit, error, ..end.await }
            }
        };
        (Some(session), end)
    }
}

impl Default for Settings {
    fn default() -> Self {
        Self { max_depth: 2, max_started: 32, max_turns: 300, timeout_ms: 3_600_000 }
    }
}
