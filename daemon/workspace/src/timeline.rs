//! When each of the project's paths was last found changed.

use std::{
    collections::HashMap,
    path::{Path, PathBuf},
    time::Instant,
};

/// With more changed paths than this, the timeline starts anew.
const MAX_PATHS: usize = 10_000;

pub(crate) struct Timeline {
    /// Nothing is known of the time before.
    start: Instant,
    changed: HashMap<PathBuf, Instant>,
}

impl Timeline {
    /// `None` if it does not reach that far back.
    pub fn since(&self, moment: Instant) -> Option<impl Iterator<Item = &PathBuf>> {
        let later = self.changed.iter().filter(move |(_, when)| **when >= moment);
        (self.start <= moment).then(|| later.map(|(path, _)| path))
    }

    pub fn note(&mut self, paths: Vec<&Path>) {
        if self.changed.len() + paths.len() > MAX_PATHS {
            *self = Self::default();
            return;
        }
        let now = Instant::now();
        self.changed.extend(paths.into_iter().map(|path| (path.into(), now)));
    }
}

impl Default for Timeline {
    fn default() -> Self {
        Self { start: Instant::now(), changed: HashMap::new() }
    }
}
