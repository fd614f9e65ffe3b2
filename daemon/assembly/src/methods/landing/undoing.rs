//! Takes a landing off its target: by moving the branch back, or else by landing a revert.

use agentd_agent::Run;
use agentd_harness::ledger::Record;
use agentd_protocol::*;
use agentd_session::Log;
use agentd_worktrees::{Lock, OpenWorktree, Purpose, Request, Terms, Undoing};

use super::lander::{Lander, take_turn, take_worktree};
use crate::{
    Session,
    agent::worktrees::{self, LandingRecord, toolkit},
    scope::SessionScope,
};

pub(super) async fn take_back(
    session: &Session,
    run: &Run,
    skips_check: bool,
) -> Result<Landing, Error> {
    let scope = session.scope().await?;
    if scope.worktree().is_some_and(|worktree| !worktree.has_landed()) {
        return Err(Error::new(ErrorKind::NotFound, "the session has no landing to undo"));
    }
    let (mut open, _lock) = take_worktree(&scope, run).await?;
    let turn = take_turn(&open.worktree, run).await?;
    let undoing = open.last_landing().await?;
    let rewound = Landing {
        commit: Some(undoing.previous().into()),
        ..Landing::new(LandingOutcome::Undone, open.target()?.into())
    };
    open.reopen(&undoing).await?;
    let outcome = match open.rewind(&undoing, &turn).await {
        Ok(true) => Ok(rewound),
        Ok(false) => revert(&scope, run, &open, &undoing, &turn, skips_check).await,
        Err(error) => Err(error),
    };
    if let Ok(landing) = &outcome
        && !landing.has_failed()
    {
        open.note_undone().await?;
        let news = format!(
            "The user has taken your last landing off {}. Its changes are still in your folder.",
            landing.target
        );
        session.handle.append_or_hold(agentd_harness::message(LandingRecord::TYPE, news)).await?;
    } else {
        open.note_not_undone(undoing).await?;
    }
    outcome
}

/// Lands a commit that reverts the landing, from a worktree that is made for that.
async fn revert(
    scope: &SessionScope,
    run: &Run,
    own: &OpenWorktree,
    undoing: &Undoing,
    turn: &Lock,
    skips_check: bool,
) -> Result<Landing, Error> {
    let request = Request {
        source: own.worktree.origin().into(),
        name: None,
        target: Some(own.target()?.into()),
        with_changes: false,
        purpose: Purpose::Temporary,
    };
    let store = scope.services.homes.worktrees();
    let (worktree, _lock) = store.create(request, &toolkit(scope)).await?;
    let reverting = async {
        let mut scope = scope.in_folder(&worktree.within(&own.worktree.in_origin(scope.cwd())));
        // What the check does in that folder is no step of the session's.
        scope.view.about.path = None;
        let log = Log::create(None, scope.cwd().into())?;
        let mut open = worktrees::open(&scope, &log, worktree.clone()).await?;
        open.revert(undoing).await?;
        let terms = Terms {
            session_id: scope.id().into(),
            message: Some(undoing.message()),
            verifies: !skips_check,
            moves_target: true,
            ..Terms::default()
        };
        let mut lander = Lander { run, scope, open, terms, check: None, timeout_ms: None };
        lander.land_in_turn(turn).await
    };
    let tried = reverting.await;
    worktree.discard(&toolkit(scope)).await?;
    let landing = tried?.landing;
    if landing.has_failed() {
        return Ok(landing);
    }
    Ok(Landing { outcome: LandingOutcome::Undone, ..landing })
}
