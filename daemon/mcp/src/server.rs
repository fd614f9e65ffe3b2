//! A configured server, which is connected to when it is needed, and again once it has gone.

use std::sync::Arc;

use agentd_protocol::{McpState, task, thread_safe};
use futures_util::{
    FutureExt,
    future::{BoxFuture, Shared},
};
use parking_lot::Mutex;
use serde_json::{Map, Value, json};
use tokio_util::task::AbortOnDropHandle;

use crate::{
    Entry, Surroundings,
    connection::{Caller, Connection},
    content,
};

/// It goes on whether or not anyone waits for it, and ends when the last copy is dropped.
type Attempt = Shared<BoxFuture<'static, Result<Arc<Connection>, String>>>;

pub struct Server {
    pub name: String,
    pub entry: Entry,
    pub(crate) surroundings: Mutex<Surroundings>,
    attempt: Mutex<Option<Attempt>>,
    /// The last one that ended. Its tools stand until there is another.
    ended: Mutex<Option<Arc<Connection>>>,
}

thread_safe!(Server: name, entry, surroundings, attempt, ended);

impl Server {
    pub fn new(name: String, entry: Entry, surroundings: Surroundings) -> Self {
        Self {
            name,
            entry,
            surroundings: Mutex::new(surroundings),
            attempt: Mutex::default(),
            ended: Mutex::default(),
        }
    }

    /// With the number of its tools if it is connected, or why it is not.
    pub fn state(&self) -> (McpState, Option<usize>, Option<String>) {
        let attempt = self.attempt.lock().clone();
        match attempt.map(FutureExt::now_or_never) {
            None => (McpState::Unused, None, None),
            Some(None) => (McpState::Connecting, None, None),
            Some(Some(Ok(connection))) if connection.is_closed() => {
                (McpState::Failed, None, Some("the connection ended".into()))
            }
            Some(Some(Ok(connection))) => {
                (McpState::Connected, Some(connection.tools.lock().len()), None)
            }
            Some(Some(Err(problem))) => (McpState::Failed, None, Some(problem)),
        }
    }

    /// Returns what the server wants a model to know.
    pub async fn connect(&self) -> Result<Option<String>, String> {
        Ok(self.connection().await?.info["instructions"].as_str().map(Into::into))
    }

    /// A line for each, as it would be typed.
    pub async fn prompts(&self) -> Result<Vec<String>, String> {
        let line = |prompt: &Value| {
            let arguments =
                names(prompt).into_iter().map(|name| format!(" {name}=…")).collect::<String>();
            format!(
                "/mcp:{}:{}{arguments}  {}",
                self.name,
                content::text(prompt, "name"),
                content::text(prompt, "description")
            )
        };
        Ok(self.listed_prompts().await?.iter().map(line).collect())
    }

    /// Each argument is `NAME=VALUE`, or else goes to the first name that is left.
    pub async fn prompt(&self, name: &str, given: Vec<String>) -> Result<String, String> {
        let prompts = self.listed_prompts().await?;
        let prompt = prompts.iter().find(|prompt| prompt["name"] == name);
        let names =
            names(prompt.ok_or(format!("there is no such prompt; /mcp:{} lists them", self.name))?);
        let mut arguments = Map::new();
        let mut loose = Vec::new();
        for word in given {
            match word.split_once('=').filter(|(name, _)| names.contains(name)) {
                Some((name, value)) => drop(arguments.insert(name.into(), value.into())),
                None => loose.push(word),
            }
        }
        let free: Vec<_> = names.iter().filter(|&&name| !arguments.contains_key(name)).collect();
        if loose.len() > free.len() {
            return Err(format!("it takes only {names:?}; put a value with spaces in quotes"));
        }
        arguments
            .extend(free.into_iter().zip(loose).map(|(&name, value)| (name.into(), value.into())));
        let params = json!({ "name": name, "arguments": arguments });
        let result =
            self.connection().await?.request("prompts/get", params, Caller::default()).await?;
        let messages = result["messages"].as_array().into_iter().flatten();
        Ok(messages
            .map(|message| content::describe(&message["content"]))
            .collect::<Vec<_>>()
            .join("\n\n"))
    }

    pub(crate) async fn connection(&self) -> Result<Arc<Connection>, String> {
        self.begin().await
    }

    /// The latest one that was made, though it may have ended since.
    pub(crate) fn latest(&self) -> Option<Arc<Connection>> {
        let attempt = self.attempt.lock().clone();
        attempt
            .and_then(|attempt| attempt.now_or_never()?.ok())
            .or_else(|| self.ended.lock().clone())
    }

    pub(crate) fn begin(&self) -> Attempt {
        let mut attempt = self.attempt.lock();
        match attempt.clone().and_then(FutureExt::now_or_never) {
            Some(Ok(made)) if made.is_closed() => {
                (*attempt, *self.ended.lock()) = (None, Some(made))
            }
            Some(Err(_)) => *attempt = None,
            Some(Ok(_)) | None => {}
        }
        let start = || {
            let open = Connection::open(
                self.name.clone(),
                self.entry.clone(),
                self.surroundings.lock().clone(),
            );
            let task = AbortOnDropHandle::new(task::spawn(open));
            task.map(|opened| opened.unwrap_or_else(|crash| Err(crash.to_string())).map(Arc::new))
                .boxed()
                .shared()
        };
        attempt.get_or_insert_with(start).clone()
    }

    async fn listed_prompts(&self) -> Result<Vec<Value>, String> {
        let connection = self.connection().await?;
        if connection.offers("prompts") {
            connection.list("prompts/list", "prompts").await
        } else {
            Ok(Vec::new())
        }
    }
}

fn names(prompt: &Value) -> Vec<&str> {
    prompt["arguments"]
        .as_array()
        .into_iter()
        .flatten()
        .map(|argument| content::text(argument, "name"))
        .collect()
}
