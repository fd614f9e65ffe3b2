//! What the keys of a review do: commenting, rejecting, sending the comments and landing.

use agentd_protocol::{method::*, text::counted, *};
use anyhow::{Context, Result, bail, ensure};

use super::{
    page::{Key, page},
    review::{Kind, Sheet},
};
use crate::{
    chat::{
        Chat,
        editor::Draft,
        pump::{Ended, Input},
    },
    show::{Row, Style, diff::DiffLine, row, span, wrap},
    terminal::one_line,
};

const TITLE_CHARS: usize = 60;

struct Reviewing {
    session_id: String,
    title: String,
    sheet: Sheet,
    /// A comment that was begun and not stored.
    unfinished: Draft,
    /// The restores by which changes were rejected, the latest last.
    rejections: Vec<String>,
    /// What came of the last key.
    remark: Option<Row>,
}

enum Next {
    Stay,
    Close,
}

impl Chat<'_> {
    /// Of the open session, or of one in the inbox.
    pub(in crate::chat) async fn review(&mut self, session_id: String) -> Result<()> {
        let review =
            self.client.call::<ReviewShow>(&Selector { session: session_id.clone() }).await?;
        ensure!(
            !review.files.is_empty() || !review.comments.is_empty(),
            "the session has changed no file"
        );
        let listed = self.board.item(&session_id).map(|item| item.name.clone());
        let title = listed.or(self.standing.title.clone()).unwrap_or_default();
        self.client
            .call::<InboxClear>(&ClearParams { session: Some(session_id.clone()), all: false })
            .await?;
        let mut reviewing = Reviewing {
            session_id,
            title: one_line(&title, TITLE_CHARS),
            sheet: Sheet::new(review, self.screen.is_coloured),
            unfinished: Draft::default(),
            rejections: Vec::new(),
            remark: None,
        };
        self.screen.enter_full()?;
        let outcome = self.go_through(&mut reviewing).await;
        self.history.keep_for_now(reviewing.unfinished);
        self.screen.leave_full()?;
        outcome
    }

    async fn go_through(&mut self, reviewing: &mut Reviewing) -> Result<()> {
        loop {
            let picture = |chat: &Self, size| {
                let Reviewing { session_id, title, sheet, remark, .. } = &*reviewing;
                let mut heading = Row::from(vec![
                    span(Style::Bold, title),
                    span(Style::Dim, format!("  {}", sheet.summary())),
                ]);
                if chat.board.item(session_id).is_some_and(|item| item.status != Status::Idle) {
                    heading.push_span(span(Style::Cyan, " · still working"));
                }
                let mut remarks = chat.blocked_remark();
                remarks.extend(
                    remark.iter().flat_map(|remark| wrap(remark, chat.screen.size().width, 2)),
                );
                page(heading, remarks, &reviewing.hints(), size, |room| sheet.rows(room))
            };
            let outcome = match self.input(picture).await? {
                Input::Key(key, action) => {
                    reviewing.remark = None;
                    let key = Key::of(key, action, self.screen.size());
                    let is_deed =
                        matches!(key, Key::Enter | Key::Letter('c' | 'd' | 'x' | 'X' | 'u'));
                    let outcome = self.review_key(reviewing, key).await;
                    // Also after a refusal: the agent may have gone on while a question was open.
                    let renewed = if is_deed { self.renew(reviewing).await } else { Ok(()) };
                    outcome.and_then(|next| renewed.map(|()| next))
                }
                Input::Changed(id) if id == reviewing.session_id => {
                    self.renew(reviewing).await.map(|()| Next::Stay)
                }
                Input::Changed(_) | Input::Paste(_) => Ok(Next::Stay),
            };
            match outcome {
                Ok(Next::Stay) => {}
                Ok(Next::Close) => return Ok(()),
                Err(error) if error.is::<Ended>() => return Err(error),
                Err(error) => reviewing.remark = Some(row(Style::Red, format!("  {error:#}"))),
            }
        }
    }

    async fn review_key(&mut self, reviewing: &mut Reviewing, key: Key) -> Result<Next> {
        match key {
            Key::Close => return Ok(Next::Close),
            Key::Scroll(by) => reviewing.sheet.scroll(by),
            Key::Turn(by) => reviewing.sheet.turn(by),
            Key::Letter(letter @ ('n' | 'p')) => reviewing.sheet.jump(letter == 'n'),
            Key::Enter | Key::Letter('c') => self.comment(reviewing).await?,
            Key::Letter('d') => self.remove_comment(reviewing).await?,
            Key::Letter(letter @ ('x' | 'X')) => self.reject(reviewing, letter == 'X').await?,
            Key::Letter('u') => self.bring_back(reviewing).await?,
            Key::Letter('s') => return self.send_comments(reviewing).await,
            Key::Letter('l') => {
                if self.offer_to_land(reviewing.session_id.clone(), &reviewing.title).await? {
                    return Ok(Next::Close);
                }
            }
            Key::Letter(_) | Key::Other => {}
        }
        Ok(Next::Stay)
    }

    async fn renew(&mut self, reviewing: &mut Reviewing) -> Result<()> {
        let selector = Selector { session: reviewing.session_id.clone() };
        reviewing.sheet.renew(self.client.call::<ReviewShow>(&selector).await?);
        Ok(())
    }

    async fn comment(&mut self, reviewing: &mut Reviewing) -> Result<()> {
        let (Some(path), Some(Kind::Code(_, DiffLine { old, new, text: quote }))) =
            (reviewing.sheet.path(), reviewing.sheet.chosen())
        else {
            bail!("move to a line of the diff first");
        };
        let mut params = CommentParams {
            session_id: reviewing.session_id.clone(),
            path: path.into(),
            line: new.or(*old).unwrap_or(1),
            old: new.is_none(),
            quote: Some(quote.clone()),
            text: String::new(),
        };
        let title = format!(
            "Comment on {path}:{}{}",
            params.line,
            if params.old { ", which is removed" } else { "" }
        );
        let text = self.ask_for_text(&title, &mut reviewing.unfinished).await?;
        let Some(text) = text.filter(|text| !text.trim().is_empty()) else { return Ok(()) };
        params.text = text;
        self.client.call::<ReviewComment>(&params).await?;
        reviewing.unfinished = Draft::default();
        Ok(())
    }

    /// Its text stays in the history, so a slip loses nothing.
    async fn remove_comment(&mut self, reviewing: &mut Reviewing) -> Result<()> {
        let Some(Kind::Comment(Comment { id, text, .. })) = reviewing.sheet.chosen() else {
            bail!("move to a comment first");
        };
        let params =
            RemoveCommentParams { session_id: reviewing.session_id.clone(), id: id.clone() };
        self.client.call::<ReviewRemove>(&params).await?;
        self.history.keep_for_now(Draft::of(text.clone(), Vec::new()));
        Ok(())
    }

    async fn reject(&mut self, reviewing: &mut Reviewing, is_whole_file: bool) -> Result<()> {
        let path = reviewing.sheet.path().context("there is nothing to reject")?.to_owned();
        let hunk = match reviewing.sheet.chosen() {
            _ if is_whole_file => None,
            Some(Kind::Code(hunk, _)) => Some(hunk.clone()),
            _ => bail!("move to a line of a hunk first; X rejects the whole file"),
        };
        let what = if is_whole_file {
            format!("all changes to {path}")
        } else {
            format!("this hunk of {path}")
        };
        if !self.confirm(&format!("Reject {what}? The agent is told.")).await? {
            return Ok(());
        }
        let mut params =
            RejectParams { session_id: reviewing.session_id.clone(), path, hunk, force: false };
        let restored = match self.client.call::<ReviewReject>(&params).await {
            Err(clash) if clash.is(ErrorKind::Clash) => {
                params.force = self
                    .confirm(&format!("{}. Force it? What it replaces is saved.", clash.plain()))
                    .await?;
                if !params.force {
                    return Ok(());
                }
                self.client.call::<ReviewReject>(&params).await?
            }
            restored => restored?,
        };
        reviewing.rejections.push(restored.saved_as);
        reviewing.remark = Some(match restored.skipped.first() {
            Some(why) => row(Style::Yellow, format!("  Left alone: {why}")),
            None => row(Style::Cyan, format!("  Rejected {what}. u brings that back.")),
        });
        Ok(())
    }

    async fn bring_back(&mut self, reviewing: &mut Reviewing) -> Result<()> {
        let entry = reviewing.rejections.last().context("nothing has been rejected here")?.clone();
        let params =
            RecoverParams { session_id: reviewing.session_id.clone(), entry, ..Default::default() };
        self.client.call::<SessionRecover>(&params).await?;
        reviewing.rejections.pop();
        reviewing.remark = Some(row(Style::Cyan, "  It is back in the file."));
        Ok(())
    }

    async fn send_comments(&mut self, reviewing: &mut Reviewing) -> Result<Next> {
        let count = reviewing.sheet.count_unsent();
        ensure!(count > 0, "there is no new comment; c makes one");
        let comments = counted(count, "comment");
        let title = format!("Send {comments} to the agent. Anything to add?");
        let Some(text) = self.ask_for_text(&title, &mut reviewing.unfinished).await? else {
            return Ok(Next::Stay);
        };
        let session_id = reviewing.session_id.clone();
        let open = OpenParams { session: session_id.clone(), keep_env: true, ..Default::default() };
        self.client.call::<SessionOpen>(&open).await?;
        self.client
            .call::<ReviewSend>(&SendCommentsParams { session_id, text, on_ask: None })
            .await?;
        reviewing.unfinished = Draft::default();
        self.transcript.say(Style::Cyan, &format!("sent {comments} to {}", reviewing.title));
        Ok(Next::Close)
    }
}

impl Reviewing {
    fn hints(&self) -> Vec<&'static str> {
        let mut hints = vec!["←→ files", "n p hunks"];
        match self.sheet.chosen() {
            Some(Kind::Comment(_)) => hints.push("d deletes the comment"),
            Some(Kind::Code(..)) => hints.extend(["c comments", "x X rejects hunk, file"]),
            Some(Kind::Remark) | None => hints.push("X rejects the file"),
        }
        if self.sheet.count_unsent() > 0 {
            hints.push("s sends");
        }
        if self.sheet.review.worktree.is_some() {
            hints.push("l lands");
        }
        hints.push("q closes");
        hints
    }
}
