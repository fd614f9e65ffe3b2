//! The methods that show how a session has changed files. They work on any session file, whoever
//! has it open.

use std::{path::Path, sync::Arc};

use agentd_harness::ledger::point_of;
use agentd_protocol::*;

use super::{Connection, Reply};
use crate::assemble::Basis;

impl Connection {
    pub(super) async fn changes(self: Arc<Self>, params: ChangesParams) -> Reply<Changes> {
        self.with_basis(params.selector, move |log, basis| {
            let mut changes =
                basis.history(log)?.report(log, params.last_run, is_secret(&basis))?;
            basis.secrets(None)?.mask(&mut changes.patch);
            Ok(changes)
        })
        .await
    }

    pub(super) async fn diff(self: Arc<Self>, params: DiffParams) -> Reply<Diff> {
        self.with_basis(params.selector, move |log, basis| {
            let from = log.find(&params.from)?;
            let to = params.to.map(|to| log.find(&to)).transpose()?;
            let to_id = to.as_ref().map(|to| &*to.id);
            let mut patch = basis.history(log)?.compare(log, &from.id, to_id, is_secret(&basis))?;
            basis.secrets(None)?.mask(&mut patch.text);
            Ok(Diff {
                from: point_of(log, &from)?,
                to: to.map(|to| point_of(log, &to)).transpose()?,
                patch: patch.text,
                truncated: patch.is_cut,
            })
        })
        .await
    }

    pub(super) async fn replaced(self: Arc<Self>, selector: Selector) -> Reply<Restores> {
        self.with_basis(selector, |log, basis| {
            Ok(Restores { restores: basis.history(log)?.restores()? })
        })
        .await
    }
}

/// A patch may end up in a CI log, or be piped to a model.
pub(super) fn is_secret(basis: &Basis) -> impl Fn(&Path) -> bool {
    let places = basis.places();
    move |path| places.is_secret(path)
}
