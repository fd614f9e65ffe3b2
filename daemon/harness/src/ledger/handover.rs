//! The changes of several sessions as one piece of work.

use agentd_protocol::Error;
use agentd_workspace::Change;

use super::{FileMove, History};

impl History {
    /// What is in effect of these sessions and then of this one, oldest first.
    pub fn in_effect_after(&self, earlier: &[Self]) -> Result<Vec<Change>, Error> {
        let mut changes = Vec::new();
        for history in earlier.iter().chain([self]) {
            changes.extend(history.in_effect()?.changes);
        }
        changes.sort_by_key(|change| change.order);
        Ok(changes)
    }

    /// Takes that work out of the files that `list` names. No step counts as reversed by it.
    pub fn withdraw(&self, earlier: &[Self], list: &[u8]) -> Result<FileMove, Error> {
        Ok(self.making(self.ledger.way_back(self.in_effect_after(earlier)?, list)?))
    }
}
