//! Puts together the agent for one run: model, tools and hooks, from configuration read afresh.
//!
//! This is the only place that knows which tools and hooks exist, and their order. All of it reads
//! files, so it belongs on a blocking thread.

mod caps;
mod guards;
mod kit;
mod ledger;
mod loadout;
mod models;

use std::{path::PathBuf, sync::Arc, time::SystemTime};

use agentd_agent::{Agent, Context, Hook, Log};
use agentd_harness::{
    Background, Fallback, Masking, Pauses, Structured, TurnLimit,
    budget::{Budget, Day, Limits},
    compaction::{Compaction, Compactor},
    gate::Gate,
    loadout::Loadout,
    modes::{Definition, Record, Switch},
    subagents::SubagentLimits,
    verify::Verify,
};
use agentd_llm::{Model, Secrets};
use agentd_protocol::{
    Error, ErrorKind, ExtensionInfo, Finding, FindingStatus, SessionOptions, Setup,
};
use agentd_session::folder::Roots;
use agentd_tools::Workspace;
use serde_json::Value;

pub use self::{caps::Caps, guards::Guards, kit::Kit, loadout::only_adjusts};
use crate::{
    Daemon, Env,
    config::{Config, Settings, commands::Commands},
    search::Search,
    session::{Lineage, Live, Options, recorded_profile},
};

/// What the session contributes.
#[derive(Clone)]
pub struct Basis {
    pub daemon: Arc<Daemon>,
    pub id: String,
    pub cwd: PathBuf,
    pub options: Options,
    pub context: Arc<Context>,
    /// What was allowed for good. Only a report has it read.
    pub grants: Vec<Value>,
    /// A report has none of the session's own, so it can disturb nothing.
    pub live: Live,
    pub lineage: Option<Arc<Lineage>>,
    record: Record,
    started: SystemTime,
    /// The profile that the session was last given.
    profile: Option<String>,
    /// `None` for a session that is never saved.
    pub file: Option<PathBuf>,
}

pub struct Assembled {
    pub agent: Agent,
    pub settings: Settings,
    pub setup: Setup,
    pub mode: Switch,
    pub loadout: Arc<Loadout>,
    pub caps: Caps,
    /// How many of the options' adjustments its tools have taken in.
    pub adjusted: usize,
    /// What frontends have to be told.
    pub problems: Vec<Finding>,
}

/// What can be changed in a run that is going on.
pub struct Levers {
    mode: Switch,
    loadout: Arc<Loadout>,
}

impl Basis {
    pub fn new(daemon: Arc<Daemon>, log: &mut Log, options: Options) -> Result<Self, Error> {
        let agentd_protocol::Opened { session_id: id, cwd, path: file, .. } = log.describe();
        Ok(Self {
            daemon,
            id,
            cwd,
            options,
            file,
            grants: Vec::new(),
            live: Live::default(),
            lineage: None,
            record: Record::of(log)?,
            started: log.header().started(),
            profile: recorded_profile(log)?,
            context: log.context()?,
        })
    }

    pub fn with_grants(self, log: &Log) -> Result<Self, Error> {
        Ok(Self { grants: log.custom_data(Gate::GRANT_TYPE)?, ..self })
    }

    /// Earlier choices give way to a new profile wherever it makes one of its own.
    pub fn with(mut self, new: SessionOptions) -> Self {
        if let Some(name) = &new.profile {
            self.options.trust = new.trust.or(self.options.trust);
            let had_tools = self.config().profile.is_some_and(|(_, old)| old.tools.is_some());
            let settings = self.plain_config().settings;
            let (profile, options) =
                (settings.profiles.get(name).cloned().unwrap_or_default(), &mut self.options);
            if profile.model.is_some() {
                (options.model, options.base_url, options.api) = (None, None, None);
            }
            options.thinking.take_if(|_| profile.thinking.is_some());
            options.tools.take_if(|_| profile.tools.is_some());
            options.leaves_tools = had_tools;
        }
        let record = Record { mode: new.mode, sandbox: new.sandbox }.over(self.record);
        Self { options: self.options.clone().with(new), record, ..self }
    }

    /// With the session's profile laid over it.
    pub fn config(&self) -> Config {
        let mut config = self.plain_config();
        config.apply_profile(self.options.profile.as_deref().or(self.profile.as_deref()));
        config
    }

    pub fn assemble(&self, mut config: Config, caps: Caps) -> Result<Assembled, Error> {
        self.note_extensions(&mut config);
        let (agent, setup, Levers { mode, loadout }) = self.agent(&mut config, &caps)?;
        let provider = format!("`providers.{}.", agent.selection.model().provider);
        let mut problems = config.take_findings();
        // Other providers' flags are left to the doctor.
        problems.retain(|Finding { status, kind, message, .. }| match status {
            FindingStatus::Ok => kind == "model",
            FindingStatus::Warning => {
                !message.starts_with("`providers.") || message.starts_with(&provider)
            }
            status => *status == FindingStatus::Error,
        });
        Ok(Assembled {
            agent,
            settings: config.settings,
            setup,
            mode,
            loadout,
            caps,
            adjusted: self.options.adjustments.len(),
            problems,
        })
    }

    pub fn agent(&self, config: &mut Config, caps: &Caps) -> Result<(Agent, Setup, Levers), Error> {
        let catalog = config.catalog(self.env());
        let kit = self.kit(config)?;
        let offered = kit.system(&self.context).tools.into_iter().map(|tool| tool.name).collect();
        let Kit {
            loadout,
            lent,
            of_extensions,
            progress,
            instructions,
            modes,
            guards,
            checker,
            tree,
            ..
        } = kit;
        let selection = self.selection(config, &catalog)?;
        let compactor = self.compactor_for(&config.settings, &catalog, &selection)?;
        let (model, fallbacks) = (selection.model(), self.fallbacks(config, &catalog));
        let settings = &config.settings;

        let mut limits = settings.budget;
        (limits.run.cost, limits.run.tokens) =
            (caps.cost.or(limits.run.cost), caps.tokens.or(limits.run.tokens));
        let payers =
            [&*model].into_iter().chain(&fallbacks).chain(compactor.summariser.writer.as_deref());
        let budget = self.budget(limits, payers)?;

        let masking = || Masking(model.secrets.clone());
        let mut hooks: Vec<Arc<dyn Hook>> = vec![
            loadout.clone(),
            lent,
            of_extensions,
            instructions,
            guards.recorder,
            Arc::new(masking()),
        ];
        // A subagent is held to its root's limits, and the root checks what it changes.
        let is_root = self.lineage.is_none();
        if is_root {
            let budget = budget.map(|day| Budget::new(limits, selection.clone(), day));
            hooks.extend(tree.share(caps.turns.map(TurnLimit::new), budget));
        } else {
            hooks.push(Arc::new(SubagentLimits::new(tree, selection.clone())));
        }
        hooks.push(Arc::new(Background(self.live.tasks.clone(), masking())));
        let verifies = is_root && !caps.skips_check && checker.file.enabled != Some(false);
        if verifies {
            hooks.push(Arc::new(Verify::new(
                checker,
                guards.ledger.project().clone(),
                guards.changed,
            )));
        }
        hooks.push(modes);
        hooks.extend(progress);
        hooks.extend(self.live.extensions.hooks());
        hooks.extend(caps.schema.clone().map(|schema| Arc::new(Structured::new(schema)) as _));
        hooks.push(Arc::new(Compaction::new(compactor)));
        hooks.push(Arc::new(Pauses::default()));
        hooks.push(Arc::new(Fallback::new(selection.clone(), fallbacks)));
        // Last, so that it judges a call as it will run.
        #[cfg(debug_assertions)]
        {
            use agentd_harness::sabotage::Sabotage;
            let point = self.env().get(Sabotage::VARIABLE).cloned();
            hooks.extend(point.map(|point| Arc::new(Sabotage(point)) as _));
        }
        hooks.push(guards.gate);

        let setup = Setup {
            model: model.name(),
            context_window: model.context_window(),
            thinking: selection.get().thinking(),
            thinking_levels: model.levels(),
            profile: config.profile.as_ref().map(|(name, _)| name.clone()),
            mode: guards.mode.get(),
            sandbox: guards.sandbox,
            tools: offered,
            groups: loadout.groups(),
        };
        let (client, cache_key) = (self.daemon.models.clone(), self.id.clone());
        let (retry, idle_timeout) = (settings.retry.policy(), settings.http_idle_timeout_ms.0);
        Ok((
            Agent { client, selection, cache_key, hooks, retry, idle_timeout },
            setup,
            Levers { mode: guards.mode, loadout },
        ))
    }

    pub fn commands(&self, config: &mut Config) -> Commands {
        let mut commands = config.commands();
        commands.of_extensions = self.live.extensions.commands();
        commands
    }

    /// Whether any is to start or to end. A subagent has its parent's as they are.
    pub fn has_extensions(&self, config: &mut Config) -> bool {
        let is_any =
            !config.extensions(&self.cwd).is_empty() || !config.overrides.extensions.is_empty();
        self.lineage.is_none() && (is_any || self.live.extensions.is_in_use())
    }

    /// Adds what became of each to the findings.
    pub fn note_extensions(&self, config: &mut Config) {
        let roster = &self.live.extensions;
        if self.lineage.is_some() {
            return;
        }
        if roster.is_in_use() || !config.overrides.extensions.is_empty() {
            config.extensions(&self.cwd);
        }
        for ExtensionInfo { path, error, .. } in roster.describe() {
            match error {
                Some(error) => config.note(
                    FindingStatus::Error,
                    "extension",
                    &path,
                    format!("not loaded: {error}"),
                ),
                None => config.note(FindingStatus::Ok, "extension", &path, "loaded"),
            }
        }
        config.findings.extend(roster.conflicts(&config.overrides.flags));
    }

    /// Whether dialogs may open at all.
    pub fn asks(&self, config: &Config) -> bool {
        Definition::of(self.record.mode.unwrap_or(config.settings.default_mode)).asks
    }

    pub fn compactor(&self) -> Result<Compactor, Error> {
        let mut config = self.config();
        let catalog = config.catalog(self.env());
        let selection = self.selection(&mut config, &catalog)?;
        self.compactor_for(&config.settings, &catalog, &selection)
    }

    pub fn for_shell(&self, is_confined: bool) -> Result<(Workspace, Secrets), Error> {
        let secrets = self.secrets(None)?;
        let workspace = match is_confined {
            true => self.guards(&mut self.config(), &secrets)?.for_checks(),
            false => self.workspace(&self.plain_config().usable()?.settings)?,
        };
        Ok((workspace, secrets))
    }

    /// The keys in the session's environment, in the daemon's and in `another`.
    pub fn secrets(&self, another: Option<&Env>) -> Result<Secrets, Error> {
        let mut config =
            Config::load(&self.daemon, None, None).overridden(&self.options.overrides, &self.cwd);
        let catalog = config.catalog(self.env());
        config.usable()?;
        Ok(catalog.secrets(&Vec::from_iter([&self.daemon.env].into_iter().chain(another))))
    }

    pub fn env(&self) -> Env {
        self.options.env.clone().unwrap_or_else(|| self.daemon.env.clone())
    }

    fn plain_config(&self) -> Config {
        let config = Config::load(&self.daemon, Some(&self.cwd), self.options.trust);
        self.live
            .extensions
            .extend(config.overridden(&self.options.overrides, &self.cwd), &self.cwd)
    }

    /// `None` if there is no limit. The day covers the usual folders, the configured one and this
    /// session's own.
    fn budget<'a>(
        &self,
        limits: Limits,
        mut payers: impl Iterator<Item = &'a Model>,
    ) -> Result<Option<Day>, Error> {
        if limits.is_empty() {
            return Ok(None);
        }
        payers
            .try_for_each(|model| limits.admit(model))
            .map_err(|why| Error::new(ErrorKind::Config, why))?;
        let search =
            Search { daemon: self.daemon.clone(), cwd: Some(self.cwd.clone()), session_dir: None };
        let flat = self.file.as_ref().and_then(|file| file.parent()).map(Into::into);
        let own = Roots { flat, by_project: search.usual_roots(), trash: false };
        let configured = Roots { by_project: Vec::new(), ..search.roots()? };
        let zone = self.env().get("TZ").cloned();
        Ok(Some(Day { ledger: self.daemon.ledger.clone(), roots: vec![own, configured], zone }))
    }
}
