//! Changing the files on the user's word: as part of a move, to take back one step or the work of
//! several sessions, or to bring back what a restore replaced.

use std::fs;

use agentd_agent::{Host, interrupted_results};
use agentd_harness::ledger::{
    FileMove, History, Outcome, Record, point_of, recover_entries, revert_entries,
};
use agentd_platform::blocking;
use agentd_protocol::*;
use agentd_session::Log;

use super::{changes::logs_of, worktrees};
use crate::{agent::conflicts::compare_with_others, caller::Caller, session::Session};

pub async fn revert(session: Session, params: RevertParams) -> Result<Restored, Error> {
    let RevertParams { entry, force, .. } = params;
    let choose =
        move |history: &History, log: &Log, entry: &Entry| history.revert(log, entry, force);
    restore_in_place(session, RestoreKind::Revert, entry, force, choose).await
}

pub async fn recover(session: Session, params: RecoverParams) -> Result<Restored, Error> {
    let RecoverParams { entry, paths, force, .. } = params;
    let choose = move |history: &History, _: &Log, entry: &Entry| history.recover(entry, &paths);
    restore_in_place(session, RestoreKind::Recover, entry, force, choose).await
}

/// Takes the work of several sessions out of the files, as a restore of the last of them.
pub async fn withdraw(caller: &Caller, params: WithdrawParams) -> Result<Restored, Error> {
    let WithdrawParams { session_id, earlier, list } = params;
    let earlier = logs_of(caller, earlier).await?;
    let session = caller.session(&session_id).await?;
    let handle = session.handle.clone();
    handle
        .operate(move |run| async move {
            let scope = session.scope().await?;
            let log = run.host.log().await?;
            let (files, point) = blocking(move || {
                let list = fs::read(&list).map_err(|error| {
                    Error::new(
                        ErrorKind::InvalidParams,
                        format!("cannot read {}: {error}", list.display()),
                    )
                })?;
                let earlier: Result<Vec<_>, _> =
                    earlier.iter().map(|log| scope.history(log)).collect();
                let files = scope.history(&log)?.withdraw(&earlier?, &list)?;
                Ok((files, point_of(&log, &log.find(log.leaf().unwrap_or_default())?)?))
            })
            .await?;
            let (done, saved_as) = restore(&session, files, RestoreKind::Revert, false).await?;
            Ok(done.into_restored(point, saved_as))
        })
        .await
}

/// Nothing is overwritten until the way back to it is on disk. Also returns the restore's entry.
pub(super) async fn restore(
    session: &Session,
    files: FileMove,
    kind: RestoreKind,
    force: bool,
) -> Result<(Outcome, String), Error> {
    let session_id = session.handle.log().await?.header().id.clone();
    let announced = blocking(move || files.announce(session_id, kind, force)).await?;
    let saved_as = session.handle.append_one(announced.record.entry()).await?;
    session.handle.sync().await?;
    let scope = session.scope().await?;
    let outcome = blocking(move || {
        let outcome = announced.apply();
        if !outcome.written.is_empty() || !outcome.deleted.is_empty() {
            scope.services.inbox.files_restored(scope.id(), scope.cwd());
        }
        Ok(outcome)
    })
    .await?;
    compare_with_others(session, Vec::new()).await;
    Ok((outcome, saved_as))
}

/// The conversation stays where it is.
async fn restore_in_place(
    session: Session,
    kind: RestoreKind,
    entry: String,
    force: bool,
    choose: impl FnOnce(&History, &Log, &Entry) -> Result<FileMove, Error> + Send + 'static,
) -> Result<Restored, Error> {
    let handle = session.handle.clone();
    handle
        .operate(move |run| async move {
            let _lock = worktrees::enter(&session).await?;
            let scope = session.scope().await?;
            let log = run.host.log().await?;
            let (files, point, entry) = blocking(move || {
                let entry = log.find(&entry)?;
                Ok((choose(&scope.history(&log)?, &log, &entry)?, point_of(&log, &entry)?, entry))
            })
            .await?;
            let (done, saved_as) = restore(&session, files, kind, force).await?;
            let news = if kind == RestoreKind::Revert {
                revert_entries(&entry, &done)
            } else {
                recover_entries(&entry, &done)
            };
            if !news.is_empty() {
                let mut entries = interrupted_results(&*run.host.context().await?);
                entries.extend(news);
                run.host.append(entries).await?;
            }
            Ok(done.into_restored(point, saved_as))
        })
        .await
}
