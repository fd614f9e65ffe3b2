//! `remember` and `search_memory`: what a project's later sessions are to know.

mod store;

use std::sync::Arc;

use agentd_agent::{Call, Effect, Output, Tool};
use agentd_export::Redactor;
use agentd_platform::blocking;
use agentd_protocol::{Error, ErrorKind, Fact, Facts, Object, ToolDefinition};
use agentd_secrets::Secrets;
use agentd_tools::{
    Group,
    arguments::{self, count, optional},
};
use async_trait::async_trait;
use serde::{Deserialize, Serialize};
use serde_json::json;

pub use self::store::Memory;

const MAX_FACT_BYTES: usize = 2000;
const PAGE: u32 = 15;

struct Remember {
    memory: Memory,
    session_id: String,
    secrets: Secrets,
}

struct Search(Memory);

#[derive(Serialize, Deserialize)]
struct Remembering {
    fact: String,
    #[serde(default, deserialize_with = "optional")]
    why: Option<String>,
    #[serde(default, deserialize_with = "optional")]
    r#where: Option<String>,
    #[serde(default, deserialize_with = "optional")]
    open: Option<String>,
    #[serde(default, deserialize_with = "count")]
    supersedes: Option<usize>,
}

#[derive(Serialize, Deserialize)]
struct Searching {
    #[serde(default, deserialize_with = "optional")]
    query: Option<String>,
    #[serde(default, deserialize_with = "count")]
    offset: Option<usize>,
}

pub fn group(memory: Memory, session_id: String, secrets: Secrets) -> Group {
    let tools: Vec<Arc<dyn Tool>> =
        vec![Arc::new(Search(memory.clone())), Arc::new(Remember { memory, session_id, secrets })];
    Group { name: "memory", summary: "decisions kept across sessions", tools }
}

#[async_trait]
impl Tool for Remember {
    fn name(&self) -> &str {
        "remember"
    }

    fn definition(&self) -> ToolDefinition {
        let text = |description| json!({ "type": "string", "description": description });
        arguments::definition(
            self.name(),
            "Keep one fact for this project's later sessions: a decision, or something that was \
             hard to find out. Not what the code itself says, and never a secret.",
            &["fact"],
            json!({
                "fact": { "type": "string" },
                "why": { "type": "string" },
                "where": text("The files or places that it lives in"),
                "open": text("What is still to do or decide"),
                "supersedes": { "type": "number", "description": "The id of a fact that this replaces" },
            }),
        )
    }

    fn effect(&self) -> Effect {
        Effect::Writes
    }

    fn prepare(&self, arguments: Object) -> Result<Object, String> {
        let arguments = arguments::normalise::<Remembering>(self, &arguments)?;
        let size: usize = arguments.values().filter_map(|value| value.as_str()).map(str::len).sum();
        if arguments::text(&arguments, "fact").trim().is_empty() || size > MAX_FACT_BYTES {
            Err(format!(
                "fact: must say something, in at most {MAX_FACT_BYTES} bytes with the rest"
            ))
        } else {
            Ok(arguments)
        }
    }

    async fn run(&self, call: Call<'_>) -> Output {
        let memory = self.memory.clone();
        let secrets = self.secrets.clone();
        let session_id = self.session_id.clone();
        let given = arguments::parse(call.arguments);
        let kept = blocking(move || {
            let Remembering { fact: text, why, r#where, open, supersedes } =
                given.map_err(invalid)?;
            let all: Vec<_> =
                [&why, &r#where, &open].into_iter().flatten().chain([&text]).cloned().collect();
            if let Some(kind) = Redactor::secret_in(secrets, &all.join("\n")) {
                return Err(invalid(format!(
                    "it seems to hold a secret ({kind}). Say where the secret is kept instead"
                )));
            }
            let created = format!("{:.0}", jiff::Timestamp::now());
            let fact = Fact { text, why, r#where, open, session_id, created, ..Fact::default() };
            memory.add(&fact, supersedes.filter(|&id| id > 0).map(|id| id as i64))
        });
        match kept.await {
            Ok(id) => Output::text(format!("Kept as fact {id}.")),
            Err(error) => Output::error(format!("Nothing was kept: {}.", error.message)),
        }
    }
}

#[async_trait]
impl Tool for Search {
    fn name(&self) -> &str {
        "search_memory"
    }

    fn definition(&self) -> ToolDefinition {
        arguments::definition(
            self.name(),
            "Search what this project's sessions have remembered, by any of the words. With no \
             query, list the latest. A fact may be out of date, so check it against the code.",
            &[],
            json!({ "query": { "type": "string" }, "offset": { "type": "number" } }),
        )
    }

    fn effect(&self) -> Effect {
        Effect::Reads
    }

    fn prepare(&self, arguments: Object) -> Result<Object, String> {
        arguments::normalise::<Searching>(self, &arguments)
    }

    async fn run(&self, call: Call<'_>) -> Output {
        let memory = self.0.clone();
        let given = arguments::parse(call.arguments);
        let found = blocking(move || {
            let Searching { query, offset } = given.map_err(invalid)?;
            memory.search(
                query.as_deref(),
                false,
                offset.unwrap_or(0).try_into().unwrap_or(u32::MAX),
                PAGE,
            )
        });
        match found.await {
            Ok(Facts { facts, .. }) if facts.is_empty() => Output::text("Nothing was found."),
            Ok(Facts { facts, next_offset }) => {
                let more =
                    next_offset.map(|offset| format!("[There is more. Use offset {offset}.]"));
                Output::text(
                    facts.iter().map(Fact::to_string).chain(more).collect::<Vec<_>>().join("\n"),
                )
            }
            Err(error) => Output::error(error.message),
        }
    }
}

fn invalid(problem: String) -> Error {
    Error::new(ErrorKind::InvalidParams, problem)
}
