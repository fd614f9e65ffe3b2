//! The names of a run's active tools, which may change between any two calls.

use std::sync::Arc;

use parking_lot::Mutex;

/// The session, the hook that offers the tools and a run's subagents all hold clones of one.
#[derive(Clone, Default)]
pub struct ActiveTools {
    names: Arc<Mutex<Vec<String>>>,
    parent: Option<Arc<ParentsTools>>,
}

struct ParentsTools {
    now: ActiveTools,
    at_start: Vec<String>,
}

impl ActiveTools {
    /// For a subagent, which loses whatever is taken from this run from now on.
    pub fn for_subagent(&self) -> Self {
        let parent = ParentsTools { now: self.clone(), at_start: self.names() };
        Self { names: Arc::default(), parent: Some(Arc::new(parent)) }
    }

    /// An empty set of the same run, to try a choice on.
    pub fn blank(&self) -> Self {
        Self { names: Arc::default(), parent: self.parent.clone() }
    }

    pub fn has(&self, name: &str) -> bool {
        self.names.lock().iter().any(|active| active == name) && !self.was_taken_above(name)
    }

    pub fn names(&self) -> Vec<String> {
        self.names.lock().clone()
    }

    pub fn set(&self, names: Vec<String>) {
        *self.names.lock() = names;
    }

    pub fn add(&self, names: Vec<String>) {
        self.names.lock().extend(names);
    }

    fn was_taken_above(&self, name: &str) -> bool {
        let Some(parent) = &self.parent else { return false };
        let had_it = parent.at_start.iter().any(|active| active == name);
        had_it && !parent.now.has(name) || parent.now.was_taken_above(name)
    }
}
