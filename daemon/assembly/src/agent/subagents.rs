//! Starts a run's subagents, each as a session that inherits from the run.

use std::{path::PathBuf, sync::Arc};

use agentd_agent::{ActiveTools, Context};
use agentd_config::Config;
use agentd_harness::{
    ledger::ChangedFiles,
    modes::CurrentMode,
    subagents::{Assignment, Definition, Start, Tree},
};
use agentd_platform::blocking;
use agentd_protocol::{text::clip, *};
use agentd_runtime::{Loaded, OnBehalfOf, Options, Parent, name_entry};
use agentd_session::{Choices, Header, Log};
use futures_util::{FutureExt, future::BoxFuture};

use super::guards::Guards;
use crate::{
    scope::SessionScope,
    services::{Lineage, Programs, Protection, Services},
};

const NAME_BYTES: usize = 60;
/// How much of its task a subagent's dialogs quote.
const QUOTED_TASK_BYTES: usize = 300;

pub struct SubagentSpawner {
    services: Arc<Services>,
    parent_id: String,
    cwd: PathBuf,
    /// Where the parent's file is, if it has one.
    folder: Option<PathBuf>,
    options: Options,
    /// If the user chose it.
    sandbox: Option<Sandbox>,
    protection: Protection,
    root_file: Option<PathBuf>,
    ask: Option<Vec<String>>,
    mode: CurrentMode,
    tools: ActiveTools,
    tree: Arc<Tree>,
    changed: Arc<ChangedFiles>,
    programs: Programs,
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
        let Programs { servers, frontend_tools, extensions } = &scope.programs;
        Self {
            services: scope.services.clone(),
            parent_id: scope.id().into(),
            cwd: scope.cwd().into(),
            folder: scope.file().and_then(|file| file.parent()).map(Into::into),
            options: Options {
                profile: config.profile.as_ref().map(|(name, _)| name.clone()),
                tools: None,
                interactive: false,
                leaves_tools: false,
                adjustments: Vec::new(),
                ..scope.view.options.clone()
            },
            sandbox: super::sandbox::chosen_level(scope, config),
            protection: scope.protection.clone(),
            root_file: scope.root_file().map(Into::into),
            ask: scope.view.choices.ask.clone(),
            mode: guards.mode.clone(),
            tools,
            tree,
            changed: guards.changed.clone(),
            programs: Programs {
                servers: servers.clone(),
                frontend_tools: Arc::new(frontend_tools.for_subagent()),
                extensions: Arc::new(extensions.for_subagent()),
            },
        }
    }

    pub fn into_start(self) -> Start {
        let spawner = Arc::new(self);
        Box::new(move |assignment| spawner.clone().spawn(assignment).boxed())
    }

    async fn spawn(
        self: Arc<Self>,
        assignment: Assignment,
    ) -> Result<(String, BoxFuture<'static, RunEnd>), Error> {
        let Assignment { agent, task, parent, cancel } = assignment;
        let context = parent.host.context().await?;
        let options = self.options(&agent, &context);
        let mut parents_tools = context.system().active_tools();
        drop(context);
        // The context does not yet show what the user has switched off since the last request.
        let tools = self.tools.for_subagent();
        let active = self.tools.names();
        let servers: Vec<_> = active
            .iter()
            .filter_map(|name| name.strip_prefix("mcp:"))
            .map(agentd_mcp::prefix)
            .collect();
        let is_active = |name: &String| {
            let name = if name == patch::TOOL { "edit" } else { name };
            active.iter().any(|own| own == name)
                || servers.iter().any(|prefix| name.starts_with(prefix))
        };
        parents_tools.retain(|name| name != "ask_user" && is_active(name));

        let mut header = Header::new(self.cwd.clone());
        header.subagent_of = Some(self.parent_id.clone());
        let id = header.id.clone();
        let spawner = self.clone();
        let Loaded { handle, resources } = blocking(move || {
            spawner.services.sessions.start(Log::begin(spawner.folder.as_deref(), header)?, options)
        })
        .await?;

        let choices = Choices {
            mode: Some(self.mode.get()),
            sandbox: self.sandbox,
            ask: self.ask.clone(),
            ..Choices::default()
        };
        let mut entries = vec![name_entry(&clip(&format!("{}: {task}", agent.name), NAME_BYTES))?];
        entries.extend(choices.entries_over(&Choices::default()));
        let parent = Parent {
            run: Arc::new(parent),
            cancel,
            agent_name: agent.name.clone(),
            task: clip(&task, QUOTED_TASK_BYTES).into(),
        };
        *resources.lineage.lock() = Some(Arc::new(Lineage {
            agent,
            parents_tools,
            tools,
            mode: self.mode.clone(),
            tree: self.tree.clone(),
            changed: self.changed.clone(),
            programs: self.programs.clone(),
            protection: self.protection.clone(),
            root_file: self.root_file.clone(),
        }));
        handle.adopt(parent, entries).await?;
        // As an attachment it is never taken for a command, which could change the subagent's mode.
        let prompt = PromptParams { attachments: vec![task], ..PromptParams::default() };
        let Accepted { prompt_id, .. } = handle.prompt(prompt, None, OnBehalfOf::Itself).await?;
        let end = async move {
            handle.wait_for(prompt_id).await.unwrap_or_else(|_| RunEnd {
                outcome: Outcome::Failed,
                error: Some("its session ended".into()),
                ..RunEnd::default()
            })
        };
        Ok((id, end.boxed()))
    }

    /// The parent's model as it now is, where the definition names none.
    fn options(&self, agent: &Definition, context: &Context) -> Options {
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
