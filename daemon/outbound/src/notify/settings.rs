//! The `notify` setting. Doc comments here are the schema's descriptions.

use std::time::Duration;

use reqwest::Url;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

#[derive(Clone, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase", default)]
#[schemars(rename = "NotifySettings")]
pub struct Settings {
    /// The URL of an ntfy topic, such as `https://ntfy.sh/TOPIC`.
    ntfy: Option<String>,
    /// A URL that is posted `{sessionId, name, status, …}`.
    webhook: Option<String>,
    /// How long a dialog may go unanswered at an attached frontend before a message is sent anyway. 0 sends none.
    unanswered_ms: u32,
}

#[derive(Clone, Copy, PartialEq)]
pub(super) enum Service {
    Ntfy,
    Webhook,
}

impl Settings {
    pub fn is_on(&self) -> bool {
        !self.written().is_empty()
    }

    pub fn unanswered(&self) -> Option<Duration> {
        (self.unanswered_ms > 0).then(|| Duration::from_millis(self.unanswered_ms.into()))
    }

    /// Whoever has one of these can read the messages, or forge them.
    pub fn secret_urls(&self) -> Vec<String> {
        self.written().into_iter().map(|(_, url)| url.into()).collect()
    }

    /// One for each URL that cannot be used. None quotes it.
    pub fn problems(&self) -> Vec<String> {
        self.urls().into_iter().filter_map(|(_, url)| url.err()).collect()
    }

    pub(super) fn urls(&self) -> Vec<(Service, Result<Url, String>)> {
        self.written().into_iter().map(|(service, url)| (service, service.parse(url))).collect()
    }

    fn written(&self) -> Vec<(Service, &str)> {
        let mut written = Vec::new();
        for (service, url) in [(Service::Ntfy, &self.ntfy), (Service::Webhook, &self.webhook)] {
            if let Some(url) = url
                && !url.is_empty()
            {
                written.push((service, url.as_str()));
            }
        }
        written
    }
}

impl Default for Settings {
    fn default() -> Self {
        Self { ntfy: None, webhook: None, unanswered_ms: 120_000 }
    }
}

impl Service {
    pub fn setting(self) -> &'static str {
        match self {
            Self::Ntfy => "notify.ntfy",
            Self::Webhook => "notify.webhook",
        }
    }

    fn parse(self, written: &str) -> Result<Url, String> {
        let problem = match Url::parse(written) {
            Ok(url) if matches!(url.scheme(), "http" | "https") => {
                if self == Self::Webhook || !url.path().ends_with('/') {
                    return Ok(url);
                }
                "does not end in a topic, so nothing is sent; write it as https://ntfy.sh/TOPIC"
            }
            _ => "is no URL, so nothing is sent; start it with https:// or http://",
        };
        Err(format!("`{}` {problem}", self.setting()))
    }
}
