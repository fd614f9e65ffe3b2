//! Posts to outside servers in the background, and tries again where that may help.
//!
//! A URL may be a credential, so no message has more of it than its origin. None quotes a reply.

use std::{collections::BTreeMap, sync::Arc, time::Duration};

use agentd_protocol::text::root_cause;
use bytes::Bytes;
use parking_lot::Mutex;
use reqwest::{Url, header::HeaderMap};
use tokio_util::{sync::CancellationToken, task::TaskTracker};

use crate::Env;

const FLUSH_PATIENCE: Duration = Duration::from_secs(2);

pub struct Poster {
    http: Arc<agentd_llm::Client>,
    tasks: TaskTracker,
    /// Cancelled for as long as a flush goes on.
    flushing: Mutex<CancellationToken>,
    /// The failure of the latest post to each service, by the name of its setting.
    problems: Mutex<BTreeMap<&'static str, String>>,
}

pub(crate) struct Post {
    /// What the user knows the server by.
    pub service: &'static str,
    pub url: Url,
    pub headers: HeaderMap,
    pub body: Bytes,
    pub timeout: Duration,
    /// It names the proxies and the certificates.
    pub env: Env,
    /// The `httpProxy` setting.
    pub proxy: Option<String>,
}

pub(crate) struct Failure {
    pub message: String,
    may_pass: bool,
}

impl Poster {
    pub fn new(http: Arc<agentd_llm::Client>) -> Arc<Self> {
        Arc::new(Self {
            http,
            tasks: TaskTracker::new(),
            flushing: Mutex::default(),
            problems: Mutex::default(),
        })
    }

    /// Gives all that waits one last try, and returns within a bound. Posting can go on afterwards.
    pub async fn flush(&self) {
        self.flushing.lock().cancel();
        self.tasks.close();
        if tokio::time::timeout(FLUSH_PATIENCE, self.tasks.wait()).await.is_err() {
            tracing::warn!("gave up on notifications or traces after {FLUSH_PATIENCE:?}");
        }
        self.tasks.reopen();
        *self.flushing.lock() = CancellationToken::new();
    }

    /// One for each service whose latest post has failed.
    pub fn problems(&self) -> Vec<String> {
        self.problems.lock().values().cloned().collect()
    }

    /// A flush waits for it.
    pub(crate) fn spawn(&self, task: impl Future<Output = ()> + Send + 'static) {
        self.tasks.spawn(task);
    }

    /// A flush cuts it short.
    pub(crate) async fn pause(&self, duration: Duration) {
        let flushing = self.flushing.lock().clone();
        let _ = tokio::time::timeout(duration, flushing.cancelled()).await;
    }

    /// Tries once more after each of `waits`, unless the post has become `moot`.
    pub(crate) async fn deliver(&self, post: &Post, waits: &[Duration], moot: &CancellationToken) {
        let mut waits = waits.iter();
        while let Err(failure) = self.try_once(post).await {
            let Some(&wait) = waits.next() else { return };
            if !failure.may_pass || self.flushing.lock().is_cancelled() {
                return;
            }
            if moot.run_until_cancelled(self.pause(wait)).await.is_none() {
                return;
            }
        }
    }

    /// A failure is logged, unless the one before it was the same.
    pub(crate) async fn try_once(&self, post: &Post) -> Result<(), Failure> {
        let Err(Failure { message, may_pass }) = self.send(post).await else {
            self.problems.lock().remove(post.service);
            return Ok(());
        };
        let origin = post.url.origin().ascii_serialization();
        let message = format!("{}: {origin} {message}", post.service);
        if self.problems.lock().insert(post.service, message.clone()).as_ref() != Some(&message) {
            tracing::warn!("{message}");
        }
        Err(Failure { message, may_pass })
    }

    async fn send(&self, post: &Post) -> Result<(), Failure> {
        let client =
            self.http.http(&post.url, &post.env, post.proxy.as_deref()).map_err(|problem| {
                Failure { message: format!("cannot be used: {problem}"), may_pass: false }
            })?;
        let request = client.post(post.url.clone()).headers(post.headers.clone());
        let status = match request.body(post.body.clone()).timeout(post.timeout).send().await {
            Ok(response) => response.status(),
            Err(error) => {
                let cause = if error.is_timeout() {
                    format!("did not answer within {:?}", post.timeout)
                } else {
                    format!("cannot be reached ({})", root_cause(&error.without_url()))
                };
                let message = format!("{cause}; check the URL, and that the server runs");
                return Err(Failure { message, may_pass: true });
            }
        };
        let (advice, may_pass) = match status.as_u16() {
            200..=299 => return Ok(()),
            300..=399 => ("no redirect is followed, so give the final URL", false),
            401 | 403 => ("check the credentials", false),
            408 | 429 | 500.. => ("it is overloaded or down", true),
            _ => ("check the URL", false),
        };
        Err(Failure { message: format!("answered {status}; {advice}"), may_pass })
    }
}
