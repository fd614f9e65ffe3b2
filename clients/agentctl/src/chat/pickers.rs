//! Choosing from a numbered list: a point of the tree, a prompt, a session, a model or a mode.

use agentd_protocol::{method::*, *};
use anyhow::{Result, ensure};

use super::{Chat, SHOWN_ENTRIES, completion::MODES, line::Typed};
use crate::{
    phrases::word,
    render::Style,
    session,
    terminal::{self, one_line},
};

/// The last ones are shown, as they end up next to the editor.
const SHOWN: usize = 30;

impl Chat<'_> {
    pub(super) async fn tree(&mut self, words: &str) -> Result<()> {
        let nodes = self.nodes(TreeFilter::NoTools).await?;
        let Some(at) = self.pick("go to", session::draw(&nodes, false), words).await? else {
            return Ok(());
        };
        let ways = [
            "the conversation only",
            "and put the session's files back as they were",
            "and tell the model what was tried here",
        ];
        let Some(way) = self.pick("move", ways.map(Into::into).into(), "").await? else {
            return Ok(());
        };
        let session_id = self.standing.session.session_id.clone();
        let params = GotoParams {
            session_id,
            entry: nodes[at].id.clone(),
            files: way == 1,
            force: false,
            summarize: way == 2,
            instructions: None,
        };
        if params.summarize {
            terminal::note("summarising; Ctrl-C stops");
        }
        let moved = self.call_asking::<SessionGoto>(&params).await?;
        self.arrive(moved)
    }

    pub(super) async fn fork(&mut self, words: &str) -> Result<()> {
        let prompts = self.nodes(TreeFilter::User).await?;
        let Some(at) = self.pick("fork before", session::draw(&prompts, false), words).await?
        else {
            return Ok(());
        };
        let selector = Selector { session: self.standing.session.session_id.clone() };
        let forked = self
            .call_asking::<SessionFork>(&ForkParams {
                selector,
                entry: prompts[at].id.clone(),
                name: None,
                auto_name: true,
            })
            .await?;
        self.go_on_in(forked.session.session_id, "a fork").await?;
        self.hand_back(forked.handed_back)
    }

    pub(super) async fn resume(&mut self, words: &str) -> Result<()> {
        let params = ListParams {
            cwd: Some(self.standing.cwd.clone()),
            limit: Some(1000),
            ..Default::default()
        };
        let mut sessions = self.client.call::<SessionList>(&params).await?.sessions;
        sessions.retain(|listed| listed.session_id != self.standing.session.session_id);
        sessions.reverse();
        let describe = |Listed { name, preview, modified, status, .. }: &Listed| {
            format!(
                "{:>8}  {:<7}  {}",
                session::age(*modified),
                word(status),
                one_line(name.as_ref().unwrap_or(preview), 200)
            )
        };
        let Some(at) = self.pick("resume", sessions.iter().map(describe).collect(), words).await?
        else {
            return Ok(());
        };
        let open = OpenParams {
            session: sessions[at].path.display().to_string(),
            options: SessionOptions {
                overrides: self.arguments.start.choices.options().overrides,
                ..Default::default()
            },
            ..Default::default()
        };
        self.ask_to_leave(Some(open.session.clone())).await?;
        let opened = self.client.call::<SessionOpen>(&open).await?;
        self.enter(opened.session_id, SHOWN_ENTRIES, false).await
    }

    pub(super) async fn pick_model(&mut self) -> Result<()> {
        let (models, current) =
            (self.models().await?, self.standing.setup.as_ref().map(|setup| setup.model.clone()));
        ensure!(
            !models.is_empty(),
            "no model is usable; `agentctl models --all` says what each lacks"
        );
        self.pick_argument("model", models, current).await
    }

    pub(super) async fn pick_mode(&mut self) -> Result<()> {
        let current = self.standing.setup.as_ref().map(|setup| setup.mode.to_string());
        self.pick_argument("mode", MODES.map(Into::into).into(), current).await
    }

    async fn pick_argument(
        &mut self,
        command: &str,
        all: Vec<String>,
        current: Option<String>,
    ) -> Result<()> {
        let rows = all
            .iter()
            .map(|one| format!("{} {one}", if Some(one) == current.as_ref() { '*' } else { ' ' }));
        let Some(at) = self.pick(command, rows.collect(), "").await? else { return Ok(()) };
        self.prompt(&format!("/{command} {}", all[at]), Delivery::Steer).await
    }

    async fn nodes(&self, filter: TreeFilter) -> Result<Vec<TreeNode>> {
        let selector = Selector { session: self.standing.session.session_id.clone() };
        session::nodes(self.client, TreeParams { selector, filter, ..Default::default() }).await
    }

    pub(super) async fn confirm(&mut self, question: &str) -> Result<bool> {
        self.screen.line(Style::Yellow, &format!("{question} [y/N]"))?;
        Ok(matches!(self.ask("y or n").await.as_deref(), Some("y" | "yes")))
    }

    /// In lower case, or `None` if the user backs out.
    async fn ask(&mut self, help: &str) -> Option<String> {
        self.line.show_status(vec![help.into()], false);
        loop {
            match self.line.next(false).await {
                Typed::Line(line, _) => {
                    return Some(line.trim().to_lowercase()).filter(|line| !line.is_empty());
                }
                Typed::Tab(..) => {}
                Typed::Stop | Typed::Cleared | Typed::Ended => return None,
            }
        }
    }

    /// Words narrow the list, and a row keeps its number. Events wait meanwhile.
    async fn pick(
        &mut self,
        purpose: &str,
        rows: Vec<String>,
        words: &str,
    ) -> Result<Option<usize>> {
        ensure!(!rows.is_empty(), "there is nothing to {purpose} yet");
        let mut words = words.to_lowercase();
        loop {
            let fits = |(_, row): &(usize, &String)| {
                words.split_whitespace().all(|word| row.to_lowercase().contains(word))
            };
            let fitting: Vec<_> = (1..).zip(&rows).filter(fits).collect();
            match fitting.len().checked_sub(SHOWN) {
                _ if fitting.is_empty() => self.screen.line(Style::Yellow, "nothing matches")?,
                Some(earlier @ 1..) => {
                    self.screen.line(Style::Dim, &format!("      {earlier} more above"))?
                }
                _ => {}
            }
            for (number, row) in fitting.iter().rev().take(SHOWN).rev() {
                self.screen
                    .line(Style::Normal, terminal::fitted(&format!("{number:>4}  {row}")))?;
            }
            let Some(answer) = self
                .ask(&format!("{purpose}: type a number, or words to search. Enter cancels"))
                .await
            else {
                return Ok(None);
            };
            words = answer;
            if let Some(number) =
                words.parse().ok().filter(|number| (1..=rows.len()).contains(number))
            {
                return Ok(Some(number - 1));
            }
        }
    }
}
