//! What becomes of a draft that is sent: an answer, a shell command, a slash command or a prompt.

use agentd_protocol::{method::*, text::command_in, *};
use anyhow::{Result, bail, ensure};

use super::{Chat, StartMode, editor::Draft, layout::ATTEMPTS, pump::Done, questions::Reply};
use crate::show::{Style, events, rows};

/// How many of the user's own commands may run at once.
const MAX_SHELLS: usize = 64;

impl Chat<'_> {
    pub(super) async fn send_draft(&mut self, delivery: Delivery) -> Result<()> {
        match self.offer_to_questions(delivery).await {
            Some(draft) => self.submit(draft, delivery).await,
            None => Ok(()),
        }
    }

    /// Empties the editor, and returns its draft unless that was meant for a question.
    pub(super) async fn offer_to_questions(&mut self, delivery: Delivery) -> Option<Draft> {
        let begun = self.editor.begun();
        let draft = self.editor.take();
        self.history.stop_walking();
        if delivery == Delivery::FollowUp {
            return Some(draft);
        }
        match self.questions.reply(&draft.unfolded(), begun) {
            Reply::NotForUs => return Some(draft),
            Reply::Stale(why) => self.transcript.say(Style::Yellow, &format!("  {why}")),
            Reply::NoAnswer if draft.text.is_empty() => {}
            Reply::NoAnswer => {
                self.history.keep_for_now(draft);
                let advice = "  that is no answer, and was not sent; once you have answered, ↑ brings it back";
                self.transcript.say(Style::Yellow, advice);
            }
            Reply::Answer(_) if draft.has_images() => {
                self.editor.put_back(draft);
                self.transcript
                    .say(Style::Yellow, "  an answer takes no image; send that afterwards");
            }
            Reply::Answer(params) => match self.client.call::<DialogAnswer>(&params).await {
                Ok(_) => self.note_answer(params),
                Err(error) => {
                    self.history.keep_for_now(draft);
                    self.complain(&error.into());
                }
            },
        }
        None
    }

    /// A prompt that is refused comes back into the editor.
    pub(super) async fn submit(&mut self, draft: Draft, delivery: Delivery) -> Result<()> {
        let draft = draft.defused();
        let mut line = draft.unfolded();
        if line.trim().is_empty() {
            return Ok(());
        }
        self.history.add(&draft);
        self.note_home_options().await;
        if let Some(command) = line.strip_prefix('!') {
            return self.shell(command);
        }
        if line.starts_with("\\!") {
            line.remove(0);
        }
        // What a paste starts with was not typed as a command.
        let command = command_in(&line).filter(|_| draft.text.trim_start().starts_with('/'));
        let has_prompt = command.is_none_or(|(name, rest)| {
            matches!(name, "follow" | "worktree" | "attempts") && !rest.is_empty()
        });
        let sending = async {
            let mut prompt = PromptParams { delivery, ..PromptParams::default() };
            if command.is_none() && command_in(&line).is_some() {
                prompt.attachments.push(line.clone());
            } else {
                prompt.text.clone_from(&line);
            }
            // A mention names the far side's file, which the model can read there.
            let folder = self.client.far_folder().is_none().then_some(&*self.standing.cwd);
            prompt.images = draft.images(folder)?;
            match (command, self.home) {
                (Some((name, argument)), _) => self.command(name, argument, prompt).await,
                (None, Some(StartMode::Worktree)) => {
                    self.start_in_worktree(None, false, prompt).await
                }
                (None, Some(StartMode::Attempts)) => self.start_attempts(ATTEMPTS, prompt).await,
                (None, Some(StartMode::Here) | None) => self.send(prompt).await,
            }
        };
        let outcome = sending.await;
        if outcome.is_err() && has_prompt {
            self.editor.put_back(draft);
        }
        outcome
    }

    /// It is shown when it enters the conversation.
    pub(super) async fn send(&mut self, prompt: PromptParams) -> Result<()> {
        self.ensure_images_are_seen(&prompt)?;
        let prompt = PromptParams { session_id: self.standing.session_id.clone(), ..prompt };
        let link_changes = self.pump.link_changes;
        let accepted = match self.client.far_folder() {
            Some(_) => self.call_asking::<SessionPrompt>(&prompt).await?,
            None => self.client.call::<SessionPrompt>(&prompt).await?,
        };
        if accepted.output.is_some() {
            self.transcript.add_apart(events::typed(&prompt.text));
        } else {
            self.is_unused = false;
            self.home = None;
            // The reply to a prompt that was sent again may come after the end of its run.
            if self.pump.link_changes == link_changes {
                self.standing.set_status(self.standing.status.max(Status::Working));
            }
        }
        Ok(())
    }

    pub(super) fn ensure_images_are_seen(&self, prompt: &PromptParams) -> Result<()> {
        if let Some(Setup { model, images: false, .. }) = &self.standing.setup
            && !prompt.images.is_empty()
        {
            bail!(
                "{model} reads text only; take the image out, or choose another model with /model"
            );
        }
        Ok(())
    }

    /// The prompts that waited can be recalled from the history.
    pub(super) async fn abort(&mut self, session_id: String) -> Result<()> {
        let returned =
            self.client.call::<SessionAbort>(&AbortParams { session_id, only: None }).await?;
        for prompt in returned.prompts.into_iter().filter(|prompt| prompt.sender.is_none()) {
            let text = prompt.command.unwrap_or(prompt.text);
            self.transcript.say(Style::Yellow, &format!("not sent: {text}"));
            self.history.keep_for_now(Draft::of(text, prompt.images));
        }
        Ok(())
    }

    fn note_answer(&mut self, AnswerParams { dialog_id, answer, .. }: AnswerParams) {
        let mut options = self.questions.front().into_iter().flat_map(|it| &it.question.options);
        let option = options.find(|option| Some(&option.id) == answer.option_id.as_ref());
        let words: Vec<_> =
            option.map(|option| option.label.clone()).into_iter().chain(answer.text).collect();
        self.transcript.say(Style::Yellow, &format!("  → {}", words.join(": ")));
        self.questions.remove(&dialog_id);
    }

    /// Its output and its entry come as events.
    fn shell(&mut self, command: &str) -> Result<()> {
        ensure!(
            self.pump.background.len() < MAX_SHELLS,
            "{MAX_SHELLS} commands are running already; wait for one, or stop them"
        );
        let (command, hidden) =
            command.strip_prefix('!').map_or((command, false), |rest| (rest, true));
        let params = ShellParams {
            session_id: self.standing.session_id.clone(),
            command: command.into(),
            hidden,
            ..Default::default()
        };
        // It is sent now, and so ahead of whatever is typed next.
        let (reply, replied) = tokio::sync::oneshot::channel();
        self.client.start::<SessionShell>(&params, |ran| drop(reply.send(ran)));
        self.in_background(async {
            match replied.await {
                Ok(Err(error)) => Done::Say(rows(Style::Red, &error.message)),
                Ok(Ok(_)) | Err(_) => Done::Nothing,
            }
        });
        Ok(())
    }
}
