//! The `review/…` methods: a session's hunks, comments on its lines, and rejecting a change.

use std::path::Path;

use agentd_agent::{Host, interrupted_results};
use agentd_harness::{
    ledger::{point_of, reject_entries},
    review::{Comments, NewComment, ReviewedChanges},
};
use agentd_platform::blocking;
use agentd_protocol::*;
use agentd_runtime::OnBehalfOf;
use agentd_session::Log;

use super::{restores::restore, worktrees::enter};
use crate::{Caller, Session, scope::SessionScope};

pub async fn show(caller: &Caller, selector: Selector) -> Result<Review, Error> {
    caller
        .with_log_and_scope(selector.session, |log, scope| {
            let changes = changes_of(log, &scope)?;
            let (files, truncated) = changes.files(&scope.secrets(None)?)?;
            let comments = Comments::of(log)?.among(&changes)?;
            let worktree = scope.worktree().map(|worktree| ReviewedWorktree {
                name: worktree.name().into(),
                target: worktree.target().map(Into::into),
                unlanded: scope.services.inbox.is_unlanded(&worktree.folder),
                conflicts: worktree
                    .with_markers(files.iter().map(|file| file.path.clone()).collect()),
            });
            Ok(Review { files, comments, truncated, worktree })
        })
        .await
}

pub async fn comment(session: &Session, params: CommentParams) -> Result<Comment, Error> {
    let CommentParams { path, line, old, quote, text, .. } = params;
    let new = NewComment {
        path,
        line,
        old,
        seen: quote,
        branch: None,
        text,
        author: CommentAuthor::User,
    };
    let _lock = enter(session).await?;
    add_comments(session, vec![new]).await?.remove(0)
}

pub async fn remove(session: &Session, params: RemoveCommentParams) -> Result<(), Error> {
    let log = session.handle.log().await?;
    let entry = blocking(move || Comments::of(&log)?.remove(&params.id)).await?;
    session.handle.append(vec![entry]).await
}

pub async fn send(session: &Session, params: SendCommentsParams) -> Result<Accepted, Error> {
    let _lock = enter(session).await?;
    let scope = session.scope().await?;
    let log = session.handle.log().await?;
    let (comments, sent) =
        blocking(move || Comments::of(&log)?.to_send(&scope.history(&log)?.ledger)).await?;
    // As attachments, neither is taken for a command.
    let prompt = PromptParams {
        attachments: vec![comments, params.text],
        on_ask: params.on_ask,
        keep_outcome: true,
        ..PromptParams::default()
    };
    let accepted = session.handle.prompt(prompt, None, OnBehalfOf::Itself).await?;
    session.handle.append(vec![sent]).await?;
    Ok(accepted)
}

pub async fn reject(session: Session, params: RejectParams) -> Result<Restored, Error> {
    let RejectParams { path, hunk, force, .. } = params;
    let handle = session.handle.clone();
    handle
        .operate(move |run| async move {
            let _lock = enter(&session).await?;
            let scope = session.scope().await?;
            let log = run.host.log().await?;
            let (files, point, hunk) = blocking(move || {
                let changes = changes_of(&log, &scope)?;
                let files = changes.reject(&path, hunk.as_deref())?;
                let all =
                    changes.files(&scope.secrets(None)?)?.0.into_iter().flat_map(|it| it.hunks);
                let shown = all.into_iter().find(|found| Some(&found.id) == hunk.as_ref());
                Ok((files, point_of(&log, &log.find(log.leaf().unwrap_or_default())?)?, shown))
            })
            .await?;
            let (done, saved_as) = restore(&session, files, RestoreKind::Revert, force).await?;
            let mut entries = interrupted_results(&*run.host.context().await?);
            entries.extend(reject_entries(&saved_as, hunk.as_ref(), &done));
            run.host.append(entries).await?;
            Ok(done.into_restored(point, saved_as))
        })
        .await
}

/// Stores those that can be stored, and says of each what became of it.
pub(super) async fn add_comments(
    session: &Session,
    all: Vec<NewComment>,
) -> Result<Vec<Result<Comment, Error>>, Error> {
    let scope = session.scope().await?;
    let log = session.handle.log().await?;
    let (outcomes, entries) = blocking(move || {
        let changes = changes_of(&log, &scope)?;
        let secrets = scope.secrets(None)?;
        let is_hidden = is_hidden(&scope);
        let mut comments = Comments::of(&log)?;
        let mut outcomes = Vec::new();
        let mut entries = Vec::new();
        for new in all {
            outcomes.push(comments.add(new, &changes, &is_hidden, &secrets).map(
                |(comment, entry)| {
                    entries.push(entry);
                    comment
                },
            ));
        }
        Ok((outcomes, entries))
    })
    .await?;
    if !entries.is_empty() {
        session.handle.save().await?;
        session.handle.append(entries).await?;
        session.handle.sync().await?;
    }
    Ok(outcomes)
}

/// Whether a file's lines are kept from the model.
pub(super) fn is_hidden(scope: &SessionScope) -> impl Fn(&Path) -> bool + use<> {
    let places = scope.places();
    let is_denied = scope.config().settings.permissions.unreadable(&places);
    move |path| places.is_secret(path) || is_denied.as_ref().is_some_and(|is| is(path))
}

fn changes_of(log: &Log, scope: &SessionScope) -> Result<ReviewedChanges, Error> {
    ReviewedChanges::new(scope.history(log)?, is_hidden(scope))
}
