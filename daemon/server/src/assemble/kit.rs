//! The part of an agent that needs no model: its tools, its prompt and its guards.

use std::sync::Arc;

use agentd_agent::{Context, Hook, SystemState};
use agentd_harness::{
    Instructions, Progress, loadout::Loadout, modes::Modes, subagents::Tree, verify::Checker,
};
use agentd_protocol::{Error, ErrorKind, Finding, FindingStatus};
use agentd_tools::{Sight, Workspace};

use super::{
    Basis,
    guards::{Guards, bad_rule},
};
use crate::{
    config::{Config, Settings},
    extensions::Tools,
    session::LentTools,
};

pub struct Kit {
    pub loadout: Arc<Loadout>,
    /// The tools of frontends.
    pub lent: Arc<dyn Hook>,
    pub of_extensions: Arc<dyn Hook>,
    pub progress: Option<Arc<dyn Hook>>,
    /// The extensions themselves, for what they make of the prompt.
    shapers: Vec<Arc<dyn Hook>>,
    pub instructions: Arc<Instructions>,
    pub modes: Arc<Modes>,
    pub guards: Guards,
    pub checker: Arc<Checker>,
    pub tree: Arc<Tree>,
}

impl Kit {
    /// The prompt and the tools of the next request.
    pub fn system(&self, context: &Context) -> SystemState {
        let own = [
            self.loadout.clone() as Arc<dyn Hook>,
            self.lent.clone(),
            self.of_extensions.clone(),
            self.instructions.clone(),
            self.modes.clone(),
        ];
        agentd_agent::system(&[&own[..], self.progress.as_slice(), &self.shapers].concat(), context)
    }
}

impl Basis {
    pub fn kit(&self, config: &mut Config) -> Result<Kit, Error> {
        let overrides = &self.options.overrides;
        let instructions = Instructions {
            cwd: self.cwd.clone(),
            preamble: config.system_file("SYSTEM.md", overrides.system_prompt.as_deref()),
            addendum: config
                .system_file("APPEND_SYSTEM.md", overrides.append_system_prompt.as_deref()),
            persona: match &self.lineage {
                Some(lineage) => Some(lineage.agent.persona()),
                None => config.profile.as_ref().and_then(|(_, profile)| profile.persona.clone()),
            },
            files: config.context_files(&self.cwd),
            skills: config.skills().into_iter().map(|skill| skill.info).collect(),
            pinned: overrides.sections.clone().filter(|_| self.lineage.is_none()),
        };
        let secrets = config.catalog(self.env()).secrets(&[]);
        let guards = self.guards(config, &secrets)?;
        let tree = self.lineage.as_ref().map_or_else(
            || Arc::new(Tree::new(config.settings.subagents)),
            |lineage| lineage.tree.clone(),
        );
        let loadout = Arc::new(self.loadout(config, &guards, &tree, &secrets)?);
        let rules = &guards.gate.judge.rules;
        let lent = Arc::new(LentTools {
            loans: self.live.loans.clone(),
            workspace: guards.workspace.clone(),
        });
        let roster = self.live.extensions.clone();
        let of_extensions = Arc::new(Tools {
            roster,
            loadout: loadout.clone(),
            workspace: guards.workspace.clone(),
        });
        let (lent_tools, mut names) =
            ([lent.tools(), of_extensions.tools()].concat(), loadout.armoury.tool_names());
        names.extend(lent_tools.iter().map(|tool| tool.name()));
        names.extend(config.settings.progress.then_some("progress"));
        let strays = rules.check(&names).map_err(|problem| bad_rule(config, problem))?;
        config.findings.extend(
            strays.into_iter().map(|stray| Finding::new(FindingStatus::Warning, "settings", stray)),
        );
        let modes =
            Arc::new(Modes { switch: guards.mode.clone(), usual: config.settings.default_mode });
        let checker = self.checker(config, &guards, loadout.has("bash"), secrets);
        let project = guards.gate.judge.places.project.clone();
        let progress = (config.usable()?.settings.progress && self.lineage.is_none())
            .then(|| Arc::new(Progress { project }) as _);
        Ok(Kit {
            progress,
            loadout,
            lent,
            of_extensions,
            shapers: self.live.extensions.hooks(),
            instructions: Arc::new(instructions),
            modes,
            guards,
            checker,
            tree,
        })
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
            confinement: Arc::new(|| None),
            may_show: Arc::new(|_| true),
            sight: Arc::new(|_| Sight::Never),
            since: std::time::SystemTime::now(),
            editor: self.live.loans.editor.clone(),
        })
    }
}
