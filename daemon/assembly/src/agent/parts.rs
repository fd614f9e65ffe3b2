//! The parts of an agent that need no model: its tools, its prompt and its guards. The order of all
//! of a run's hooks is stated here.

use std::{cell::LazyCell, sync::Arc};

use agentd_agent::{Context, Hook, SystemState};
use agentd_config::Config;
use agentd_extensions::{OfferExtensionTools, OfferFrontendTools};
use agentd_harness::{
    Background, Fallback, FreshIndex, Instructions, Masking, Pauses, PendingInlined, Progress,
    Receipts, RunInlined, ServerLimits, Structured,
    briefing::Briefing,
    compaction::Compaction,
    finishing::{CutReplies, Loops, UnseenFiles, UnusableReplies},
    gate::{SecondLook, SecondTry},
    loadout::Loadout,
    modes::Modes,
    subagents::Tree,
    verify::{Checker, Verify},
};
use agentd_llm::Catalog;
use agentd_mcp::Surroundings;
use agentd_outbound::traces::Tracing;
use agentd_platform::resolve;
use agentd_protocol::{Error, Finding, FindingStatus, Topic, thread_safe};

use super::{
    guards::{Guards, bad_rule},
    tools,
};
use crate::scope::SessionScope;

pub struct AgentParts {
    pub loadout: Arc<Loadout>,
    pub instructions: Arc<Instructions>,
    pub guards: Guards,
    pub checker: Arc<Checker>,
    pub tree: Arc<Tree>,
    /// What its MCP servers are started with.
    pub surroundings: Surroundings,
    frontend_tools: Arc<OfferFrontendTools>,
    extension_tools: Arc<OfferExtensionTools>,
    extensions: Vec<Arc<dyn Hook>>,
    progress: Option<Arc<Progress>>,
    inlined: PendingInlined,
}

thread_safe!(
    AgentParts: loadout, instructions, guards, checker, tree, surroundings, frontend_tools,
    extension_tools, extensions, progress, inlined
);

/// The hooks that depend on a model, or on the terms of one run.
#[derive(Default)]
pub struct RunHooks {
    pub limits: Vec<Arc<dyn Hook>>,
    pub server_limits: Option<ServerLimits>,
    pub briefing: Option<Briefing>,
    pub unusable_replies: Option<UnusableReplies>,
    pub background: Option<Background>,
    pub verify: Option<Verify>,
    pub receipts: Option<Receipts>,
    pub structured: Option<Structured>,
    pub compaction: Option<Compaction>,
    pub fallback: Option<Fallback>,
    pub tracing: Option<Tracing>,
    pub extra: Vec<Arc<dyn Hook>>,
}

impl AgentParts {
    pub fn new(scope: &SessionScope, config: &mut Config) -> Result<Self, Error> {
        let catalog = config.catalog(scope.env());
        Self::with_catalog(scope, config, &catalog)
    }

    /// Every hook of a run, in the order in which they are called.
    pub(super) fn hooks(&self, run: RunHooks) -> Vec<Arc<dyn Hook>> {
        fn optional(hook: Option<impl Hook + 'static>) -> Option<Arc<dyn Hook>> {
            Some(Arc::new(hook?))
        }
        let mut hooks: Vec<Arc<dyn Hook>> = vec![
            // This may open a dialog. Ahead of the recorder, what the user edits meanwhile stays theirs.
            Arc::new(SecondLook(self.guards.gate.clone())),
            // This may wait, so the loadout and the gate have their last word on a call after it.
            self.guards.recorder.clone(),
            self.loadout.clone(),
            self.frontend_tools.clone(),
            self.extension_tools.clone(),
            self.instructions.clone(),
            // Ahead of the extensions, which are shown no secret either.
            Arc::new(self.guards.masking.clone()),
        ];
        let last: [Arc<dyn Hook>; 2] = [
            Arc::new(SecondTry(self.guards.gate.clone())),
            // Last, so that it judges a call as it will run.
            self.guards.gate.clone(),
        ];
        let receipts = optional(run.receipts);
        let around_calls = [&hooks[..], receipts.as_slice(), &self.extensions, &last].concat();
        // Ahead of all that goes by the window.
        hooks.extend(optional(run.server_limits));
        hooks.extend(run.limits);
        hooks.extend(optional(FreshIndex::new(&self.guards.gate.judge)));
        hooks.push(Arc::new(RunInlined { pending: self.inlined.clone(), hooks: around_calls }));
        hooks.extend(optional(run.briefing));
        // Ahead of all that takes a reply for the model's last word.
        hooks.extend(optional(run.unusable_replies));
        hooks.push(Arc::new(CutReplies::default()));
        let cwd = self.instructions.cwd.clone();
        hooks.push(Arc::new(UnseenFiles { cwd, tools: self.loadout.active.clone() }));
        hooks.push(Arc::new(Loops::new(self.guards.changed.clone())));
        hooks.extend(optional(run.background));
        hooks.extend(optional(run.verify));
        // After the hooks that add to the receipt, and ahead of the extensions, which are shown it.
        hooks.extend(receipts);
        hooks.push(Arc::new(Modes::new(self.guards.mode.clone(), self.guards.masking.clone())));
        if let Some(progress) = &self.progress {
            hooks.push(progress.clone());
        }
        hooks.extend(self.extensions.clone());
        hooks.extend(optional(run.structured));
        hooks.extend(optional(run.compaction));
        hooks.push(Arc::new(Pauses::default()));
        hooks.extend(optional(run.fallback));
        hooks.extend(run.extra);
        hooks.extend(last);
        // It changes nothing, and sees each request, call and result as all the others have left it.
        hooks.extend(optional(run.tracing));
        hooks
    }

    /// The prompt and the tools of the next request.
    pub fn system(&self, context: &Context) -> SystemState {
        agentd_agent::system(&self.hooks(RunHooks::default()), context)
    }

    /// Makes its MCP servers the session's, so that later runs find them running.
    pub fn keep_servers(&self, scope: &SessionScope) {
        let servers = self.loadout.catalog.servers.iter().map(|link| link.server.clone());
        scope.programs.servers.keep(servers.collect(), &self.surroundings);
    }

    pub(super) fn with_catalog(
        scope: &SessionScope,
        config: &mut Config,
        catalog: &Catalog,
    ) -> Result<Self, Error> {
        let masking = scope.masking(
            catalog.secrets(&[&scope.services.env]),
            &config.settings.permissions,
            None,
        );
        let instructions = instructions(scope, config, &masking);
        let guards = Guards::new(scope, config, masking, Vec::new())?;
        if let Some(shortfall) = guards.sandbox().shortfall() {
            config.findings.push(Finding::new(FindingStatus::Warning, Topic::Guard, shortfall));
        }
        let tree = match &scope.lineage {
            Some(lineage) => lineage.tree.clone(),
            None => Arc::new(Tree::new(config.settings.subagents)),
        };
        let surroundings = Surroundings {
            home: scope.services.homes.ours.clone(),
            cwd: scope.cwd().into(),
            env: scope.env(),
            inherited: guards.workspace.env.clone(),
            proxy: config.settings.preferences().proxy,
            processes: scope.services.processes.clone(),
            client: scope.services.models.clone(),
        };
        let loadout =
            Arc::new(tools::loadout(scope, config, catalog, &guards, &tree, &surroundings)?);
        let mut progress = None;
        if config.settings.progress && scope.lineage.is_none() {
            progress = Some(Arc::new(Progress {
                project: guards.gate.judge.places.project.clone(),
                secrets: guards.masking.secrets.clone(),
            }));
        }
        let parts = Self {
            frontend_tools: Arc::new(OfferFrontendTools {
                tools: scope.programs.frontend_tools.clone(),
                workspace: guards.workspace.clone(),
            }),
            extension_tools: Arc::new(OfferExtensionTools {
                extensions: scope.programs.extensions.clone(),
                loadout: loadout.clone(),
                workspace: guards.workspace.clone(),
            }),
            extensions: scope.programs.extensions.run_hooks(&instructions.skills),
            checker: guards.checker(config, &loadout),
            instructions: Arc::new(instructions),
            loadout,
            guards,
            tree,
            surroundings,
            progress,
            inlined: scope.inlined.clone(),
        };
        parts.check_rules(config)?;
        config.usable()?;
        Ok(parts)
    }

    /// A rule that names no tool of the session's would never hold.
    fn check_rules(&self, config: &mut Config) -> Result<(), Error> {
        let outside_tools = [self.frontend_tools.tools(), self.extension_tools.tools()].concat();
        let mut names = self.loadout.catalog.tool_names();
        names.extend(outside_tools.iter().map(|tool| tool.name()));
        if config.settings.progress {
            names.push("progress");
        }
        let rules = &self.guards.gate.judge.rules;
        for stray in rules.check(&names).map_err(|problem| bad_rule(config, problem))? {
            config.findings.push(Finding::new(FindingStatus::Warning, Topic::Settings, stray));
        }
        Ok(())
    }
}

fn instructions(scope: &SessionScope, config: &mut Config, masking: &Masking) -> Instructions {
    let overrides = &scope.view.options.overrides;
    let (persona, pinned) = match scope.helper() {
        Some(lineage) => (Some(lineage.agent.persona()), None),
        None => {
            let persona = config.profile.as_ref().and_then(|(_, profile)| profile.persona.clone());
            (persona, overrides.sections.clone())
        }
    };
    let mut instructions = Instructions {
        cwd: scope.cwd().into(),
        preamble: config.system_file("SYSTEM.md", overrides.system_prompt.as_deref()),
        addendum: config.system_file("APPEND_SYSTEM.md", overrides.append_system_prompt.as_deref()),
        persona,
        files: config.context_files(scope.cwd()),
        skills: config.skills().into_iter().map(|skill| skill.info).collect(),
        pinned,
    };
    if let Some(is_denied) = config.settings.permissions.unreadable(&scope.places()) {
        instructions.files.retain(|file| !is_denied(&resolve(&file.path)));
    }
    let Instructions { preamble, addendum, files, .. } = &mut instructions;
    let secrets = LazyCell::new(|| masking.learn_nearby(&[]));
    for file in preamble.iter_mut().chain(addendum).chain(files) {
        secrets.mask(&mut file.text);
    }
    instructions
}
