//! A connection's part in a restart of the daemon: the frames that it has read and not yet served.

use std::{
    collections::{BTreeMap, HashMap, VecDeque},
    io,
    sync::{Arc, OnceLock},
};

use bytes::Bytes;
use futures_util::{Stream, stream};
use parking_lot::Mutex;
use serde::{Deserialize, Serialize};

use super::{envelope::Incoming, lines::Frame};
use crate::{standstill::Work, text::clip};

const MAX_METHOD_BYTES: usize = 60;

/// What becomes of a message that comes while the daemon stands still.
#[derive(Clone, Copy)]
pub enum AtStandstill {
    /// The next process serves it.
    Waits,
    /// It is served at once, as an extension's last words are.
    GoesOn,
}

/// What a connection has still to do when its daemon is replaced.
#[derive(Default, Serialize, Deserialize)]
#[serde(rename_all = "camelCase", default)]
pub struct Remainder {
    /// In the order in which they came.
    pub(super) unserved: Vec<String>,
    pub(super) unsent: Vec<Arc<str>>,
    pub(super) last_id: u64,
    /// The ids of our open requests, by their subjects.
    pub(super) asked: HashMap<String, u64>,
}

#[derive(Default)]
pub(super) struct Unserved {
    manner: OnceLock<AtStandstill>,
    /// By their order.
    in_hand: Mutex<BTreeMap<u64, Bytes>>,
    /// From before a restart. They come ahead of all that is read now.
    inherited: Mutex<VecDeque<String>>,
}

/// A frame that is being served.
pub(super) struct InHand {
    of: Arc<Unserved>,
    number: u64,
    work: Work,
}

impl Unserved {
    pub fn heed_restarts(&self, manner: AtStandstill) {
        self.manner.get_or_init(|| manner);
    }

    /// `None` at an end that heeds no restart.
    pub async fn begin(
        self: &Arc<Self>,
        frame: &Bytes,
        messages: &[Incoming<'_>],
    ) -> Option<Arc<InHand>> {
        let manner = self.manner.get()?;
        let number = {
            let mut in_hand = self.in_hand.lock();
            let number = in_hand.last_key_value().map_or(0, |(last, _)| last + 1);
            in_hand.insert(number, frame.clone());
            number
        };
        let what = match messages {
            [Incoming::Request { method, .. }] => {
                format!("a call of {}", clip(method, MAX_METHOD_BYTES))
            }
            _ => "a frontend's calls".into(),
        };
        let work = match manner {
            AtStandstill::Waits => Work::admit(&what).await,
            AtStandstill::GoesOn => Work::begin(&what),
        };
        Some(Arc::new(InHand { of: self.clone(), number, work }))
    }

    /// Each has been read as JSON, so it is text.
    pub fn all(&self) -> Vec<String> {
        let in_hand = self.in_hand.lock();
        let in_hand = in_hand.values().map(|frame| String::from_utf8_lossy(frame).into_owned());
        in_hand.chain(self.inherited.lock().clone()).collect()
    }

    pub fn inherit(&self, frames: Vec<String>) {
        *self.inherited.lock() = frames.into();
    }

    pub fn inherited(&self) -> impl Stream<Item = io::Result<Frame>> {
        let frames = std::iter::from_fn(|| self.inherited.lock().pop_front());
        stream::iter(frames.map(|frame| Ok(Frame::Message(frame.into()))))
    }
}

impl InHand {
    pub async fn scope(in_hand: Option<Arc<Self>>, serving: impl Future<Output = ()>) {
        match &in_hand {
            Some(frame) => frame.work.clone().scope(serving).await,
            None => serving.await,
        }
    }
}

/// This comes before its work ends, so a standstill never finds a frame that has been served.
impl Drop for InHand {
    fn drop(&mut self) {
        self.of.in_hand.lock().remove(&self.number);
    }
}
