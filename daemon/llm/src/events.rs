//! Follows the event stream of a reply, and notices a stall.

use std::{io, sync::Arc, time::Duration};

use agentd_protocol::{AssistantMessage, StopReason, task, text::root_cause};
use bytes::Bytes;
use futures_util::{Stream, StreamExt, stream};
use parking_lot::Mutex;
use sse_stream::SseByteStream;
use tokio::time::Instant;

use crate::{
    Deltas, Failure, Model, adapters,
    decoder::Decoder,
    failure::{MAX_ERROR_BYTES, clip},
};

/// The most bytes of one response, framing included.
const MAX_STREAM_BYTES: usize = 256 << 20;
/// The most bytes of one event, all of which are held until it ends.
const MAX_EVENT_BYTES: usize = 32 << 20;
/// The most bytes of text, thinking and arguments in one reply.
const MAX_REPLY_BYTES: usize = 16 << 20;
/// How long a body is followed past its last event, so that its connection can be used again.
const LINGER: Duration = Duration::from_secs(1);
/// How many times the idle limit a reply may go with nothing but keep-alive events.
const KEEP_ALIVE_FACTOR: u32 = 12;
const MAX_KEEP_ALIVE_BYTES: usize = 200;

#[derive(Clone, Copy)]
pub(crate) struct Progress {
    /// When content first arrived.
    pub first: Option<Instant>,
    last: Instant,
    /// When content or a keep-alive event last did.
    last_sign: Instant,
}

impl Progress {
    pub fn new() -> Self {
        let now = Instant::now();
        Self { first: None, last: now, last_sign: now }
    }
}

/// The reply in a body that has come in these pieces, and how it ends. For fuzzing.
pub async fn assemble(
    model: &Model,
    pieces: Vec<Bytes>,
    deltas: Deltas<'_>,
) -> (AssistantMessage, Result<StopReason, Failure>) {
    let mut decoder = adapters::decoder(model, deltas);
    let ending =
        follow(stream::iter(pieces).map(Ok), &mut *decoder, &Mutex::new(Progress::new())).await;
    (decoder.into_message(), ending)
}

pub(crate) async fn follow(
    body: impl Stream<Item = reqwest::Result<Bytes>> + Send + 'static,
    decoder: &mut dyn Decoder,
    progress: &Mutex<Progress>,
) -> Result<StopReason, Failure> {
    let opening = Arc::new(Mutex::new(Vec::new()));
    let mut events = Box::pin(SseByteStream::new(bounded(body, opening.clone())));
    let mut heard = false;
    while let Some(event) = events.next().await {
        let broke =
            |error| Failure::transient(format!("the reply broke off: {}", root_cause(&error)));
        let Some(data) = event.map_err(broke)?.data else { continue };
        heard = true;
        let before = decoder.bytes();
        let data = data.trim();
        if !matches!(data, "" | "[DONE]") {
            decoder.take(data)?;
        }
        if decoder.bytes() > MAX_REPLY_BYTES {
            let limit = MAX_REPLY_BYTES >> 20;
            return Err(Failure::lasting(format!("the reply is over {limit} MiB; set maxTokens")));
        }
        if decoder.bytes() > before {
            let mut progress = progress.lock();
            let now = Instant::now();
            *progress = Progress { first: progress.first.or(Some(now)), last: now, last_sign: now };
        } else if is_keep_alive(data) {
            progress.lock().last_sign = Instant::now();
        }
        if data == "[DONE]" || decoder.is_over() {
            task::spawn(tokio::time::timeout(LINGER, events.count()));
            break;
        }
    }
    if heard { decoder.stop_reason() } else { Err(no_events(&opening.lock())) }
}

/// A gateway's comments and empty deltas count for nothing. An API's own keep-alive events say that
/// the model is at work, so they stretch the limit.
pub(crate) async fn stalled(limit: Option<Duration>, progress: &Mutex<Progress>) -> Failure {
    let Some(limit) = limit else { return std::future::pending().await };
    let stretched = limit.saturating_mul(KEEP_ALIVE_FACTOR);
    loop {
        let Progress { last, last_sign, .. } = *progress.lock();
        let left = limit.saturating_sub(last_sign.elapsed());
        let left_at_most = stretched.saturating_sub(last.elapsed());
        if left.is_zero() || left_at_most.is_zero() {
            let passed = if left.is_zero() { limit } else { stretched };
            return Failure::transient(format!("no progress for {passed:?} (httpIdleTimeoutMs)"));
        }
        tokio::time::sleep(left.min(left_at_most)).await;
    }
}

/// OpenAI's and Anthropic's.
fn is_keep_alive(data: &str) -> bool {
    data.len() <= MAX_KEEP_ALIVE_BYTES
        && serde_json::from_str::<serde_json::Value>(data)
            .is_ok_and(|event| event["type"] == "keepalive" || event["type"] == "ping")
}

/// The body up to its limit, and then a blank line for servers that leave out the last one.
fn bounded(
    body: impl Stream<Item = reqwest::Result<Bytes>>,
    opening: Arc<Mutex<Vec<u8>>>,
) -> impl Stream<Item = io::Result<Bytes>> {
    let mut total = 0;
    let mut unfinished = 0;
    let body = body.map(move |chunk| {
        let chunk = chunk.map_err(|error| io::Error::other(root_cause(&error)))?;
        if total < MAX_ERROR_BYTES {
            opening.lock().extend(chunk.iter().take(MAX_ERROR_BYTES - total));
        }
        total += chunk.len();
        if total > MAX_STREAM_BYTES {
            return Err(io::Error::other(format!("it is over {} MiB", MAX_STREAM_BYTES >> 20)));
        }
        let is_blank_line =
            |at: usize| at == 0 || chunk[at - 1] == b'\n' || chunk[at - 1] == chunk[at];
        let ends_event = memchr::memrchr2_iter(b'\n', b'\r', &chunk).any(is_blank_line);
        unfinished = if ends_event { 0 } else { unfinished + chunk.len() };
        if unfinished > MAX_EVENT_BYTES {
            return Err(io::Error::other(format!(
                "one event is over {} MiB",
                MAX_EVENT_BYTES >> 20
            )));
        }
        Ok(chunk)
    });
    body.chain(stream::iter([Ok(Bytes::from_static(b"\n\n"))]))
}

/// Explains a successful response that held no event.
fn no_events(body: &[u8]) -> Failure {
    let json = serde_json::from_slice::<serde_json::Value>(body).unwrap_or_default();
    match (json.get("error"), body.trim_ascii().first()) {
        (Some(error), _) => Failure::from_stream(error),
        (None, Some(b'<' | b'{')) => Failure::lasting(format!(
            "the server sent no event stream; check the base URL. It sent: {}",
            clip(&String::from_utf8_lossy(&body[..body.len().min(300)]))
        )),
        (None, _) => Failure::transient("the reply ended before it began"),
    }
}
