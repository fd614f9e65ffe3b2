//! `web_fetch`: one page as text.

use std::{collections::VecDeque, sync::Arc};

use agentd_agent::{Call, Destination, Effect, Output, Tool};
use agentd_platform::blocking;
use agentd_protocol::{Object, ToolDefinition, text::clip};
use agentd_secrets::Secrets;
use agentd_tools::arguments;
use async_trait::async_trait;
use parking_lot::Mutex;
use serde::{Deserialize, Serialize};
use serde_json::json;
use url::Url;

use crate::{
    download::{Download, VisitGate},
    markdown,
    network::Network,
    page::{self, Page},
    site::fetchable,
    untrusted::framed,
};

pub const NAME: &str = "web_fetch";
const MAX_KEPT_PAGES: usize = 4;
/// How much is shown of a page that comes with an error's status.
const MAX_ERROR_BYTES: usize = 2000;

pub(crate) struct Fetch {
    network: Network,
    gate: Arc<dyn VisitGate>,
    secrets: Secrets,
    /// The run's latest pages by the URL asked for, so that their later parts fit their first.
    kept: Mutex<VecDeque<(Url, Arc<Page>)>>,
}

#[derive(Serialize, Deserialize)]
struct Arguments {
    url: String,
    #[serde(default, deserialize_with = "arguments::count")]
    offset: Option<usize>,
}

#[async_trait]
impl Tool for Fetch {
    fn name(&self) -> &str {
        NAME
    }

    fn definition(&self) -> ToolDefinition {
        arguments::definition(
            NAME,
            "Fetch an http(s) URL: HTML as Markdown, other text as it is. A long page comes in parts, by offset.",
            &["url"],
            json!({ "url": { "type": "string" }, "offset": { "type": "integer" } }),
        )
    }

    fn effect(&self) -> Effect {
        Effect::Reads
    }

    fn prepare(&self, arguments: Object) -> Result<Object, String> {
        let arguments = arguments::normalise::<Arguments>(self, &arguments)?;
        fetchable(arguments::text(&arguments, "url")).map_err(|why| format!("url: {why}"))?;
        Ok(arguments)
    }

    /// The URL as it is sent, in which no character can pass for another.
    fn preview(&self, arguments: &Object) -> String {
        fetchable(arguments::text(arguments, "url")).map(String::from).unwrap_or_default()
    }

    fn destination(&self, arguments: &Object) -> Option<Destination> {
        Some(Destination::Url(arguments::text(arguments, "url").into()))
    }

    async fn run(&self, call: Call<'_>) -> Output {
        match call.run.unless_aborted(self.fetch(&call)).await {
            Ok(outcome) => outcome.map_or_else(Output::error, Output::text),
            Err(_) => Output::error("The run was aborted."),
        }
    }
}

impl Fetch {
    pub fn new(network: Network, gate: Arc<dyn VisitGate>, secrets: Secrets) -> Self {
        Self { network, gate, secrets, kept: Mutex::default() }
    }

    async fn fetch(&self, call: &Call<'_>) -> Result<String, String> {
        let Arguments { url, offset } = arguments::parse(call.arguments)?;
        let url = fetchable(&url)?;
        let offset = offset.unwrap_or(0);
        if offset > 0
            && let Some((_, page)) = self.kept.lock().iter().find(|(asked, _)| *asked == url)
        {
            return page.part(offset);
        }
        let page = Arc::new(self.load(call, url.clone()).await?);
        let mut kept = self.kept.lock();
        kept.push_front((url, page.clone()));
        kept.truncate(MAX_KEPT_PAGES);
        page.part(offset)
    }

    async fn load(&self, call: &Call<'_>, url: Url) -> Result<Page, String> {
        let download = Download {
            network: &self.network,
            gate: &*self.gate,
            run: call.run,
            tool: self,
            call_id: call.id,
        };
        let (url, response) = download.get(url).await?;
        let status = response.status;
        let is_cut = response.is_cut;
        let secrets = self.secrets.clone();
        let decode = move || {
            let mut decoded = page::decode(&response);
            // Markdown's escapes, or the end of a part, would hide a secret from the masking of results.
            if let Ok((text, _)) = &mut decoded {
                secrets.mask(text);
            }
            Ok(decoded)
        };
        let text = match blocking(decode).await.map_err(|crash| crash.message)? {
            Ok((html, true)) => {
                let _slot = self.network.slot().await;
                markdown::of(&html, &url).await
            }
            other => other.map(|(text, _)| text),
        };
        if status.is_success() {
            return Ok(Page::new(url, text?, is_cut));
        }
        let answered = format!("{url} answered {status}");
        Err(match text {
            Ok(text) if !text.trim().is_empty() => {
                framed(&format!("{answered}, with this"), &clip(&text, MAX_ERROR_BYTES))
            }
            _ => format!("{answered}."),
        })
    }
}
