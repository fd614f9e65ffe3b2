//! The hook that tells a session's model about its surroundings.

use std::{path::Path, sync::Arc};

use agentd_config::Config;
use agentd_harness::{
    briefing::{Briefing, Environment, FolderInstructions},
    ledger::OthersChanges,
};
use agentd_platform::resolve;

use super::{AgentParts, conflicts};
use crate::scope::SessionScope;

/// `is_checked` says whether the run's changes are checked before it ends.
pub(super) fn briefing(
    scope: &SessionScope,
    parts: &AgentParts,
    config: &Config,
    is_checked: bool,
) -> Briefing {
    let AgentParts { guards, loadout, checker, .. } = parts;
    let mut environment = None;
    if config.settings.describe_environment.0 {
        environment = Some(Environment {
            checker: checker.clone(),
            is_checked,
            sandbox: guards.sandbox().level,
            git: loadout.catalog.own().find(|tool| tool.name() == "git").cloned(),
            tools: loadout.active.clone(),
        });
    }
    let read = config.subfolder_reader(&checker.places.cwd);
    let workspace = guards.workspace.clone();
    let masking = guards.masking.clone();
    let load = move |folder: &Path| {
        let mut files = read(folder);
        files.retain(|file| (workspace.may_show)(&resolve(&file.path)));
        for file in &mut files {
            masking.learn_nearby(&[]).mask(&mut file.text);
        }
        files
    };
    let project = guards.ledger.project().clone();
    let instructions = FolderInstructions::new(checker.places.cwd.clone(), project, Arc::new(load));
    let others = OthersChanges::new(guards.ledger.clone(), guards.changed.clone());
    Briefing::new(
        environment,
        instructions,
        others,
        conflicts::watch(scope, guards.ledger.clone(), guards.changed.clone()),
        guards.gate.clone(),
    )
}
