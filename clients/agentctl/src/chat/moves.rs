//! Going on from another point of the conversation, or in another session.

use std::path::PathBuf;

use agentd_protocol::{method::*, text::one_name, *};
use anyhow::{Result, ensure};

use super::{Chat, SHOWN_ENTRIES, list::Item, pump::setup_of, status::short};
use crate::{
    session,
    show::{Style, row},
    terminal::one_line,
    word,
};

const MAX_LISTED: usize = 1000;
const TITLE_CHARS: usize = 100;
/// How many files a preview names.
const PREVIEWED_FILES: usize = 12;

/// What the user has agreed to, having seen a preview.
pub struct Agreed {
    pub force: bool,
    as_of: Option<String>,
}

impl Chat<'_> {
    pub(super) async fn begin(&mut self) -> Result<()> {
        let options = self.inherited_options().await;
        self.begin_in(self.standing.cwd.clone(), options).await?;
        let mut news = "now in a new session".to_owned();
        if self.standing.cwd != self.folder {
            let (there, here) = (short(&self.standing.cwd), short(&self.folder));
            news.push_str(&format!(", still in {there}; the inbox starts one in {here}"));
        }
        self.transcript.add_apart(vec![row(Style::Cyan, news)]);
        Ok(())
    }

    pub(super) async fn begin_in(&mut self, cwd: PathBuf, options: SessionOptions) -> Result<()> {
        self.ask_to_leave(None).await?;
        let no_session = self.arguments.start.no_session;
        let params = CreateParams { cwd, no_session, options, ..Default::default() };
        let new = self.client.call::<SessionCreate>(&params).await?;
        self.enter(new.session_id, 0, true).await
    }

    /// What this session has come to use, so that a new one is never less guarded.
    pub(super) async fn inherited_options(&self) -> SessionOptions {
        let mut options =
            SessionOptions { interactive: true, ..self.arguments.start.choices.options() };
        if let Some(Setup { model, thinking, mode, sandbox, sandbox_is_default, .. }) =
            setup_of(self.client, self.standing.session_id.clone()).await
        {
            options.thinking = Some(thinking);
            options.mode = Some(mode);
            options.sandbox = (!sandbox_is_default).then_some(sandbox);
            options.model = if options.base_url.is_some() { options.model } else { Some(model) };
        }
        options
    }

    /// Before whatever may lead out of the inbox, notes the model and the mode that were chosen there.
    pub(super) async fn note_home_options(&mut self) {
        if self.home.is_some() {
            self.home_options = self.inherited_options().await;
        }
    }

    /// This project's sessions come first.
    pub(super) async fn resume(&mut self, words: &str) -> Result<()> {
        let mut sessions = Vec::<Listed>::new();
        for cwd in [Some(self.standing.cwd.clone()), None] {
            let params = ListParams { cwd, limit: Some(MAX_LISTED), ..Default::default() };
            let mut found = self.client.call::<SessionList>(&params).await?.sessions;
            found.retain(|new| sessions.iter().all(|known| known.path != new.path));
            sessions.extend(found);
        }
        sessions.retain(|listed| listed.session_id != self.standing.session_id);
        ensure!(!sessions.is_empty(), "there is nothing to resume yet");
        let item = |Listed { name, preview, modified, status, project, .. }: &Listed| {
            let mut about = format!("{} · {}", session::age(*modified), short(project));
            if *status != Status::Idle {
                about = format!("{} · {about}", word(status));
            }
            Item::new(one_line(name.as_ref().unwrap_or(preview), TITLE_CHARS), about)
        };
        let Some(at) = self.pick("Resume", sessions.iter().map(item).collect(), words, 0).await?
        else {
            return Ok(());
        };
        let Listed { path, name, preview, .. } = &sessions[at];
        let overrides = self.arguments.start.choices.options().overrides;
        let open = OpenParams {
            session: path.display().to_string(),
            options: SessionOptions { overrides, ..Default::default() },
            ..Default::default()
        };
        self.open(open, name.as_ref().unwrap_or(preview)).await
    }

    pub(super) async fn open(&mut self, open: OpenParams, title: &str) -> Result<()> {
        self.note_home_options().await;
        self.ask_to_leave(Some(open.session.clone())).await?;
        let opened = self.client.call::<SessionOpen>(&open).await?;
        self.transcript
            .add_apart(vec![row(Style::Chosen, format!("── {}", one_line(title, TITLE_CHARS)))]);
        self.enter(opened.session_id, SHOWN_ENTRIES, false).await
    }

    pub(super) async fn go_on_in_copy(&mut self, name: &str) -> Result<()> {
        let name = if name.is_empty() { None } else { Some(name.into()) };
        let params = CloneParams { selector: self.selector(), name, auto_name: true };
        let copy = self.call_asking::<SessionClone>(&params).await?;
        self.go_on_in(copy.session_id, "a copy").await
    }

    pub(super) async fn fork(&mut self, words: &str) -> Result<()> {
        let Some(entry) = self.pick_entry("Fork before", TreeFilter::User, words).await? else {
            return Ok(());
        };
        let params = ForkParams { selector: self.selector(), entry, name: None, auto_name: true };
        let forked = self.call_asking::<SessionFork>(&params).await?;
        self.go_on_in(forked.session.session_id, "a fork").await?;
        self.hand_back(forked.handed_back);
        Ok(())
    }

    pub(super) async fn tree(&mut self, words: &str) -> Result<()> {
        let Some(entry) = self.pick_entry("Go to", TreeFilter::NoTools, words).await? else {
            return Ok(());
        };
        let ways = [
            "The conversation only",
            "And put the session's files back as they were",
            "And tell the model what was tried here",
        ];
        match self.choose(&[row(Style::Bold, "Move")], &ways).await? {
            Some(1) => self.go_with_files(entry).await,
            Some(way) => {
                let session_id = self.standing.session_id.clone();
                self.go(GotoParams { session_id, entry, summarize: way == 2, ..Default::default() })
                    .await
            }
            None => Ok(()),
        }
    }

    pub(super) async fn go_with_files(&mut self, entry: String) -> Result<()> {
        let Some(Agreed { force, as_of }) =
            self.agree_to(MoveKind::Goto, Some(entry.clone())).await?
        else {
            return Ok(());
        };
        let session_id = self.standing.session_id.clone();
        self.go(GotoParams { session_id, entry, files: true, force, as_of, ..Default::default() })
            .await
    }

    /// The daemon has these commands too, but can neither ask first nor put the prompt back in the editor.
    pub(super) async fn travel<M>(&mut self, kind: MoveKind, flag: &str) -> Result<()>
    where
        M: Method<Params = UndoParams, Result = Moved>,
    {
        ensure!(matches!(flag, "" | "--force"), "/{} takes only --force", word(&kind));
        let agreed = match flag {
            "" => self.agree_to(kind, None).await?,
            _ => Some(Agreed { force: true, as_of: None }),
        };
        let Some(Agreed { force, as_of }) = agreed else { return Ok(()) };
        let params = UndoParams { session_id: self.standing.session_id.clone(), force, as_of };
        let moved = self.call_asking::<M>(&params).await?;
        self.arrive(moved);
        Ok(())
    }

    /// To another session, or else to a new one.
    async fn ask_to_leave(&mut self, to: Option<String>) -> Result<()> {
        let session_id = self.standing.session_id.clone();
        self.call_asking::<SessionLeave>(&LeaveParams { session_id, to }).await.map(drop)
    }

    /// Shows which files a move would touch. One that touches none needs no question.
    async fn agree_to(&mut self, kind: MoveKind, entry: Option<String>) -> Result<Option<Agreed>> {
        ensure!(
            self.standing.status == Status::Idle,
            "the session is working; wait for it, or stop it"
        );
        let params = PreviewParams { selector: self.selector(), kind, entry };
        let mut seen = None;
        // Someone may save a file while the question is open.
        loop {
            let preview = self.client.call::<SessionPreview>(&params).await?;
            let touches_none = preview.written.is_empty() && preview.deleted.is_empty();
            if touches_none || seen.as_ref() == Some(&preview) {
                return Ok(Some(Agreed {
                    force: !preview.clashes.is_empty(),
                    as_of: preview.leaf_id,
                }));
            }
            if !self.accepts(kind, preview.clone()).await? {
                return Ok(None);
            }
            seen = Some(preview);
        }
    }

    async fn accepts(&mut self, kind: MoveKind, preview: MovePreview) -> Result<bool> {
        let MovePreview { written, deleted, skipped, clashes, .. } = preview;
        let mut files = Vec::new();
        for (verb, paths) in [("writes ", written), ("deletes", deleted), ("leaves ", skipped)] {
            for path in paths {
                let line = format!("  {verb}  {}", one_name(&path));
                if clashes.contains(&path) {
                    files.insert(0, row(Style::Red, format!("{line}, over someone else's change")));
                } else {
                    files.push(row(Style::Normal, line));
                }
            }
        }
        if let more @ 2.. = files.len().saturating_sub(PREVIEWED_FILES) {
            files.splice(PREVIEWED_FILES.., [row(Style::Dim, format!("  and {more} more"))]);
        }
        let what = if kind == MoveKind::Goto { "move".into() } else { word(&kind) };
        files.insert(
            0,
            row(Style::Yellow, format!("This {what} changes files. What it replaces is saved.")),
        );
        let consent = if clashes.is_empty() { "Yes" } else { "Force it" };
        Ok(self.choose(&files, &["No", consent]).await? == Some(1))
    }

    async fn pick_entry(
        &mut self,
        title: &str,
        filter: TreeFilter,
        words: &str,
    ) -> Result<Option<String>> {
        let params = TreeParams { selector: self.selector(), filter, ..Default::default() };
        let nodes = session::nodes(self.client, params).await?;
        ensure!(!nodes.is_empty(), "the conversation has not begun");
        let items = session::draw(&nodes, false).into_iter().map(|line| Item::new(line, ""));
        let last = nodes.iter().rposition(|node| node.active).unwrap_or(0);
        Ok(self.pick(title, items.collect(), words, last).await?.map(|at| nodes[at].id.clone()))
    }

    async fn go(&mut self, params: GotoParams) -> Result<()> {
        let moved = self.call_asking::<SessionGoto>(&params).await?;
        self.arrive(moved);
        Ok(())
    }

    async fn go_on_in(&mut self, session_id: String, what: &str) -> Result<()> {
        self.transcript.add_apart(vec![row(Style::Cyan, format!("now in {what}, {session_id}"))]);
        self.enter(session_id, 0, false).await
    }

    /// The prompt that was taken back is offered for editing.
    fn arrive(&mut self, Moved { handed_back, summary, files, .. }: Moved) {
        if let Some(summary) = summary {
            self.transcript
                .say(Style::Dim, &format!("the model is told of the other branch:\n{summary}"));
        }
        self.transcript.say(Style::Cyan, &phrases::files_of_move(files.as_ref()));
        self.hand_back(handed_back);
    }
}
