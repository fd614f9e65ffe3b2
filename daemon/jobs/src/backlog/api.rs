//! Requests to a tracker: one at a time, within its rate limit, and to its own address only.

use std::time::Duration;

use agentd_protocol::{Error, ErrorKind, now_ms, text::clip};
use reqwest::{
    Method, Response, Url,
    header::{CONTENT_TYPE, HeaderMap, HeaderName, HeaderValue, LINK, LOCATION, RETRY_AFTER},
};
use serde_json::Value;
use tokio::time::sleep;

use crate::{Env, Site};

pub(super) const MAX_PAGES: usize = 100;
const MAX_BODY_BYTES: usize = 32 << 20;
const MAX_TRIES: u32 = 4;
const TIMEOUT: Duration = Duration::from_secs(30);
/// The longest wait for a rate limit, and the wait for one that names none. A longer one is an error.
const LONGEST_WAIT: Duration = Duration::from_secs(61);

pub(super) struct Api {
    name: &'static str,
    client: reqwest::Client,
    pub base: Url,
    headers: HeaderMap,
    token: Option<String>,
    /// Where the token comes from.
    variable: &'static str,
}

pub(super) struct Page {
    pub body: Value,
    /// From the `Link` header.
    pub next: Option<Url>,
}

impl Api {
    /// `address` is the variable that may name the server, and the server unless it does.
    pub fn new(
        name: &'static str,
        site: &dyn Site,
        env: &Env,
        address: (&str, &str),
        tokens: &[&'static str],
    ) -> Result<Self, Error> {
        let set =
            |name: &str| env.get(name).map(|value| value.trim()).filter(|value| !value.is_empty());
        let base =
            Url::parse(&format!("{}/", set(address.0).unwrap_or(address.1).trim_end_matches('/')))
                .ok();
        let base =
            base.filter(|base| base.scheme().starts_with("http") && base.password().is_none());
        let base = base.ok_or_else(|| {
            Error::new(
                ErrorKind::Config,
                format!("{} must be an address like {}", address.0, address.1),
            )
        })?;
        let client =
            site.http(&base, env).map_err(|problem| Error::new(ErrorKind::Config, problem))?;
        let token = tokens.iter().find_map(|name| set(name)).map(Into::into);
        Ok(Self { name, client, base, headers: HeaderMap::new(), token, variable: tokens[0] })
    }

    /// `value` is given the token, if there is one.
    pub fn with_header(
        mut self,
        name: &'static str,
        value: impl Fn(Option<&str>) -> Option<String>,
    ) -> Result<Self, Error> {
        if let Some(value) = value(self.token.as_deref()) {
            let unfit = |_| {
                Error::new(
                    ErrorKind::Config,
                    format!("{} must be one line of ASCII", self.variable),
                )
            };
            self.headers.insert(
                HeaderName::from_static(name),
                HeaderValue::try_from(value).map_err(unfit)?,
            );
        }
        Ok(self)
    }

    pub fn url(&self, path: &str) -> Result<Url, Error> {
        self.base.join(path).map_err(|error| self.failed(&error.to_string()))
    }

    pub async fn get(&self, path: &str) -> Result<Value, Error> {
        Ok(self.request(Method::GET, self.url(path)?, None).await?.body)
    }

    pub async fn request(
        &self,
        method: Method,
        mut url: Url,
        body: Option<Value>,
    ) -> Result<Page, Error> {
        let mut problem = String::new();
        for tried in 1..=MAX_TRIES {
            if url.origin() != self.base.origin() {
                return Err(
                    self.failed("it points to another server, which is not given the token")
                );
            }
            let mut request = self
                .client
                .request(method.clone(), url.clone())
                .headers(self.headers.clone())
                .timeout(TIMEOUT);
            if let Some(body) = &body {
                request = request.header(CONTENT_TYPE, "application/json").body(body.to_string());
            }
            let (status, headers, text) = match async { read(request.send().await?).await }.await {
                Ok(Some(response)) => response,
                Ok(None) => {
                    return Err(
                        self.failed(&format!("its response is over {} MiB", MAX_BODY_BYTES >> 20))
                    );
                }
                Err(error) => {
                    let cause =
                        std::iter::successors(Some(&error as &dyn std::error::Error), |error| {
                            error.source()
                        })
                        .last();
                    return Err(self.failed(&format!(
                        "cannot reach {}: {}",
                        self.base,
                        cause.unwrap_or(&error)
                    )));
                }
            };
            let header = |name: &str| headers.get(name).and_then(|value| value.to_str().ok());
            problem = format!("HTTP {status} for {}: {}", url.path(), said(&text));
            let wait = match (status, rate_limit(&headers, status, &text)) {
                (200..=299, _) => {
                    let body =
                        if text.is_empty() { Ok(Value::Null) } else { serde_json::from_str(&text) };
                    let body = body.map_err(|_| {
                        self.failed(&format!(
                            "the response for {} is not JSON; check the address",
                            url.path()
                        ))
                    })?;
                    return Ok(Page { body, next: header(LINK.as_str()).and_then(next_link) });
                }
                (301 | 302 | 307 | 308, _)
                    if let Some(Ok(moved)) = header(LOCATION.as_str()).map(|to| url.join(to)) =>
                {
                    url = moved;
                    continue;
                }
                (_, Some(wait)) if wait > LONGEST_WAIT => {
                    let problem = format!(
                        "its rate limit is reached; try again in {} min",
                        wait.as_secs().div_ceil(60)
                    );
                    return Err(Error::new(ErrorKind::Limit, self.failed(&problem)));
                }
                (_, Some(wait)) => wait,
                // A comment may have been posted all the same.
                (500.., _) if method != Method::POST => Duration::from_millis(250 << tried),
                (404, _) => {
                    return Err(Error::new(
                        ErrorKind::NotFound,
                        self.failed(&format!(
                            "{problem}; check the name, and that {} may see it",
                            self.variable
                        )),
                    ));
                }
                (401 | 403, _) => {
                    return Err(self.failed(&format!("{problem}; check {}", self.variable)));
                }
                _ => break,
            };
            if tried < MAX_TRIES {
                sleep(wait).await;
            }
        }
        Err(self.failed(&problem))
    }

    pub fn failed(&self, problem: &str) -> Error {
        let problem = self
            .token
            .iter()
            .fold(problem.to_owned(), |text, token| text.replace(token, "[token]"));
        Error::new(ErrorKind::Failed, format!("{}: {}", self.name, clip(&problem, 600)))
    }

    pub fn list(&self, value: Value) -> Result<Vec<Value>, Error> {
        match value {
            Value::Array(items) => Ok(items),
            _ => {
                Err(self.failed("a response is not the list that was asked for; check the address"))
            }
        }
    }

    pub fn too_long(&self) -> Error {
        self.failed(&format!("a list has over {MAX_PAGES} pages"))
    }
}

/// Whether it can stand in a URL's path as it is.
pub(super) fn is_segment(text: &str) -> bool {
    !text.trim_matches('.').is_empty()
        && text.bytes().all(|byte| byte.is_ascii_alphanumeric() || b"-_.".contains(&byte))
}

pub(super) fn text(value: &Value) -> String {
    value.as_str().unwrap_or_default().into()
}

async fn read(mut response: Response) -> reqwest::Result<Option<(u16, HeaderMap, String)>> {
    let mut bytes = Vec::new();
    while let Some(chunk) = response.chunk().await? {
        bytes.extend(chunk);
        if bytes.len() > MAX_BODY_BYTES {
            return Ok(None);
        }
    }
    Ok(Some((
        response.status().as_u16(),
        response.headers().clone(),
        String::from_utf8_lossy(&bytes).into(),
    )))
}

/// How long to wait, if this is a refusal for too many requests.
fn rate_limit(headers: &HeaderMap, status: u16, text: &str) -> Option<Duration> {
    if !matches!(status, 403 | 429) {
        return None;
    }
    let number = |name: &str| headers.get(name)?.to_str().ok()?.trim().parse::<u64>().ok();
    if let Some(seconds) = number(RETRY_AFTER.as_str()) {
        return Some(Duration::from_secs(seconds));
    }
    if number("x-ratelimit-remaining") == Some(0)
        && let Some(reset) = number("x-ratelimit-reset")
    {
        return Some(Duration::from_secs(reset.saturating_sub(now_ms() / 1000).max(1)));
    }
    if status == 429 || text.contains("rate limit") { Some(LONGEST_WAIT) } else { None }
}

fn next_link(header: &str) -> Option<Url> {
    let link = header.split('<').find(|link| link.contains(r#"rel="next""#))?;
    Url::parse(link.split_once('>')?.0).ok()
}

fn said(body: &str) -> String {
    let value: Value = serde_json::from_str(body).unwrap_or_default();
    let message = ["message", "detail", "error"].iter().find_map(|key| value[key].as_str());
    message.unwrap_or(body).trim().into()
}
