//! How sessions have changed files. These work on any session file, whoever has it open.

use std::path::Path;

use agentd_harness::ledger::point_of;
use agentd_protocol::*;
use agentd_session::Log;

use crate::{caller::Caller, scope::SessionScope};

pub async fn changes(
    caller: &Caller,
    ChangesParams { selector, last_run }: ChangesParams,
) -> Result<Changes, Error> {
    caller.with_log_and_scope(selector.session, move |log, scope| of(log, &scope, last_run)).await
}

pub async fn diff(caller: &Caller, params: DiffParams) -> Result<Diff, Error> {
    caller
        .with_log_and_scope(params.selector.session, move |log, scope| {
            let find = |name: &str| {
                let entry = log.find(name)?;
                if params.after_run { log.end_of_answer(&entry.id) } else { Ok(entry) }
            };
            let from = find(&params.from)?;
            let to = params.to.as_deref().map(find).transpose()?;
            let to_id = to.as_ref().map(|to| &*to.id);
            let mut patch = scope.history(log)?.compare(log, &from.id, to_id, is_secret(&scope))?;
            scope.secrets(None)?.mask(&mut patch.text);
            Ok(Diff {
                from: point_of(log, &from)?,
                to: to.map(|to| point_of(log, &to)).transpose()?,
                patch: patch.text,
                truncated: patch.is_cut,
            })
        })
        .await
}

pub async fn replaced(caller: &Caller, selector: Selector) -> Result<Restores, Error> {
    caller
        .with_log_and_scope(selector.session, |log, scope| {
            Ok(Restores { restores: scope.history(log)?.restores()? })
        })
        .await
}

pub async fn extract(caller: &Caller, params: ExtractParams) -> Result<Extracted, Error> {
    let ExtractParams { session_id, earlier, folder } = params;
    if !folder.is_absolute() || folder.symlink_metadata().is_ok() {
        let problem = "`folder` must be an absolute path at which nothing is yet";
        return Err(Error::new(ErrorKind::InvalidParams, problem));
    }
    let earlier = logs_of(caller, earlier).await?;
    caller
        .with_log_and_scope(session_id, move |log, scope| {
            let earlier: Result<Vec<_>, Error> =
                earlier.iter().map(|log| scope.history(log)).collect();
            let history = scope.history(log)?;
            let changes = history.in_effect_after(&earlier?)?;
            let secret = history.secrets(&changes, is_secret(&scope));
            let steps = history.ledger.extract(changes, &secret, &folder)?;
            Ok(Extracted { root: history.ledger.project().root.clone(), steps })
        })
        .await
}

pub(crate) fn of(log: &Log, scope: &SessionScope, last_run: bool) -> Result<Changes, Error> {
    let mut changes = scope.history(log)?.report(log, last_run, is_secret(scope))?;
    scope.secrets(None)?.mask(&mut changes.patch);
    Ok(changes)
}

/// A crash may have come before a session had a file, so one that is not found is passed over.
pub(super) async fn logs_of(caller: &Caller, sessions: Vec<String>) -> Result<Vec<Log>, Error> {
    let mut logs = Vec::new();
    for session in sessions {
        match caller.read(session).await {
            Err(error) if error.is(ErrorKind::NotFound) => {}
            read => logs.push(read?.0),
        }
    }
    Ok(logs)
}

/// A patch may end up in a CI log, or be piped to a model.
pub(super) fn is_secret(scope: &SessionScope) -> impl Fn(&Path) -> bool {
    let places = scope.places();
    move |path| places.is_secret(path)
}
