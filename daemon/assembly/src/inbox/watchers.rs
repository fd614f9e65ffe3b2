//! The connections that watch the inbox, and what they have been told. It reads no file.

use std::collections::HashMap;

use agentd_protocol::{InboxChange, InboxItem, InboxReason, method::InboxChanged, peer::Peer};

#[derive(Default)]
pub struct Watchers {
    /// Each with whether it has asked for `all`.
    peers: Vec<(Peer, bool)>,
    /// The last word on each session that has an item, as with `all`.
    told: HashMap<String, InboxItem>,
}

impl Watchers {
    pub fn is_empty(&self) -> bool {
        self.peers.is_empty()
    }

    /// `items` are as of now. The others hear of any that have changed unnoticed, as in another daemon.
    pub fn add(&mut self, peer: &Peer, wants_all: bool, items: &[InboxItem]) {
        self.remove(peer);
        for item in items {
            self.tell(&item.session_id, Some(item.clone()));
        }
        self.peers.push((peer.clone(), wants_all));
    }

    pub fn remove(&mut self, peer: &Peer) {
        self.peers.retain(|(known, _)| !known.is(peer));
        if self.peers.is_empty() {
            self.told.clear();
        }
    }

    pub fn last_told(&self, session_id: &str) -> Option<&InboxItem> {
        self.told.get(session_id)
    }

    /// Only those for whom something changes are told.
    pub fn tell(&mut self, session_id: &str, item: Option<InboxItem>) {
        let earlier = match &item {
            Some(item) => self.told.insert(session_id.into(), item.clone()),
            None => self.told.remove(session_id),
        };
        for (peer, wants_all) in &self.peers {
            let view = |item: &Option<InboxItem>| as_wanted(item.as_ref()?, *wants_all);
            let item = view(&item);
            if item != view(&earlier) {
                peer.notify::<InboxChanged>(&InboxChange { session_id: session_id.into(), item });
            }
        }
    }
}

/// Without `all`, the inbox has only what needs the user, and does not change with each call.
pub fn as_wanted(item: &InboxItem, wants_all: bool) -> Option<InboxItem> {
    if wants_all {
        return Some(item.clone());
    }
    if matches!(item.reason, InboxReason::Unlanded | InboxReason::Working) {
        return None;
    }
    Some(InboxItem { doing: None, checklist: None, ..item.clone() })
}
