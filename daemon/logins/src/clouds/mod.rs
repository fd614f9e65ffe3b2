//! The credentials that a cloud's own tools would find, applied to a request.

mod azure;
mod context;

use agentd_protocol::text::root_cause;
use agentd_secrets::Secrets;
use aws_lc_rs::digest::{SHA256, digest};
use futures_util::FutureExt;
use http::{HeaderMap, header::AUTHORIZATION, request::Parts};
use reqsign_aws_v4 as aws;
use reqsign_google as google;
use serde::Deserialize;
use url::Url;

use self::{azure::Entra, context::context};
use crate::{Env, Problem, web::Web};

const GOOGLE_SCOPE: &str = "https://www.googleapis.com/auth/cloud-platform";

#[derive(Clone, Copy, PartialEq, Eq, Hash, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum Cloud {
    Azure,
    Bedrock,
    Vertex,
}

/// It keeps what it has found for as long as that is valid.
pub struct Signer(Kind);

enum Kind {
    Azure(Entra),
    Aws(reqsign_core::Signer<aws::Credential>),
    Google(reqsign_core::Signer<google::Credential>),
}

impl Signer {
    /// For requests to the host of `url`.
    pub fn new(cloud: Cloud, url: &Url, env: &Env, web: Web) -> Self {
        let context = context(env, Some(web.clone()));
        Self(match cloud {
            Cloud::Azure => Kind::Azure(Entra::new(context, web)),
            Cloud::Bedrock => {
                let host = url.host_str().unwrap_or_default();
                let service =
                    if host.contains("bedrock-runtime") { "bedrock" } else { "bedrock-mantle" };
                let mut labels = host.split('.').skip_while(|label| !label.starts_with("bedrock-"));
                let region = labels.nth(1).map(String::from).or_else(|| aws_region(env));
                let signing = aws::RequestSigner::new(service, &region.unwrap_or_default());
                Kind::Aws(reqsign_core::Signer::new(
                    context,
                    aws::DefaultCredentialProvider::new(),
                    signing,
                ))
            }
            Cloud::Vertex => {
                let signing = google::RequestSigner::new("aiplatform").with_scope(GOOGLE_SCOPE);
                Kind::Google(reqsign_core::Signer::new(
                    context,
                    google::DefaultCredentialProvider::new(),
                    signing,
                ))
            }
        })
    }

    /// For a POST, whose headers and body must not change afterwards.
    pub async fn sign(
        &self,
        url: &Url,
        headers: &mut HeaderMap,
        body: &[u8],
    ) -> Result<(), Problem> {
        let request =
            http::Request::post(url.as_str()).body(()).map_err(|error| error.to_string())?;
        let (mut parts, ()) = request.into_parts();
        parts.headers.clone_from(headers);
        match &self.0 {
            Kind::Azure(entra) => {
                let bearer = format!("Bearer {}", entra.token().await?);
                set(&mut parts, AUTHORIZATION.as_str(), &bearer)?;
            }
            Kind::Aws(signer) => {
                let hash = digest(&SHA256, body);
                let hash: String = hash.as_ref().iter().map(|byte| format!("{byte:02x}")).collect();
                set(&mut parts, "x-amz-content-sha256", &hash)?;
                let advice =
                    "run `aws sso login`, set AWS_PROFILE, or export AWS_BEARER_TOKEN_BEDROCK";
                signer
                    .sign(&mut parts, None)
                    .await
                    .map_err(|error| lacking("AWS", &error, advice))?;
            }
            Kind::Google(signer) => {
                let advice = "run `gcloud auth application-default login`, or set GOOGLE_APPLICATION_CREDENTIALS";
                signer
                    .sign(&mut parts, None)
                    .await
                    .map_err(|error| lacking("Google", &error, advice))?;
            }
        }
        let text = |name: &str| parts.headers.get(name)?.to_str().ok();
        let bearer = text(AUTHORIZATION.as_str()).and_then(|value| value.strip_prefix("Bearer "));
        for token in bearer.into_iter().chain(text("x-amz-security-token")) {
            Secrets::learn_key(token);
        }
        *headers = parts.headers;
        Ok(())
    }
}

/// From the variables, or else from the profile in AWS's configuration file.
pub fn aws_region(env: &Env) -> Option<String> {
    let set = |name: &str| env.get(name).filter(|value| !value.is_empty()).cloned();
    set("AWS_REGION").or(set("AWS_DEFAULT_REGION")).or_else(|| {
        // The context reads files without waiting.
        let profile = aws::SharedConfig::new().load(&context(env, None)).now_or_never()?.ok()?;
        profile.region().map(String::from)
    })
}

fn set(parts: &mut Parts, name: &'static str, value: &str) -> Result<(), String> {
    let value = value.parse().map_err(|_| format!("the {name} header is malformed"))?;
    parts.headers.insert(name, value);
    Ok(())
}

fn lacking(cloud: &str, error: &reqsign_core::Error, advice: &str) -> String {
    format!("found no {cloud} credentials that work ({:.200}); {advice}", root_cause(error))
}
