//! Why an attempt failed, and whether another could succeed.

use std::time::{Duration, SystemTime};

use agentd_logins::Problem;
use reqwest::header::{HeaderMap, RETRY_AFTER};
use serde_json::Value;

/// How much of a provider's error text is kept.
const MAX_MESSAGE_CHARS: usize = 2000;
/// How much is kept of a body that may turn out to be an error.
pub(crate) const MAX_ERROR_BYTES: usize = 16 * 1024;

/// Wording for an account that is out of money or allowance, which no wait of ours will mend.
const EXHAUSTED: &[&str] = &[
    "insufficient_quota",
    "exceeded your current quota",
    "usage limit",
    "usage_limit_exceeded",
    "spending limit",
    "insufficient balance",
    "insufficient credits",
    "credit balance",
    "billing_hard_limit",
    "billing_not_active",
];

/// Wording for a tool call that the server could not read, or has held against the tool's schema.
const MALFORMED_CALL: &[&str] = &[
    "tool_use_failed",
    "error parsing tool call",
    "failed to parse tool call",
    "failed to parse input at pos",
    "xml syntax error on line",
];

/// What errors inside a stream are called, where they carry no status.
const STATUS_NAMES: &[(&str, u16)] = &[
    ("invalid_request_error", 400),
    ("invalid_prompt", 400),
    ("context_length_exceeded", 400),
    ("authentication_error", 401),
    ("billing_error", 402),
    ("permission_error", 403),
    ("not_found_error", 404),
    ("request_too_large", 413),
    ("rate_limit_error", 429),
    ("rate_limit_exceeded", 429),
    ("slow_down", 429),
    ("server_is_overloaded", 503),
    ("subscription_sharing_usage_unavailable", 503),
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
    /// The account is out of money or allowance. Only another provider can help.
    Exhausted,
    /// The same request would fail the same way.
    None,
}

impl Failure {
    pub(crate) fn transient(message: impl Into<String>) -> Self {
        Self { remedy: Remedy::Retry(None), ..Self::lasting(message) }
    }

    pub fn lasting(message: impl Into<String>) -> Self {
        Self { message: message.into(), remedy: Remedy::None, status: None, said: String::new() }
    }

    pub(crate) fn cut_short() -> Self {
        Self::transient("the reply ended before its last event")
    }

    /// For an ending that is the model's or the server's slip.
    pub(crate) fn ended_with(reason: &str) -> Self {
        Self::transient(format!("the provider ended the reply with {:?}", clip(reason)))
    }

    pub(crate) fn out_of_window() -> Self {
        Self {
            said: "model_context_window_exceeded".into(),
            ..Self::lasting("the reply ran into the end of the model's context window")
        }
    }

    /// For a request that is not sent, as the server would drop its start without a word.
    pub(crate) fn would_be_cut(window: u64) -> Self {
        Self {
            said: "prompt is too long".into(),
            ..Self::lasting(format!(
                "Ollama serves it with a window of {window} tokens; start Ollama with OLLAMA_CONTEXT_LENGTH=32768"
            ))
        }
    }

    /// Whether the model's own call was refused, so that the model can do better.
    pub fn is_malformed_call(&self) -> bool {
        MALFORMED_CALL.iter().any(|wording| self.said.contains(wording))
    }

    /// What the provider said, with any JSON as lines of `key: value`.
    pub(crate) fn words(&self) -> String {
        let mut words = String::new();
        flatten("", &self.said.as_str().into(), &mut words);
        words
    }

    pub(crate) fn filtered(why: &str) -> Self {
        Self::lasting(format!(
            "the provider's content filter stopped the reply ({}); rephrase",
            clip(why)
        ))
    }

    /// The status decides, and never digits that happen to be in the body.
    pub(crate) fn from_response(
        status: u16,
        headers: &HeaderMap,
        body: &str,
        advice: &str,
    ) -> Self {
        let said = serde_json::from_str(body).map_or_else(|_| clip(body), |body| describe(&body));
        let mut failure = Self::reported(
            format!("HTTP {status}: {said}"),
            Some(status),
            body,
            retry_after(headers),
        );
        if failure.remedy != Remedy::Exhausted && !advice.is_empty() {
            failure.message.push_str(&format!(" ({advice})"));
        }
        failure
    }

    /// An error inside a response that began well.
    pub(crate) fn from_stream(error: &Value) -> Self {
        let code = &error["code"];
        let code = code.as_u64().or_else(|| code.as_str()?.parse().ok());
        let status = code.filter(|code| (400..600).contains(code)).map(|code| code as u16);
        let named =
            STATUS_NAMES.iter().find(|(name, _)| error["type"] == *name || error["code"] == *name);
        let status = status.or(named.map(|&(_, status)| status));
        let message = format!("the provider reported: {}", describe(error));
        Self::reported(message, status, &error.to_string(), None)
    }

    /// The Responses API says by a code whether the fault is its own.
    pub(crate) fn from_failed_response(error: &Value) -> Self {
        let failure = Self::from_stream(error);
        let is_ours = error["code"].as_str().is_some_and(|code| code != "server_error");
        match failure.remedy {
            Remedy::Retry(_) if is_ours && failure.status.is_none() => {
                Self { remedy: Remedy::None, ..failure }
            }
            _ => failure,
        }
    }

    fn reported(message: String, status: Option<u16>, body: &str, wait: Option<Duration>) -> Self {
        let said = body.trim().to_lowercase();
        let passes = status
            .is_none_or(|status| matches!(status, 408 | 425 | 429 | 500 | 502..=504 | 520..))
            || said.contains("in_flight_budget");
        // Gemini words a limit for the minute as it does a spent quota, but names a wait for it.
        let named_wait = if said.contains("perday") { None } else { delay_in(&said) };
        // No wait helps a request that is over the account's allowance for a whole minute.
        let is_exhausted = status == Some(402) && !passes
            || status == Some(413) && said.contains("rate_limit_exceeded")
            || status == Some(429) && said.contains("request too large")
            || named_wait.is_none() && EXHAUSTED.iter().any(|wording| said.contains(wording));
        let remedy = match (is_exhausted, passes) {
            (true, _) => Remedy::Exhausted,
            (false, true) => Remedy::Retry(wait.or(named_wait).or_else(|| wait_in_words(&said))),
            (false, false) => Remedy::None,
        };
        Self { message, remedy, status, said }
    }
}

impl From<Problem> for Failure {
    fn from(problem: Problem) -> Self {
        match problem {
            Problem::Passing(message) => Self::transient(message),
            Problem::Lasting(message) => Self::lasting(message),
        }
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

/// From `"retryDelay": "37s"`.
fn delay_in(said: &str) -> Option<Duration> {
    let seconds = said.split_once("\"retrydelay\"")?.1.split('"').nth(1)?.strip_suffix('s')?;
    Duration::try_from_secs_f64(seconds.parse().ok()?).ok()
}

/// From "try again in 1m26.4s", "in 243ms" or "in 17 seconds".
fn wait_in_words(said: &str) -> Option<Duration> {
    let mut rest = said.split_once("try again in ")?.1;
    let mut seconds = None;
    loop {
        let (number, tail) = rest.split_at(rest.find(|c: char| !c.is_ascii_digit() && c != '.')?);
        let tail = tail.trim_start();
        let (unit, tail) =
            tail.split_at(tail.find(|c: char| !c.is_alphabetic()).unwrap_or(tail.len()));
        let scale = match unit {
            "ms" => 1e-3,
            "s" | "second" | "seconds" => 1.0,
            "m" | "minute" | "minutes" => 60.0,
            "h" | "hour" | "hours" => 3600.0,
            _ => break,
        };
        *seconds.get_or_insert(0.0) += number.parse::<f64>().ok()? * scale;
        rest = tail;
        if !rest.starts_with(|c: char| c.is_ascii_digit()) {
            break;
        }
    }
    Duration::try_from_secs_f64(seconds?).ok()
}

/// A gateway passes on its provider's error as JSON in a string.
fn flatten(key: &str, value: &Value, words: &mut String) {
    match value {
        // These quote the request or the model, whose words say nothing about the fault.
        _ if matches!(key, "input" | "failed_generation") => {}
        Value::Object(members) => {
            for (key, member) in members {
                flatten(key, member, words);
            }
        }
        Value::Array(items) if items.iter().any(Value::is_object) => {
            for item in items {
                flatten(key, item, words);
            }
        }
        Value::Array(steps) => {
            let steps: Vec<_> =
                steps.iter().map(|step| step.to_string().replace('"', "")).collect();
            words.push_str(&format!("{key}: {}\n", steps.join(".")));
        }
        Value::String(text) => match serde_json::from_str(text) {
            Ok(inner @ (Value::Object(_) | Value::Array(_))) => flatten(key, &inner, words),
            _ => words.push_str(&format!("{key}: {text}\n")),
        },
        Value::Null | Value::Bool(_) | Value::Number(_) => {}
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
