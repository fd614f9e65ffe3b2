//! The inbox: who waits for the user, who has failed, and whose finished work they have not seen.
//!
//! A failure to write it is logged and stops nothing, as the sessions' own files have the work.

mod store;

use std::{
    cmp::Reverse,
    collections::HashMap,
    ffi::OsString,
    path::{Path, PathBuf},
    sync::Arc,
};

use agentd_protocol::{method::InboxChanged, peer::Peer, text::clip, *};
use agentd_runtime::Feed;
use agentd_session::Log;
use agentd_worktrees::Worktrees;
use parking_lot::Mutex;

pub use self::store::RunMark;
use self::store::{End, InboxStore, Stored};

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

#[derive(Default)]
struct Watchers {
    peers: Vec<Peer>,
    /// What they were last told of each session that has an item.
    told: HashMap<String, InboxItem>,
}

impl Inbox {
    pub fn new(home: &Path, feed: Arc<Feed>) -> Self {
        Self {
            store: InboxStore { folder: home.join("inbox") },
            worktrees: Worktrees::new(home),
            feed,
            watchers: Mutex::default(),
        }
    }

    /// With a `watcher`, it is also sent every change after this list.
    pub fn items(&self, watcher: Option<&Peer>) -> Vec<InboxItem> {
        let mut watchers = self.watchers.lock();
        let mut keys = self.store.keys();
        let mut live = self.feed.sessions(None);
        live.retain(|session| session.status == Status::Blocked);
        let mut items = Vec::new();
        for session in live {
            let key = InboxStore::key_of(&session.session_id);
            keys.remove(&key);
            items.extend(self.item(&key, Some(&session.session_id)));
        }
        items.extend(keys.iter().filter_map(|key| self.item(key, None)));
        items.sort_by_key(|item| (item.reason, Reverse(item.updated)));
        items.truncate(MAX_ITEMS);
        if let Some(new) = watcher {
            watchers.peers.retain(|known| !known.is(new));
            watchers.peers.push(new.clone());
            watchers.told.extend(items.iter().map(|item| (item.session_id.clone(), item.clone())));
        }
        items
    }

    pub fn unwatch(&self, watcher: &Peer) {
        let mut watchers = self.watchers.lock();
        watchers.peers.retain(|known| !known.is(watcher));
        if watchers.peers.is_empty() {
            watchers.told.clear();
        }
    }

    /// How the session's last run ended, unless one is going on.
    pub fn outcome(&self, session_id: &str) -> Option<Outcome> {
        let (stored, is_running) = self.store.read(&InboxStore::key_of(session_id));
        if is_running { None } else { Some(stored?.end?.outcome) }
    }

    pub fn run_begins(&self, session_id: &str, file: &Path) -> Option<RunMark> {
        let marked = self.store.mark_run(session_id, file);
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

    /// The work stays in the inbox as one that has failed, until it lands or is looked at.
    pub fn landing_failed(&self, session_id: &str, why: &str) {
        self.change(session_id, None, |stored| {
            let end = stored.end.get_or_insert_default();
            end.outcome = Outcome::Unverified;
            end.verified = false;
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
        self.watchers.try_lock().is_none_or(|watchers| !watchers.peers.is_empty())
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
        if watchers.peers.is_empty() {
            return;
        }
        let item = self.item(&InboxStore::key_of(session_id), Some(session_id));
        let earlier = match &item {
            Some(item) => watchers.told.insert(session_id.into(), item.clone()),
            None => watchers.told.remove(session_id),
        };
        if earlier != item {
            let change = InboxChange { session_id: session_id.into(), item };
            for peer in &watchers.peers {
                peer.notify::<InboxChanged>(&change);
            }
        }
    }

    fn item(&self, key: &OsString, session_id: Option<&str>) -> Option<InboxItem> {
        let (stored, is_running) = self.store.read(key);
        let mut stored = stored.unwrap_or_default();
        let live = self.feed.session(session_id.unwrap_or(&stored.session_id));
        // A subagent's dialog is open in the session above it too.
        let live = live.filter(|session| session.parent_id.is_none());
        let status = live.as_ref().map_or(Status::Idle, |session| session.status);
        let end = if is_running { None } else { stored.end.take() };
        let new_end = if stored.has_new_end { end.as_ref() } else { None };
        let reason = match new_end {
            _ if status == Status::Blocked => InboxReason::Blocked,
            Some(end) if end.was_interrupted => InboxReason::Interrupted,
            Some(end) if end.outcome != Outcome::Done => InboxReason::Failed,
            _ if stored.has_new_conflict => InboxReason::Conflict,
            Some(_) => InboxReason::Finished,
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
            waiting_for: live.and_then(|session| session.waiting_for),
            verified,
            text,
            error,
            receipt,
            conflicts: stored.conflicts,
        })
    }
}
