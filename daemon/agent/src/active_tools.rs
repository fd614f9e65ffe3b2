//! The names of a run's active tools, which may change between any two calls.

use std::sync::Arc;

use parking_lot::Mutex;

/// The session, the hook that offers the tools and a run's subagents all hold clones of one.
#[derive(Clone, Default)]
pub struct ActiveTools {
    names: Arc<Mutex<Names>>,
    parent: Option<Arc<ParentsTools>>,
}

#[derive(Default)]
struct Names {
    given: Vec<String>,
    /// Those that the model has switched on since.
    enabled: Vec<String>,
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
        let names = self.names.lock();
        let is_given = names.given.iter().any(|given| given == name);
        let is_enabled = names.enabled.iter().any(|enabled| enabled == name);
        drop(names);
        let Some(parent) = &self.parent else { return is_given || is_enabled };
        if is_given {
            return !parent.has_lost(name);
        }
        // Once the user has taken anything away, what a subagent enables is no way round that.
        is_enabled && (parent.now.has(name) || !parent.has_lost_any())
    }

    pub fn names(&self) -> Vec<String> {
        let names = self.names.lock();
        let mut all = [&names.given[..], &names.enabled].concat();
        drop(names);
        all.retain(|name| self.has(name));
        all
    }

    pub fn set(&self, given: Vec<String>) {
        *self.names.lock() = Names { given, enabled: Vec::new() };
    }

    pub fn enabled(&self) -> Vec<String> {
        self.names.lock().enabled.clone()
    }

    pub fn enable(&self, names: Vec<String>) {
        self.names.lock().enabled.extend(names);
    }
}

impl ParentsTools {
    fn has_lost(&self, name: &str) -> bool {
        let had_it = self.at_start.iter().any(|active| active == name);
        had_it && !self.now.has(name)
            || self.now.parent.as_ref().is_some_and(|above| above.has_lost(name))
    }

    fn has_lost_any(&self) -> bool {
        self.at_start.iter().any(|name| !self.now.has(name))
            || self.now.parent.as_ref().is_some_and(|above| above.has_lost_any())
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn names(listed: &str) -> Vec<String> {
        listed.split(' ').map(Into::into).collect()
    }

    #[test]
    fn subagents_at_any_depth_lose_what_the_root_loses_and_what_they_have_enabled() {
        let root = ActiveTools::default();
        root.set(names("read bash git"));
        let child = root.for_subagent();
        child.set(names("read write"));
        child.enable(names("background git"));
        let grandchild = child.for_subagent();
        grandchild.set(names("read bash background"));
        assert_eq!(child.names(), names("read write background git"));
        assert_eq!(grandchild.names(), names("read bash background"));

        root.set(names("read git"));
        assert_eq!(child.names(), names("read write git"));
        assert_eq!(grandchild.names(), names("read"));
    }
}
