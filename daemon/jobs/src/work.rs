//! What a task's sessions have changed, as the ledger has it. It knows nothing of git.

use std::{
    collections::{BTreeMap, BTreeSet},
    path::PathBuf,
};

use agentd_client::Client;
use agentd_protocol::{
    method::{SessionExtract, SessionOpen, SessionWithdraw},
    *,
};

use crate::scratch::{Scratch, joined, pairs_in, paths_in, read};

/// [`Extracted`] says what the folder and the lists hold.
#[derive(Default)]
pub(crate) struct TaskWork {
    session_id: String,
    earlier: Vec<String>,
    pub root: PathBuf,
    pub folder: PathBuf,
    pub steps: usize,
    pub changed: BTreeSet<PathBuf>,
    pub deleted: BTreeSet<PathBuf>,
    pub inseparable: BTreeSet<PathBuf>,
    pub unsaved: BTreeSet<PathBuf>,
    pub unproven: BTreeSet<PathBuf>,
    pub secret: BTreeSet<PathBuf>,
    /// The file that each of these was moved or copied from.
    pub copied: BTreeMap<PathBuf, PathBuf>,
}

impl TaskWork {
    /// `sessions` are oldest first. The last that has a file is opened with the `options`.
    pub async fn extract(
        client: &Client,
        mut sessions: Vec<String>,
        options: SessionOptions,
        scratch: &Scratch,
    ) -> Result<Self, Error> {
        while let Some(session) = sessions.pop() {
            let open = OpenParams { session, keep_env: true, options: options.clone() };
            let session_id = match client.call::<SessionOpen>(&open).await {
                Err(error) if error.is(ErrorKind::NotFound) => continue,
                opened => opened?.session_id,
            };
            let params =
                ExtractParams { session_id, earlier: sessions, folder: scratch.0.join("work") };
            let Extracted { root, steps } = client.call::<SessionExtract>(&params).await?;
            let ExtractParams { session_id, earlier, folder } = params;
            return Ok(Self {
                changed: paths_in(&read(folder.join("changed")).await?),
                deleted: paths_in(&read(folder.join("deleted")).await?),
                inseparable: paths_in(&read(folder.join("inseparable")).await?),
                unsaved: paths_in(&read(folder.join("unsaved")).await?),
                unproven: paths_in(&read(folder.join("unproven")).await?),
                secret: paths_in(&read(folder.join("secret")).await?),
                copied: pairs_in(&read(folder.join("copied")).await?),
                session_id,
                earlier,
                root,
                folder,
                steps,
            });
        }
        Ok(Self::default())
    }

    pub fn has(&self, path: &PathBuf) -> bool {
        [&self.changed, &self.deleted, &self.inseparable].iter().any(|list| list.contains(path))
    }

    /// Takes files back to these versions, which are named from the folder.
    pub async fn withdraw(
        &self,
        client: &Client,
        versions: &[PathBuf],
        scratch: &Scratch,
    ) -> Result<Restored, Error> {
        let params = WithdrawParams {
            session_id: self.session_id.clone(),
            earlier: self.earlier.clone(),
            list: scratch.write("withdrawn", joined(versions)).await?,
        };
        client.call::<SessionWithdraw>(&params).await
    }

    pub async fn close(self, client: &Client) {
        let _ = client.detach(&self.session_id).await;
    }
}

/// Without a ledger nothing would be known to be a task's, so the settings have no say.
pub(crate) fn keep_ledger(overrides: &mut Overrides) {
    overrides.settings.insert("checkpoints".into(), serde_json::json!({ "enabled": true }));
}
