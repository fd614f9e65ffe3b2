//! Which of the project's files have changed since a moment, whoever changed them.

use std::{path::PathBuf, time::Instant};

use crate::{Ledger, Result, ledger::Books};

/// A moment at which the ledger knew all of the project's files.
#[derive(Clone, Copy)]
pub struct Mark(Instant);

impl Ledger {
    /// `None` if the project cannot be followed.
    pub fn mark(&self) -> Result<Option<Mark>> {
        self.write(|Books { store, watch }| {
            let blindness = watch.look(store, &self.options)?;
            Ok(blindness.is_none().then(|| Mark(Instant::now())))
        })
    }

    /// As real paths. `None` if the ledger has lost sight of the project meanwhile.
    pub fn changed_since(&self, Mark(moment): Mark) -> Result<Option<Vec<PathBuf>>> {
        self.write(|Books { store, watch }| {
            if watch.look(store, &self.options)?.is_some() {
                return Ok(None);
            }
            let root = &self.project().root;
            Ok(watch.timeline.since(moment).map(|paths| paths.map(|it| root.join(it)).collect()))
        })
    }
}
