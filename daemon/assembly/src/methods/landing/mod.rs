//! Lands a worktree's work: merges it with the target, checks the result, and only then moves the
//! branch. What fails goes back to the session's agent once.

mod lander;
mod texts;
mod tried;
mod undoing;

use std::{collections::BTreeSet, sync::Arc};

use agentd_agent::Run;
use agentd_harness::ledger::Record;
use agentd_platform::blocking;
use agentd_protocol::{text::clip, *};
use agentd_runtime::OnBehalfOf;
use agentd_secrets::Secrets;

use self::{
    lander::{Lander, take_worktree},
    tried::Tried,
    undoing::take_back,
};
use crate::{
    Session,
    agent::worktrees::{LandingRecord, toolkit},
};

const MAX_MESSAGE_BYTES: usize = 16 * 1024;

/// It goes on if its caller has gone.
pub async fn land(session: Session, params: LandParams) -> Result<Landing, Error> {
    if params.message.as_ref().is_some_and(|it| !(1..=MAX_MESSAGE_BYTES).contains(&it.trim().len()))
    {
        let problem = format!("a commit's message has from 1 to {MAX_MESSAGE_BYTES} bytes");
        return Err(Error::new(ErrorKind::InvalidParams, problem));
    }
    let landing = task::spawn(async move {
        let landing = for_caller(&session, land_or_repair(&session, &params).await).await?;
        let scope = session.scope().await?;
        blocking(move || {
            let inbox = &scope.services.inbox;
            if let Some(why) = &landing.error {
                inbox.landing_failed(scope.id(), why, landing.verification.as_ref());
            } else if let Some(worktree) = scope.worktree() {
                inbox.has_no_work(&worktree.folder);
                inbox.landed(scope.id());
            }
            Ok(landing)
        })
        .await
    });
    landing.await.map_err(|crash| Error::new(ErrorKind::Internal, crash))?
}

pub async fn unland(session: Session, params: UnlandParams) -> Result<Landing, Error> {
    let own = session.clone();
    let undoing =
        move |run: Arc<Run>| async move { take_back(&own, &run, params.skip_verify).await };
    let undone = session.handle.operate_under(params.on_ask, undoing).await;
    let landing = for_caller(&session, undone).await?;
    let scope = session.scope().await?;
    blocking(move || {
        if !landing.has_failed() {
            scope.services.inbox.has_work(scope.id(), None, scope.cwd());
        }
        Ok(landing)
    })
    .await
}

async fn land_or_repair(session: &Session, params: &LandParams) -> Result<Landing, Error> {
    let Tried { landing, repair } = try_once(session, params).await?;
    if params.skip_repair {
        return Ok(landing);
    }
    let Some(repair) = repair else { return Ok(landing) };
    let why = landing.error.clone().unwrap_or_default();
    let first_line = why.lines().next().unwrap_or_default();
    session.handle.notice(Level::Warning, format!("{first_line}; that goes back to the agent"));
    let prompt = PromptParams {
        attachments: vec![repair],
        on_ask: params.on_ask,
        ..PromptParams::default()
    };
    let end = match session.handle.prompt(prompt, None, OnBehalfOf::Itself).await {
        Ok(accepted) => session.handle.wait_for(accepted.prompt_id).await?,
        Err(refusal) => {
            let error = Some(format!("{why}\nThe agent could not be told: {refusal}"));
            return Ok(Landing { error, ..landing });
        }
    };
    let landing = match end.outcome {
        Outcome::Done | Outcome::Unverified => try_once(session, params).await?.landing,
        Outcome::Failed | Outcome::Aborted | Outcome::Limit => {
            let stopped = end.error.unwrap_or_default();
            Landing {
                error: Some(format!("{why}\nThe agent's repair stopped: {stopped}")),
                ..landing
            }
        }
    };
    Ok(Landing { handed_back: true, ..landing })
}

/// The turn to land is given up in between, so that no landing waits for a model.
async fn try_once(session: &Session, params: &LandParams) -> Result<Tried, Error> {
    let own = session.clone();
    let params = params.clone();
    session
        .handle
        .operate_under(params.on_ask, |run| async move { attempt(&own, &run, params).await })
        .await
}

async fn attempt(session: &Session, run: &Run, params: LandParams) -> Result<Tried, Error> {
    let scope = session.scope().await?;
    let (open, _lock) = take_worktree(&scope, run).await?;
    let mut lander = Lander::new(run, scope, open, &params).await?;
    let tried = if params.pr { lander.open_pull_request().await? } else { lander.land().await? };
    let Lander { scope, open, .. } = lander;
    let mut worktree = open.worktree;
    if tried.landing.has_failed() {
        return Ok(tried);
    }
    if let Landing { outcome: LandingOutcome::Landed, target, commit: Some(commit), .. } =
        tried.landing.clone()
        && scope.file().is_some_and(|file| file.exists())
    {
        let news = format!(
            "Your work so far has landed on {target} as the commit {commit:.10}, and your folder now has the files of that commit."
        );
        session.handle.append_one(LandingRecord { target, commit }.entry()).await?;
        session.handle.append_or_hold(agentd_harness::message(LandingRecord::TYPE, news)).await?;
    }
    let is_done_with = !params.keep && !params.pr && !session.handle.is_attended();
    if is_done_with && let Err(error) = worktree.remove(&toolkit(&scope), &BTreeSet::new()).await {
        run.notice(Level::Info, format!("the worktree stays for now: {error}"));
    }
    Ok(tried)
}

/// Names the project, and masks the error. Git and its hooks may print a secret, such as the token in a remote's address.
async fn for_caller(session: &Session, landing: Result<Landing, Error>) -> Result<Landing, Error> {
    let scope = session.scope().await?;
    let project = scope.worktree().map(|worktree| worktree.origin().into()).unwrap_or_default();
    let landing = landing.map(|landing| Landing { project, ..landing });
    if landing.as_ref().is_ok_and(|landing| landing.error.is_none()) {
        return landing;
    }
    let secrets: Secrets = blocking(move || scope.secrets(None)).await.unwrap_or_default();
    let mask = |mut text: String| {
        secrets.mask(&mut text);
        clip(&text, MAX_MESSAGE_BYTES).into_owned()
    };
    match landing {
        Ok(landing) => Ok(Landing { error: landing.error.map(mask), ..landing }),
        Err(error) => Err(Error { message: mask(error.message), ..error }),
    }
}
