//! Ties the early warning of conflicts to the inbox and to the sessions' frontends.

use std::sync::Arc;

use agentd_harness::{briefing::ConflictWatch, ledger::ChangedFiles};
use agentd_platform::blocking;
use agentd_protocol::{Level, SessionConflict, socket::digest, text::name_some};
use agentd_workspace::{Change, Ledger};

use crate::{Session, scope::SessionScope};

/// For when a session's files have changed with no request to follow, as by an undo. `changes` are
/// those that it has gained. A warning that cannot be worked out stops nothing.
pub async fn compare_with_others(session: &Session, changes: Vec<Change>) {
    let Ok(scope) = session.scope().await else { return };
    let _ = blocking(move || {
        let ledger = scope.ledger(&scope.config().usable()?.settings);
        watch(&scope, ledger, Arc::default()).map(|watch| watch.compare(changes)).transpose()
    })
    .await;
}

/// `None` for a subagent, whose changes count as its root's.
pub(super) fn watch(
    scope: &SessionScope,
    ledger: Arc<Ledger>,
    changed: Arc<ChangedFiles>,
) -> Option<ConflictWatch> {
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
    let report = move |conflicts: &[SessionConflict]| {
        services.inbox.settle_conflicts(&own.session_id, conflicts);
        for other in conflicts {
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
        }
    };
    let places = scope.places();
    Some(ConflictWatch {
        ledger,
        changed,
        places,
        file,
        session_id,
        name,
        report: Box::new(report),
    })
}
