//! Every tool that a session could have, and which of them a run starts with.

use std::sync::Arc;

use agentd_agent::Tool;
use agentd_harness::{
    AskUser,
    compaction::Recall,
    loadout::{Armoury, ENABLE_TOOLS, Loadout, NEED_SHELL},
    memory::{self, Memory},
    modes::{Definition, Modes},
    subagents::{self, Tree},
};
use agentd_llm::Secrets;
use agentd_mcp::{Link, Surroundings};
use agentd_protocol::{Error, ErrorKind, Finding, FindingStatus, Message};

use super::{Basis, guards::Guards};
use crate::{config::Config, session::Nursery};

const USUAL: [&str; 5] = ["read", "bash", "edit", "write", ENABLE_TOOLS];

impl Basis {
    pub(super) fn loadout(
        &self,
        config: &mut Config,
        guards: &Guards,
        tree: &Arc<Tree>,
        secrets: &Secrets,
    ) -> Result<Loadout, Error> {
        let mut single = agentd_tools::basic(&guards.workspace);
        single.extend([Arc::new(AskUser(guards.mode.clone())) as Arc<dyn Tool>, Arc::new(Recall)]);
        let mut groups = agentd_tools::groups(&guards.workspace, &self.live.tasks);
        groups.push(memory::group(self.memory(), self.id.clone(), secrets.clone()));
        let mut armoury = Armoury { single, groups, servers: self.links(config, guards) };

        let is_own = |name: &str| matches!(name, "subagent" | "subagents");
        let agents = config
            .agents(|name| if is_own(name) { Ok(()) } else { armoury.resolve(name).map(drop) });
        let nursery = Nursery::new(
            self,
            guards,
            tree.clone(),
            config.profile.as_ref().map(|(name, _)| name.clone()),
        );
        armoury.groups.push(subagents::group(
            agents,
            tree.clone(),
            guards.workspace.clone(),
            nursery.start(),
        ));

        let active = self.active_tools(config, &armoury)?;
        Ok(Loadout::new(armoury, active))
    }

    /// A repository's worktrees share it.
    pub fn memory(&self) -> Memory {
        let project = self.places().project;
        let main =
            super::guards::shared_git_folder(&project).filter(|folder| folder.ends_with(".git"));
        Memory::new(
            &self.daemon.location.home,
            main.as_ref().and_then(|folder| folder.parent()).unwrap_or(&project),
        )
    }

    pub fn surroundings(&self, config: &Config, guards: &Guards) -> Surroundings {
        Surroundings {
            cwd: self.cwd.clone(),
            env: self.env(),
            inherited: guards.workspace.env.clone(),
            proxy: config.settings.preferences().proxy,
            processes: self.daemon.processes.clone(),
            client: self.daemon.models.clone(),
        }
    }

    fn links(&self, config: &mut Config, guards: &Guards) -> Vec<Link> {
        let entries =
            config.mcp_servers().into_iter().map(|(name, entry, _)| (name, entry)).collect();
        let servers = self.live.servers.settle(entries, &self.surroundings(config, guards));
        let link = |server: Arc<agentd_mcp::Server>| {
            let (prefix, mode) = (agentd_mcp::prefix(&server.name), guards.mode.clone());
            let recorded = self
                .context
                .system()
                .tools
                .into_iter()
                .filter(|tool| tool.name.starts_with(&prefix))
                .collect();
            Link {
                server,
                recorded,
                workspace: guards.workspace.clone(),
                asks: Arc::new(move || Definition::of(mode.get()).asks),
            }
        };
        servers.into_iter().map(link).collect()
    }

    /// The tools asked for, else a profile's, else those that the branch last had, else the default
    /// ones. Wherever the model may enable groups, those that it has enabled stay on.
    fn active_tools(&self, config: &mut Config, armoury: &Armoury) -> Result<Vec<String>, Error> {
        let (options, invalid) =
            (&self.options, |problem| Error::new(ErrorKind::InvalidParams, problem));
        let recorded =
            Modes::all_tools(&self.context).into_iter().filter(|_| !options.leaves_tools);
        let recorded: Vec<_> = recorded.flat_map(|name| armoury.recognise(&name)).collect();
        let is_new = !self.context.iter().any(|message| matches!(message, Message::System(_)));
        let of_profile =
            config.profile.as_ref().is_some_and(|(_, profile)| profile.tools.is_some());
        let mut active = Vec::new();
        let asked = match &self.lineage {
            Some(lineage) => {
                let own = lineage.agent.tools.clone().unwrap_or_default();
                let inherits = lineage.agent.tools.as_deref().is_none_or(only_adjusts);
                active.extend(
                    lineage
                        .parents_tools
                        .iter()
                        .filter(|_| inherits)
                        .flat_map(|name| armoury.recognise(name)),
                );
                Some(own)
            }
            None => options.tools.clone(),
        };
        match &asked {
            Some(asked) => asked
                .iter()
                .try_for_each(|name| adjust(&mut active, name, armoury))
                .map_err(invalid)?,
            None if !is_new && !of_profile && !options.leaves_tools => active.clone_from(&recorded),
            None => active = self.default_tools(config, armoury),
        }
        let had_shell = recorded
            .iter()
            .chain(self.lineage.iter().flat_map(|lineage| &lineage.parents_tools))
            .any(|name| name == "bash");
        let is_open = active.iter().any(|name| name == ENABLE_TOOLS);
        active.extend(recorded.into_iter().filter(|name| is_open && armoury.is_in_group(name)));
        active.extend(armoury.direct().filter(|_| {
            is_open && self.lineage.is_none() || is_new && !of_profile && asked.is_none()
        }));
        options
            .adjustments
            .iter()
            .try_for_each(|name| adjust(&mut active, name, armoury))
            .map_err(invalid)?;
        if had_shell && !active.iter().any(|name| name == "bash") {
            let named = asked.iter().flatten().chain(&options.adjustments);
            let named: Vec<_> =
                named.flat_map(|name| armoury.recognise(name.trim_start_matches('+'))).collect();
            let shells: Vec<_> =
                NEED_SHELL.iter().flat_map(|group| armoury.recognise(group)).collect();
            active.retain(|name| named.contains(name) || !shells.contains(name));
        }
        active.extend((!active.is_empty()).then(|| Recall.name().into()));
        Ok(active)
    }

    /// Plain names in `defaultTools` replace the usual ones.
    fn default_tools(&self, config: &mut Config, armoury: &Armoury) -> Vec<String> {
        let listed = config.settings.default_tools.clone();
        let usual = USUAL.into_iter().chain(self.options.interactive.then_some("ask_user"));
        let mut active: Vec<_> =
            usual.filter(|_| listed.as_deref().is_none_or(only_adjusts)).map(Into::into).collect();
        for problem in
            listed.iter().flatten().filter_map(|name| adjust(&mut active, name, armoury).err())
        {
            let path = config.source_of("/defaultTools").map(Into::into);
            config
                .findings
                .push(Finding { path, ..Finding::new(FindingStatus::Warning, "tool", problem) });
        }
        active
    }
}

pub fn only_adjusts(names: &[String]) -> bool {
    !names.is_empty() && names.iter().all(|name| name.starts_with(['+', '-']))
}

fn adjust(active: &mut Vec<String>, name: &str, armoury: &Armoury) -> Result<(), String> {
    let meant = armoury.resolve(name.trim_start_matches(['+', '-']))?;
    active.retain(|known| !meant.contains(known));
    active.extend(meant.into_iter().filter(|_| !name.starts_with('-')));
    Ok(())
}
