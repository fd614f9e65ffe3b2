//! The part of an agent that needs no model: its tools, its prompt and its permissions.

use agentd_agent::{Context, Hook, SystemState, Tool};
use agentd_harness::{Instructions, Permissions, compaction::Recall};
use agentd_protocol::{Error, ErrorKind, Finding, FindingStatus, Message};
use agentd_tools::Workspace;

use super::Basis;
use crate::config::{Config, Settings};

pub struct Kit {
    /// The active ones.
    pub tools: Vec<Box<dyn Tool>>,
    pub instructions: Instructions,
    pub permissions: Permissions,
}

impl Kit {
    /// The prompt and the tools of the next request.
    pub fn system(&self, context: &Context) -> SystemState {
        agentd_agent::system(&self.tools, [&self.instructions as &dyn Hook], context)
    }
}

impl Basis {
    pub fn kit(&self, config: &mut Config) -> Result<Kit, Error> {
        let instructions = Instructions {
            cwd: self.cwd.clone(),
            preamble: config.system_file("SYSTEM.md"),
            addendum: config.system_file("APPEND_SYSTEM.md"),
            persona: config.profile.as_ref().and_then(|(_, profile)| profile.persona.clone()),
            files: config.context_files(&self.cwd),
            skills: config.skills().into_iter().map(|skill| skill.info).collect(),
        };
        let mut tools = self.all_tools(&config.usable()?.settings)?;
        let mut known: Vec<_> = tools.iter().map(|tool| tool.name()).collect();
        let active = self.active_tools(config, &known)?;
        known.push(Recall.name());
        let mut rules = config.settings.permissions.clone();
        rules.ask.extend(self.options.ask.iter().cloned());
        let permissions = Permissions::new(rules, &known).map_err(|problem| {
            let path = config.source_of("/permissions").map(Into::into);
            Error::new(
                ErrorKind::Config,
                Finding { path, ..Finding::new(FindingStatus::Error, "settings", problem) },
            )
        })?;
        tools.retain(|tool| active.iter().any(|name| name == tool.name()));
        tools.extend((!tools.is_empty()).then(|| Box::new(Recall) as _));
        Ok(Kit { tools, instructions, permissions })
    }

    /// Whether they are active or not.
    pub fn all_tools(&self, settings: &Settings) -> Result<Vec<Box<dyn Tool>>, Error> {
        Ok(agentd_tools::all(self.workspace(settings)?))
    }

    pub(super) fn workspace(&self, settings: &Settings) -> Result<Workspace, Error> {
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

    /// The tools asked for, else a profile's, else those that the session last had, else the
    /// default ones.
    fn active_tools(&self, config: &mut Config, known: &[&str]) -> Result<Vec<String>, Error> {
        let unknown = |names: &[String]| {
            let name = names.iter().find(|name| !known.contains(&name.as_str()))?;
            Some(format!("there is no tool {name:?}; choose from {known:?}"))
        };
        if let Some(asked) = &self.options.tools {
            return unknown(asked)
                .map_or(Ok(asked.clone()), |p| Err(Error::new(ErrorKind::InvalidParams, p)));
        }
        let has_had_tools =
            self.context.iter().any(|message| matches!(message, Message::System(_)));
        let of_profile =
            config.profile.as_ref().is_some_and(|(_, profile)| profile.tools.is_some());
        if has_had_tools && !of_profile && !self.options.leaves_tools {
            return Ok(self.context.system().tools.into_iter().map(|tool| tool.name).collect());
        }
        let listed = config.settings.default_tools.iter().flatten();
        let named: Vec<_> =
            listed.map(|name| name.trim_start_matches(['+', '-']).to_owned()).collect();
        if let Some(problem) = unknown(&named) {
            let path = config.source_of("/defaultTools").map(Into::into);
            config
                .findings
                .push(Finding { path, ..Finding::new(FindingStatus::Warning, "tool", problem) });
        }
        Ok(config.settings.tools(known))
    }
}
