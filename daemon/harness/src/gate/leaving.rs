//! What it takes for a command line to leave the sandbox. A line leaves as a whole, so each of its
//! commands needs leave, but for those that can do no harm.

use agentd_shell::{Nature, Step};

use super::grants::{Grant, OUTSIDE};

/// They only pass on what they are given, as long as they name no file.
const FILTERS: [&str; 13] = [
    "head", "tail", "wc", "sort", "uniq", "cut", "tr", "cat", "jq", "echo", "printf", "true",
    "sleep",
];

#[derive(Clone)]
pub(super) struct Leaving {
    pub line: String,
    /// The command that is known to be of no use inside, if there is one.
    pub needed_by: Option<String>,
    /// All of them have to be granted. There are none if the user's rules let it leave.
    pub grants: Vec<Grant>,
    is_permitted: bool,
    /// No rule and no prefix speaks for it, and only that very line can have leave.
    is_whole: bool,
}

impl Leaving {
    pub fn new(line: &str) -> Self {
        Self {
            line: line.into(),
            needed_by: None,
            grants: Vec::new(),
            is_permitted: false,
            is_whole: false,
        }
    }

    /// `grant` names the command. With `is_permitted`, a rule of the user's allows it.
    pub fn add(&mut self, step: &Step, grant: Grant, is_permitted: bool) {
        if is_permitted && step.needs_outside {
            self.is_permitted = true;
        } else if !is_harmless(step) {
            self.grants.push(Grant { tool: OUTSIDE.into(), ..grant });
        }
    }

    /// For a line that may do more than its commands' words say.
    pub fn keep_whole(&mut self) {
        self.is_whole = true;
    }

    /// For a line that names a file which the sandbox withholds.
    pub fn need_for_file(&mut self) {
        self.is_whole = true;
        self.needed_by.get_or_insert_with(|| self.line.clone());
    }

    pub fn finish(mut self) -> Self {
        if self.is_whole || self.grants.is_empty() && !self.is_permitted {
            self.grants = vec![Grant::exact(OUTSIDE, &self.line)];
        }
        self
    }
}

fn is_harmless(step: &Step) -> bool {
    let program = step.words.first().and_then(|name| name.known()).unwrap_or_default();
    let is_known = step.words.iter().all(|word| word.known().is_some());
    let only_looks = FILTERS.contains(&program) && is_known && step.touches.is_empty();
    let is_mild = step.words.is_empty()
        || step.nature == Nature::Transparent
        || step.nature == Nature::Reads && only_looks;
    is_mild && step.risks.is_empty() && step.doubt.is_none()
}
