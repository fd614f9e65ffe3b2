//! One attempt over HTTP: send the request, follow the event stream, notice a stall.

use std::{collections::HashSet, io, net::SocketAddr, sync::Arc, time::Duration};

use agentd_protocol::{AssistantMessage, Block, Content, Event, Health, Level, StopReason, now_ms};
use bytes::Bytes;
use futures_util::{Stream, StreamExt, stream};
use parking_lot::Mutex;
use reqwest::{
    Response,
    header::{CONNECTION, CONTENT_TYPE, HeaderMap},
};
use sse_stream::SseByteStream;
use tokio::time::Instant;
use tokio_util::sync::CancellationToken;

use crate::{
    Deltas, Failure, Headers, Model, Reply, Request, adapters,
    credentials::Printed,
    decoder::Decoder,
    failure::clip,
    health::Record,
    network::{Pools, Route, root_cause},
    pace::Pacer,
};

/// The most bytes of one response, framing included.
const MAX_STREAM_BYTES: usize = 256 << 20;
/// The most bytes of one event, all of which are held until it ends.
const MAX_EVENT_BYTES: usize = 32 << 20;
/// The most bytes of text, thinking and arguments in one reply.
const MAX_REPLY_BYTES: usize = 16 << 20;
/// How much is kept of a body that may turn out to be an error.
const MAX_ERROR_BYTES: usize = 16 * 1024;
/// How long a body is followed past its last event, so that its connection can be used again.
const LINGER: Duration = Duration::from_secs(1);

/// Pools connections. Building it costs nothing.
#[derive(Default)]
pub struct Client {
    pools: Pools,
    /// The servers to which a connection may be waiting in a pool.
    pooled: Mutex<HashSet<String>>,
    printed: Printed,
    health: Record,
}

/// When content first and last arrived.
#[derive(Clone, Copy)]
struct Progress {
    first: Option<Instant>,
    last: Instant,
}

impl Client {
    /// For another kind of server, with the same proxies and certificates as a provider.
    pub fn http(
        &self,
        url: &reqwest::Url,
        env: &crate::Env,
        proxy: Option<&str>,
    ) -> Result<reqwest::Client, String> {
        self.pools.client(&Route::to(url, env, proxy))
    }

    /// The same, unless the URL is one that no proxy is used for.
    pub fn http_by_proxy(
        &self,
        url: &reqwest::Url,
        env: &crate::Env,
        proxy: Option<&str>,
    ) -> Result<Option<reqwest::Client>, String> {
        Route::to(url, env, proxy).by_proxy(url).map(|route| self.pools.client(&route)).transpose()
    }

    /// For a server at one of these addresses, whatever its name would now lead to.
    pub fn http_at(
        &self,
        url: &reqwest::Url,
        env: &crate::Env,
        addresses: &[SocketAddr],
    ) -> Result<reqwest::Client, String> {
        Route::to(url, env, None).pinned_client(addresses)
    }

    /// A header or a variable that is written as a key is. If it is a secret, it is masked from now on.
    pub async fn resolve(
        &self,
        name: &str,
        written: &str,
        env: &crate::Env,
    ) -> Result<String, String> {
        self.printed
            .resolve(name, written, env)
            .await
            .map_err(|problem| format!("its {name} {problem}"))
    }

    pub async fn stream(
        &self,
        request: &Request<'_>,
        deltas: Deltas<'_>,
        cancel: &CancellationToken,
    ) -> Reply {
        let model = request.model;
        let started = Instant::now();
        let timestamp = now_ms();
        let progress = Mutex::new(Progress { first: None, last: started });
        let pacer = Pacer::new(deltas);
        let paced = |event| pacer.push(event);
        let mut decoder = adapters::decoder(model, &paced);
        let attempt = async {
            let body = self.open(request, deltas).await?.bytes_stream();
            follow(body, &mut *decoder, &progress).await
        };
        let ending = tokio::select! {
            biased;
            () = cancel.cancelled() => None,
            ending = attempt => Some(ending),
            stall = stalled(request.idle_timeout, &progress) => Some(Err(stall)),
            never = pacer.keep_up() => match never {},
        };
        pacer.flush();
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
        model.price(&mut message.usage);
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
        let reply = Reply { message, failure, is_paused, first_token };
        self.health.note(&reply);
        reply
    }

    pub fn health(&self) -> Vec<Health> {
        self.health.report()
    }

    /// Sends the request once more if the refusal shows what to change.
    async fn open(&self, request: &Request<'_>, deltas: Deltas<'_>) -> Result<Response, Failure> {
        let refusal = match self.send(request).await {
            Ok(response) => return Ok(response),
            Err(refusal) => refusal,
        };
        if refusal.status == Some(401) && request.model.credentials.forget(&self.printed) {
            return self.send(request).await;
        }
        let (model, change) = &request.model.adapted_to(&refusal).ok_or(refusal)?;
        let response =
            self.send(&Request { model, messages: request.messages.clone(), ..*request }).await?;
        deltas(Event::Notice { level: Level::Warning, message: (*change).into() });
        Ok(response)
    }

    /// llama.cpp, for one, closes a connection that it had offered to keep. A request that runs
    /// into that is sent once more, as no attempt has failed.
    async fn send(&self, request: &Request<'_>) -> Result<Response, Failure> {
        let model = request.model;
        let server = model.url.origin().ascii_serialization();
        let client = self.pools.client(&model.route).map_err(Failure::lasting)?;
        let mut headers = Headers(self.headers(request).await?);
        let mut body = adapters::body(request);
        for tap in request.taps {
            tap.outgoing(&model.name(), &mut headers, &mut body).await;
        }
        let body = Bytes::from(body);
        let post = || {
            let post = client.post(model.url.clone()).header(CONTENT_TYPE, "application/json");
            post.headers(headers.0.clone()).body(body.clone()).send()
        };
        let mut sent = post().await;
        if sent.as_ref().is_err_and(|e| !e.is_connect()) && self.pooled.lock().remove(&server) {
            sent = post().await;
        }
        let response = sent.map_err(|error| {
            let cause = root_cause(&error);
            let message = format!("cannot reach {server}: {cause}. {}", model.route.advice(&cause));
            if cause.contains("certificate") {
                Failure::lasting(message)
            } else {
                Failure::transient(message)
            }
        })?;
        if response.headers().get(CONNECTION).is_none_or(|value| value != "close") {
            self.pooled.lock().insert(server);
        }
        for tap in request.taps {
            tap.incoming(
                &model.name(),
                response.status().as_u16(),
                &Headers(response.headers().clone()),
            )
            .await;
        }
        if response.status().is_success() { Ok(response) } else { Err(refusal(response).await) }
    }

    /// The user's headers win over the API's, but betas add up.
    async fn headers(&self, request: &Request<'_>) -> Result<HeaderMap, Failure> {
        let mut headers = request.model.credentials.headers(&self.printed).await?;
        for (name, value) in adapters::headers(request) {
            let value = match headers.get(name).and_then(|given| given.to_str().ok()) {
                Some(given) if name.ends_with("-beta") => format!("{given},{value}"),
                Some(_) => continue,
                None => value,
            };
            headers.insert(
                name,
                value.parse().map_err(|_| Failure::lasting(format!("bad {name} header")))?,
            );
        }
        Ok(headers)
    }
}

/// The reply in a body that has come in these pieces, and how it ends. For fuzzing.
pub async fn assemble(
    model: &Model,
    pieces: Vec<Bytes>,
    deltas: Deltas<'_>,
) -> (AssistantMessage, Result<StopReason, Failure>) {
    let mut decoder = adapters::decoder(model, deltas);
    let progress = Progress { first: None, last: Instant::now() };
    let ending = follow(stream::iter(pieces).map(Ok), &mut *decoder, &Mutex::new(progress)).await;
    (decoder.into_message(), ending)
}

async fn follow(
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
            *progress = Progress { first: progress.first.or(Some(now)), last: now };
        }
        if data == "[DONE]" || decoder.is_over() {
            tokio::spawn(tokio::time::timeout(LINGER, events.count()));
            break;
        }
    }
    if heard { decoder.stop_reason() } else { Err(no_events(&opening.lock())) }
}

/// Keep-alive comments and empty deltas are not progress.
async fn stalled(limit: Option<Duration>, progress: &Mutex<Progress>) -> Failure {
    let Some(limit) = limit else { return std::future::pending().await };
    loop {
        let idle = progress.lock().last.elapsed();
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
