//! Has a model write a summary, in as many requests as its window makes necessary.

use std::{sync::Arc, time::Duration};

use agentd_agent::{RetryPolicy, Run, Selection, Stop};
use agentd_llm::{Client, Model, Reply, Request};
use agentd_protocol::{
    EntryBody, Event, Level, Message, Object, StopReason, Summarised, Usage, UserMessage,
    json::to_value, text::clip,
};
use agentd_session::{Placed, size};

use super::{
    appendix::{self, Details},
    transcript::{self, Material},
};

const SYSTEM: &str = include_str!("summariser.txt");
/// Bytes of input for each token of the window. At four bytes to a token, that leaves over a third
/// of the window for thinking and for the summary.
const INPUT_BYTES_PER_TOKEN: f64 = 2.5;
/// However small a window seems, a request carries this much of the transcript.
const MIN_PART_BYTES: usize = 4000;
const MAX_INSTRUCTION_BYTES: usize = 8000;

#[derive(Clone)]
pub struct Summariser {
    pub client: Arc<Client>,
    /// The session's model.
    pub selection: Selection,
    /// The model that writes summaries in its place.
    pub writer: Option<Arc<Model>>,
    pub retry: RetryPolicy,
    pub idle_timeout: Option<Duration>,
}

impl Summariser {
    pub(super) fn model(&self) -> Arc<Model> {
        self.writer.clone().unwrap_or_else(|| self.selection.model())
    }

    pub(super) fn details(&self, text: &str, material: &Material, earlier: Details) -> Details {
        let mut details = Details::new(text, material, earlier);
        details.model = self.writer.as_deref().map(Model::name);
        details
    }

    /// The entry that tells the model of a branch it is leaving, unless nothing was said there.
    pub async fn branch(
        &self,
        run: &Run,
        left: &[Placed],
        from_id: String,
        instructions: Option<&str>,
    ) -> Result<Option<EntryBody>, Stop> {
        if transcript::paragraphs(left).is_empty() {
            return Ok(None);
        }
        let note = "The user is leaving this branch of the conversation to try another way. \
                    Say what was attempted, what was learnt and how it ended.";
        let earlier = left.iter().find_map(|placed| match &*placed.message {
            Message::CompactionSummary(earlier) => Some(earlier.summary.as_str()),
            _ => None,
        });
        let material = Material {
            earlier,
            history: left,
            kept: &[],
            note: Some(note),
            instructions,
            window: u64::MAX,
        };
        let (text, usage) = self.write(run, &material).await?;
        let details = self.details(&text, &material, Details::default());
        let summary = appendix::complete(&text, &details, &[], 0);
        let summarised = Box::new(Summarised {
            details: Some(to_value(&details)),
            usage: Some(usage),
            from_hook: None,
        });
        Ok(Some(EntryBody::BranchSummary { from_id, summary, summarised }))
    }

    /// What a failure has cost is recorded before it is returned.
    pub(super) async fn write(
        &self,
        run: &Run,
        material: &Material<'_>,
    ) -> Result<(String, Usage), Stop> {
        let mut usage = Usage::default();
        let written = self.fold(run, material, &mut usage).await;
        run.spend(&usage);
        if written.is_err() {
            self.record_unused(run, usage.clone()).await?;
        }
        written.map(|text| (text, usage))
    }

    pub(super) async fn record_unused(&self, run: &Run, usage: Usage) -> Result<(), Stop> {
        let entry = (usage.total() > 0).then(|| EntryBody::Usage {
            kind: "agentd.summary".into(),
            provider: self.model().provider.clone(),
            model: self.model().id.clone(),
            usage: Box::new(usage),
            other: Object::new(),
        });
        Ok(run.host.append(Vec::from_iter(entry)).await?)
    }

    /// Each request takes the summary so far and the next part of the transcript. A server whose
    /// window is smaller than configured gets ever smaller parts until it takes one.
    async fn fold(
        &self,
        run: &Run,
        material: &Material<'_>,
        usage: &mut Usage,
    ) -> Result<String, Stop> {
        let mut room = (material.window.min(self.model().context_window()) as f64
            * INPUT_BYTES_PER_TOKEN) as usize;
        let mut summary = material.earlier.unwrap_or_default().to_owned();
        let paragraphs = transcript::paragraphs(material.history);
        let mut rest = &paragraphs[..];
        while !rest.is_empty() {
            let closing = material.closing((room / 8).max(MIN_PART_BYTES / 2));
            let limit = room
                .saturating_sub(SYSTEM.len() + summary.len() + closing.len())
                .max(MIN_PART_BYTES);
            let mut part = String::new();
            let mut taken = 0;
            while let Some(next) = rest.get(taken).map(|next| clip(next, limit / 2))
                && part.len() + next.len() <= limit
            {
                part.extend([&next, "\n\n"]);
                taken += 1;
            }
            let prompt =
                tagged("earlier-summary", &summary) + &tagged("transcript", &part) + &closing;
            let bytes = prompt.len();
            let can_shrink = part.len() > MIN_PART_BYTES + 2;
            match self.ask(run, prompt, can_shrink, usage).await? {
                Some(written) => (summary, rest) = (written, &rest[taken..]),
                None => room = bytes.min(room) / 2,
            }
        }
        Ok(summary)
    }

    /// `None` if the prompt was too long and `can_shrink`.
    async fn ask(
        &self,
        run: &Run,
        prompt: String,
        can_shrink: bool,
        usage: &mut Usage,
    ) -> Result<Option<String>, Stop> {
        let input =
            size::Size { counted: 0, estimated: size::of_text(SYSTEM) + size::of_text(&prompt) };
        let message =
            Message::User(UserMessage { content: prompt.into(), ..UserMessage::default() });
        let model = self.model();
        let request = Request {
            taps: &[],
            encoded: None,
            model: &model,
            system: SYSTEM,
            tools: &[],
            messages: vec![&message],
            thinking: model.clamp(model.level.unwrap_or(self.selection.get().wanted)),
            cache_key: None,
            input_tokens: input.at_most(),
            idle_timeout: self.idle_timeout,
        };
        // The writer may be a model that no turn has used.
        if let Some(warning) = run.unless_aborted(self.client.survey(&model)).await? {
            run.notice(Level::Warning, warning);
        }
        let tell_mends = |event| {
            if matches!(event, Event::Notice { .. }) {
                run.host.emit(event);
            }
        };
        let mut retries = 0;
        let reply = loop {
            let Reply { message, failure, .. } =
                self.client.stream(&request, &tell_mends, &run.cancel).await;
            *usage += &message.usage;
            let Some(failure) = failure else { break message };
            if can_shrink && failure.is_overflow(&model, &[]) {
                return Ok(None);
            }
            retries += 1;
            run.wait_to_retry(self.retry.plan(retries, &failure)?).await?;
        };
        match (reply.stop_reason, reply.content.text().trim()) {
            (StopReason::Aborted, _) => Err(Stop::aborted()),
            (StopReason::Length, _) => Err(Stop::failed(
                "the summary was cut off at the output limit; raise maxTokens, or set compaction.model",
            )),
            (StopReason::ToolUse, _) | (_, "") => {
                Err(Stop::failed("the model wrote no summary; try again, or set compaction.model"))
            }
            (_, text) => Ok(Some(text.into())),
        }
    }
}

impl Material<'_> {
    /// What follows the transcript in a request.
    fn closing(&self, outline_bytes: usize) -> String {
        let instructions = clip(self.instructions.unwrap_or_default(), MAX_INSTRUCTION_BYTES);
        tagged("still-in-view", &transcript::outline(self.kept, outline_bytes))
            + &tagged("note", self.note.unwrap_or_default())
            + &tagged("instructions", &instructions)
            + "Write the summary."
    }
}

fn tagged(tag: &str, text: &str) -> String {
    match text.trim() {
        "" => String::new(),
        text => format!("<{tag}>\n{text}\n</{tag}>\n\n"),
    }
}
