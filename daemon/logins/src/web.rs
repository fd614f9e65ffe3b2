//! Small requests to the servers that give out tokens.

use std::{sync::Arc, time::Duration};

use agentd_protocol::text::root_cause;
use bytes::Bytes;
use http::header::CONTENT_TYPE;
use serde_json::Value;
use url::Url;

use crate::Problem;

const TIMEOUT: Duration = Duration::from_secs(30);
const MAX_BODY_BYTES: usize = 1 << 20;

type ClientFor = dyn Fn(&Url) -> Result<reqwest::Client, String> + Send + Sync;

/// Has the session's proxy and certificates.
#[derive(Clone)]
pub struct Web(pub Arc<ClientFor>);

impl Web {
    pub async fn execute(
        &self,
        request: http::Request<Bytes>,
    ) -> Result<http::Response<Bytes>, Problem> {
        let mut request =
            reqwest::Request::try_from(request).map_err(|error| root_cause(&error))?;
        request.timeout_mut().get_or_insert(TIMEOUT);
        let server = request.url().origin().ascii_serialization();
        let unreachable =
            |error| Problem::Passing(format!("cannot reach {server}: {}", root_cause(&error)));
        let mut response = self.0(request.url())?.execute(request).await.map_err(unreachable)?;
        let mut body = Vec::new();
        while let Some(chunk) = response.chunk().await.map_err(unreachable)? {
            body.extend_from_slice(&chunk);
            if body.len() > MAX_BODY_BYTES {
                return Err(format!("{server} sent over {} MiB", MAX_BODY_BYTES >> 20).into());
            }
        }
        Ok(http::Response::from(response).map(|_| body.into()))
    }

    /// With a `form` it is a POST. The result is whether the server agreed, and what it said.
    pub(crate) async fn ask(
        &self,
        url: &str,
        form: &[(&str, &str)],
    ) -> Result<(bool, Value), Problem> {
        let request = if form.is_empty() {
            http::Request::get(url).body(Bytes::new())
        } else {
            let body =
                url::form_urlencoded::Serializer::new(String::new()).extend_pairs(form).finish();
            let post = http::Request::post(url);
            post.header(CONTENT_TYPE, "application/x-www-form-urlencoded").body(body.into())
        };
        let response = self.execute(request.map_err(|error| error.to_string())?).await?;
        let status = response.status();
        if status.is_server_error() || status == http::StatusCode::TOO_MANY_REQUESTS {
            return Err(Problem::Passing(format!("the login server answered {status}")));
        }
        Ok((status.is_success(), serde_json::from_slice(response.body()).unwrap_or_default()))
    }
}

/// The code in a token server's refusal. Its other words may quote what it was sent.
pub(crate) fn error_code(said: &Value) -> &str {
    let error = &said["error"];
    let code = error.as_str().or(error["code"].as_str());
    code.filter(|code| code.len() <= 64).unwrap_or("no reason given")
}
