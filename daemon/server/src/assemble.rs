//! Puts together the agent for one run: model, tools and hooks, from configuration read afresh.
//!
//! This is the only place that knows which tools and hooks exist, and their order.

use std::{num::NonZeroU32, path::PathBuf, sync::Arc};

use agentd_agent::{Agent, Context, Hook};
use agentd_harness::{Instructions, Masking, Permissions, TurnLimit};
use agentd_llm::{Catalog, Choice, Model, ModelError};
use agentd_protocol::{Error, ErrorKind, Message, ThinkingLevel};
use agentd_tools::Workspace;

use crate::{
    Daemon, Env,
    config::{self, Settings},
    session::Options,
};

/// What the session contributes.
pub struct Basis {
    pub daemon: Arc<Daemon>,
    pub cwd: PathBuf,
    pub options: Options,
    pub context: Arc<Context>,
}

pub struct Assembled {
    pub agent: Agent,
    pub settings: Settings,
    pub warnings: Vec<String>,
}

impl Basis {
    /// Reads files, so it belongs on a blocking thread.
    pub fn assemble(self, max_turns: Option<NonZeroU32>) -> Result<Assembled, Error> {
        let Self { daemon, cwd, options, context } = &self;
        if !cwd.is_dir() {
            let problem = format!(
                "the session's folder {} no longer exists; restore it, or start a new session",
                cwd.display()
            );
            return Err(Error::new(ErrorKind::NotFound, problem));
        }
        let settings: Settings = config::load(daemon, "settings.json")?;
        let mut warnings = Vec::from_iter(config::unread_project_settings(daemon, cwd));
        let env = options.env.clone().unwrap_or_else(|| daemon.env.clone());
        let model = self.model(&settings, &env, &mut warnings)?;
        let thinking = options.thinking.or(context.thinking).or(settings.default_thinking_level);

        let mut tools = agentd_tools::all(Workspace {
            cwd: cwd.clone(),
            env,
            shell: settings.shell_path.clone(),
            shell_prefix: settings.shell_command_prefix.clone(),
            output_folder: daemon.output_folder(),
            processes: daemon.processes.clone(),
        });
        let known: Vec<_> = tools.iter().map(|tool| tool.name()).collect();
        let mut rules = settings.permissions.clone();
        rules.ask.extend(options.ask.iter().cloned());
        let permissions =
            Permissions::new(rules, &known).map_err(|e| Error::new(ErrorKind::Config, e))?;
        let active = self.active_tools(&settings, &known)?;
        tools.retain(|tool| active.iter().any(|name| name == tool.name()));

        let files = config::context_files(daemon, cwd, &mut warnings);
        let mut hooks: Vec<Box<dyn Hook>> = vec![
            Box::new(Instructions { cwd: cwd.clone(), files }),
            Box::new(Masking(model.secrets.clone())),
        ];
        hooks.extend(max_turns.map(|limit| Box::new(TurnLimit(limit)) as _));
        // Last, so that it judges a call as it will run.
        hooks.push(Box::new(permissions));

        let agent = Agent {
            client: daemon.models.clone(),
            thinking: model.clamp(thinking.unwrap_or(ThinkingLevel::Medium)),
            model,
            tools,
            hooks,
            retry: settings.retry.policy(),
            idle_timeout: settings.http_idle_timeout_ms.0,
        };
        Ok(Assembled { agent, settings, warnings })
    }

    /// The model asked for, else the session's last one, else the default.
    fn model(
        &self,
        settings: &Settings,
        env: &Env,
        warnings: &mut Vec<String>,
    ) -> Result<Model, Error> {
        let catalog: Catalog = config::load(&self.daemon, "models.json")?;
        let no_model = |error: ModelError| Error::new(ErrorKind::NoModel, error);
        let base_url = self.options.base_url.as_deref();
        let last =
            self.context.model.as_ref().map(|(provider, id)| (provider.as_str(), id.as_str()));
        match (self.options.model.as_deref(), base_url, last) {
            (Some(model), ..) | (None, Some(_), Some((_, model))) => {
                let choice = Choice { provider: None, model: Some(model), base_url };
                return catalog.choose(choice, env).map_err(no_model);
            }
            (None, Some(_), None) => {
                return Err(Error::new(
                    ErrorKind::NoModel,
                    "--base-url needs --model, the model's name",
                ));
            }
            (None, None, Some((provider, id))) => {
                let choice = Choice { provider: Some(provider), model: Some(id), base_url };
                match catalog.choose(choice, env) {
                    Ok(model) => return Ok(model),
                    Err(_) => warnings.push(format!(
                        "the session's model {provider}/{id} is not available, so the default is used"
                    )),
                }
            }
            (None, None, None) => {}
        }
        let (provider, model) =
            (settings.default_provider.as_deref(), settings.default_model.as_deref());
        catalog.choose(Choice { provider, model, base_url }, env).map_err(no_model)
    }

    /// The tools asked for, else those that the session last had, else the default ones.
    fn active_tools(&self, settings: &Settings, known: &[&str]) -> Result<Vec<String>, Error> {
        if let Some(asked) = &self.options.tools {
            let unknown = asked.iter().find(|name| !known.contains(&name.as_str()));
            let problem =
                unknown.map(|name| format!("there is no tool {name:?}; choose from {known:?}"));
            return problem
                .map_or(Ok(asked.clone()), |p| Err(Error::new(ErrorKind::InvalidParams, p)));
        }
        if self.context.iter().any(|message| matches!(message, Message::System(_))) {
            return Ok(self.context.system().tools.into_iter().map(|tool| tool.name).collect());
        }
        Ok(settings.tools(known))
    }
}
