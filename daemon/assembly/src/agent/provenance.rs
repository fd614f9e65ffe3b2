//! What the ledger knows of a worktree's files, from all the sessions that have worked in it.

use std::path::PathBuf;

use agentd_protocol::Error;
use agentd_session::Log;
use agentd_worktrees::Provenance;

use crate::scope::SessionScope;

/// `scope` is in the worktree. A session that has no file any more says nothing.
pub(super) fn provenance(scope: &SessionScope, sessions: &[PathBuf]) -> Result<Provenance, Error> {
    let places = scope.places();
    let mut provenance = Provenance::default();
    let mut changes = Vec::new();
    for file in sessions.iter().filter(|file| file.exists()) {
        let log = Log::peek(file)?;
        let mut scope = scope.clone();
        scope.view.about.path = Some(file.clone());
        let Ok(history) = scope.history(&log) else { continue };
        let own = history.in_effect()?.changes;
        // A later session may take up what a check has made.
        for change in &own {
            provenance.of_checks.remove(&change.path);
        }
        provenance.of_checks.extend(history.made_by_checks()?);
        provenance.written.extend(history.written_by_tools(&log)?);
        changes.extend(own);
    }
    changes.sort_by_key(|change| change.order);
    provenance.secrets =
        agentd_workspace::secrets(&changes, |path| places.is_secret(&places.project.join(path)));
    Ok(provenance)
}
