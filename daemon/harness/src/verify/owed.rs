//! The work that earlier runs of a session have left unchecked, by a limit, a failure or a crash.
//!
//! A run that has used a tool ends by storing its receipt. So whatever the ledger has after the last
//! receipt that owes nothing is still to be checked.

use std::{collections::BTreeSet, path::PathBuf, sync::Arc};

use agentd_agent::Log;
use agentd_protocol::{Error, Receipt, Verification};
use agentd_workspace::{Change, Ledger};
use serde::Deserialize;

use crate::ledger::{History, Record};

#[derive(Clone, Default)]
pub(super) struct Owed {
    pub changes: Vec<Change>,
    /// The real paths that the session's own entries name, as the ledger may not have been kept.
    pub paths: BTreeSet<PathBuf>,
}

impl Owed {
    /// `last_result` is the entry of the latest tool result. It blocks.
    pub fn find(log: &Log, ledger: &Arc<Ledger>, last_result: &str) -> Result<Self, Error> {
        let mut owed = Self::default();
        let mut settled = 0;
        for entry in log.customs_on_branch(Receipt::TYPE) {
            let entry = entry?;
            let Some(receipt) = Receipt::of(&entry) else { continue };
            if !receipt.check_owed {
                settled = log.number_of(&entry.id).unwrap_or_default();
                break;
            }
            owed.paths
                .extend(receipt.files.iter().map(|file| ledger.project().root.join(&file.path)));
        }
        if log.number_of(last_result) < Some(settled) {
            return Ok(Self::default());
        }
        // Version 0.1 stored no receipt, and named the folders in the entry of a check.
        if settled == 0
            && let Some(Ok(entry)) = log.customs_on_branch(Verification::TYPE).next()
            && let Some(data) = entry.custom_data(Verification::TYPE)
        {
            owed.paths.extend(Vec::<PathBuf>::deserialize(&data["unchecked"]).unwrap_or_default());
        }
        owed.changes = History::load(log, ledger.clone())?.in_effect_since(log, settled)?.changes;
        Ok(owed)
    }
}
