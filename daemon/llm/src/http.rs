//! Requests to a model's server, with its credentials.

use std::{
    collections::{HashMap, HashSet},
    sync::Arc,
    time::Duration,
};

use agentd_logins::{Cloud, Signer, Web};
use agentd_protocol::text::root_cause;
use bytes::Bytes;
use parking_lot::Mutex;
use reqwest::{
    Response, Url,
    header::{AUTHORIZATION, CONNECTION, CONTENT_TYPE, HeaderMap},
};
use serde_json::Value;

use crate::{
    Env, Failure, Headers, Model, Request, adapters,
    credentials::{Printed, sensitive},
    failure::MAX_ERROR_BYTES,
    network::{Pools, Route},
};

const MAX_SIGNERS: usize = 32;
/// OpenRouter's list of models is the longest.
const MAX_ANSWER_BYTES: usize = 16 << 20;

/// A cloud, one of its hosts, and the variables that say who the user is there.
type Identity = (Cloud, String, Env);

#[derive(Default)]
pub(crate) struct Connections {
    pub pools: Arc<Pools>,
    pub printed: Printed,
    /// The servers to which a connection may be waiting in a pool.
    pooled: Mutex<HashSet<String>>,
    signers: Mutex<HashMap<Identity, Arc<Signer>>>,
}

impl Connections {
    /// Credentials that are refused are renewed once, if they can be.
    pub async fn send(&self, request: &Request<'_>) -> Result<Response, Failure> {
        let model = request.model;
        let credentials = self.credentials(model, None).await?;
        let refusal = match self.post(request, credentials.clone()).await {
            Err(refusal) if matches!(refusal.status, Some(401 | 403)) => refusal,
            sent => return sent,
        };
        let had_signer =
            identity(model).is_some_and(|it| self.signers.lock().remove(&it).is_some());
        let may_renew = refusal.status == Some(401)
            && (model.credentials.forget(&self.printed) || model.credentials.login.is_some());
        if !had_signer && !may_renew {
            return Err(refusal);
        }
        let bearer = credentials.get(AUTHORIZATION).and_then(|value| value.to_str().ok());
        let refused = bearer.and_then(|value| value.strip_prefix("Bearer "));
        self.post(request, self.credentials(model, refused).await?).await
    }

    /// A question to the model's server. `None` whatever goes wrong, as requests can do without the answer.
    pub async fn ask(
        &self,
        model: &Model,
        url: Url,
        body: Option<&Value>,
        patience: Duration,
    ) -> Option<Value> {
        let client = self.pools.client(&model.route).ok()?;
        let request = match body {
            Some(body) => {
                client.post(url).header(CONTENT_TYPE, "application/json").body(body.to_string())
            }
            None => client.get(url),
        };
        let request = request.headers(self.credentials(model, None).await.ok()?).timeout(patience);
        let mut response = request.send().await.ok()?.error_for_status().ok()?;
        serde_json::from_slice(&start_of(&mut response, MAX_ANSWER_BYTES).await).ok()
    }

    pub fn web(&self, env: &Env, proxy: Option<&str>) -> Web {
        let pools = self.pools.clone();
        let env = env.clone();
        let proxy = proxy.map(String::from);
        Web(Arc::new(move |url| pools.client(&Route::to(url, &env, proxy.as_deref()))))
    }

    /// llama.cpp, for one, closes a connection that it had offered to keep. A request that runs
    /// into that is sent once more, as no attempt has failed.
    async fn post(
        &self,
        request: &Request<'_>,
        credentials: HeaderMap,
    ) -> Result<Response, Failure> {
        let model = request.model;
        let server = model.url.origin().ascii_serialization();
        let client = self.pools.client(&model.route).map_err(Failure::lasting)?;
        let mut headers = Headers(with_own_headers(request, credentials)?);
        let mut body = adapters::body(request);
        for tap in request.taps {
            tap.outgoing(&model.name(), &mut headers, &mut body).await;
        }
        if let Some(signer) = self.signer(model) {
            signer.sign(&model.url, &mut headers.0, body.as_bytes()).await?;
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
        if response.status().is_success() {
            Ok(response)
        } else {
            Err(refusal(model, response).await)
        }
    }

    async fn credentials(
        &self,
        model: &Model,
        refused: Option<&str>,
    ) -> Result<HeaderMap, Failure> {
        let mut headers = model.credentials.headers(&self.printed).await?;
        if let Some(login) = &model.credentials.login {
            let token = login.access_token(&self.web_of(model), refused).await?;
            let value = sensitive(AUTHORIZATION.as_str(), &format!("Bearer {token}"));
            headers.insert(AUTHORIZATION, value.map_err(Failure::lasting)?);
        }
        Ok(headers)
    }

    fn signer(&self, model: &Model) -> Option<Arc<Signer>> {
        let identity = identity(model)?;
        let mut signers = self.signers.lock();
        if signers.len() == MAX_SIGNERS && !signers.contains_key(&identity) {
            signers.clear();
        }
        let new = |(cloud, _, env): &Identity| {
            Arc::new(Signer::new(*cloud, &model.url, env, self.web_of(model)))
        };
        Some(signers.entry(identity).or_insert_with_key(new).clone())
    }

    fn web_of(&self, model: &Model) -> Web {
        self.web(&model.credentials.env, model.proxy.as_deref())
    }
}

/// `None` unless the model's requests go by a cloud's own credentials.
fn identity(model: &Model) -> Option<Identity> {
    if model.credentials.has_key() {
        return None;
    }
    Some((model.cloud?, model.url.host_str()?.into(), model.credentials.env.clone()))
}

/// The user's headers win over the API's, but betas add up.
fn with_own_headers(request: &Request<'_>, mut headers: HeaderMap) -> Result<HeaderMap, Failure> {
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

async fn refusal(model: &Model, mut response: Response) -> Failure {
    let body = start_of(&mut response, MAX_ERROR_BYTES).await;
    let body = String::from_utf8_lossy(&body);
    let status = response.status().as_u16();
    let advice = match status {
        300..=399 => "redirects are not followed; set the base URL to the new address",
        401 | 403 if model.credentials.login.is_some() => {
            "run `agentctl login openai`, or use a key"
        }
        401 | 403 if identity(model).is_some() => "check the cloud account's access to this model",
        401 | 403 => "check the API key",
        404 => "check the base URL and the model's name",
        _ => "",
    };
    Failure::from_response(status, response.headers(), &body, advice)
}

async fn start_of(response: &mut Response, bytes: usize) -> Vec<u8> {
    let mut body = Vec::new();
    while body.len() < bytes
        && let Ok(Some(chunk)) = response.chunk().await
    {
        body.extend_from_slice(&chunk);
    }
    body
}
