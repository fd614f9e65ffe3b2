//! A command of the model's that runs the very checks which would judge it. If it passes, they need
//! not run again.

use std::sync::Arc;

use agentd_agent::Output;
use agentd_checks::{Invocation, failures};
use agentd_platform::blocking;
use agentd_workspace::Mark;

use super::{
    checker::{Checker, text_of},
    earlier::Earlier,
    round::Findings,
    run_work::RunWork,
};

/// A detected check has one of these in its command.
const CHECK_WORDS: [&str; 6] = ["test", "check", "lint", "vet", "tsc", "compileall"];

pub(super) struct ModelsCheck {
    invocations: Vec<Invocation>,
    began: Mark,
    is_before_the_work: bool,
}

impl ModelsCheck {
    /// `None` unless the line runs nothing but checks.
    pub async fn begin(line: &str, checker: &Arc<Checker>, work: &RunWork) -> Option<Self> {
        let is_candidate = match checker.configured() {
            Some(configured) => line.contains(configured.trim()),
            None => CHECK_WORDS.iter().any(|word| line.contains(word)),
        };
        if !is_candidate {
            return None;
        }
        let work = work.now().await.ok()?;
        let checker = checker.clone();
        let line = line.to_owned();
        let begin = move || {
            let checks: Vec<_> = checker.plan(&work).checks.iter().map(Invocation::of).collect();
            let invocations = Invocation::all_in(&line, &checker.places.cwd, &checks);
            if invocations.is_empty() {
                return Ok(None);
            }
            let is_before_the_work = work.is_empty();
            Ok(checker.ledger.mark()?.map(|began| Self { invocations, began, is_before_the_work }))
        };
        blocking(begin).await.ok()?
    }

    pub fn end(self, output: &Output, findings: &mut Findings) {
        let has_passed = !output.is_error && failures::obstacle("", &text_of(output)).is_none();
        for invocation in self.invocations {
            if !has_passed {
                findings.passes.forget(&invocation);
                continue;
            }
            if self.is_before_the_work {
                findings.before.insert(invocation.clone(), Some(Earlier::Passed));
            }
            findings.passes.add(invocation, self.began);
        }
    }
}
