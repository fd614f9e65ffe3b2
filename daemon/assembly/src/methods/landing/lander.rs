//! One try at a landing, from the merge to the move of the branch.

use std::{num::NonZeroU32, sync::Arc};

use agentd_agent::Run;
use agentd_harness::verify::{CheckedFiles, Checker, check_files};
use agentd_platform::blocking;
use agentd_protocol::*;
use agentd_worktrees::{Candidate, Lock, OpenWorktree, Proposal, Terms, Worktree};

use super::{
    texts::{receipt_for, usual_message},
    tried::{
        MAX_LISTED, Tried, conflict, failed_check, failed_set_up, leaking, names, nothing_new,
        refused,
    },
};
use crate::{
    agent::{AgentParts, worktrees},
    scope::SessionScope,
};

/// How often the work is merged and checked anew, because the target has moved meanwhile.
const MAX_ROUNDS: usize = 5;

/// One worktree's way to the target, in an operation that has the session.
pub(super) struct Lander<'a> {
    pub run: &'a Run,
    pub scope: SessionScope,
    pub open: OpenWorktree,
    pub terms: Terms,
    pub check: Option<String>,
    pub timeout_ms: Option<NonZeroU32>,
}

enum Checked {
    Ready(Candidate, Landing),
    Over(Tried),
}

impl<'a> Lander<'a> {
    pub(super) async fn new(
        run: &'a Run,
        scope: SessionScope,
        open: OpenWorktree,
        params: &LandParams,
    ) -> Result<Self, Error> {
        let log = run.host.log().await?;
        let worktree = open.worktree.clone();
        let usual_message = blocking(move || usual_message(&log, &worktree)).await?;
        let terms = Terms {
            session_id: scope.id().into(),
            message: params.message.clone(),
            usual_message,
            verifies: !params.skip_verify,
            moves_target: !params.pr,
            included: params.include.iter().map(|path| path.components().collect()).collect(),
        };
        Ok(Self {
            run,
            scope,
            open,
            terms,
            check: params.check.clone(),
            timeout_ms: params.timeout_ms,
        })
    }

    pub(super) async fn land(&mut self) -> Result<Tried, Error> {
        self.set_up().await?;
        let turn = take_turn(&self.open.worktree, self.run).await?;
        self.land_in_turn(&turn).await
    }

    pub(super) async fn land_in_turn(&mut self, turn: &Lock) -> Result<Tried, Error> {
        self.set_up().await?;
        for _ in 0..MAX_ROUNDS {
            let (candidate, landing) = match self.checked().await? {
                Checked::Ready(candidate, landing) => (candidate, landing),
                Checked::Over(tried) => return Ok(tried),
            };
            self.run.unless_aborted(async {}).await?;
            if self.open.land(&candidate, turn).await? {
                return Ok(Tried { landing, repair: None });
            }
            self.run.notice(Level::Info, format!("{} has moved; merging again", landing.target));
        }
        let problem = format!(
            "{} moved {MAX_ROUNDS} times during the check; land again",
            self.open.target()?
        );
        Err(Error::new(ErrorKind::Busy, problem))
    }

    pub(super) async fn open_pull_request(&mut self) -> Result<Tried, Error> {
        self.open.ensure_may_push().await?;
        self.set_up().await?;
        let (candidate, mut landing) = match self.checked().await? {
            Checked::Ready(candidate, landing) => (candidate, landing),
            Checked::Over(tried) => return Ok(tried),
        };
        let log = self.run.host.log().await?;
        let described = landing.clone();
        let scope = self.scope.clone();
        let receipt = blocking(move || {
            let mut text = receipt_for(&log, &described)?;
            scope.secrets(None)?.mask(&mut text);
            Ok(text)
        });
        landing.url = Some(self.open.open_pull_request(&candidate, &receipt.await?).await?);
        landing.outcome = LandingOutcome::PullRequest;
        Ok(Tried { landing, repair: None })
    }

    /// A commit hook needs the project's dependencies.
    async fn set_up(&mut self) -> Result<(), Error> {
        if self.terms.verifies {
            worktrees::set_up(&self.scope, &mut self.open, self.run).await?;
        }
        self.open.worktree.note_use().await
    }

    /// Makes the work one commit on the target's tip, and checks that.
    async fn checked(&mut self) -> Result<Checked, Error> {
        let mut has_been_tidied = false;
        loop {
            let target = self.open.target()?.to_owned();
            let candidate = match self.open.propose(&self.terms).await? {
                Proposal::Ready(candidate) => candidate,
                Proposal::Nothing { commit, lost, left_out } => {
                    if let Some(lost) = lost {
                        let news = format!(
                            "{target} no longer has the commit {lost:.10} of the last landing; \
                            if that was dropped, `git cherry-pick {lost:.10}` brings it back"
                        );
                        self.run.notice(Level::Warning, news);
                    }
                    return Ok(Checked::Over(nothing_new(target, commit, &left_out)));
                }
                Proposal::Conflicts(files) => return Ok(Checked::Over(conflict(target, files))),
                Proposal::Leaks(files) => return Ok(Checked::Over(leaking(target, &files))),
                Proposal::Refused(words) => return Ok(Checked::Over(refused(target, &words))),
            };
            let mut landing = Landing::new(LandingOutcome::Landed, target);
            landing.files.extend(candidate.files.iter().take(MAX_LISTED).cloned());
            landing.left_out = names(&candidate.left_out);
            if self.terms.verifies {
                let checker = self.checker().await?;
                let aside = self.open.set_aside(&candidate).await?;
                let checked = self.check(&checker, &candidate).await;
                let missed = self.open.put_back(aside).await?;
                landing.left_out = names(missed.union(&candidate.left_out));
                let checked = match checked? {
                    Ok(checked) => checked,
                    Err(failure) => {
                        return Ok(Checked::Over(failed_set_up(landing.target, &failure)));
                    }
                };
                let is_unchanged = self.open.is_unchanged(&candidate).await?;
                ensure_has_run(&checked.verification)?;
                landing.verification = Some(checked.verification.clone());
                if checked.verification.result == CheckResult::Failed {
                    return Ok(Checked::Over(failed_check(landing, &candidate, checked)));
                }
                // A formatter has changed the files, so what has passed is not the commit.
                if !is_unchanged {
                    if has_been_tidied {
                        let problem = "nothing landed, as the check changes tracked files each time \
                                       that it runs, so no commit is what has passed. Have git ignore \
                                       what it writes, name another with --check, or land with --no-verify";
                        return Err(Error::new(ErrorKind::Failed, problem));
                    }
                    has_been_tidied = true;
                    continue;
                }
            }
            landing.commit = Some(candidate.commit.clone());
            return Ok(Checked::Ready(candidate, landing));
        }
    }

    /// The inner error says how the set-up has failed.
    async fn check(
        &mut self,
        checker: &Arc<Checker>,
        candidate: &Candidate,
    ) -> Result<Result<CheckedFiles, String>, Error> {
        if let Some(failure) =
            worktrees::set_up_again(&self.scope, &mut self.open, self.run).await?
        {
            return Ok(Err(failure));
        }
        let files = candidate.files.iter().map(|file| file.path.clone().into()).collect();

        Ok(Ok(check_files(checker, self.run, files).await?))
    }

    async fn checker(&self) -> Result<Arc<Checker>, Error> {
        let scope = self.scope.clone();
        let command = self.check.clone();
        let timeout_ms = self.timeout_ms;
        blocking(move || {
            let parts = AgentParts::new(&scope, &mut scope.config())?;
            parts.guards.masking.learn(&[]);
            if let Some(command) = command {
                return Ok(Arc::new(parts.checker.with_command(command, timeout_ms)));
            }
            if parts.checker.is_untrusted {
                let problem = "nothing landed, as the project's verify.json needs trust; run \
                               `agentctl trust`, or land with --no-verify";
                return Err(Error::new(ErrorKind::Config, problem));
            }
            Ok(parts.checker)
        })
        .await
    }
}

pub(super) async fn take_worktree(
    scope: &SessionScope,
    run: &Run,
) -> Result<(OpenWorktree, Lock), Error> {
    let Some(worktree) = scope.worktree() else {
        let problem = format!(
            "the session works in {} itself, so its changes are there already; only one that was \
             started with --worktree lands",
            scope.cwd().display()
        );
        return Err(Error::new(ErrorKind::Failed, problem));
    };
    let lock = worktree.take().await?;
    lock.touch();
    Ok((worktrees::open(scope, &run.host.log().await?, worktree).await?, lock))
}

pub(super) async fn take_turn(worktree: &Worktree, run: &Run) -> Result<Lock, Error> {
    if let Some(turn) = worktree.try_take_turn()? {
        return Ok(turn);
    }
    run.notice(Level::Info, "waiting for another landing in this repository".into());
    run.unless_aborted(worktree.take_turn()).await?
}

/// A project with no check lands unchecked. One whose check could not run does not land.
fn ensure_has_run(Verification { result, checks, .. }: &Verification) -> Result<(), Error> {
    match checks.iter().find(|check| check.result == CheckResult::NotRun) {
        Some(CheckRun { command, detail, .. }) if *result != CheckResult::Failed => {
            let problem = format!(
                "nothing landed, as the check `{command}` did not run: {}. Name another with --check, \
                 or land with --no-verify",
                detail.as_deref().unwrap_or_default().trim_end_matches('.')
            );
            Err(Error::new(ErrorKind::Failed, problem))
        }
        _ => Ok(()),
    }
}
