//! Keeps a session inside the model's window. This part decides when; [`Compactor`] does the work.

mod appendix;
mod compactor;
mod cut;
mod recall;
mod settings;
mod summariser;
mod transcript;

use std::sync::{
    Arc,
    atomic::{AtomicBool, AtomicU64, Ordering::Relaxed},
};

use agentd_agent::{Carried, Context, Finish, Hook, Run, Stop};
use agentd_llm::{Failure, Remedy, Reply};
use agentd_protocol::{AssistantMessage, CompactionReason, Level, Message, Outcome, StopReason};
use async_trait::async_trait;

pub use self::{compactor::Compactor, recall::Recall, settings::Settings, summariser::Summariser};

/// A count below this share of our estimate is no difference between tokenisers.
const CUT_PROMPT_PERCENT: u64 = 40;
/// Below this the estimate is too rough to tell.
const CUT_PROMPT_MIN_TOKENS: u64 = 4000;

pub struct Compaction {
    compactor: Compactor,
    /// A failed summary is not asked for again on every turn of the run.
    gave_up: AtomicBool,
    /// Set from a recovery until the next reply that fits.
    recovering: AtomicBool,
    estimate_sent: AtomicU64,
    warned_of_cutting: AtomicBool,
}

impl Compaction {
    pub fn new(compactor: Compactor) -> Self {
        Self {
            compactor,
            gave_up: false.into(),
            recovering: false.into(),
            estimate_sent: 0.into(),
            warned_of_cutting: false.into(),
        }
    }

    /// Frontends have been told of a failure. It ends the run only if no request could fit.
    async fn at_threshold(&self, run: &Run, request_follows: bool) -> Result<(), Stop> {
        let (settings, budget) = (&self.compactor.settings, self.compactor.budget());
        let context = run.host.context().await?;
        let tokens = context.size().total();
        if !settings.enabled || tokens <= budget.threshold() {
            return Ok(());
        }
        let fits = !request_follows || tokens < budget.window;
        if self.gave_up.load(Relaxed) && fits {
            return Ok(());
        }
        let Some(cut) = cut::find(&context, budget.keep, budget.window) else { return Ok(()) };
        match self
            .compactor
            .automatically(run, CompactionReason::Threshold, &context, cut, budget.window)
            .await
        {
            Err(stop) if stop.outcome != Outcome::Aborted && fits => {
                self.gave_up.store(true, Relaxed);
                Ok(())
            }
            done => done,
        }
    }

    /// A reply that stopped short of the model's own limit was stopped by the window.
    fn ran_out_of_room(&self, reply: &AssistantMessage) -> bool {
        let (usage, window) = (&reply.usage, self.compactor.budget().window);
        let model = self.compactor.summariser.selection.model();
        let is_short = model.max_tokens().is_some_and(|limit| usage.output < limit);
        reply.stop_reason == StopReason::Length
            && usage.total() > 0
            && (is_short || usage.total() >= window / 100 * 99)
    }
}

#[async_trait]
impl Hook for Compaction {
    async fn before_turn(&self, run: &Run) -> Result<(), Stop> {
        self.at_threshold(run, true).await
    }

    async fn before_request(&self, _: &Run, messages: &mut Vec<Arc<Message>>) -> Result<(), Stop> {
        if !self.warned_of_cutting.load(Relaxed) {
            self.estimate_sent.store(transcript::surely_sent(messages), Relaxed);
        }
        Ok(())
    }

    /// Ollama, for one, drops the start of a prompt that is too long and says nothing.
    fn after_response(&self, run: &Run, reply: &mut AssistantMessage) {
        let (sent, counted) = (self.estimate_sent.load(Relaxed), reply.usage.prompt());
        let is_cut = sent >= CUT_PROMPT_MIN_TOKENS
            && (1..sent * CUT_PROMPT_PERCENT / 100).contains(&counted);
        if is_cut && !self.warned_of_cutting.swap(true, Relaxed) {
            let warning = format!(
                "about {sent} tokens were sent and the server counted {counted}, so it seems to be \
                 cutting the prompt. Raise its context size (for Ollama, OLLAMA_CONTEXT_LENGTH)"
            );
            run.notice(Level::Warning, warning);
        }
    }

    async fn recover(
        &self,
        run: &Run,
        Reply { message, failure, .. }: &Reply,
    ) -> Result<bool, Stop> {
        let settings = &self.compactor.settings;
        let budget = self.compactor.budget();
        let model = &self.compactor.summariser.selection.model();
        let refusal = failure
            .as_ref()
            .filter(|failure| failure.is_overflow(model, &settings.overflow_patterns));
        if refusal.is_none() && !self.ran_out_of_room(message) {
            self.recovering.fetch_and(message.failed(), Relaxed);
            return Ok(false);
        }
        let mut context = Context::clone(&*run.host.context().await?);
        context.messages.pop();
        // A refusal shows that the real window is below what was sent, whatever is configured.
        let window = refusal.map_or(budget.window, |_| budget.window.min(context.size().total()));
        let is_second = self.recovering.swap(true, Relaxed);
        let cut = if settings.enabled && !is_second {
            cut::find(&context, budget.keep.min(window / 3), window)
        } else {
            None
        };
        let Some(cut) = cut else {
            // Another provider may yet take over.
            if refusal.is_some_and(|refusal| refusal.remedy == Remedy::Exhausted) {
                return Ok(false);
            }
            let why = match (settings.enabled, is_second) {
                (false, _) => "compaction is turned off",
                (_, true) => "compacting did not free enough",
                (_, false) => "nothing is old enough to compact",
            };
            let too_long = |said| {
                format!(
                    "the request is too long for the model, and {why}. Send less, or use a larger model. {said}"
                )
            };
            return refusal
                .map_or(Ok(false), |refusal| Err(Stop::failed(too_long(&refusal.message))));
        };
        run.hide_last().await?;
        let compacting =
            self.compactor.automatically(run, CompactionReason::Overflow, &context, cut, window);
        compacting.await.map(|()| true)
    }

    /// A summary that failed with this model may succeed with the one that takes over.
    fn rescue(&self, _: &Run, _: &Failure) -> bool {
        self.gave_up.store(false, Relaxed);
        false
    }

    async fn before_finish(&self, run: &Run) -> Result<Finish, Stop> {
        self.at_threshold(run, false).await.map(|()| Finish::Done)
    }

    fn carry(&self, state: &mut Carried) {
        state.put("compaction", &(&self.gave_up, &self.recovering, &self.warned_of_cutting));
    }

    async fn resume(&self, _: &Run, state: &Carried) -> Result<(), Stop> {
        let (gave_up, recovering, warned_of_cutting) = state.get("compaction")?;
        self.gave_up.store(gave_up, Relaxed);
        self.recovering.store(recovering, Relaxed);
        self.warned_of_cutting.store(warned_of_cutting, Relaxed);
        Ok(())
    }
}
