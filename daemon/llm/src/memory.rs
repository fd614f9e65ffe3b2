//! What a daemon has learnt about each model from its server. It is never stored.

use std::{
    collections::HashSet,
    sync::Arc,
    time::{Duration, Instant},
};

use indexmap::IndexMap;
use parking_lot::Mutex;

use crate::lessons::Lessons;

const MAX_MODELS: usize = 256;
/// An account may be topped up, or move to another plan.
const ALLOWANCE_HOLDS: Duration = Duration::from_mins(15);
/// For a server that has nothing to tell, or is far away.
const SURVEY_HOLDS: Duration = Duration::from_mins(10);

#[derive(Default)]
pub struct Memory(Mutex<IndexMap<u64, Knowledge>>);

/// One model's part of it, at one server and with one key.
#[derive(Clone)]
pub(crate) struct ModelMemory {
    pub all: Arc<Memory>,
    pub key: u64,
}

/// In tokens.
#[derive(Clone, Copy, Default, PartialEq)]
pub(crate) struct Limits {
    pub window: Option<u64>,
    pub output: Option<u64>,
}

/// What a server says of a model when it is asked.
#[derive(Clone, Copy, Default, PartialEq)]
pub(crate) struct Served {
    pub limits: Limits,
    pub sees_images: Option<bool>,
    /// It drops the start of a prompt that is too long, and says nothing.
    pub cuts_prompts: bool,
}

#[derive(Default)]
struct Knowledge {
    lessons: Option<Arc<Lessons>>,
    served: Served,
    surveyed: Option<Instant>,
    /// Those that refusals have named.
    limits: Limits,
    allowance: Option<(Instant, Limits)>,
    told: HashSet<String>,
}

impl ModelMemory {
    pub fn lessons(&self) -> Option<Arc<Lessons>> {
        self.read(|known| known.lessons.clone())
    }

    pub fn served(&self) -> Served {
        self.read(|known| known.served)
    }

    /// The model's own, as far as the server has shown them.
    pub fn limits(&self) -> Limits {
        self.read(|known| known.served.limits.least(known.limits))
    }

    pub fn allowance(&self) -> Limits {
        self.read(|known| match known.allowance {
            Some((since, limits)) if since.elapsed() < ALLOWANCE_HOLDS => limits,
            _ => Limits::default(),
        })
    }

    pub fn is_surveyed(&self) -> bool {
        self.read(|known| known.surveyed.is_some_and(|at| at.elapsed() < SURVEY_HOLDS))
    }

    pub fn note_lessons(&self, lessons: &Lessons) {
        let mut lasting = lessons.clone();
        lasting.ceiling = None;
        self.write(|known| known.lessons = Some(Arc::new(lasting)));
    }

    /// A server that tells another story has been set up anew, so what it refused no longer holds.
    pub fn note_served(&self, served: Served) {
        self.write(|known| {
            if known.surveyed.is_some() && known.served != served {
                *known = Knowledge::default();
            }
            known.served = served;
            known.surveyed = Some(Instant::now());
        });
    }

    pub fn note_limits(&self, limits: Limits) {
        self.write(|known| known.limits = known.limits.least(limits));
    }

    pub fn note_allowance(&self, limits: Limits) {
        let limits = self.allowance().least(limits);
        self.write(|known| known.allowance = Some((Instant::now(), limits)));
    }

    /// True the first time that it is given this news.
    pub fn is_news(&self, news: &str) -> bool {
        self.write(|known| known.told.insert(news.into()))
    }

    fn read<T: Default>(&self, look: impl FnOnce(&Knowledge) -> T) -> T {
        self.all.0.lock().get(&self.key).map(look).unwrap_or_default()
    }

    fn write<T>(&self, change: impl FnOnce(&mut Knowledge) -> T) -> T {
        let mut all = self.all.0.lock();
        if all.len() == MAX_MODELS && !all.contains_key(&self.key) {
            all.shift_remove_index(0);
        }
        change(all.entry(self.key).or_default())
    }
}

impl Limits {
    fn least(self, other: Self) -> Self {
        Self {
            window: least([self.window, other.window]),
            output: least([self.output, other.output]),
        }
    }
}

pub(crate) fn least<const N: usize>(limits: [Option<u64>; N]) -> Option<u64> {
    limits.into_iter().flatten().min()
}
