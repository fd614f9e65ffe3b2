//! One attempt at a reply. A request that is refused for its form is mended and sent again.

use agentd_protocol::{
    AssistantMessage, Block, Content, Event, Health, Level, StopReason, now_ms, thread_safe,
};
use parking_lot::Mutex;
use tokio::time::Instant;
use tokio_util::sync::CancellationToken;

use crate::{
    Deltas, Failure, Model, Reply, Request, adapters,
    events::{Progress, follow, stalled},
    health::Record,
    http::Connections,
    mending::mend,
    pace::Pacer,
    survey::survey,
};

/// Servers name one fault at a time.
const MAX_MENDS: usize = 16;

/// Pools connections. Building it costs nothing.
#[derive(Default)]
pub struct Client {
    pub(crate) connections: Connections,
    health: Record,
}

thread_safe!(Client: connections, health);

impl Client {
    /// Sets up the way to a model's server on another thread, as loading certificates takes a while.
    /// A fault is reported by the request that meets it again.
    pub fn prepare(&self, model: &Model) {
        let pools = self.connections.pools.clone();
        let route = model.route.clone();
        tokio::task::spawn_blocking(move || drop(pools.client(&route)));
    }

    /// Asks the model's server for its limits, if they are not known. Returns any warning for the user.
    pub async fn survey(&self, model: &Model) -> Option<String> {
        survey(&self.connections, model).await
    }

    /// What a mend has changed is remembered, and told, once the server has taken the request, or the mends run out.
    pub async fn stream(
        &self,
        request: &Request<'_>,
        deltas: Deltas<'_>,
        cancel: &CancellationToken,
    ) -> Reply {
        let mut taught =
            request.model.memory.lessons().map(|lessons| request.model.taught(lessons));
        let mut changes = Vec::new();
        loop {
            let request = request.to(taught.as_ref().unwrap_or(request.model));
            let model = request.model;
            let reply = self.attempt(&request, deltas, cancel).await;
            let has_begun = reply.first_token.is_some();
            if let Some(refusal) = &reply.failure
                && !has_begun
                && changes.len() < MAX_MENDS
                && let Some(mend) = mend(&request, refusal)
            {
                changes.push(mend.change);
                taught = Some(mend.model);
                continue;
            }
            // With a fault for every mend so far, the next prompt must not have to start over.
            let has_helped = has_begun || !reply.message.failed() || changes.len() == MAX_MENDS;
            if !changes.is_empty() && has_helped {
                model.memory.note_lessons(&model.lessons);
                for change in changes.iter().filter(|change| model.memory.is_news(change)) {
                    let mut message = format!("the server of {} {change}", model.name());
                    model.secrets.mask(&mut message);
                    deltas(Event::Notice { level: Level::Warning, message });
                }
            }
            self.health.note(&reply);
            return reply;
        }
    }

    pub fn health(&self) -> Vec<Health> {
        self.health.report()
    }

    async fn attempt(
        &self,
        request: &Request<'_>,
        deltas: Deltas<'_>,
        cancel: &CancellationToken,
    ) -> Reply {
        let model = request.model;
        let started = Instant::now();
        let timestamp = now_ms();
        let progress = Mutex::new(Progress::new());
        let pacer = Pacer::new(deltas);
        let paced = |event| pacer.push(event);
        let mut decoder = adapters::decoder(model, &paced);
        let attempt = async {
            let served = model.memory.served();
            if let Some(window) = served.limits.window
                && served.cuts_prompts
                && request.input_tokens >= window
            {
                return Err(Failure::would_be_cut(window));
            }
            let body = self.connections.send(request).await?.bytes_stream();
            follow(body, &mut *decoder, &progress).await
        };
        let ending = tokio::select! {
            biased;
            () = cancel.cancelled() => None,
            ending = attempt => Some(ending),
            stall = stalled(request.idle_timeout, &progress) => Some(Err(stall)),
            never = pacer.keep_up() => match never {},
        };
        let is_paused = decoder.is_paused() && matches!(ending, Some(Ok(StopReason::Stop)));
        let mut message = AssistantMessage {
            api: model.api.name().into(),
            provider: model.provider.clone(),
            model: model.id.clone(),
            thinking_level: Some(request.thinking),
            duration_ms: Some(started.elapsed().as_millis() as u64),
            timestamp,
            ..decoder.into_message()
        };
        pacer.flush();
        model.price(&mut message.usage);
        model.lessons.restore_names(request.tools, &mut message);
        let mut failure = None;
        match ending {
            Some(Ok(stop_reason)) => message.stop_reason = stop_reason,
            None => message.stop_reason = StopReason::Aborted,
            Some(Err(mut cause)) => {
                model.secrets.mask(&mut cause.message);
                message.stop_reason = StopReason::Error;
                message.error_message = Some(cause.message.clone());
                failure = Some(cause);
            }
        }
        // The calls of a broken reply never run, so none is stored without a result.
        if let (true, Content::Blocks(blocks)) = (message.failed(), &mut message.content) {
            blocks.retain(|block| !matches!(block, Block::ToolCall(_)));
        }
        let first_token = progress.lock().first.map(|first| first - started);
        Reply { message, failure, is_paused, first_token }
    }
}
