//! Gathers finished spans, and sends them in batches. A destination has a task only while spans wait for it.

use std::{
    collections::VecDeque,
    sync::Arc,
    time::{Duration, SystemTime},
};

use parking_lot::Mutex;
use reqwest::header::{CONTENT_TYPE, HeaderValue};
use tokio_util::sync::CancellationToken;

use super::{otlp, span::Span, variables::Destination};
use crate::{Poster, poster::Post};

const MAX_DESTINATIONS: usize = 32;
/// Of the spans that wait for one destination. Later ones are dropped.
const MAX_WAITING_BYTES: usize = 8 << 20;
/// A batch ends with the span that takes it past this.
const BATCH_BYTES: usize = 1 << 20;
const RETRY_WAITS: [Duration; 3] =
    [Duration::from_secs(1), Duration::from_secs(5), Duration::from_secs(20)];

pub struct Exporter {
    poster: Arc<Poster>,
    queues: Mutex<Vec<Queue>>,
}

struct Queue {
    destination: Arc<Destination>,
    spans: VecDeque<Span>,
    bytes: usize,
    dropped: usize,
}

impl Exporter {
    pub fn new(poster: Arc<Poster>) -> Arc<Self> {
        Arc::new(Self { poster, queues: Mutex::default() })
    }

    /// Ends the span now. It never waits.
    pub fn finish(self: &Arc<Self>, destination: &Arc<Destination>, mut span: Span) {
        span.end = SystemTime::now().max(span.start);
        let bytes = span.bytes();
        let mut queues = self.queues.lock();
        if let Some(queue) = queues.iter_mut().find(|queue| queue.destination == *destination) {
            if queue.bytes + bytes > MAX_WAITING_BYTES {
                queue.dropped += 1;
            } else {
                queue.bytes += bytes;
                queue.spans.push_back(span);
            }
        } else if queues.len() < MAX_DESTINATIONS {
            let destination = destination.clone();
            self.poster.spawn(self.clone().drain(destination.clone()));
            queues.push(Queue { destination, spans: [span].into(), bytes, dropped: 0 });
        } else {
            tracing::warn!("dropped a span, as {MAX_DESTINATIONS} collectors are being waited for");
        }
    }

    async fn drain(self: Arc<Self>, destination: Arc<Destination>) {
        self.poster.pause(destination.delay).await;
        while let Some(batch) = self.next_batch(&destination) {
            let post = post(&destination, batch);
            self.poster.deliver(&post, &RETRY_WAITS, &CancellationToken::new()).await;
        }
    }

    /// `None` once the queue is empty, which removes it.
    fn next_batch(&self, destination: &Arc<Destination>) -> Option<Vec<Span>> {
        let mut queues = self.queues.lock();
        let at = queues.iter().position(|queue| queue.destination == *destination)?;
        let queue = &mut queues[at];
        let dropped = std::mem::take(&mut queue.dropped);
        if dropped > 0 {
            tracing::warn!("dropped {dropped} spans, as their collector does not keep up");
        }
        let mut batch = Vec::new();
        let mut bytes = 0;
        while bytes < BATCH_BYTES
            && let Some(span) = queue.spans.pop_front()
        {
            bytes += span.bytes();
            batch.push(span);
        }
        queue.bytes -= bytes;
        if batch.is_empty() {
            queues.swap_remove(at);
            return None;
        }
        Some(batch)
    }
}

fn post(destination: &Destination, batch: Vec<Span>) -> Post {
    let (kind, body) = if destination.is_json {
        ("application/json", otlp::json(&destination.resource, &batch))
    } else {
        ("application/x-protobuf", otlp::protobuf(&destination.resource, &batch))
    };
    let mut headers = destination.headers.clone();
    headers.insert(CONTENT_TYPE, HeaderValue::from_static(kind));
    Post {
        service: "traces (OTLP over HTTP)",
        url: destination.url.clone(),
        headers,
        body: body.into(),
        timeout: destination.timeout,
        env: destination.route.clone(),
        proxy: destination.proxy.clone(),
    }
}
