//! A session's way to the web, and one bounded request along it.

use std::{collections::BTreeMap, sync::Arc, time::Duration};

use agentd_llm::Client;
use agentd_protocol::text::root_cause;
use reqwest::{RequestBuilder, StatusCode, header::HeaderMap};
use tokio::sync::{Semaphore, SemaphorePermit};

pub(crate) const MAX_BODY_BYTES: usize = 5 << 20;
/// For one request with all of its body, and for one lookup of a name.
pub(crate) const PATIENCE: Duration = Duration::from_secs(30);
const MAX_AT_ONCE: usize = 4;

#[derive(Clone)]
pub struct Network {
    pub(crate) client: Arc<Client>,
    pub(crate) env: Arc<BTreeMap<String, String>>,
    /// The `httpProxy` setting.
    pub(crate) proxy: Option<String>,
    slots: Arc<Semaphore>,
}

pub(crate) struct Response {
    pub status: StatusCode,
    pub headers: HeaderMap,
    pub body: Vec<u8>,
    /// Whether there was more than [`MAX_BODY_BYTES`].
    pub is_cut: bool,
}

impl Network {
    pub fn new(
        client: Arc<Client>,
        env: Arc<BTreeMap<String, String>>,
        proxy: Option<String>,
    ) -> Self {
        Self { client, env, proxy, slots: Arc::new(Semaphore::new(MAX_AT_ONCE)) }
    }

    /// Waits until fewer than [`MAX_AT_ONCE`] requests and conversions are under way.
    pub(crate) async fn slot(&self) -> Option<SemaphorePermit<'_>> {
        self.slots.acquire().await.ok()
    }

    /// It follows no redirect, and leaves a redirect's body unread. The error does not quote the URL.
    pub(crate) async fn send(&self, request: RequestBuilder) -> Result<Response, String> {
        let _slot = self.slot().await;
        let exchange = async {
            let mut response = request.send().await?;
            let status = response.status();
            let mut body = Vec::new();
            while !status.is_redirection()
                && body.len() <= MAX_BODY_BYTES
                && let Some(chunk) = response.chunk().await?
            {
                body.extend_from_slice(&chunk);
            }
            let is_cut = body.len() > MAX_BODY_BYTES;
            body.truncate(MAX_BODY_BYTES);
            Ok(Response { status, headers: response.headers().clone(), body, is_cut })
        };
        match tokio::time::timeout(PATIENCE, exchange).await {
            Ok(outcome) => outcome.map_err(|error: reqwest::Error| root_cause(&error)),
            Err(_) => Err(format!("it took over {PATIENCE:?}")),
        }
    }
}

impl Response {
    pub fn header(&self, name: &str) -> Option<&str> {
        str::from_utf8(self.headers.get(name)?.as_bytes()).ok()
    }
}
