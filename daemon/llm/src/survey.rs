//! Asks a model's own server for its real limits.

use std::time::Duration;

use reqwest::Url;
use serde_json::{Value, json};

use crate::{
    Model,
    api::Api,
    compat::OLLAMA_PORT,
    http::Connections,
    memory::{Limits, Served},
};

const PATIENCE: Duration = Duration::from_secs(5);
/// Ollama tells a model's context only once it is loaded, which the first request would wait for too.
const LOADING_PATIENCE: Duration = Duration::from_mins(5);

/// Below this, a few files fill the window.
const CRAMPED_WINDOW: u64 = 16_384;

/// Where lists of models have it. The first that is there counts.
const WINDOWS: [&str; 9] = [
    "/loaded_instances/0/config/context_length",
    "/loaded_context_length",
    "/max_model_len",
    "/meta/n_ctx",
    "/default_generation_settings/n_ctx",
    "/top_provider/context_length",
    "/context_length",
    "/context_window",
    "/max_input_tokens",
];
const OUTPUTS: [&str; 2] = ["/top_provider/max_completion_tokens", "/max_completion_tokens"];

struct Survey<'a> {
    connections: &'a Connections,
    model: &'a Model,
}

/// Returns a warning for the user, if there is one that they have not had.
pub(crate) async fn survey(connections: &Connections, model: &Model) -> Option<String> {
    let is_ollama = model.traits.compat.is_ollama || model.url.port() == Some(OLLAMA_PORT);
    let has_list = model.api != Api::Gemini && model.cloud.is_none();
    let before = model.memory.served();
    // A server of one's own is quick to ask, and may have been started anew with other limits.
    let is_settled = model.memory.is_surveyed()
        && (before == Served::default() || model.url.scheme() == "https");
    let is_due = is_ollama || has_list && model.window_is_guess && !is_settled;
    if !is_due {
        return None;
    }
    let survey = Survey { connections, model };
    let served = if is_ollama { survey.of_ollama().await } else { survey.of_list().await };
    let served = served.unwrap_or(before);
    model.memory.note_served(served);

    let window = served.limits.window.filter(|&window| window < CRAMPED_WINDOW)?;
    let advice = if served.cuts_prompts {
        "start Ollama with OLLAMA_CONTEXT_LENGTH=32768"
    } else {
        "give the server a larger context"
    };
    let warning = format!(
        "{} is served with a window of {window} tokens, so the session is compacted often; {advice}",
        model.name()
    );
    model.memory.is_news(&warning).then_some(warning)
}

impl Survey<'_> {
    async fn of_list(&self) -> Option<Served> {
        let list = self.get(self.model.api.list_url(&self.model.url)?).await?;
        let all = list["data"].as_array()?;
        let own = self.find(&list["data"], "id");
        let entry = own.or(all.first())?;
        let listed = read(entry);
        match entry["owned_by"].as_str().unwrap_or_default() {
            // llama.cpp answers to any name with the one model that it has.
            "llamacpp" if own.is_some() || all.len() == 1 => {
                let properties = self.get(self.at_root("props")?).await.map(|it| read(&it));
                properties.filter(|it| it.limits.window.is_some()).or(Some(listed))
            }
            "organization_owner" => self.of_lm_studio().await,
            _ if own.is_some() && listed.limits.window.is_some() => Some(listed),
            _ if self.model.url.scheme() == "http" => self.of_ollama().await,
            _ => None,
        }
    }

    async fn of_lm_studio(&self) -> Option<Served> {
        for (path, list, name) in
            [("api/v1/models", "models", "key"), ("api/v0/models", "data", "id")]
        {
            let said = self.get(self.at_root(path)?).await.unwrap_or_default();
            if let Some(entry) = self.find(&said[list], name) {
                return Some(read(entry));
            }
        }
        None
    }

    async fn of_ollama(&self) -> Option<Served> {
        self.get(self.at_root("api/version")?).await?.get("version")?;
        let name = json!({ "model": self.model.id, "stream": false });
        let post = async |path, patience| {
            self.connections.ask(self.model, self.at_root(path)?, Some(&name), patience).await
        };
        let shown = post("api/show", PATIENCE).await?;
        let can = shown["capabilities"].as_array();
        let sees_images = can.map(|can| can.contains(&"vision".into()));
        let window = if shown["remote_host"].is_string() {
            let mut facts = shown["model_info"].as_object()?.iter();
            facts.find(|(key, _)| key.ends_with(".context_length"))?.1.as_u64()
        } else {
            // With no prompt this only loads the model, with the context that our requests will get.
            post("api/generate", LOADING_PATIENCE).await?;
            let loaded = self.get(self.at_root("api/ps")?).await?;
            self.find(&loaded["models"], "model")?["context_length"].as_u64()
        };
        let cuts_prompts = window.is_some() && !shown["remote_host"].is_string();
        Some(Served { limits: Limits { window, output: None }, sees_images, cuts_prompts })
    }

    async fn get(&self, url: Url) -> Option<Value> {
        self.connections.ask(self.model, url, None, PATIENCE).await
    }

    /// Beside the server's `/v1`.
    fn at_root(&self, path: &str) -> Option<Url> {
        self.model.api.list_url(&self.model.url)?.join(&format!("../{path}")).ok()
    }

    fn find<'a>(&self, list: &'a Value, key: &str) -> Option<&'a Value> {
        let id = &self.model.id;
        let named = |wanted: &str| {
            let is_it = |entry: &&Value| {
                entry[key].as_str().is_some_and(|it| it.eq_ignore_ascii_case(wanted))
            };
            list.as_array()?.iter().find(is_it)
        };
        named(id).or_else(|| named(&format!("{id}:latest")))
    }
}

fn read(entry: &Value) -> Served {
    let number = |places: &[&str]| {
        places.iter().filter_map(|place| entry.pointer(place)?.as_u64()).find(|&tokens| tokens > 0)
    };
    let modalities = entry["architecture"]["input_modalities"].as_array();
    let sees_images = modalities.map(|kinds| kinds.contains(&"image".into()));
    let sees_images = sees_images
        .or(entry["capabilities"]["vision"].as_bool())
        .or(entry["modalities"]["vision"].as_bool());
    let limits = Limits { window: number(&WINDOWS), output: number(&OUTPUTS) };
    Served { limits, sees_images, cuts_prompts: false }
}
