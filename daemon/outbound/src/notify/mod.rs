//! Sends notifications to ntfy and to a webhook. It does not decide when one is due.

mod message;
mod settings;

use std::{collections::VecDeque, sync::Arc, time::Duration};

use agentd_protocol::NotifyAttempt;
use futures_util::future::join_all;
use parking_lot::Mutex;
use reqwest::Url;
use tokio::{sync::Semaphore, time::Instant};
use tokio_util::sync::CancellationToken;

use self::settings::Service;
pub use self::{
    message::{Message, News},
    settings::Settings,
};
use crate::{Env, Poster, poster::Post};

const TIMEOUT: Duration = Duration::from_secs(10);
const RETRY_WAITS: [Duration; 4] = [
    Duration::from_secs(2),
    Duration::from_secs(15),
    Duration::from_secs(60),
    Duration::from_secs(300),
];
/// Messages beyond this many that are under way are dropped.
const MAX_WAITING: usize = 256;
/// Messages beyond this many in a minute wait their turn.
const MAX_A_MINUTE: usize = 30;
const MINUTE: Duration = Duration::from_secs(60);

pub struct Notifier {
    poster: Arc<Poster>,
    /// The daemon's own, so that no session's proxy sees a message.
    env: Env,
    room: Arc<Semaphore>,
    /// When each of the latest messages went, or is to go.
    turns: Mutex<VecDeque<Instant>>,
    page: Mutex<Option<String>>,
}

/// Where messages go, as the home's settings now have it.
pub struct Recipients {
    pub settings: Settings,
    /// The `httpProxy` setting.
    pub proxy: Option<String>,
}

impl Notifier {
    pub fn new(poster: Arc<Poster>, env: Env) -> Arc<Self> {
        Arc::new(Self {
            poster,
            env,
            room: Arc::new(Semaphore::new(MAX_WAITING)),
            turns: Mutex::default(),
            page: Mutex::default(),
        })
    }

    /// The address at which a paired device finds the web UI. Messages link to it.
    pub fn set_page(&self, page: Option<String>) {
        *self.page.lock() = page;
    }

    /// Returns at once. `compose` runs in the background, and gives `None` if nothing is to be sent.
    /// A message that is `moot` before it has arrived is given up.
    pub fn send(
        self: &Arc<Self>,
        compose: impl Future<Output = Option<(Recipients, Message)>> + Send + 'static,
        moot: CancellationToken,
    ) {
        let Ok(place) = self.room.clone().try_acquire_owned() else {
            tracing::warn!("dropped a notification, as {MAX_WAITING} are waiting to be sent");
            return;
        };
        let notifier = self.clone();
        self.poster.spawn(async move {
            let _place = place;
            let Some((recipients, message)) = compose.await else { return };
            if moot.run_until_cancelled(notifier.wait_for_turn()).await.is_none() {
                return;
            }
            let mut posts = Vec::new();
            for (service, url) in recipients.settings.urls() {
                if let Ok(url) = url {
                    posts.push(notifier.post(service, url, &recipients, &message));
                }
            }
            let poster = &notifier.poster;
            join_all(posts.iter().map(|post| poster.deliver(post, &RETRY_WAITS, &moot))).await;
        });
    }

    /// Sends a test message to each service once, and says how that went.
    pub async fn test(&self, recipients: &Recipients) -> Vec<NotifyAttempt> {
        let message = &Message { session_id: None, name: "agentd".into(), news: News::Test };
        let attempt = |(service, url): (Service, Result<Url, String>)| async move {
            let error = match url {
                Ok(url) => {
                    let post = self.post(service, url, recipients, message);
                    self.poster.try_once(&post).await.err().map(|failure| failure.message)
                }
                Err(problem) => Some(problem),
            };
            NotifyAttempt { setting: service.setting().into(), error }
        };
        join_all(recipients.settings.urls().into_iter().map(attempt)).await
    }

    async fn wait_for_turn(&self) {
        let now = Instant::now();
        let mut turn = now;
        {
            let mut turns = self.turns.lock();
            if turns.len() == MAX_A_MINUTE
                && let Some(oldest) = turns.pop_front()
            {
                turn = now.max(oldest + MINUTE);
            }
            turns.push_back(turn);
        }
        self.poster.pause(turn - now).await;
    }

    fn post(&self, service: Service, url: Url, recipients: &Recipients, message: &Message) -> Post {
        let page = self.page.lock().clone();
        let (headers, body) = match service {
            Service::Ntfy => message.for_ntfy(page.as_deref()),
            Service::Webhook => message.for_webhook(page.as_deref()),
        };
        Post {
            service: service.setting(),
            url,
            headers,
            body: body.into(),
            timeout: TIMEOUT,
            env: self.env.clone(),
            proxy: recipients.proxy.clone(),
        }
    }
}
