//! Finds out what a failing check says without the work, on a copy of the project.

use std::{sync::Arc, time::Duration};

use agentd_agent::{Run, Stop};
use agentd_checks::{EarlierCopy, Planned, Work, failures};
use agentd_platform::blocking;
use agentd_protocol::Level;

use super::checker::{Checker, text_of};

/// On the copy a check may take three times as long as it just did, and at least this.
const LEAST_TIME: Duration = Duration::from_secs(120);

#[derive(Clone)]
pub(super) enum Earlier {
    Passed,
    Failed(String),
}

/// For one round.
pub(super) struct Comparison<'a> {
    checker: &'a Arc<Checker>,
    run: &'a Run,
    work: Arc<Work>,
    /// Made for the first failure. The inner `None` says that this did not work.
    copy: Option<Option<EarlierCopy>>,
}

impl<'a> Comparison<'a> {
    pub fn new(checker: &'a Arc<Checker>, run: &'a Run, work: Arc<Work>) -> Self {
        Self { checker, run, work, copy: None }
    }

    /// `took` is how long the check has just taken. `None` if it cannot be told.
    pub async fn run(
        &mut self,
        planned: &Planned,
        took: Duration,
    ) -> Result<Option<Earlier>, Stop> {
        if self.copy.is_none() {
            self.copy = Some(self.make_copy().await?);
        }
        let Some(Some(copy)) = &self.copy else { return Ok(None) };
        let Some(command) = copy.command(planned, &self.work) else { return Ok(None) };
        let timeout = (took * 3).max(LEAST_TIME).min(self.checker.timeout());
        let Some(output) = self.checker.run_on_copy(self.run, &command, timeout).await? else {
            return Ok(None);
        };
        if !output.is_error {
            return Ok(Some(Earlier::Passed));
        }
        let text = text_of(&output)
            .replace(&*copy.root.to_string_lossy(), &self.work.root().to_string_lossy());
        let has_ended = failures::exit_status(&text).is_some() && output.blocked.is_none();
        Ok(has_ended.then_some(Earlier::Failed(text)))
    }

    /// Removes the copy, off the runtime's threads.
    pub async fn close(&mut self) {
        if let Some(Some(copy)) = self.copy.take() {
            tokio::task::spawn_blocking(move || drop(copy)).await.unwrap_or_default();
        }
    }

    async fn make_copy(&self) -> Result<Option<EarlierCopy>, Stop> {
        let checker = self.checker.clone();
        let work = self.work.clone();
        let prepare = move || {
            Ok(EarlierCopy::prepare(&work, &checker.workspace.output_folder, &checker.places.temp))
        };
        let Some(copy) = blocking(prepare).await? else { return Ok(None) };
        self.run.notice(Level::Info, "a check fails; trying it without this run's changes".into());
        let made = self.checker.run_on_copy(self.run, &copy.making, LEAST_TIME).await?;
        Ok(made.is_some_and(|output| !output.is_error).then_some(copy))
    }
}
