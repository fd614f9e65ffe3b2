//! Changing the files on the user's word: as part of a move, to take back one step, or to bring
//! back what a restore replaced.

use agentd_agent::Run;
use agentd_harness::ledger::{FileMove, History, Outcome, Record, point_of, revert_entries};
use agentd_protocol::*;
use agentd_session::Log;

use super::Handle;
use crate::blocking;

impl Handle {
    pub async fn revert(&self, params: RevertParams) -> Result<Restored, Error> {
        let RevertParams { entry, force, .. } = params;
        let choose =
            move |history: &History, log: &Log, entry: &Entry| history.revert(log, entry, force);
        self.restore_in_place(RestoreKind::Revert, entry, force, choose).await
    }

    pub async fn recover(&self, params: RecoverParams) -> Result<Restored, Error> {
        let RecoverParams { entry, paths, force, .. } = params;
        let choose =
            move |history: &History, _: &Log, entry: &Entry| history.recover(entry, &paths);
        self.restore_in_place(RestoreKind::Recover, entry, force, choose).await
    }

    /// Nothing is overwritten until the way back to it is on disk. Also returns the restore's entry.
    pub(super) async fn restore(
        &self,
        run: &Run,
        files: FileMove,
        kind: RestoreKind,
        force: bool,
    ) -> Result<(Outcome, String), Error> {
        let session_id = run.host.log().await?.header().id.clone();
        let announced = blocking(move || files.announce(session_id, kind, force)).await?;
        let entry = announced.record.entry();
        let saved_as = self
            .call(|session| {
                session.append(vec![entry])?;
                Ok(session.log.leaf().unwrap_or_default().to_owned())
            })
            .await?;
        self.sync().await?;
        blocking(move || Ok((announced.apply(), saved_as))).await
    }

    /// The conversation stays where it is.
    async fn restore_in_place(
        &self,
        kind: RestoreKind,
        entry: String,
        force: bool,
        choose: impl FnOnce(&History, &Log, &Entry) -> Result<FileMove, Error> + Send + 'static,
    ) -> Result<Restored, Error> {
        let handle = self.clone();
        self.operate(move |basis, run| async move {
            let log = run.host.log().await?;
            let (files, point, entry) = blocking(move || {
                let entry = log.find(&entry)?;
                Ok((choose(&basis.history(&log)?, &log, &entry)?, point_of(&log, &entry)?, entry))
            })
            .await?;
            let (done, saved_as) = handle.restore(&run, files, kind, force).await?;
            if kind == RestoreKind::Revert {
                let mut entries = agentd_agent::interrupted_results(&*run.host.context().await?);
                entries.extend(revert_entries(&entry, &done));
                run.host.append(entries).await?;
            }
            Ok(done.into_restored(point, saved_as))
        })
        .await
    }
}
