//! The search services that a user can configure, and their wire formats.

use agentd_protocol::text::clip;
use reqwest::{
    StatusCode,
    header::{ACCEPT, AUTHORIZATION, CONTENT_TYPE},
};
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use serde_json::{Value, json};
use url::Url;

use crate::network::Network;

const MAX_RESULTS: usize = 10;
const MAX_TITLE_BYTES: usize = 200;
const MAX_URL_BYTES: usize = 2000;
const MAX_EXCERPT_BYTES: usize = 500;

/// The service behind `web_search`.
#[derive(Clone, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub struct SearchSettings {
    service: Service,
    /// The address of a SearXNG instance, or another than the usual one for the other services.
    base_url: Option<String>,
    /// Written as a provider's key is: itself, `$VARIABLE` or `!command`.
    pub api_key: Option<String>,
}

#[derive(Clone, Copy, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "lowercase")]
#[schemars(rename = "SearchService")]
enum Service {
    Searxng,
    Brave,
    Tavily,
}

impl SearchSettings {
    /// The results as a list. No error quotes the service's answer, which may repeat the key.
    pub(crate) async fn search(&self, network: &Network, query: &str) -> Result<String, String> {
        let mut url = self.url()?;
        let http = network.client.http(&url, &network.env, network.proxy.as_deref())?;
        let request = match self.service {
            Service::Searxng => {
                url.query_pairs_mut().append_pair("q", query).append_pair("format", "json");
                http.get(url)
            }
            Service::Brave => {
                let count = MAX_RESULTS.to_string();
                url.query_pairs_mut().extend_pairs([
                    ("q", query),
                    ("count", &count),
                    ("text_decorations", "false"),
                ]);
                http.get(url).header("x-subscription-token", self.key(network).await?)
            }
            Service::Tavily => http
                .post(url)
                .header(AUTHORIZATION, format!("Bearer {}", self.key(network).await?))
                .header(CONTENT_TYPE, "application/json")
                .body(json!({ "query": query, "max_results": MAX_RESULTS }).to_string()),
        };
        let response = network.send(request.header(ACCEPT, "application/json")).await;
        let response =
            response.map_err(|cause| format!("its service cannot be reached: {cause}"))?;
        if !response.status.is_success() {
            return Err(format!(
                "its service answered {}; {}",
                response.status,
                self.advice(response.status)
            ));
        }
        let answer = serde_json::from_slice::<Value>(&response.body).unwrap_or_default();
        let (results, excerpt) = match self.service {
            Service::Searxng | Service::Tavily => (&answer["results"], "content"),
            // Brave leaves out a kind of result that it has none of.
            Service::Brave if answer["type"] == "search" && answer["web"].is_null() => {
                return Ok(String::new());
            }
            Service::Brave => (&answer["web"]["results"], "description"),
        };
        let results = results
            .as_array()
            .ok_or("its service sent no list of results; check webSearch.baseUrl")?;
        Ok(listed(results, excerpt))
    }

    fn url(&self) -> Result<Url, String> {
        let (usual, path) = match self.service {
            Service::Searxng => (None, "search"),
            Service::Brave => (Some("https://api.search.brave.com"), "res/v1/web/search"),
            Service::Tavily => (Some("https://api.tavily.com"), "search"),
        };
        let base = self.base_url.as_deref().or(usual).unwrap_or_default();
        match Url::parse(&format!("{}/{path}", base.trim_end_matches('/'))) {
            Ok(url) if matches!(url.scheme(), "http" | "https") => Ok(url),
            _ => Err("webSearch.baseUrl must be an address such as http://localhost:8888".into()),
        }
    }

    async fn key(&self, network: &Network) -> Result<String, String> {
        let written = self.api_key.as_deref().ok_or("its service needs webSearch.apiKey")?;
        network.client.resolve("webSearch.apiKey", written, &network.env).await
    }

    fn advice(&self, status: StatusCode) -> &'static str {
        match status.as_u16() {
            403 if self.service == Service::Searxng => {
                "add json to search.formats in its settings.yml"
            }
            401 | 403 | 422 => "check webSearch.apiKey",
            429 | 500.. => "try again later",
            _ => "check the webSearch setting",
        }
    }
}

/// Each result's `title` and `url`, and the member `excerpt` if it has that.
pub(crate) fn listed(results: &[Value], excerpt: &str) -> String {
    let entry = |result: &Value| {
        let field = |name: &str, bytes| {
            let words: Vec<_> =
                result[name].as_str().unwrap_or_default().split_whitespace().collect();
            clip(&words.join(" "), bytes).into_owned()
        };
        let lines = [
            field("title", MAX_TITLE_BYTES),
            field("url", MAX_URL_BYTES),
            field(excerpt, MAX_EXCERPT_BYTES),
        ];
        lines.join("\n").trim().to_owned()
    };
    results.iter().take(MAX_RESULTS).map(entry).collect::<Vec<_>>().join("\n\n")
}
