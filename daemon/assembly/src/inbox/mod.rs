//! The inbox: who waits for the user, who has failed, and whose finished work they have not seen.
//!
//! A failure to write it is logged and stops nothing, as the sessions' own files have the work.

mod store;
mod watchers;

use std::{
    cmp::Reverse,
    ffi::OsString,
    path::{Path, PathBuf},
    sync::Arc,
};

use agentd_protocol::{peer::Peer, text::clip, *};
use agentd_runtime::{Feed, Glance};
use agentd_session::Log;
use agentd_worktrees::Worktrees;
use parking_lot::Mutex;

pub use self::store::RunMark;
use self::{
    store::{End, InboxStore, Stored},
    watchers::{Watchers, as_wanted},
};

const MAX_ITEMS: usize = 500;
const MAX_TEXT_BYTES: usize = 2000;
const MAX_NAME_BYTES: usize = 120;

/// Its methods read or write files, so they belong on a blocking thread.
pub struct Inbox {
    store: InboxStore,
    worktrees: Worktrees,
    feed: Arc<Feed>,
    /// Whoever changes or reads the files holds this, so that watchers hear of changes in order.
    watchers: Mutex<Watchers>,
}

impl Inbox {
    pub fn new(home: &Path, feed: Arc<Feed>) -> Arc<Self> {
        let inbox = Arc::new(Self {
            store: InboxStore { folder: home.join("inbox") },
            worktrees: Worktrees::new(home),
            feed,
            watchers: Mutex::default(),
        });
        let weak = Arc::downgrade(&inbox);
        inbox.feed.on_glance(move |session_id| {
            if let Some(inbox) = weak.upgrade()
                && inbox.may_be_watched()
            {
                let session_id = session_id.to_owned();
                tokio::task::spawn_blocking(move || inbox.refresh_glance(&session_id));
            }
        });
        inbox
    }

    /// With a `watcher`, it is also sent every change after this list.
    pub fn items(&self, wants_all: bool, watcher: Option<&Peer>) -> Vec<InboxItem> {
        let mut watchers = self.watchers.lock();
        let mut keys = self.store.keys();
        let mut items = Vec::new();
        for session in self.feed.working() {
            let key = InboxStore::key_of(&session.session_id);
            keys.remove(&key);
            items.extend(self.item(&key, Some(&session.session_id)));
        }
        items.extend(keys.iter().filter_map(|key| self.item(key, None)));
        items.sort_by_key(|item| (item.reason, Reverse(item.updated)));
        items.truncate(MAX_ITEMS);
        if let Some(peer) = watcher {
            watchers.add(peer, wants_all, &items);
        }
        items.iter().filter_map(|item| as_wanted(item, wants_all)).collect()
    }

    pub fn unwatch(&self, watcher: &Peer) {
        self.watchers.lock().remove(watcher);
    }

    /// Whether a crash cut the session's last run short.
    pub fn was_interrupted(&self, session_id: &str) -> bool {
        let (stored, is_running) = self.store.read(&InboxStore::key_of(session_id));
        !is_running && stored.and_then(|stored| stored.end).is_some_and(|end| end.was_interrupted)
    }

    pub fn is_unlanded(&self, worktree: &Path) -> bool {
        !self.unlanded_in(worktree).is_empty()
    }

    /// How the session's last run ended, unless one is going on.
    pub fn outcome(&self, session_id: &str) -> Option<Outcome> {
        let (stored, is_running) = self.store.read(&InboxStore::key_of(session_id));
        if is_running { None } else { Some(stored?.end?.outcome) }
    }

    pub fn run_begins(&self, session_id: &str, file: &Path, cwd: &Path) -> Option<RunMark> {
        let worktree = self.worktrees.around(cwd).map(|worktree| worktree.folder);
        let marked = self.store.mark_run(session_id, file, worktree);
        marked.inspect_err(|error| tracing::warn!("cannot write the inbox: {error}")).ok()
    }

    pub fn run_ended(&self, session_id: &str, file: &Path, end: &RunEnd, is_seen: bool) {
        self.change(session_id, Some(file), |stored| {
            let mut new = End {
                outcome: end.outcome,
                was_interrupted: false,
                verified: end.verified,
                text: clip(&end.text, MAX_TEXT_BYTES).into(),
                error: end.error.as_deref().map(|error| clip(error, MAX_TEXT_BYTES).into()),
                receipt: end.receipt.clone(),
            };
            // A question or a review says nothing new of work that has been checked.
            let is_aside = end.outcome == Outcome::Done
                && end.receipt.as_ref().is_none_or(|it| it.file_count == 0 && it.checks.is_empty());
            if let Some(earlier) = stored.end.take()
                && is_aside
                && (earlier.verified || earlier.outcome == Outcome::Unverified)
            {
                new = End { text: new.text, ..earlier };
            }
            stored.end = Some(new);
            stored.has_new_end = !is_seen;
            stored.updated = now_ms();
        });
    }

    /// Notes that the session has left work to land, if it has a worktree.
    pub fn has_work(&self, session_id: &str, file: Option<&Path>, cwd: &Path) {
        let Some(worktree) = self.worktrees.around(cwd) else { return };
        for earlier in self.unlanded_in(&worktree.folder) {
            if earlier != session_id {
                self.change(&earlier, None, |stored| stored.unlanded_in = None);
            }
        }
        self.change(session_id, file, |stored| {
            stored.unlanded_in = Some(worktree.folder);
            stored.is_dismissed = false;
        });
    }

    /// The checks have not seen the files as an undo or a rejection leaves them.
    pub fn files_restored(&self, session_id: &str, cwd: &Path) {
        self.change(session_id, None, |stored| {
            if let Some(end) = &mut stored.end {
                end.withdraw_verdict("none since you changed the work", Vec::new());
            }
        });
        self.has_work(session_id, None, cwd);
    }

    /// For a worktree whose work has landed.
    pub fn has_no_work(&self, worktree: &Path) {
        for session_id in self.unlanded_in(worktree) {
            self.change(&session_id, None, |stored| stored.unlanded_in = None);
        }
    }

    pub fn dismiss(&self, session_id: &str) {
        self.change(session_id, None, |stored| stored.is_dismissed = stored.unlanded_in.is_some());
    }

    /// For a worktree that the user has removed. Its work is on its branch, and can still land.
    pub fn dismiss_all_in(&self, worktree: &Path) {
        for session_id in self.unlanded_in(worktree) {
            self.dismiss(&session_id);
        }
    }

    /// The work stays in the inbox as one that has failed, until it lands or is looked at.
    pub fn landing_failed(&self, session_id: &str, why: &str, checked: Option<&Verification>) {
        let without_output = |run: &CheckRun| match run.result {
            CheckResult::NotRun => run.clone(),
            CheckResult::Passed | CheckResult::Failed => CheckRun { detail: None, ..run.clone() },
        };
        let checks = checked.iter().flat_map(|it| &it.checks).map(without_output).collect();
        self.change(session_id, None, |stored| {
            let end = stored.end.get_or_insert_default();
            end.outcome = Outcome::Unverified;
            end.withdraw_verdict("none on the work as it would land", checks);
            end.error = Some(clip(why, MAX_TEXT_BYTES).into());
            stored.has_new_end = true;
            stored.updated = now_ms();
        });
    }

    pub fn landed(&self, session_id: &str) {
        self.change(session_id, None, |stored| {
            if let Some(end) = &mut stored.end
                && end.outcome == Outcome::Unverified
            {
                *end = End::default();
            }
            stored.conflicts.clear();
            stored.has_new_conflict = false;
            stored.has_new_end = false;
        });
    }

    /// Says whether any of the files is news.
    pub fn conflict(&self, session_id: &str, new: SessionConflict) -> bool {
        let mut is_news = false;
        self.change(session_id, None, |stored| {
            let at =
                stored.conflicts.iter().take_while(|it| it.session_id != new.session_id).count();
            let known = stored.conflicts.get(at).map(|known| &known.files);
            is_news = new.files.iter().any(|file| known.is_none_or(|known| !known.contains(file)));
            match stored.conflicts.get_mut(at) {
                Some(known) => *known = new,
                None => stored.conflicts.push(new),
            }
            if is_news {
                stored.has_new_conflict = true;
                stored.updated = now_ms();
            }
        });
        is_news
    }

    /// Drops the session's conflicts other than these, from both sides.
    pub fn settle_conflicts(&self, session_id: &str, left: &[SessionConflict]) {
        let (stored, _) = self.store.read(&InboxStore::key_of(session_id));
        for SessionConflict { session_id: other, .. } in stored.unwrap_or_default().conflicts {
            if left.iter().any(|conflict| conflict.session_id == other) {
                continue;
            }
            for (one, with) in [(session_id, &*other), (&other, session_id)] {
                self.change(one, None, |stored| {
                    stored.conflicts.retain(|conflict| conflict.session_id != with);
                    stored.has_new_conflict &= !stored.conflicts.is_empty();
                });
            }
        }
    }

    pub fn see(&self, session_id: &str) {
        self.change(session_id, None, |stored| {
            stored.has_new_end = false;
            stored.has_new_conflict = false;
        });
    }

    pub fn forget(&self, session_id: &str) {
        self.settle_conflicts(session_id, &[]);
        let mut watchers = self.watchers.lock();
        self.store.forget(&InboxStore::key_of(session_id));
        self.tell(&mut watchers, session_id);
    }

    /// It does not wait.
    pub fn may_be_watched(&self) -> bool {
        self.watchers.try_lock().is_none_or(|watchers| !watchers.is_empty())
    }

    /// For when the session's status has changed.
    pub fn refresh(&self, session_id: &str) {
        self.tell(&mut self.watchers.lock(), session_id);
    }

    fn change(&self, session_id: &str, file: Option<&Path>, change: impl FnOnce(&mut Stored)) {
        let mut watchers = self.watchers.lock();
        if let Err(error) = self.store.change(session_id, file, change) {
            tracing::warn!("cannot write the inbox: {error}");
        }
        self.tell(&mut watchers, session_id);
    }

    fn tell(&self, watchers: &mut Watchers, session_id: &str) {
        if !watchers.is_empty() {
            watchers.tell(session_id, self.item(&InboxStore::key_of(session_id), Some(session_id)));
        }
    }

    /// This happens at each tool call, so it reads no file unless a dialog is involved.
    fn refresh_glance(&self, session_id: &str) {
        let mut watchers = self.watchers.lock();
        let Glance { dialogs, doing, checklist } = self.feed.glance(session_id);
        match watchers.last_told(session_id).cloned() {
            Some(item) if dialogs.is_empty() && item.dialog.is_none() => {
                watchers.tell(session_id, Some(InboxItem { doing, checklist, ..item }))
            }
            _ => self.tell(&mut watchers, session_id),
        }
    }

    /// The ids of the sessions that have left work there.
    fn unlanded_in(&self, worktree: &Path) -> Vec<String> {
        let all = self.store.keys().into_iter().filter_map(|key| self.store.read(&key).0);
        let with_work = all.filter(|stored| stored.unlanded_in.as_deref() == Some(worktree));
        with_work.map(|stored| stored.session_id).collect()
    }

    fn item(&self, key: &OsString, session_id: Option<&str>) -> Option<InboxItem> {
        let (stored, is_running) = self.store.read(key);
        let mut stored = stored.unwrap_or_default();
        let live = self.feed.session(session_id.unwrap_or(&stored.session_id));
        // A subagent's dialog is open in the session above it too.
        let live = live.filter(|session| session.parent_id.is_none());
        let glance = live.as_ref().map(|session| self.feed.glance(&session.session_id));
        let Glance { dialogs, doing, checklist } = glance.unwrap_or_default();
        let dialog = dialogs.into_iter().next();
        // The status changes a moment ahead of the dialogs, and an item must agree with itself.
        let status = match &live {
            Some(_) if dialog.is_some() => Status::Blocked,
            Some(session) => session.status.min(Status::Working),
            None => Status::Idle,
        };
        let end = if is_running { None } else { stored.end.take() };
        let new_end = if stored.has_new_end { end.as_ref() } else { None };
        let reason = match new_end {
            _ if status == Status::Blocked => InboxReason::Blocked,
            Some(end) if end.was_interrupted => InboxReason::Interrupted,
            Some(end) if end.outcome != Outcome::Done => InboxReason::Failed,
            _ if stored.has_new_conflict => InboxReason::Conflict,
            Some(_) => InboxReason::Finished,
            None if is_running || status == Status::Working => InboxReason::Working,
            None if stored.unlanded_in.is_some() && !stored.is_dismissed => InboxReason::Unlanded,
            None => return None,
        };
        let log = Log::peek(&stored.file).ok();
        let (session_id, cwd, name): (String, PathBuf, _) = match (&live, &log) {
            (Some(live), _) => (live.session_id.clone(), live.cwd.clone(), live.name.clone()),
            (None, Some(log)) => {
                (stored.session_id, log.header().cwd.clone(), log.name().map(Into::into))
            }
            (None, None) => {
                if !is_running && !stored.file.exists() {
                    self.store.forget(key);
                }
                return None;
            }
        };
        let name = name
            .or_else(|| log?.first_prompt().ok())
            .filter(|name| !name.trim().is_empty())
            .unwrap_or(session_id.clone());
        let name = name.split_whitespace().take(MAX_NAME_BYTES).collect::<Vec<_>>().join(" ");
        let worktree = self.worktrees.around(&cwd);
        let outcome = end.as_ref().map(|end| end.outcome);
        let End { verified, text, error, receipt, .. } = end.unwrap_or_default();
        Some(InboxItem {
            session_id,
            name: name[..name.floor_char_boundary(MAX_NAME_BYTES)].into(),
            status: if is_running { status.max(Status::Working) } else { status },
            outcome,
            reason,
            project: self.worktrees.in_origin(&cwd),
            worktree: worktree.map(|worktree| worktree.name().into()),
            updated: if stored.updated == 0 { now_ms() } else { stored.updated },
            waiting_for: dialog.as_ref().map(|dialog| dialog.question.title.clone()),
            verified,
            text,
            error,
            receipt,
            conflicts: stored.conflicts,
            cwd,
            unlanded: stored.unlanded_in.is_some(),
            dialog,
            doing,
            checklist,
        })
    }
}
