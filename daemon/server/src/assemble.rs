//! Puts together the agent for one run: model, tools and hooks, from configuration read afresh.
//!
//! This is the only place that knows which tools and hooks exist, and their order. All of it reads
//! files, so it belongs on a blocking thread.

use std::{num::NonZeroU32, path::PathBuf, sync::Arc};

use agentd_agent::{Agent, Context, Hook, Log, Tool};
use agentd_harness::{
    Instructions, Masking, Permissions, TurnLimit,
    checkpoints::{Checkpoints, Store},
    compaction::{Compaction, Compactor, Recall, Summariser},
};
use agentd_llm::{Catalog, Choice, Model, ModelError, Secrets};
use agentd_protocol::{Error, ErrorKind, Message, ThinkingLevel};
use agentd_tools::Workspace;

use crate::{
    Daemon, Env,
    config::{self, Settings},
    session::Options,
};

/// What the session contributes.
#[derive(Clone)]
pub struct Basis {
    pub daemon: Arc<Daemon>,
    pub id: String,
    pub cwd: PathBuf,
    pub options: Options,
    /// `None` for a session that is never saved.
    file: Option<PathBuf>,
    context: Arc<Context>,
}

pub struct Assembled {
    pub agent: Agent,
    pub settings: Settings,
    pub warnings: Vec<String>,
}

impl Basis {
    pub fn new(daemon: Arc<Daemon>, log: &mut Log, options: Options) -> Result<Self, Error> {
        let agentd_protocol::Opened { session_id: id, cwd, path: file, .. } = log.describe();
        Ok(Self { daemon, id, cwd, options, file, context: log.context()? })
    }

    pub fn assemble(&self, max_turns: Option<NonZeroU32>) -> Result<Assembled, Error> {
        let Self { daemon, cwd, options, .. } = self;
        let settings = self.settings()?;
        let mut tools = agentd_tools::all(self.workspace(&settings)?);
        let mut warnings = Vec::from_iter(config::unread_project_settings(daemon, cwd));
        let compactor = self.compactor_from(&settings, &mut warnings)?;
        let model = compactor.model.clone();

        let mut known: Vec<_> = tools.iter().map(|tool| tool.name()).collect();
        let active = self.active_tools(&settings, &known)?;
        known.push(Recall.name());
        let mut rules = settings.permissions.clone();
        rules.ask.extend(options.ask.iter().cloned());
        let permissions =
            Permissions::new(rules, &known).map_err(|e| Error::new(ErrorKind::Config, e))?;
        tools.retain(|tool| active.iter().any(|name| name == tool.name()));
        tools.extend((!tools.is_empty()).then(|| Box::new(Recall) as _));

        let files = config::context_files(daemon, cwd, &mut warnings);
        let mut hooks: Vec<Box<dyn Hook>> = vec![
            Box::new(Instructions { cwd: cwd.clone(), files }),
            Box::new(Masking(model.secrets.clone())),
        ];
        hooks.extend(max_turns.map(|limit| Box::new(TurnLimit(limit)) as _));
        hooks.push(Box::new(Compaction::new(compactor)));
        hooks.extend(self.store(&settings).map(|store| Box::new(Checkpoints::new(store)) as _));
        // Last, so that it judges a call as it will run.
        hooks.push(Box::new(permissions));

        let thinking = model.clamp(self.thinking(&settings));
        if options.thinking.is_some_and(|asked| asked != thinking) && thinking == ThinkingLevel::Off
        {
            warnings.push(format!(
                "{} does not think; set \"reasoning\": true for it in models.json",
                model.id
            ));
        }
        let (client, retry, idle_timeout) =
            (daemon.models.clone(), settings.retry.policy(), settings.http_idle_timeout_ms.0);
        Ok(Assembled {
            agent: Agent { client, thinking, model, tools, hooks, retry, idle_timeout },
            settings,
            warnings,
        })
    }

    pub fn compactor(&self) -> Result<Compactor, Error> {
        self.compactor_from(&self.settings()?, &mut Vec::new())
    }

    pub fn checkpoints(&self) -> Result<Arc<Store>, Error> {
        let off =
            "this session takes no checkpoints: it has no file, or checkpoints.enabled is false";
        self.store(&self.settings()?).ok_or(Error::new(ErrorKind::NotFound, off))
    }

    pub fn for_shell(&self) -> Result<(Workspace, Secrets), Error> {
        Ok((self.workspace(&self.settings()?)?, self.secrets(None)?))
    }

    /// Of the session's own model, and not of one that would stand in for it.
    pub fn context_window(&self) -> Option<u64> {
        let mut warnings = Vec::new();
        let model =
            self.model(&self.catalog().ok()?, &self.settings().ok()?, &mut warnings).ok()?;
        warnings.is_empty().then(|| model.context_window())
    }

    /// The keys in the session's environment, in the daemon's and in `another`.
    pub fn secrets(&self, another: Option<&Env>) -> Result<Secrets, Error> {
        let envs = [&self.daemon.env].into_iter().chain(&self.options.env).chain(another);
        Ok(self.catalog()?.secrets(envs.map(|env| &**env)))
    }

    pub fn env(&self) -> Env {
        self.options.env.clone().unwrap_or_else(|| self.daemon.env.clone())
    }

    fn settings(&self) -> Result<Settings, Error> {
        config::load(&self.daemon, "settings.json")
    }

    fn catalog(&self) -> Result<Catalog, Error> {
        config::load(&self.daemon, "models.json")
    }

    fn workspace(&self, settings: &Settings) -> Result<Workspace, Error> {
        if !self.cwd.is_dir() {
            let problem = format!(
                "the session's folder {} no longer exists; restore it, or fork the session with --fork",
                self.cwd.display()
            );
            return Err(Error::new(ErrorKind::NotFound, problem));
        }
        Ok(Workspace {
            cwd: self.cwd.clone(),
            env: self.env(),
            shell: settings.shell_path.clone(),
            shell_prefix: settings.shell_command_prefix.clone(),
            output_folder: self.daemon.output_folder(),
            processes: self.daemon.processes.clone(),
        })
    }

    fn store(&self, settings: &Settings) -> Option<Arc<Store>> {
        let file = self.file.as_ref().filter(|_| settings.checkpoints.enabled)?;
        let path = self.env().get("PATH").or(self.daemon.env.get("PATH")).cloned();
        Some(Arc::new(Store::new(
            &self.daemon.location.home,
            self.cwd.clone(),
            file,
            path,
            settings.checkpoints.clone(),
        )))
    }

    fn thinking(&self, settings: &Settings) -> ThinkingLevel {
        let chosen =
            self.options.thinking.or(self.context.thinking).or(settings.default_thinking_level);
        chosen.unwrap_or(ThinkingLevel::Medium)
    }

    fn compactor_from(
        &self,
        settings: &Settings,
        warnings: &mut Vec<String>,
    ) -> Result<Compactor, Error> {
        let catalog = self.catalog()?;
        let model = self.model(&catalog, settings, warnings)?;
        let chosen = settings.compaction.model.as_deref().map(|name| {
            catalog.choose(Choice { model: Some(name), ..Choice::default() }, &self.env())
        });
        let chosen = chosen
            .transpose()
            .map_err(|error| Error::new(ErrorKind::Config, format!("compaction.model: {error}")))?;
        let writer = chosen.unwrap_or_else(|| model.clone());
        let summariser = Summariser {
            client: self.daemon.models.clone(),
            thinking: writer.clamp(self.thinking(settings)),
            model: writer,
            retry: settings.retry.policy(),
            idle_timeout: settings.http_idle_timeout_ms.0,
        };
        Ok(Compactor {
            settings: settings.compaction.clone(),
            budget: settings.compaction.budget(&model),
            model,
            summariser,
        })
    }

    /// The model asked for, else the session's last one, else the default.
    fn model(
        &self,
        catalog: &Catalog,
        settings: &Settings,
        warnings: &mut Vec<String>,
    ) -> Result<Model, Error> {
        let Options { model, base_url, thinking, .. } = &self.options;
        let thinks =
            thinking.or(self.context.thinking).is_some_and(|level| level != ThinkingLevel::Off);
        let choose = |provider, model| {
            catalog.choose(
                Choice { provider, model, base_url: base_url.as_deref(), thinks },
                &self.env(),
            )
        };
        let no_model = |error: ModelError| Error::new(ErrorKind::NoModel, error);
        let last =
            self.context.model.as_ref().map(|(provider, id)| (provider.as_str(), id.as_str()));
        match (model.as_deref(), base_url, last) {
            (Some(model), ..) | (None, Some(_), Some((_, model))) => {
                return choose(None, Some(model)).map_err(no_model);
            }
            (None, Some(_), None) => {
                return Err(Error::new(
                    ErrorKind::NoModel,
                    "--base-url needs --model, the model's name",
                ));
            }
            (None, None, Some((provider, id))) => match choose(Some(provider), Some(id)) {
                Ok(model) => return Ok(model),
                // A conversation with a private server must not drift to some other one.
                Err(error @ ModelError::NeedsUrl(_)) => return Err(no_model(error)),
                Err(_) => warnings.push(format!(
                    "the session's model {provider}/{id} is not available, so the default is used"
                )),
            },
            (None, None, None) => {}
        }
        choose(settings.default_provider.as_deref(), settings.default_model.as_deref())
            .map_err(no_model)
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
