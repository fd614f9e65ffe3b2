//! Why an attempt failed, and whether another could succeed.

use std::time::{Duration, SystemTime};

use reqwest::header::{HeaderMap, RETRY_AFTER};
use serde_json::Value;

/// How much of a provider's error text is kept.
const MAX_MESSAGE_CHARS: usize = 2000;

/// Wording for an account that is out of money or allowance, which no wait of ours will mend.
const EXHAUSTED: &[&str] = &[
    "insufficient_quota",
    "exceeded your current quota",
    "usage limit",
    "insufficient balance",
    "insufficient credits",
    "credit balance",
    "billing_hard_limit",
    "billing_not_active",
];

#[derive(Clone)]
pub struct Failure {
    pub message: String,
    pub remedy: Remedy,
    pub(crate) status: Option<u16>,
    /// All that the provider said, in lower case. It may hold a key, so it is never shown.
    pub(crate) said: String,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Remedy {
    /// Ask again, and not sooner than the provider said.
    Retry(Option<Duration>),
    /// The same request would fail the same way.
    None,
}

impl Failure {
    pub(crate) fn transient(message: impl Into<String>) -> Self {
        Self { remedy: Remedy::Retry(None), ..Self::lasting(message) }
    }

    pub(crate) fn lasting(message: impl Into<String>) -> Self {
        Self { message: message.into(), remedy: Remedy::None, status: None, said: String::new() }
    }

    /// The status decides, and never digits that happen to be in the body.
    pub(crate) fn from_response(status: u16, headers: &HeaderMap, body: &str) -> Self {
        let said = serde_json::from_str(body).map_or_else(|_| clip(body), |body| describe(&body));
        let advice = match status {
            300..=399 => " (redirects are not followed; set the base URL to the new address)",
            401 | 403 => " (check the API key)",
            404 => " (check the base URL and the model's name)",
            _ => "",
        };
        let message = format!("HTTP {status}: {said}{advice}");
        Self::reported(message, Some(status), body, retry_after(headers))
    }

    /// An error inside a response that began well.
    pub(crate) fn from_stream(error: &Value) -> Self {
        let code = &error["code"];
        let code = code.as_u64().or_else(|| code.as_str()?.parse().ok());
        let status = code.filter(|code| (400..600).contains(code)).map(|code| code as u16);
        let status = status.or((error["type"] == "invalid_request_error").then_some(400));
        let message = format!("the provider reported: {}", describe(error));
        Self::reported(message, status, &error.to_string(), None)
    }

    fn reported(message: String, status: Option<u16>, body: &str, wait: Option<Duration>) -> Self {
        let said = body.trim().to_lowercase();
        let passes =
            status.is_none_or(|status| matches!(status, 408 | 425 | 429 | 500 | 502..=504 | 520..));
        let is_exhausted = EXHAUSTED.iter().any(|wording| said.contains(wording));
        let remedy = if passes && !is_exhausted { Remedy::Retry(wait) } else { Remedy::None };
        Self { message, remedy, status, said }
    }
}

fn describe(body: &Value) -> String {
    let error =
        body.get("error").or(body.get(0).and_then(|first| first.get("error"))).unwrap_or(body);
    let Some(message) = error["message"].as_str().or(error.as_str()) else {
        return clip(&body.to_string());
    };
    // OpenRouter keeps the words of the provider behind it in `metadata.raw`.
    let details = [&error["code"], &error["metadata"]["raw"]].map(Value::as_str);
    let details: String = details.iter().flatten().map(|detail| format!(" [{detail}]")).collect();
    clip(&format!("{message}{details}"))
}

pub(crate) fn clip(text: &str) -> String {
    match text.trim() {
        "" => "(no details)".into(),
        text => text.chars().take(MAX_MESSAGE_CHARS).collect(),
    }
}

fn retry_after(headers: &HeaderMap) -> Option<Duration> {
    let text = |name: &str| Some(headers.get(name)?.to_str().ok()?.trim());
    let seconds = |name, scale: f64| {
        Duration::try_from_secs_f64(text(name)?.parse::<f64>().ok()? * scale).ok()
    };
    let date = || httpdate::parse_http_date(text(RETRY_AFTER.as_str())?).ok();
    seconds("retry-after-ms", 1e-3)
        .or_else(|| seconds(RETRY_AFTER.as_str(), 1.0))
        .or_else(|| date()?.duration_since(SystemTime::now()).ok())
}
