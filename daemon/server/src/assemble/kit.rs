//! The part of an agent that needs no model: its tools, its prompt and its guards.

use std::sync::Arc;

use agentd_agent::{Context, Hook, SystemState, Tool};
use agentd_harness::{AskUser, Instructions, compaction::Recall, modes::Modes, verify::Checker};
use agentd_protocol::{Error, ErrorKind, Finding, FindingStatus, Message};
use agentd_tools::{NAMES, Workspace};

use super::{Basis, guards::Guards};
use crate::config::{Config, Settings};

const ASK_USER: &str = "ask_user";

pub struct Kit {
    /// The active ones, though the mode may keep some from the model.
    pub tools: Vec<Box<dyn Tool>>,
    pub instructions: Instructions,
    pub modes: Modes,
    pub guards: Guards,
    pub checker: Arc<Checker>,
}

impl Kit {
    /// Every tool that a session can choose.
    pub fn known_tools() -> Vec<&'static str> {
        NAMES.into_iter().chain([ASK_USER]).collect()
    }

    /// The prompt and the tools of the next request.
    pub fn system(&self, context: &Context) -> SystemState {
        agentd_agent::system(&self.tools, [&self.instructions as &dyn Hook, &self.modes], context)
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
        let secrets = config.catalog(self.env()).secrets(&[]);
        let guards =
            self.guards(config, &secrets, &[&Kit::known_tools()[..], &[Recall.name()]].concat())?;
        let active = self.active_tools(config)?;
        let mut tools = agentd_tools::all(&guards.workspace);
        tools.push(Box::new(AskUser(guards.mode.clone())));
        tools.retain(|tool| active.iter().any(|name| name == tool.name()));
        tools.extend((!tools.is_empty()).then(|| Box::new(Recall) as _));
        let modes = Modes {
            switch: guards.mode.clone(),
            effects: tools.iter().map(|tool| (tool.name().into(), tool.effect())).collect(),
            usual: config.settings.default_mode,
        };
        let checker = self.checker(config, &guards, &tools, secrets);
        config.usable()?;
        Ok(Kit { tools, instructions, modes, guards, checker })
    }

    /// As the user's own commands have it.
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
            confinement: Box::new(|| None),
        })
    }

    /// The tools asked for, else a profile's, else those that the session last had, else the
    /// default ones.
    fn active_tools(&self, config: &mut Config) -> Result<Vec<String>, Error> {
        let known = Kit::known_tools();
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
            let offered = self.context.system().tools.into_iter().map(|tool| tool.name);
            return Ok(offered.chain(Modes::withheld(&self.context)).collect());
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
        Ok(config.settings.tools(if self.options.interactive { &known } else { &NAMES }))
    }
}
