//! Puts together the agent for one run: model, tools and hooks, from configuration read afresh.
//!
//! That reads files, so it belongs on a blocking thread. It starts nothing and changes nothing, so it
//! also serves to try a choice and to make a report. Subagents and worktrees begin here too.

pub mod apart;
mod briefing;
pub mod conflicts;
mod guards;
pub mod models;
mod parts;
mod provenance;
mod sandbox;
pub mod subagents;
mod tools;
mod traces;
pub mod worktrees;

use std::sync::Arc;

use agentd_agent::{Agent, Hook, Selection};
use agentd_config::Config;
use agentd_harness::{
    Background, Fallback, Receipts, ServerLimits, Structured, TurnLimit,
    budget::{Budget, Day, Limits},
    compaction::Compaction,
    finishing::UnusableReplies,
    schema::Schema,
    subagents::SubagentLimits,
    verify::Verify,
};
use agentd_llm::Model;
use agentd_protocol::{Error, ErrorKind, Setup};
use agentd_runtime::RunOptions;
use agentd_session::folder::Roots;

use self::parts::RunHooks;
use self::subagents::SubagentSpawner;
pub use self::{
    guards::Guards,
    parts::AgentParts,
    tools::{YIELDING_TOOLS, tools_off},
};
use crate::{folders::SessionFolders, scope::SessionScope};

pub struct BuiltAgent {
    pub agent: Agent,
    pub parts: AgentParts,
    /// What its first request goes out with.
    pub setup: Setup,
}

/// For a run with no terms of its own.
pub fn build(scope: &SessionScope, config: &mut Config) -> Result<BuiltAgent, Error> {
    build_for_run(scope, config, &RunOptions::default())
}

/// For a run whose work is all done by subagents.
pub fn build_for_delegating(
    scope: &SessionScope,
    options: &RunOptions,
) -> Result<(BuiltAgent, SubagentSpawner), Error> {
    let mut config = scope.config();
    let built = build_for_run(scope, &mut config, options)?;
    let AgentParts { guards, tree, loadout, .. } = &built.parts;
    let spawner =
        SubagentSpawner::new(scope, &config, guards, tree.clone(), loadout.active.clone());
    Ok((built, spawner))
}

pub fn build_for_run(
    scope: &SessionScope,
    config: &mut Config,
    options: &RunOptions,
) -> Result<BuiltAgent, Error> {
    let catalog = config.catalog(scope.env());
    let parts = AgentParts::with_catalog(scope, config, &catalog)?;
    let selection = models::selection(scope, config, &catalog)?;
    parts.loadout.selection.fill(&selection);
    let masking = parts.guards.masking.clone();
    let compactor = models::compactor_with(scope, &config.settings, &catalog, &selection, masking)?;
    let model = selection.model();
    parts.guards.masking.secrets.include(&model.secrets);
    let fallbacks = models::fallbacks(scope, config, &catalog);
    let tracing = traces::hook(scope, config, &selection, &parts.guards.masking.secrets);
    let settings = &config.settings;

    let mut limits = settings.budget;
    limits.run.cost = options.max_cost.or(limits.run.cost);
    limits.run.tokens = options.max_tokens.or(limits.run.tokens);
    let payers =
        [&*model].into_iter().chain(&fallbacks).chain(compactor.summariser.writer.as_deref());
    let budget = budget(scope, limits, payers, &selection)?;

    // A subagent is held to its root's limits. Unless it is an attempt, the root checks what it changes.
    let is_root = scope.lineage.is_none();
    let is_helper = scope.helper().is_some();
    let limits: Vec<Arc<dyn Hook>> = if is_root {
        parts.tree.share(options.max_turns.map(TurnLimit::new), budget)
    } else {
        vec![Arc::new(SubagentLimits::new(parts.tree.clone(), selection.clone(), is_helper))]
    };
    let unchecked = if is_helper {
        Some("the session that started this one checks its work")
    } else if options.skips_check {
        Some("the prompt asked for none")
    } else if parts.checker.file.enabled == Some(false) {
        Some("verify.json switches it off")
    } else {
        None
    };
    let expects_json = options.output_schema.is_some();
    let hooks = parts.hooks(RunHooks {
        limits,
        server_limits: Some(ServerLimits::new(scope.services.models.clone(), selection.clone())),
        background: Some(Background(scope.tasks.clone(), parts.guards.masking.clone())),
        briefing: Some(briefing::briefing(scope, &parts, config, unchecked.is_none())),
        unusable_replies: Some(UnusableReplies::new(expects_json)),
        verify: unchecked.is_none().then(|| Verify::new(parts.checker.clone(), expects_json)),
        receipts: Some(Receipts::new(parts.checker.clone(), unchecked)),
        structured: options
            .output_schema
            .clone()
            .map(|source| Structured::new(Arc::new(Schema(source.into())))),
        compaction: Some(Compaction::new(compactor)),
        fallback: Some(Fallback::new(selection.clone(), fallbacks)),
        tracing,
        extra: (scope.services.extra_hooks)(&scope.env()),
    });

    let setup = Setup {
        model: model.name(),
        context_window: model.context_window(),
        images: model.sees_images(),
        thinking: selection.get().thinking(),
        thinking_levels: model.levels(),
        profile: config.profile.as_ref().map(|(name, _)| name.clone()),
        mode: parts.guards.mode.get(),
        sandbox: parts.guards.sandbox().level,
        sandbox_is_default: !parts.guards.sandbox().is_chosen,
        tools: parts.system(&scope.view.context).tools.into_iter().map(|tool| tool.name).collect(),
        groups: parts.loadout.groups(),
    };
    let agent = Agent {
        client: scope.services.models.clone(),
        selection,
        cache_key: scope.id().into(),
        hooks,
        retry: settings.retry.policy(),
        idle_timeout: settings.http_idle_timeout_ms.0,
        encoded: Default::default(),
    };
    Ok(BuiltAgent { agent, parts, setup })
}

/// `None` if there is no limit. The day covers the usual folders, the configured one and this
/// session's own.
fn budget<'a>(
    scope: &SessionScope,
    limits: Limits,
    payers: impl Iterator<Item = &'a Model>,
    selection: &Selection,
) -> Result<Option<Budget>, Error> {
    if limits.is_empty() {
        return Ok(None);
    }
    for model in payers {
        limits.admit(model).map_err(|why| Error::new(ErrorKind::Config, why))?;
    }
    let homes = scope.services.homes.clone();
    let folders = SessionFolders { homes, cwd: Some(scope.cwd().into()), session_dir: None };
    let flat = scope.file().and_then(|file| file.parent()).map(Into::into);
    let own = Roots { flat, by_project: folders.usual_roots(), trash: false };
    let configured = Roots { by_project: Vec::new(), ..folders.roots()? };
    let day = Day {
        ledger: scope.services.spending.clone(),
        roots: vec![own, configured],
        zone: scope.env().get("TZ").cloned(),
    };
    Ok(Some(Budget::new(limits, selection.clone(), day)))
}
