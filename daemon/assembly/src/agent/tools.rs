//! Every tool that a session could have, and which of them a run starts with.

use std::{collections::HashSet, sync::Arc};

use agentd_agent::{ActiveTools, Context, Effect, Hook, SelectionSlot, Tool};
use agentd_config::{Available, Config};
use agentd_extensions::OfferFrontendTools;
use agentd_harness::{
    AskUser, checklist,
    compaction::Recall,
    loadout::{ENABLE_TOOLS, Loadout, NEED_SHELL, ToolCatalog},
    memory,
    modes::Definition,
    subagents::{self, Tree},
};
use agentd_llm::{Catalog, Choice};
use agentd_mcp::{Link, Server, Surroundings};
use agentd_protocol::{
    Error, ErrorKind, Finding, FindingStatus, HookName, Message, Topic, only_adjusts, patch,
};
use agentd_web::Network;

use super::{guards::Guards, subagents::SubagentSpawner};
use crate::scope::SessionScope;

const USUAL: [&str; 5] = ["read", "bash", "edit", "write", ENABLE_TOOLS];
/// These give way to an extension's or a frontend's tool of the same name.
pub const YIELDING_TOOLS: [&str; 3] = [patch::TOOL, agentd_web::FETCH, agentd_web::SEARCH];

pub fn loadout(
    scope: &SessionScope,
    config: &mut Config,
    models: &Catalog,
    guards: &Guards,
    tree: &Arc<Tree>,
    surroundings: &Surroundings,
) -> Result<Loadout, Error> {
    let selection = SelectionSlot::default();
    let mut single = agentd_tools::basic(&guards.workspace);
    single.extend([Arc::new(AskUser(guards.mode.clone())) as Arc<dyn Tool>, Arc::new(Recall)]);
    let mut groups = agentd_tools::groups(&guards.workspace, &scope.tasks);
    groups.push(memory::group(scope.memory(), scope.id().into(), guards.masking.secrets.clone()));
    groups.push(checklist::group());
    let outside = outside_tools(scope, guards);
    let mut patch = None;
    if !outside.contains(patch::TOOL) {
        patch = Some(agentd_tools::apply_patch(&guards.workspace));
    }
    let network =
        Network::new(scope.services.models.clone(), scope.env(), surroundings.proxy.clone());
    let mut web = agentd_web::group(
        network,
        guards.gate.clone(),
        guards.masking.secrets.clone(),
        config.settings.web_search.clone(),
        selection.clone(),
    );
    web.tools.retain(|tool| !outside.contains(tool.name()));
    groups.push(web);
    let servers = links(scope, config, guards, surroundings);
    let mut catalog = ToolCatalog { single, patch, groups, servers };

    let active = match &scope.lineage {
        Some(lineage) => lineage.tools.blank(),
        None => ActiveTools::default(),
    };
    let agents = config.agents(&Available {
        has_tool: &|name| matches!(name, "subagent" | "subagents") || catalog.resolve(name).is_ok(),
        // A conversation with a private server must not drift to some other one.
        has_model: &|name| {
            scope.view.options.base_url.is_none() && models.choose(Choice::named(name)).is_ok()
        },
    });
    let spawner = SubagentSpawner::new(scope, config, guards, tree.clone(), active.clone());
    catalog.groups.push(subagents::group(
        agents,
        tree.clone(),
        guards.workspace.clone(),
        spawner.into_start(),
    ));

    active.set(active_tools(scope, config, &catalog)?);
    // A patch would get round an extension that guards or replaces `edit` and `write` by their names.
    let keeps_edit = scope.programs.extensions.has_hook(HookName::ToolCall)
        || outside.contains("edit")
        || outside.contains("write");
    Ok(Loadout { catalog: Arc::new(catalog), active, selection, keeps_edit })
}

/// The names of the extensions' and the frontends' tools.
fn outside_tools(scope: &SessionScope, guards: &Guards) -> HashSet<String> {
    let of_frontends = OfferFrontendTools {
        tools: scope.programs.frontend_tools.clone(),
        workspace: guards.workspace.clone(),
    };
    let of_frontends = of_frontends.tools().into_iter().map(|tool| tool.name().to_owned());
    let of_extensions = scope.programs.extensions.tool_definitions();
    of_extensions.into_iter().map(|tool| tool.name).chain(of_frontends).collect()
}

/// The tools that are off, and are to stay so. That leaves out the groups which the model may switch
/// on, and the tools that merely talk to the user or read the conversation.
pub fn tools_off(loadout: &Loadout) -> Vec<String> {
    let catalog = &loadout.catalog;
    let is_off = |(name, effect): &(String, Effect)| {
        let model_may_enable = loadout.has(ENABLE_TOOLS)
            && catalog.is_in_group(name)
            && catalog.direct().all(|direct| direct != *name);
        !loadout.has(name) && !model_may_enable && *effect != Effect::Asks && name != Recall.name()
    };
    catalog.effects().filter(is_off).map(|(name, _)| name).collect()
}

fn links(
    scope: &SessionScope,
    config: &mut Config,
    guards: &Guards,
    surroundings: &Surroundings,
) -> Vec<Link> {
    let entries = config.mcp_servers().into_iter().map(|(name, entry, _)| (name, entry)).collect();
    let link = |server: Arc<Server>| {
        let prefix = agentd_mcp::prefix(&server.name);
        let mut recorded = scope.view.context.system().tools;
        recorded.retain(|tool| tool.name.starts_with(&prefix));
        let mode = guards.mode.clone();
        Link {
            server,
            recorded: recorded.into(),
            workspace: guards.workspace.clone(),
            asks: Arc::new(move || Definition::of(mode.get()).asks),
        }
    };
    scope.programs.servers.servers_for(entries, surroundings).into_iter().map(link).collect()
}

/// The tools asked for, else a profile's, else those that the branch last had, else the default
/// ones. Wherever the model may enable groups, those that it has enabled stay on.
fn active_tools(
    scope: &SessionScope,
    config: &mut Config,
    catalog: &ToolCatalog,
) -> Result<Vec<String>, Error> {
    let options = &scope.view.options;
    let context: &Context = &scope.view.context;
    let recognised = |names: &[String]| {
        names.iter().flat_map(|name| catalog.recognise(name)).collect::<Vec<_>>()
    };
    let recorded = if options.leaves_tools {
        Vec::new()
    } else {
        recognised(&context.system().active_tools())
    };
    let is_new = !context.iter().any(|message| matches!(message, Message::System(_)));
    let has_profiles_tools =
        config.profile.as_ref().is_some_and(|(_, profile)| profile.tools.is_some());

    let asked = match &scope.lineage {
        Some(lineage) => Some(lineage.agent.tools.clone().unwrap_or_default()),
        None => options.tools.clone(),
    };
    let mut active = match (&scope.lineage, &asked) {
        (Some(lineage), _) if lineage.agent.tools.as_deref().is_none_or(only_adjusts) => {
            recognised(&lineage.parents_tools)
        }
        (_, Some(_)) => Vec::new(),
        (_, None) if is_new || has_profiles_tools || options.leaves_tools => {
            default_tools(scope, config, catalog)
        }
        (_, None) => recorded.clone(),
    };
    adjust_all(&mut active, asked.as_deref().unwrap_or_default(), catalog)?;

    // The branch or a profile may have what the user has taken away since.
    let off = scope.view.choices.tools_off.as_deref().unwrap_or_default();
    if asked.is_none() {
        active.retain(|name| !off.contains(name));
    }
    let may_enable_groups = active.iter().any(|name| name == ENABLE_TOOLS);
    if may_enable_groups {
        active.extend(recorded.iter().filter(|name| catalog.is_in_group(name)).cloned());
    }
    let starts_with_defaults = is_new && !has_profiles_tools && asked.is_none();
    if starts_with_defaults || may_enable_groups && scope.lineage.is_none() {
        active.extend(catalog.direct().filter(|name| !off.contains(name)));
    }
    adjust_all(&mut active, &options.adjustments, catalog)?;

    let parents_tools = scope.lineage.iter().flat_map(|lineage| &lineage.parents_tools);
    let had_shell = recorded.iter().chain(parents_tools).any(|name| name == "bash");
    if had_shell && !active.iter().any(|name| name == "bash") {
        let named = asked.iter().flatten().chain(&options.adjustments);
        let named: Vec<_> =
            named.flat_map(|name| catalog.recognise(name.trim_start_matches('+'))).collect();
        let shells: Vec<_> = NEED_SHELL.iter().flat_map(|group| catalog.recognise(group)).collect();
        active.retain(|name| named.contains(name) || !shells.contains(name));
    }
    if !active.is_empty() {
        active.push(Recall.name().into());
    }
    Ok(active)
}

/// Plain names in `defaultTools` replace the usual ones.
fn default_tools(scope: &SessionScope, config: &mut Config, catalog: &ToolCatalog) -> Vec<String> {
    let listed = config.settings.default_tools.clone();
    let mut active = Vec::new();
    if listed.as_deref().is_none_or(only_adjusts) {
        active.extend(USUAL.map(String::from));
        if scope.view.options.interactive {
            active.push("ask_user".into());
        }
    }
    for name in listed.iter().flatten() {
        if let Err(problem) = adjust(&mut active, name, catalog) {
            let path = config.source_of("/defaultTools").map(Into::into);
            config.findings.push(Finding {
                path,
                ..Finding::new(FindingStatus::Warning, Topic::Tool, problem)
            });
        }
    }
    active
}

fn adjust_all(
    active: &mut Vec<String>,
    names: &[String],
    catalog: &ToolCatalog,
) -> Result<(), Error> {
    for name in names {
        adjust(active, name, catalog)
            .map_err(|problem| Error::new(ErrorKind::InvalidParams, problem))?;
    }
    Ok(())
}

fn adjust(active: &mut Vec<String>, name: &str, catalog: &ToolCatalog) -> Result<(), String> {
    let meant = catalog.resolve(name.trim_start_matches(['+', '-']))?;
    active.retain(|known| !meant.contains(known));
    if !name.starts_with('-') {
        active.extend(meant);
    }
    Ok(())
}
