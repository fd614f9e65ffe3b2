//! The work of a session's earlier runs that has not passed its checks.
//!
//! A run that has used a tool ends by storing its receipt. Whatever the ledger has after the last
//! receipt that settles is still to be judged, by the checks from before it.

use std::{collections::BTreeSet, path::PathBuf, sync::Arc};

use agentd_agent::Log;
use agentd_protocol::{CheckResult, CheckRun, Error, Receipt, Verification};
use agentd_workspace::{Change, Ledger};
use serde::{Deserialize, Serialize};

use crate::ledger::{History, Record};

/// How many receipts are looked back on. What is older counts as settled.
const MAX_RECEIPTS: usize = 100;

#[derive(Clone, Default, Serialize, Deserialize)]
#[serde(rename_all = "camelCase", default)]
pub(super) struct Owed {
    pub changes: Vec<Change>,
    /// The real paths that the session's own entries name, as the ledger may not have been kept.
    pub paths: BTreeSet<PathBuf>,
    /// It was never checked, by a limit, an error or a crash. Otherwise it has failed, the user knows,
    /// and it is checked again only together with new work.
    pub is_due: bool,
    /// The changes that came after the last receipt.
    #[serde(skip)]
    pub unreported: Vec<Change>,
}

impl Owed {
    /// `last_result` is the entry of the latest tool result. It blocks.
    pub fn find(log: &Log, ledger: &Arc<Ledger>, last_result: &str) -> Result<Self, Error> {
        let number_of = |id: &str| log.number_of(id).unwrap_or_default();
        let mut owed = Self::default();
        let mut settled = 0;
        if let Some(entry) = log.customs_on_branch(Verification::TYPE).next().transpose()? {
            let data = entry.custom_data(Verification::TYPE).cloned().unwrap_or_default();
            // That may have been `/verify`, by which the user accepts the checks as they are.
            if Verification::of(&entry).is_some_and(|it| it.result == CheckResult::Passed) {
                settled = number_of(&entry.id);
            }
            // Version 0.1 stored no receipt, and named the folders here.
            owed.paths.extend(Vec::<PathBuf>::deserialize(&data["unchecked"]).unwrap_or_default());
        }
        let mut latest = None;
        let mut is_failing = false;
        for (age, entry) in log.customs_on_branch(Receipt::TYPE).enumerate() {
            let entry = entry?;
            let number = number_of(&entry.id);
            let Some(receipt) = Receipt::of(&entry).filter(|_| number > settled) else { break };
            if latest.is_none() {
                latest = Some(number);
                owed = Self { is_due: receipt.check_owed, ..Self::default() };
            }
            let is_open =
                receipt.check_owed || receipt.checks.iter().any(CheckRun::may_be_the_runs_failure);
            let says_nothing = receipt.file_count == 0 && receipt.checks.is_empty();
            if !is_open && !says_nothing || age == MAX_RECEIPTS {
                settled = number;
                break;
            }
            is_failing |= is_open;
            owed.paths.extend(receipt.files.iter().map(|it| ledger.project().root.join(&it.path)));
        }
        let ended = latest.unwrap_or(settled);
        let may_have_crashed = number_of(last_result) > ended;
        if !is_failing && !may_have_crashed {
            return Ok(Self::default());
        }
        let history = History::load(log, ledger.clone())?;
        owed.changes = history.in_effect_since(log, settled)?.changes;
        let latest_changes = history.in_effect_since(log, ended)?.changes;
        owed.is_due |= latest.is_none() || !latest_changes.is_empty();
        if may_have_crashed {
            owed.unreported = latest_changes;
        }
        Ok(owed)
    }
}
