//! The work that a run answers for: its own changes, its subagents', and what earlier runs left unchecked or failing.

use std::{collections::BTreeMap, path::PathBuf, sync::Arc};

use agentd_agent::{Carried, Run};
use agentd_checks::{Files, Work, sources};
use agentd_platform::blocking;
use agentd_protocol::{Error, Message};
use parking_lot::Mutex;

use super::{checker::Checker, owed::Owed};

pub(super) struct RunWork {
    checker: Arc<Checker>,
    owed: Mutex<Owed>,
    /// `None` for a manifest that was not there.
    read_early: Mutex<BTreeMap<PathBuf, Option<String>>>,
}

impl RunWork {
    pub fn new(checker: Arc<Checker>) -> Self {
        Self { checker, owed: Mutex::default(), read_early: Mutex::default() }
    }

    pub async fn take_over_debts(&self, run: &Run) -> Result<(), Error> {
        let context = run.host.context().await?;
        let last =
            context.messages.iter().rfind(|it| matches!(*it.message, Message::ToolResult(_)));
        let Some(last_result) = last.map(|placed| placed.entry_id.clone()) else { return Ok(()) };
        drop(context);
        let log = run.host.log().await?;
        let ledger = self.checker.ledger.clone();
        // The recorder tells the user of a ledger that fails.
        let owed = blocking(move || Owed::find(&log, &ledger, &last_result)).await;
        let mut owed = owed.unwrap_or_default();
        self.checker.changed.set_unreported(std::mem::take(&mut owed.unreported));
        *self.owed.lock() = owed;
        Ok(())
    }

    pub fn carry(&self, state: &mut Carried) {
        state.put("owedWork", &*self.owed.lock());
        state.put("manifests", &*self.read_early.lock());
    }

    pub fn resume(&self, state: &Carried) -> Result<(), Error> {
        *self.owed.lock() = state.get("owedWork")?;
        *self.read_early.lock() = state.get("manifests")?;
        Ok(())
    }

    /// Before a call that may change files: keeps each `package.json` above them and above the session's
    /// folder as it is now, since the ledger may keep no content.
    pub async fn read_manifests(&self, files: &[PathBuf]) {
        let places = &self.checker.places;
        let above = files.iter().chain([&places.cwd]).flat_map(|path| path.ancestors());
        let within = above.filter(|folder| folder.starts_with(&places.project));
        let mut unread: Vec<_> = within.map(|folder| folder.join("package.json")).collect();
        unread.retain(|manifest| !self.read_early.lock().contains_key(manifest));
        if unread.is_empty() {
            return;
        }
        let read =
            move || Ok(Vec::from_iter(unread.into_iter().map(|it| (Files::Now.text(&it), it))));
        for (text, manifest) in blocking(read).await.unwrap_or_default() {
            self.read_early.lock().entry(manifest).or_insert(text);
        }
    }

    pub async fn now(&self) -> Result<Arc<Work>, Error> {
        let Owed { mut changes, mut paths, is_due, .. } = self.owed.lock().clone();
        let own = self.checker.changed.all();
        let is_partial = self.checker.changed.blind_calls() > 0;
        if own.is_empty() && !is_partial && (!is_due || changes.is_empty() && paths.is_empty()) {
            return Ok(Arc::new(Work::none(self.checker.ledger.clone())));
        }
        let read_early = self.read_early.lock().clone().into_iter();
        let read_early = read_early.filter_map(|(path, text)| Some((path, text?))).collect();
        let checker = self.checker.clone();
        blocking(move || {
            let Checker { ledger, places, .. } = &*checker;
            let has_earlier = !changes.is_empty() || !paths.is_empty();
            if has_earlier
                && !is_due
                && !is_partial
                && Work::of(ledger.clone(), own.clone(), &places.ours).is_empty()
            {
                return Ok(Arc::new(Work::none(ledger.clone())));
            }
            changes.extend(own);
            for change in &changes {
                paths.remove(&ledger.project().root.join(&change.path));
            }
            let root = paths.take(&ledger.project().root);
            let mut more = sources(paths, ledger, &places.ours);
            more.extend(root);
            if is_partial && !checker.commands().is_empty() {
                more.insert(places.cwd.clone());
            }
            Ok(Arc::new(Work {
                more,
                read_early,
                ..Work::of(ledger.clone(), changes, &places.ours)
            }))
        })
        .await
    }
}
