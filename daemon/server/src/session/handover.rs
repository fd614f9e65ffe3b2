//! Taking the work of several sessions out of the files, as a restore of the last of them.

use std::{fs, path::PathBuf};

use agentd_harness::ledger::point_of;
use agentd_protocol::*;
use agentd_session::Log;

use super::Handle;
use crate::blocking;

impl Handle {
    pub async fn withdraw(&self, earlier: Vec<Log>, list: PathBuf) -> Result<Restored, Error> {
        let handle = self.clone();
        self.operate(move |basis, run| async move {
            let log = run.host.log().await?;
            let (files, point) = blocking(move || {
                let list = fs::read(&list).map_err(|error| {
                    let problem = format!("cannot read {}: {error}", list.display());
                    Error::new(ErrorKind::InvalidParams, problem)
                })?;
                let earlier: Result<Vec<_>, _> =
                    earlier.iter().map(|log| basis.history(log)).collect();
                let files = basis.history(&log)?.withdraw(&earlier?, &list)?;
                Ok((files, point_of(&log, &log.find(log.leaf().unwrap_or_default())?)?))
            })
            .await?;
            let (done, saved_as) = handle.restore(&run, files, RestoreKind::Revert, false).await?;
            Ok(done.into_restored(point, saved_as))
        })
        .await
    }
}
