//! `web_search`: by the configured service, or else by the model's provider.

use agentd_agent::{Call, Destination, Effect, Output, SelectionSlot, Tool};
use agentd_llm::Model;
use agentd_protocol::{Object, ToolDefinition};
use agentd_tools::arguments;
use async_trait::async_trait;
use serde::{Deserialize, Serialize};
use serde_json::json;

use crate::{network::Network, provider, services::SearchSettings, untrusted::framed};

pub const NAME: &str = "web_search";
/// Brave and Tavily take no more.
const MAX_QUERY_CHARS: usize = 400;
const NOT_SET_UP: &str = "No search is set up, and this model's provider has none. The user can add a service to the home's \
                          settings.json, as in \"webSearch\": {\"service\": \"searxng\", \"baseUrl\": \"http://localhost:8888\"}, \
                          or brave or tavily with an apiKey. web_fetch works without one.";

pub(crate) struct Search {
    pub network: Network,
    pub service: Option<SearchSettings>,
    pub selection: SelectionSlot,
}

#[derive(Serialize, Deserialize)]
struct Arguments {
    query: String,
}

#[async_trait]
impl Tool for Search {
    fn name(&self) -> &str {
        NAME
    }

    fn definition(&self) -> ToolDefinition {
        arguments::definition(
            NAME,
            "Search the web.",
            &["query"],
            json!({ "query": { "type": "string" } }),
        )
    }

    fn effect(&self) -> Effect {
        Effect::Reads
    }

    fn prepare(&self, arguments: Object) -> Result<Object, String> {
        let arguments = arguments::normalise::<Arguments>(self, &arguments)?;
        match arguments::text(&arguments, "query").trim().chars().count() {
            1..=MAX_QUERY_CHARS => Ok(arguments),
            _ => Err(format!("query: must have from 1 to {MAX_QUERY_CHARS} characters")),
        }
    }

    fn preview(&self, arguments: &Object) -> String {
        arguments::text(arguments, "query").into()
    }

    fn destination(&self, _: &Object) -> Option<Destination> {
        Some(Destination::Search { provider: self.searching_model().map(|model| model.provider) })
    }

    async fn run(&self, call: Call<'_>) -> Output {
        let query = arguments::text(call.arguments, "query").trim();
        let found = match (&self.service, self.searching_model()) {
            (Some(service), _) => {
                let searched = call.run.unless_aborted(service.search(&self.network, query)).await;
                searched.unwrap_or_else(|stop| Err(stop.reason))
            }
            (None, Some(model)) => {
                let _slot = self.network.slot().await;
                provider::search(&self.network.client, &model, call.run, query).await
            }
            (None, None) => return Output::error(NOT_SET_UP),
        };
        match found {
            Ok(results) if results.is_empty() => Output::text("The search found nothing."),
            Ok(results) => Output::text(framed("This is what the search found", &results)),
            Err(why) => Output::error(format!("The search failed: {why}")),
        }
    }
}

impl Search {
    fn searching_model(&self) -> Option<Model> {
        if self.service.is_some() { None } else { self.selection.model()?.searching() }
    }
}
