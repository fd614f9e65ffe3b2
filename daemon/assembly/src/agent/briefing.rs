//! The hook that tells a session's model about its surroundings.

use std::{path::Path, sync::Arc};

use agentd_config::Config;
use agentd_harness::{
    briefing::{Briefing, ConflictWatch, Environment, FolderInstructions},
    ledger::OthersChanges,
};
use agentd_platform::resolve;
use agentd_protocol::{Level, SessionConflict, socket::digest, text::name_some};

use super::{AgentParts, guards::Guards};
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
        let mut file = read(folder).filter(|file| (workspace.may_show)(&resolve(&file.path)))?;
        masking.learn_nearby(&[]).mask(&mut file.text);
        Some(file)
    };
    let project = guards.ledger.project().clone();
    let instructions = FolderInstructions::new(checker.places.cwd.clone(), project, Arc::new(load));
    let others = OthersChanges::new(guards.ledger.clone(), guards.changed.clone());
    Briefing::new(
        environment,
        instructions,
        others,
        conflict_watch(scope, parts),
        guards.gate.clone(),
    )
}

/// `None` for a subagent, whose changes count as its root's.
fn conflict_watch(scope: &SessionScope, parts: &AgentParts) -> Option<ConflictWatch> {
    let Guards { ledger, changed, .. } = &parts.guards;
    if scope.lineage.is_some() || !ledger.is_kept() {
        return None;
    }
    let worktree = scope.worktree();
    let file = match &worktree {
        Some(worktree) => worktree.touched_file(),
        None => {
            let folder = scope.services.homes.worktrees().touched_folder(scope.cwd())?;
            folder.join(format!(".{:016x}", digest(scope.id().as_ref())))
        }
    };
    let session_id = scope.id().to_owned();
    let name = scope.view.name.clone().or(worktree.map(|worktree| worktree.name().into()));
    let name = name.unwrap_or(session_id.clone());
    let own =
        SessionConflict { session_id: session_id.clone(), name: name.clone(), files: Vec::new() };
    let services = scope.services.clone();
    let report = move |other: &SessionConflict| {
        let own = SessionConflict { files: other.files.clone(), ..own.clone() };
        for (one, with) in [(&own, other), (other, &own)] {
            if services.inbox.conflict(&one.session_id, with.clone())
                && let Some(loaded) = services.sessions.loaded(&one.session_id)
            {
                let files = name_some(&with.files);
                let news = format!(
                    "this session and {} have changed the same lines of {files}",
                    with.name
                );
                loaded.handle.notice(Level::Warning, news);
            }
        }
    };
    Some(ConflictWatch {
        ledger: ledger.clone(),
        changed: changed.clone(),
        places: parts.checker.places.clone(),
        file,
        session_id,
        name,
        report: Box::new(report),
    })
}
