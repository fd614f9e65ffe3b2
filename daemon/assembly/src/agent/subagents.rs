//! Starts a run's subagents, each as a session that inherits from the run.

use std::sync::Arc;

use agentd_agent::{ActiveTools, Context, Run};
use agentd_config::Config;
use agentd_harness::{
    ledger::{ChangedFiles, Recorder},
    modes::CurrentMode,
    subagents::{Assignment, Definition, Start, Tree},
};
use agentd_platform::blocking;
use agentd_protocol::{
    text::{clip, name_some},
    *,
};
use agentd_runtime::{Handle, Loaded, OnBehalfOf, Options, Parent, name_entry};
use agentd_session::{Choices, Header, Log};
use agentd_workspace::Change;
use futures_util::{FutureExt, future::BoxFuture};
use tokio_util::sync::CancellationToken;

use super::{apart::ProjectCopy, guards::Guards};
use crate::{
    scope::SessionScope,
    services::{Lineage, Programs, Protection},
};

const NAME_BYTES: usize = 60;
/// How much of its task a subagent's dialogs quote.
const QUOTED_TASK_BYTES: usize = 300;

pub struct SubagentSpawner {
    /// The parent's.
    scope: SessionScope,
    options: Options,
    /// If the user chose it.
    sandbox: Option<Sandbox>,
    mode: CurrentMode,
    tools: ActiveTools,
    tree: Arc<Tree>,
    changed: Arc<ChangedFiles>,
    recorder: Arc<Recorder>,
}

/// Makes a session with this header that has the parent's conversation.
type CopyConversation = Box<dyn FnOnce(Header) -> Result<Log, Error> + Send>;

/// One subagent that is to start.
pub struct Child<'a> {
    pub agent: Definition,
    pub options: Options,
    /// The tools that it starts with, unless its definition names them.
    pub tools: Vec<String>,
    /// For its name and its dialogs.
    pub task: String,
    pub prompt: PromptParams,
    pub copy: Option<&'a ProjectCopy>,
    /// An attempt stands in for its parent: it begins as a copy of this conversation, and its work is checked.
    pub attempt: Option<CopyConversation>,
    /// They go ahead of its prompt.
    pub entries: Vec<EntryBody>,
}

/// A subagent that has its prompt.
pub struct Started {
    pub session_id: String,
    handle: Handle,
    prompt_id: String,
}

impl SubagentSpawner {
    /// `tools` are the parent's.
    pub fn new(
        scope: &SessionScope,
        config: &Config,
        guards: &Guards,
        tree: Arc<Tree>,
        tools: ActiveTools,
    ) -> Self {
        let mut own = scope.clone();
        // Otherwise the session would have to copy its context to add to it.
        own.view.context = Arc::default();
        Self {
            options: Options {
                profile: config.profile.as_ref().map(|(name, _)| name.clone()),
                tools: None,
                interactive: false,
                leaves_tools: false,
                adjustments: Vec::new(),
                ..scope.view.options.clone()
            },
            sandbox: super::sandbox::chosen_level(scope, config),
            scope: own,
            mode: guards.mode.clone(),
            tools,
            tree,
            changed: guards.changed.clone(),
            recorder: guards.recorder.clone(),
        }
    }

    pub fn into_start(self) -> Start {
        let spawner = Arc::new(self);
        Box::new(move |assignment| spawner.clone().delegate(assignment).boxed())
    }

    /// The session's options, as a subagent inherits them.
    pub fn options(&self) -> Options {
        self.options.clone()
    }

    pub async fn start(
        &self,
        child: Child<'_>,
        parent: Run,
        cancel: CancellationToken,
    ) -> Result<Started, Error> {
        let Child { agent, options, mut tools, task, prompt, copy, attempt, entries: more } = child;
        let scope = self.scope.clone();
        let mut header = Header::new(copy.map_or(scope.cwd(), |copy| &copy.cwd).into());
        header.subagent_of = Some(scope.id().into());
        let session_id = header.id.clone();
        let is_attempt = attempt.is_some();
        let Loaded { handle, resources } = blocking(move || {
            let log = match attempt {
                Some(copy_conversation) => copy_conversation(header)?,
                None => Log::begin(scope.file().and_then(|file| file.parent()), header)?,
            };
            scope.services.sessions.start(log, options)
        })
        .await?;

        let choices = Choices {
            mode: Some(self.mode.get()),
            sandbox: self.sandbox,
            ask: self.scope.view.choices.ask.clone(),
            ..Choices::default()
        };
        let mut entries = vec![name_entry(&clip(&format!("{}: {task}", agent.name), NAME_BYTES))?];
        entries.extend(choices.entries_over(&Choices::default()));
        entries.extend(more);
        let parent = Parent {
            run: Arc::new(parent),
            cancel,
            agent_name: agent.name.clone(),
            task: clip(&task, QUOTED_TASK_BYTES).into(),
            works_apart: copy.is_some(),
        };
        // The tools of the attempt that wins become those of the session.
        if !is_attempt {
            tools.retain(|name| name != "ask_user");
        }
        let Programs { servers, frontend_tools, extensions } = &self.scope.programs;
        let mut lineage = Lineage {
            agent,
            is_attempt,
            parents_tools: tools,
            tools: self.tools.for_subagent(),
            mode: self.mode.clone(),
            tree: self.tree.clone(),
            changed: Some(self.changed.clone()),
            programs: Programs {
                servers: servers.clone(),
                frontend_tools: Arc::new(frontend_tools.for_subagent()),
                extensions: Arc::new(extensions.for_subagent()),
            },
            protection: self.scope.protection.clone(),
            root_file: self.scope.root_file().map(Into::into),
        };
        // Servers and sandboxes belong to a folder.
        if copy.is_some() {
            lineage.changed = None;
            lineage.programs.servers = Arc::default();
            lineage.protection = Protection { sandboxes: Arc::default(), ..lineage.protection };
        }
        *resources.lineage.lock() = Some(Arc::new(lineage));
        handle.adopt(parent, entries).await?;
        let Accepted { prompt_id, .. } = handle.prompt(prompt, None, OnBehalfOf::Itself).await?;
        Ok(Started { session_id, handle, prompt_id })
    }

    /// The log of a subagent that worked in a copy, and what it has changed there.
    pub async fn work_of(&self, started: &Started) -> Result<(Log, Vec<Change>), Error> {
        let (log, _) = started.handle.log_and_options().await?;
        let scope = self.scope.clone();
        // A repository's checkouts share the ledger's store, and name their files alike.
        blocking(move || {
            let changes = scope.history(&log)?.in_effect()?.changes;
            Ok((log, changes))
        })
        .await
    }

    async fn delegate(
        self: Arc<Self>,
        assignment: Assignment,
    ) -> Result<(String, BoxFuture<'static, RunEnd>), Error> {
        let Assignment { agent, task, in_worktree, parent, cancel } = assignment;
        let context = parent.host.context().await?;
        let options = self.options_for(&agent, &context);
        let mut tools = context.system().active_tools();
        drop(context);

        // The context does not yet show what the user has switched off since the last request.
        let active = self.tools.names();
        let servers: Vec<_> = active
            .iter()
            .filter_map(|name| name.strip_prefix("mcp:"))
            .map(agentd_mcp::prefix)
            .collect();
        tools.retain(|name| {
            let name = if name == patch::TOOL { "edit" } else { name };
            active.iter().any(|own| own == name)
                || servers.iter().any(|prefix| name.starts_with(prefix))
        });

        let copy = if in_worktree { Some(ProjectCopy::make(&self.scope).await?) } else { None };
        let child = Child {
            agent,
            options,
            tools,
            // As an attachment it is never taken for a command, which could change the subagent's mode.
            prompt: PromptParams { attachments: vec![task.clone()], ..PromptParams::default() },
            task,
            copy: copy.as_ref(),
            attempt: None,
            entries: Vec::new(),
        };
        let started = match self.start(child, parent.clone(), cancel).await {
            Ok(started) => started,
            Err(error) => {
                if let Some(copy) = copy {
                    copy.remove(&[]).await;
                }
                return Err(error);
            }
        };
        let session_id = started.session_id.clone();
        let end = async move {
            let end = started.end().await;
            match copy {
                Some(copy) => self.merge_back(&parent, &started, copy, end).await,
                None => end,
            }
        };
        Ok((session_id, end.boxed()))
    }

    /// What is not merged stays on the copy's branch, and the parent's model is told.
    async fn merge_back(
        &self,
        parent: &Run,
        started: &Started,
        copy: ProjectCopy,
        mut end: RunEnd,
    ) -> RunEnd {
        let merging = async {
            let (_, mut changes) = self.work_of(started).await?;
            changes.retain(|change| change.path.is_relative() && !change.is_unproven);
            if changes.is_empty() {
                return Ok((changes, None));
            }
            if end.outcome != Outcome::Done {
                return Err(Error::new(ErrorKind::Failed, "it did not finish"));
            }
            let id = started.session_id.clone();
            let outcome = self.recorder.take_over(parent, id, changes.clone()).await?;
            Ok((changes, Some(outcome)))
        };
        let merged = merging.await;

        match merged {
            Ok((changes, None)) => _ = copy.remove(&changes).await,
            Ok((changes, Some(outcome))) if outcome.skipped.is_empty() => {
                let files = name_some(&[outcome.written, outcome.deleted].concat());
                end.text.push_str(&format!("\n\n[Its changes are now in your files: {files}]"));
                copy.remove(&changes).await;
            }
            Ok((_, Some(outcome))) => {
                let skipped = name_some(&outcome.skipped);
                let place = copy.remove(&[]).await;
                end.error =
                    Some(format!("its changes were merged but for {skipped}; its work is {place}"));
            }
            Err(error) => {
                let clashing = error.data.as_ref().and_then(|data| data.get("files"));
                let why = match clashing {
                    Some(files) => format!("they clash with the files as they are now in {files}"),
                    None => end.error.take().unwrap_or(error.message),
                };
                let place = copy.remove(&[]).await;
                end.error =
                    Some(format!("none of its changes were merged, as {why}; its work is {place}"));
            }
        }
        end
    }

    /// The parent's model as it now is, where the definition names none.
    fn options_for(&self, agent: &Definition, context: &Context) -> Options {
        let mut options = Options { thinking: context.thinking, ..self.options.clone() };
        if let Some((provider, id)) = &context.model {
            if options.base_url.is_none() {
                options.model = Some(format!("{provider}/{id}"));
            } else {
                options.model.get_or_insert(id.clone());
            }
        }
        options.with(SessionOptions { model: agent.model.clone(), ..SessionOptions::default() })
    }
}

impl Started {
    pub async fn end(&self) -> RunEnd {
        self.handle.wait_for(self.prompt_id.clone()).await.unwrap_or_else(|_| RunEnd {
            outcome: Outcome::Failed,
            error: Some("its session ended".into()),
            ..RunEnd::default()
        })
    }
}
