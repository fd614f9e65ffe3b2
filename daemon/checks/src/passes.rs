//! The checks that have passed in a run, be it as ours or as a command of the model's.

use std::{
    collections::HashMap,
    path::{Path, PathBuf},
};

use agentd_platform::resolve;
use agentd_workspace::{Ledger, Mark};

use crate::{languages::FileKind, planned::Planned, work::sources};

/// They change what a passing check prints, or how far a failing one goes.
const IDLE_WORDS: [&str; 9] =
    ["CI=true", "run", "2>&1", "-q", "--quiet", "-v", "--silent", "--no-fail-fast", "--tb=short"];

/// A command and its folder, spelt in one way.
#[derive(Clone, PartialEq, Eq, Hash)]
pub struct Invocation(PathBuf, Vec<String>);

/// With the moment at which each began.
#[derive(Clone, Default)]
pub struct Passes(HashMap<Invocation, Mark>);

impl Invocation {
    pub fn of(planned: &Planned) -> Self {
        Self::new(&planned.check.folder, &planned.line)
    }

    fn new(folder: &Path, line: &str) -> Self {
        let words = line.split_whitespace().filter(|word| !IDLE_WORDS.contains(word));
        Self(folder.into(), words.map(Into::into).collect())
    }

    /// What has passed if a line of the model's has: all of it, and any of these checks that it runs
    /// one after another. Any other command among them could change what they say.
    pub fn all_in(line: &str, cwd: &Path, checks: &[Self]) -> Vec<Self> {
        let whole = Self::new(cwd, line);
        if checks.contains(&whole) {
            return vec![whole];
        }
        let mut folder = cwd.to_owned();
        let mut found = Vec::new();
        for part in line.split("&&").map(str::trim) {
            match part.strip_prefix("cd ") {
                Some(way) => folder = resolve(&folder.join(way.trim().trim_matches(['"', '\'']))),
                None => found.push(Self::new(&folder, part)),
            }
        }
        if found.iter().all(|it| checks.contains(it)) { found } else { Vec::new() }
    }
}

impl Passes {
    pub fn add(&mut self, invocation: Invocation, began: Mark) {
        self.0.insert(invocation, began);
    }

    pub fn forget(&mut self, invocation: &Invocation) {
        self.0.remove(invocation);
    }

    /// Whether the check has passed, and nobody has changed a file that it may depend on since. It blocks.
    pub fn holds(&self, planned: &Planned, ledger: &Ledger, ours: &[PathBuf]) -> bool {
        let check = &planned.check;
        let Some(&began) = self.0.get(&Invocation::of(planned)) else { return false };
        let Ok(Some(changed)) = ledger.changed_since(began) else { return false };
        let is_unrelated = |file: &PathBuf| match (FileKind::of(file), check.language) {
            (FileKind::Of(its), Some(own)) => its != own && !file.starts_with(&check.folder),
            _ => false,
        };
        let files = changed.into_iter().filter(|path| !path.is_dir());
        sources(files.collect(), ledger, ours).iter().all(is_unrelated)
    }
}
