//! One attempt over HTTP: send the request, follow the event stream, notice a stall.

use std::{
    collections::HashSet,
    error::Error,
    io,
    sync::{Arc, OnceLock},
    time::Duration,
};

use agentd_protocol::{
    AssistantMessage, Block, Content, Event, Level, StopReason, VERSION, now_ms,
};
use bytes::Bytes;
use futures_util::{StreamExt, stream};
use parking_lot::Mutex;
use reqwest::{
    Response, Url,
    header::{CONNECTION, CONTENT_TYPE},
    redirect,
};
use sse_stream::SseByteStream;
use tokio::time::Instant;
use tokio_util::sync::CancellationToken;

use crate::{
    Deltas, Failure, Model, Reply, Request,
    chat::{self, Assembly},
    failure::clip,
};

/// The most bytes of one response, framing included.
const MAX_STREAM_BYTES: usize = 256 << 20;
/// The most bytes of text, thinking and arguments in one reply.
const MAX_REPLY_BYTES: usize = 16 << 20;
/// How much is kept of a body that may turn out to be an error.
const MAX_ERROR_BYTES: usize = 16 * 1024;
const CONNECT_TIMEOUT: Duration = Duration::from_secs(30);
/// How long a body is followed past its last event, so that its connection can be used again.
const LINGER: Duration = Duration::from_secs(1);

/// Pools connections. Building it costs nothing, and a local server never loads certificates.
#[derive(Default)]
pub struct Client {
    local: OnceLock<Result<reqwest::Client, String>>,
    remote: OnceLock<Result<reqwest::Client, String>>,
    /// The servers to which a connection may be waiting in the pool.
    pooled: Mutex<HashSet<String>>,
}

impl Client {
    pub async fn stream(
        &self,
        request: &Request<'_>,
        deltas: Deltas<'_>,
        cancel: &CancellationToken,
    ) -> Reply {
        let (model, started, timestamp) = (request.model, Instant::now(), now_ms());
        let progress = Mutex::new(started);
        let mut assembly = Assembly::new(model, deltas);
        let ending = tokio::select! {
            biased;
            () = cancel.cancelled() => None,
            ending = self.attempt(request, &mut assembly, &progress) => Some(ending),
            stall = stalled(request.idle_timeout, &progress) => Some(Err(stall)),
        };
        let mut message = AssistantMessage {
            api: chat::API.into(),
            provider: model.provider.clone(),
            model: model.id.clone(),
            thinking_level: Some(request.thinking),
            duration_ms: Some(started.elapsed().as_millis() as u64),
            timestamp,
            ..assembly.into_message()
        };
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
        Reply { message, failure }
    }

    async fn attempt(
        &self,
        request: &Request<'_>,
        assembly: &mut Assembly<'_>,
        progress: &Mutex<Instant>,
    ) -> Result<StopReason, Failure> {
        let response = match self.send(request.model, chat::body(request).into()).await {
            Ok(response) => response,
            // One image would otherwise fail every later request of the session.
            Err(refusal) => {
                let model = &request.model.without_images(&refusal).ok_or(refusal)?;
                let message = "the server takes no images, so they were left out".into();
                (assembly.deltas)(Event::Notice { level: Level::Warning, message });
                let request = Request { model, messages: request.messages.clone(), ..*request };
                self.send(model, chat::body(&request).into()).await?
            }
        };

        let opening = Arc::new(Mutex::new(Vec::new()));
        let mut events = Box::pin(SseByteStream::new(bounded(response, opening.clone())));
        let mut heard = false;
        while let Some(event) = events.next().await {
            let broke =
                |error| Failure::transient(format!("the reply broke off: {}", root_cause(&error)));
            let Some(data) = event.map_err(broke)?.data else { continue };
            heard = true;
            if data.trim() == "[DONE]" {
                tokio::spawn(tokio::time::timeout(LINGER, events.count()));
                break;
            }
            let before = assembly.bytes();
            assembly.take(&data)?;
            if assembly.bytes() > MAX_REPLY_BYTES {
                let limit = MAX_REPLY_BYTES >> 20;
                return Err(Failure::lasting(format!(
                    "the reply is over {limit} MiB; set maxTokens"
                )));
            }
            if assembly.bytes() > before {
                *progress.lock() = Instant::now();
            }
        }
        if heard { assembly.stop_reason() } else { Err(no_events(&opening.lock())) }
    }

    /// llama.cpp, for one, closes a connection that it had offered to keep. A request that runs
    /// into that is sent once more, as no attempt has failed.
    async fn send(&self, model: &Model, body: Bytes) -> Result<Response, Failure> {
        let server = model.url.origin().ascii_serialization();
        let client = self.for_url(&model.url)?;
        let post = || {
            let post = client.post(model.url.clone()).header(CONTENT_TYPE, "application/json");
            post.headers(model.headers.clone()).body(body.clone()).send()
        };
        let mut sent = post().await;
        if sent.as_ref().is_err_and(|e| !e.is_connect()) && self.pooled.lock().remove(&server) {
            sent = post().await;
        }
        let response = sent.map_err(|error| {
            let cause = root_cause(&error);
            Failure::transient(format!("cannot reach {server}: {cause}. Check that it is running"))
        })?;
        if response.headers().get(CONNECTION).is_none_or(|value| value != "close") {
            self.pooled.lock().insert(server);
        }
        if response.status().is_success() { Ok(response) } else { Err(refusal(response).await) }
    }

    fn for_url(&self, url: &Url) -> Result<&reqwest::Client, Failure> {
        let is_local = url.scheme() == "http"
            && matches!(url.host_str(), Some("localhost" | "127.0.0.1" | "[::1]"));
        let build = || {
            let builder = reqwest::Client::builder()
                .user_agent(format!("agentd/{VERSION}"))
                .connect_timeout(CONNECT_TIMEOUT)
                // A redirect could carry a key in a custom header to another host.
                .redirect(redirect::Policy::none());
            let builder = if is_local { builder.no_proxy().tls_certs_only([]) } else { builder };
            builder.build().map_err(|error| format!("cannot set up TLS: {}", root_cause(&error)))
        };
        let client = if is_local { &self.local } else { &self.remote };
        client.get_or_init(build).as_ref().map_err(Failure::lasting)
    }
}

/// Keep-alive comments and empty deltas are not progress.
async fn stalled(limit: Option<Duration>, progress: &Mutex<Instant>) -> Failure {
    let Some(limit) = limit else { return std::future::pending().await };
    loop {
        let idle = progress.lock().elapsed();
        match limit.checked_sub(idle) {
            Some(left) if !left.is_zero() => tokio::time::sleep(left).await,
            _ => {
                return Failure::transient(format!(
                    "no progress for {limit:?} (httpIdleTimeoutMs)"
                ));
            }
        }
    }
}

/// The body up to its limit, and then a blank line for servers that leave out the last one.
fn bounded(
    response: Response,
    opening: Arc<Mutex<Vec<u8>>>,
) -> impl futures_util::Stream<Item = io::Result<Bytes>> {
    let mut total = 0;
    let body = response.bytes_stream().map(move |chunk| {
        let chunk = chunk.map_err(|error| io::Error::other(root_cause(&error)))?;
        if total < MAX_ERROR_BYTES {
            opening.lock().extend(chunk.iter().take(MAX_ERROR_BYTES - total));
        }
        total += chunk.len();
        if total > MAX_STREAM_BYTES {
            return Err(io::Error::other(format!("it is over {} MiB", MAX_STREAM_BYTES >> 20)));
        }
        Ok(chunk)
    });
    body.chain(stream::iter([Ok(Bytes::from_static(b"\n\n"))]))
}

async fn refusal(mut response: Response) -> Failure {
    let mut body = Vec::new();
    while body.len() < MAX_ERROR_BYTES
        && let Ok(Some(chunk)) = response.chunk().await
    {
        body.extend_from_slice(&chunk);
    }
    let body = String::from_utf8_lossy(&body);
    Failure::from_response(response.status().as_u16(), response.headers(), &body)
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

/// The innermost error, which unlike the outer ones does not quote the URL and its secrets.
fn root_cause(error: &(dyn Error + 'static)) -> String {
    let innermost = std::iter::successors(Some(error), |&error| error.source()).last();
    innermost.unwrap_or(error).to_string()
}
