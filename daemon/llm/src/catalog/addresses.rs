//! Where a built-in provider is, if the session's variables have a say in that.

use agentd_logins::{Cloud, aws_region};
use reqwest::Url;

use super::builtin::{Vendor, origin};
use crate::{Env, api::Api, compat::OLLAMA_PORT};

const AZURE_RESOURCE: &str = "AZURE_OPENAI_RESOURCE_NAME";

impl Vendor {
    /// The address that one of its variables gives in place of its own.
    pub fn redirection(&self, env: &Env) -> Option<String> {
        let given = first_set(env, &self.base_url_variables)?.trim_matches(['"', '\'']);
        let address = match self.cloud {
            Some(Cloud::Azure) => with_path(given, "openai/v1"),
            None if self.key_variables.is_empty() => of_ollama(given),
            _ => None,
        };
        Some(address.unwrap_or(given.into()))
    }

    /// The same, if that is another company's server in the place of a vendor's.
    pub fn gateway(&self, env: &Env) -> Option<String> {
        if self.cloud.is_some() || self.key_variables.is_empty() {
            return None;
        }
        self.redirection(env).filter(|address| !is_same_origin(Some(address), self.base_url))
    }

    pub fn is_same_server_in(&self, one: &Env, other: &Env) -> bool {
        let is_same_resource =
            first_set(one, &[AZURE_RESOURCE]) == first_set(other, &[AZURE_RESOURCE]);
        self.redirection(one) == self.redirection(other)
            && (self.cloud != Some(Cloud::Azure) || is_same_resource)
    }
}

/// The base URL for a model of this API. The error says which variable is missing.
pub(super) fn of_cloud(cloud: Cloud, api: Api, env: &Env, has_key: bool) -> Result<String, String> {
    match cloud {
        Cloud::Azure => {
            let resource = first_set(env, &[AZURE_RESOURCE]);
            let resource = word(resource, "AZURE_OPENAI_ENDPOINT, or AZURE_OPENAI_RESOURCE_NAME")?;
            Ok(format!("https://{resource}.openai.azure.com/openai/v1"))
        }
        Cloud::Bedrock => {
            let region = aws_region(env);
            let region = word(region.as_deref(), "AWS_REGION")?;
            let path = match api {
                Api::Anthropic => "anthropic",
                Api::Responses => "openai/v1",
                Api::Chat | Api::Gemini => "v1",
            };
            Ok(format!("https://bedrock-mantle.{region}.api.aws/{path}"))
        }
        Cloud::Vertex if has_key && api == Api::Gemini => {
            Ok("https://aiplatform.googleapis.com/v1/publishers/google".into())
        }
        Cloud::Vertex => {
            let mut projects =
                ["GOOGLE_CLOUD_PROJECT", "GCLOUD_PROJECT", "ANTHROPIC_VERTEX_PROJECT_ID"];
            let mut locations = ["GOOGLE_CLOUD_LOCATION", "CLOUD_ML_REGION"];
            let mut publisher = "google";
            if api == Api::Anthropic {
                projects.rotate_right(1);
                locations.reverse();
                publisher = "anthropic";
            }
            let project = word(first_set(env, &projects), "GOOGLE_CLOUD_PROJECT")?;
            let location =
                word(first_set(env, &locations).or(Some("global")), "GOOGLE_CLOUD_LOCATION")?;
            let host = match location {
                "global" => "aiplatform.googleapis.com".into(),
                "us" | "eu" => format!("aiplatform.{location}.rep.googleapis.com"),
                _ => format!("{location}-aiplatform.googleapis.com"),
            };
            Ok(format!(
                "https://{host}/v1/projects/{project}/locations/{location}/publishers/{publisher}"
            ))
        }
    }
}

pub(super) fn first_set<'a>(env: &'a Env, names: &[&str]) -> Option<&'a str> {
    names.iter().filter_map(|name| Some(env.get(*name)?.trim())).find(|value| !value.is_empty())
}

pub(super) fn is_same_origin(one: Option<&str>, other: Option<&str>) -> bool {
    one.and_then(origin) == other.and_then(origin)
}

/// It becomes part of a host's name, and must not be able to make that another's.
fn word<'a>(value: Option<&'a str>, variables: &str) -> Result<&'a str, String> {
    let is_word = |value: &&str| value.chars().all(|c| c.is_ascii_alphanumeric() || c == '-');
    value
        .filter(is_word)
        .ok_or(format!("it needs {variables}, in letters, digits and `-`; export that"))
}

/// Azure's portal shows a resource's address without the API's path.
fn with_path(address: &str, path: &str) -> Option<String> {
    let url = Url::parse(address).ok()?;
    let is_bare = matches!(url.path().trim_end_matches('/'), "" | "/openai");
    if is_bare { Some(url.join(&format!("/{path}")).ok()?.into()) } else { None }
}

/// `OLLAMA_HOST` is also what the server listens on, so it may be just `0.0.0.0` or `:PORT`.
fn of_ollama(given: &str) -> Option<String> {
    let mut url = if given.contains("://") {
        Url::parse(given).ok()?
    } else {
        let host = if given.starts_with(':') { "127.0.0.1" } else { "" };
        let mut url = Url::parse(&format!("http://{host}{given}")).ok()?;
        if url.port().is_none() && !given.ends_with(":80") {
            url.set_port(Some(OLLAMA_PORT)).ok()?;
        }
        url
    };
    if matches!(url.host_str(), Some("0.0.0.0" | "[::]")) {
        url.set_host(Some("127.0.0.1")).ok()?;
    }
    Some(format!("{}/v1", url.as_str().trim_end_matches('/').trim_end_matches("/v1")))
}
