//! One compaction, from a cut to its entry. Nothing is deleted, and a failure changes nothing.

use std::sync::Arc;

use agentd_agent::{Context, Run, Stop};
use agentd_platform::blocking;
use agentd_protocol::{json::to_value, *};
use agentd_session::size;

use super::{
    Settings, Summariser,
    appendix::{self, Details},
    cut, recall,
    settings::{Budget, Strategy},
    transcript::Material,
};
use crate::Masking;

/// Masking has freed enough if it leaves the context under this share of the threshold.
const MASKED_PERCENT: u64 = 70;
/// A shorter result is cheaper than the cache miss and the note that would replace it.
const MIN_MASKED_TOKENS: u64 = 100;

#[derive(Clone)]
pub struct Compactor {
    pub settings: Settings,
    pub summariser: Summariser,
    /// For the secrets in what a person adds.
    pub secrets: Masking,
}

struct Job<'a> {
    reason: CompactionReason,
    context: &'a Context,
    cut: usize,
    window: u64,
    asked: &'a CompactParams,
}

/// Tells frontends how the compaction ended, also when an abort drops it.
struct Announcement<'a>(&'a Run, Result<Compacted, Stop>);

impl Compactor {
    /// For the session's model as it is now.
    pub(super) fn budget(&self) -> Budget {
        self.settings.budget(&self.summariser.selection.model())
    }

    pub async fn manually(&self, run: &Run, mut asked: CompactParams) -> Result<Compacted, Error> {
        for text in asked.instructions.iter_mut().chain(&mut asked.summary) {
            self.secrets.mask_text(text).await;
        }
        let context = run.host.context().await?;
        let invalid = |problem| Error::new(ErrorKind::InvalidParams, problem);
        if asked.summary.as_ref().is_some_and(|summary| summary.trim().is_empty()) {
            return Err(invalid("the summary is empty, so nothing was compacted"));
        }
        let cut = match &asked.first_kept_entry_id {
            Some(id) => Some(
                cut::at(&context, id)
                    .ok_or(invalid("the context cannot be cut at that entry; preview again"))?,
            ),
            None => cut::find(&context, self.budget().keep, self.budget().window),
        };
        let Some(cut) = cut else { return Ok(Compacted::Nothing) };
        let job = Job {
            reason: CompactionReason::Manual,
            context: &context,
            cut,
            window: self.budget().window,
            asked: &asked,
        };
        Ok(self.announced(run, job).await?)
    }

    pub(super) async fn automatically(
        &self,
        run: &Run,
        reason: CompactionReason,
        context: &Context,
        cut: usize,
        window: u64,
    ) -> Result<(), Stop> {
        let job = Job { reason, context, cut, window, asked: &CompactParams::default() };
        self.announced(run, job).await.map(drop).map_err(|stop| match stop.outcome {
            Outcome::Aborted => stop,
            _ => {
                Stop::failed(format!("the context is full, and compacting failed: {}", stop.reason))
            }
        })
    }

    async fn announced(&self, run: &Run, job: Job<'_>) -> Result<Compacted, Stop> {
        run.host.emit(Event::CompactionStart { reason: job.reason });
        let mut announcement = Announcement(run, Err(Stop::aborted()));
        announcement.1 = match self.masking(&job) {
            Some((edits, masked)) => {
                run.host.append(edits).await.map(|()| masked).map_err(Stop::from)
            }
            None => self.summarise(run, &job).await,
        };
        announcement.1.clone()
    }

    /// One batch of edits, so that the provider's cache is lost once. `None` if it frees too little.
    fn masking(
        &self,
        &Job { reason, context, cut, window, .. }: &Job,
    ) -> Option<(Vec<EntryBody>, Compacted)> {
        if self.settings.strategy != Strategy::Hybrid || reason == CompactionReason::Manual {
            return None;
        }
        let (mut edits, mut freed) = (Vec::new(), 0);
        for placed in &context.messages[..cut] {
            let tokens = size::of_message(&placed.message);
            if matches!(*placed.message, Message::ToolResult(_)) && tokens >= MIN_MASKED_TOKENS {
                let note = recall::placeholder(&placed.entry_id);
                freed += tokens - size::of_text(&note).min(tokens);
                let replacement = Some(Replacement { content: note.into() });
                edits.push(EntryBody::ContextEdit {
                    target_id: placed.entry_id.to_string(),
                    replacement,
                });
            }
        }
        let tokens_before = context.size().total();
        let tokens_after = tokens_before.saturating_sub(freed);
        let masked = Compacted::Masked { results: edits.len(), tokens_before, tokens_after };
        (freed > 0 && tokens_after <= self.budget().threshold().min(window) * MASKED_PERCENT / 100)
            .then_some((edits, masked))
    }

    async fn summarise(&self, run: &Run, job: &Job<'_>) -> Result<Compacted, Stop> {
        let (history, kept) = job.context.messages.split_at(job.cut);
        let (earlier, details) = job
            .context
            .compaction
            .as_ref()
            .and_then(|entry| appendix::earlier(&entry.body))
            .unzip();
        let split = "The transcript stops in the middle of the work on the user's latest request. \
                     State that request in full, and all that is needed to follow the rest of the work.";
        let is_own_window =
            self.summariser.model().name() == self.summariser.selection.model().name();
        let material = Material {
            earlier,
            history,
            kept,
            note: cut::splits_a_run(kept).then_some(split),
            instructions: job.asked.instructions.as_deref(),
            window: if is_own_window { job.window } else { u64::MAX },
        };
        let proposal = CompactionHook {
            reason: job.reason,
            instructions: job.asked.instructions.clone(),
            previous_summary: earlier.map(Into::into),
            messages: history
                .iter()
                .filter(|placed| cut::is_history(placed))
                .map(|placed| placed.message.clone())
                .collect(),
            first_kept_entry_id: kept[0].entry_id.to_string(),
            tokens_before: job.context.size().total(),
        };
        let offered = run.unless_aborted(run.host.propose_compaction(&proposal)).await??;
        let (mut text, usage) = match job.asked.summary.as_ref().or(offered.as_ref()) {
            Some(given) => (given.trim().to_owned(), Usage::default()),
            None => self.summariser.write(run, &material).await?,
        };
        if self.settings.review && job.reason != CompactionReason::Manual {
            let flagged = Details::new(&text, &material, Details::default()).unverified;
            match review(run, text, &flagged).await {
                Ok(reviewed) => text = reviewed,
                Err(stop) => return self.summariser.record_unused(run, usage).await.and(Err(stop)),
            }
            self.secrets.mask_text(&mut text).await;
        }
        let details = self.summariser.details(&text, &material, details.unwrap_or_default());
        let (entry, draft) = self.entry(run, job, text, details, &usage).await?;
        if job.asked.preview {
            return self
                .summariser
                .record_unused(run, usage)
                .await
                .map(|()| Compacted::Preview(draft));
        }
        run.unless_aborted(run.host.append(vec![entry])).await??;
        Ok(Compacted::Summarized(draft))
    }

    async fn entry(
        &self,
        run: &Run,
        job: &Job<'_>,
        text: String,
        details: Details,
        usage: &Usage,
    ) -> Result<(EntryBody, Draft), Stop> {
        let (context, kept) = (job.context, &job.context.messages[job.cut..]);
        let (log, first) = (run.host.log().await?, kept[0].entry_id.clone());
        // From the original entries each time, so that no number of compactions can blur them.
        let prompts = blocking(move || Ok(log.prompts_before(&first)?)).await?;
        let prompt_bytes = self.budget().verbatim.min((job.window / 10).max(250)) as usize * 4;
        let summary = appendix::complete(&text, &details, &prompts, prompt_bytes);
        let system = context.system().to_message().map(Message::System);
        let in_view =
            kept.iter().filter(|placed| cut::is_history(placed)).map(|placed| &*placed.message);
        let draft = Draft {
            first_kept_entry_id: kept[0].entry_id.to_string(),
            tokens_before: context.size().total(),
            tokens_after: size::of_text(&summary)
                + in_view.chain(&system).map(size::of_message).sum::<u64>(),
            unverified: details.unverified.clone(),
            summary: text,
        };
        let usage = (usage.total() > 0).then(|| usage.clone());
        let entry = EntryBody::Compaction {
            summary,
            first_kept_entry_id: draft.first_kept_entry_id.clone(),
            tokens_before: draft.tokens_before,
            system_message: system.map(Arc::new),
            summarised: Box::new(Summarised {
                details: Some(to_value(&details)),
                usage,
                from_hook: None,
            }),
        };
        Ok((entry, draft))
    }
}

/// Only a person can reject a summary. A policy's answer leaves it as it is.
async fn review(run: &Run, text: String, flagged: &[String]) -> Result<String, Stop> {
    let question = Question {
        kind: DialogKind::Editor,
        title: "Review the summary that will replace older messages".into(),
        message: (!flagged.is_empty())
            .then(|| format!("Not found in the source: {}", flagged.join(", "))),
        prefill: Some(text.clone()),
        ..Question::default()
    };
    match run.unless_aborted(run.host.ask(question)).await?? {
        Resolution::Answered { answer: Answer { automatic: true, .. } } => Ok(text),
        Resolution::Answered { answer: Answer { text: Some(edited), .. } }
            if !edited.trim().is_empty() =>
        {
            Ok(edited)
        }
        _ => Err(Stop::failed("the summary was rejected")),
    }
}

impl Drop for Announcement<'_> {
    fn drop(&mut self) {
        let stop = self.1.as_ref().err();
        self.0.host.emit(Event::CompactionEnd {
            outcome: self.1.clone().ok().map(Box::new),
            error: stop.map(|stop| stop.reason.clone()),
            aborted: stop.is_some_and(|stop| stop.outcome == Outcome::Aborted),
        });
    }
}
