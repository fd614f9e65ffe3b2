//! The methods that treat the changes of several sessions as one piece of work.

use std::sync::Arc;

use agentd_protocol::*;
use agentd_session::Log;

use super::{Connection, Reply, changes::is_secret};

impl Connection {
    pub(super) async fn extract(self: Arc<Self>, params: ExtractParams) -> Reply<Extracted> {
        let ExtractParams { session_id, earlier, folder } = params;
        if !folder.is_absolute() || folder.symlink_metadata().is_ok() {
            let problem = "`folder` must be an absolute path at which nothing is yet";
            return Err(Error::new(ErrorKind::InvalidParams, problem));
        }
        let earlier = self.logs_of(earlier).await?;
        self.with_basis(Selector { session: session_id }, move |log, basis| {
            let earlier: Reply<Vec<_>> = earlier.iter().map(|log| basis.history(log)).collect();
            let history = basis.history(log)?;
            let changes = history.in_effect_after(&earlier?)?;
            let secret = history.secrets(&changes, is_secret(&basis));
            let steps = history.ledger.extract(changes, &secret, &folder)?;
            Ok(Extracted { root: history.ledger.project().root.clone(), steps })
        })
        .await
    }

    pub(super) async fn withdraw(self: Arc<Self>, params: WithdrawParams) -> Reply<Restored> {
        let earlier = self.logs_of(params.earlier).await?;
        self.session(&params.session_id).await?.withdraw(earlier, params.list).await
    }

    /// A crash may have come before a session had a file.
    async fn logs_of(&self, sessions: Vec<String>) -> Reply<Vec<Log>> {
        let mut logs = Vec::new();
        for session in sessions {
            match self.search().read(session, |_, log, _| Ok(log)).await {
                Err(error) if error.is(ErrorKind::NotFound) => {}
                log => logs.push(log?),
            }
        }
        Ok(logs)
    }
}
