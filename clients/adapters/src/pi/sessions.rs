//! Pi's commands that read the session, or go on to another.

use std::{collections::HashMap, io::Write, path::PathBuf};

use agentd_cli::exports::holds_other_work;
use agentd_client::Client;
use agentd_protocol::{method::*, *};
use serde::Deserialize;
use serde_json::{Value, json};

use super::{Adapter, Flags, events::Events, invalid, records::without_nulls};

/// Each entry nests its successors, and writing or parsing that takes stack.
const MAX_TREE_DEPTH: usize = 2000;

/// The session that the flags name.
pub async fn first(
    daemon: &Client,
    flags: &Flags,
    options: SessionOptions,
) -> Result<Opened, Error> {
    let options = SessionOptions { name: flags.name.clone(), ..options };
    let mut session = flags.session.clone();
    if flags.latest {
        let latest = ListParams { cwd: Some(".".into()), limit: Some(1), ..ListParams::default() };
        session = daemon
            .call::<SessionList>(&latest)
            .await?
            .sessions
            .pop()
            .map(|listed| listed.path.display().to_string());
    }
    if let Some(id) = &flags.session_id {
        match daemon.call::<QueueList>(&SessionParams { session_id: id.clone() }).await {
            Err(error) if error.is(ErrorKind::NotFound) => {}
            found => session = found.map(|_| Some(id.clone()))?,
        }
    }
    let Some(session) = session else {
        let (id, fork, no_session) =
            (flags.session_id.clone(), flags.fork.clone(), flags.no_session);
        return daemon
            .call::<SessionCreate>(&CreateParams {
                cwd: ".".into(),
                id,
                fork,
                no_session,
                options,
                ..CreateParams::default()
            })
            .await;
    };
    open(daemon, session, options).await
}

/// As in Pi, a file that does not exist yet is where a new session goes.
async fn open(daemon: &Client, session: String, options: SessionOptions) -> Result<Opened, Error> {
    let path =
        Some(PathBuf::from(&session)).filter(|path| session.ends_with(".jsonl") && !path.exists());
    match path {
        Some(_) => {
            daemon
                .call::<SessionCreate>(&CreateParams {
                    cwd: ".".into(),
                    path,
                    options,
                    ..CreateParams::default()
                })
                .await
        }
        None => daemon.call::<SessionOpen>(&OpenParams { session, keep_env: false, options }).await,
    }
}

impl Adapter {
    pub(super) async fn enter(&mut self) -> Result<(), Error> {
        if !self.flags.exclude_tools.is_empty() {
            let tools =
                self.flags.exclude_tools.iter().map(|name| format!("-{}", name.trim())).collect();
            self.configure(SessionOptions { tools: Some(tools), ..SessionOptions::default() })
                .await?;
        }
        let session_id = self.session.session_id.clone();
        let snapshot = self
            .daemon
            .attach(AttachParams {
                session_id,
                dialogs: true,
                limit: Some(0),
                ..AttachParams::default()
            })
            .await?;
        (self.events, self.dialogs) = (Events::default(), Default::default());
        self.events.restart(&snapshot, &mut self.out);
        Ok(())
    }

    pub(super) async fn new_session(
        &mut self,
        parent_session: Option<PathBuf>,
    ) -> Result<Value, Error> {
        let (cwd, no_session, options) =
            (self.session.cwd.clone(), self.flags.no_session, self.options.clone());
        let params =
            CreateParams { cwd, parent_session, no_session, options, ..CreateParams::default() };
        let session = self.daemon.call::<SessionCreate>(&params).await?;
        self.go_to(session).await
    }

    /// That session keeps its own model, level and mode.
    pub(super) async fn switch(&mut self, session: String) -> Result<Value, Error> {
        let options =
            SessionOptions { model: None, thinking: None, mode: None, ..self.options.clone() };
        let session = open(&self.daemon, session, options).await?;
        self.go_to(session).await
    }

    pub(super) fn copyable(&self) -> Result<Selector, Error> {
        let unsaved = || {
            invalid("a copy is a file, and --no-session stores nothing; start without that flag")
        };
        self.session.path.as_ref().map(|_| self.selector()).ok_or_else(unsaved)
    }

    pub(super) async fn last_text(&self) -> Result<Value, Error> {
        let said = |message: &Value| match Message::deserialize(message).ok()? {
            Message::Assistant(reply)
                if reply.stop_reason == StopReason::Aborted
                    && reply.content.blocks().is_empty() =>
            {
                None
            }
            Message::Assistant(reply) => Some(reply.content.text().trim().to_owned()),
            _ => None,
        };
        let text =
            self.messages().await?.iter().rev().find_map(said).filter(|text| !text.is_empty());
        Ok(without_nulls(json!({ "text": text })))
    }

    pub(super) async fn entries_since(&self, since: Option<String>) -> Result<Value, Error> {
        let (entries, leaf) = self.entries().await?;
        let skipped = since.map(|id| {
            let missing = Error::new(
                ErrorKind::NotFound,
                format!("there is no entry {id:?}; leave `since` out to get them all"),
            );
            entries.iter().position(|entry| entry["id"] == id).map(|at| at + 1).ok_or(missing)
        });
        Ok(json!({ "entries": entries[skipped.transpose()?.unwrap_or(0)..], "leafId": leaf }))
    }

    /// Children follow their parents in a file, so going backwards finishes each before it is needed.
    pub(super) async fn tree(&self) -> Result<Value, Error> {
        let (entries, leaf) = self.entries().await?;
        let key =
            |entry: &Value, member: &str| entry[member].as_str().unwrap_or_default().to_owned();
        let mut labels = HashMap::new();
        let mut depths = HashMap::new();
        for entry in &entries {
            let depth = depths.get(&key(entry, "parentId")).map_or(0, |depth| depth + 1);
            if depth == MAX_TREE_DEPTH {
                return Err(Error::new(
                    ErrorKind::Limit,
                    format!("the tree is over {MAX_TREE_DEPTH} entries deep; use get_entries"),
                ));
            }
            depths.insert(key(entry, "id"), depth);
            if entry["type"] == "label" {
                let label = (entry["label"].clone(), entry["timestamp"].clone());
                labels.insert(key(entry, "targetId"), label);
            }
        }
        let mut children = HashMap::<String, Vec<Value>>::new();
        for entry in entries.into_iter().rev() {
            let id = key(&entry, "id");
            let parent = Some(key(&entry, "parentId")).filter(|parent| depths.contains_key(parent));
            let own = children.remove(&id).unwrap_or_default().into_iter().rev().collect();
            let mut node = Object::from_iter([("entry".into(), entry), ("children".into(), own)]);
            if let Some((label, at)) = labels
                .remove(&id)
                .filter(|(label, _)| label.as_str().is_some_and(|label| !label.is_empty()))
            {
                node.extend([("label".into(), label), ("labelTimestamp".into(), at)]);
            }
            children.entry(parent.unwrap_or_default()).or_default().push(node.into());
        }
        let roots: Value = children.remove("").unwrap_or_default().into_iter().rev().collect();
        Ok(Value::from_iter([("tree", roots), ("leafId", leaf.into())]))
    }

    pub(super) async fn fork_messages(&self) -> Result<Value, Error> {
        let prompt = |entry: &Value| match Message::deserialize(&entry["message"]).ok()? {
            Message::User(user) if !user.content.text().is_empty() => {
                Some(json!({ "entryId": entry["id"], "text": user.content.text() }))
            }
            _ => None,
        };
        Ok(
            json!({ "messages": self.entries().await?.0.iter().filter_map(prompt).collect::<Value>() }),
        )
    }

    pub(super) async fn stats(&self) -> Result<Value, Error> {
        let stats = self.daemon.call::<SessionStats>(&self.selector()).await?;
        let (Usage { input, output, cache_read, cache_write, cost, .. }, used) =
            (&stats.usage, stats.context_tokens);
        let context = |window: u64| json!({ "tokens": used, "contextWindow": window, "percent": used as f64 * 100.0 / window as f64 });
        Ok(without_nulls(json!({
            "sessionFile": self.session.path,
            "sessionId": stats.session_id,
            "userMessages": stats.user_messages,
            "assistantMessages": stats.assistant_messages,
            "toolCalls": stats.tool_calls,
            "toolResults": stats.tool_results,
            "totalMessages": stats.messages,
            "tokens": { "input": input, "output": output, "cacheRead": cache_read, "cacheWrite": cache_write, "total": stats.usage.prompt() + output },
            "cost": cost.total,
            "contextUsage": stats.context_window.map(context),
        })))
    }

    pub(super) async fn export(&self, path: Option<PathBuf>) -> Result<Value, Error> {
        let path = path
            .unwrap_or_else(|| format!("agentd-session-{}.html", self.session.session_id).into());
        if path
            .canonicalize()
            .as_ref()
            .unwrap_or(&path)
            .extension()
            .is_some_and(|end| end == "jsonl")
        {
            return Err(invalid(
                "that could overwrite a session's own file; choose a name that ends in .html",
            ));
        }
        if holds_other_work(&path) {
            let path = path.display();
            return Err(invalid(format!(
                "{path} exists and is not an export; choose another name, or remove the file"
            )));
        }
        let page = self.exported(ExportFormat::Html).await?;
        let file = disk::private_file().write(true).create(true).truncate(true).open(&path);
        let written = file.and_then(|mut file| file.write_all(page.as_bytes()));
        written.map_err(|error| {
            Error::new(ErrorKind::Storage, format!("cannot write {}: {error}", path.display()))
        })?;
        Ok(json!({ "path": path }))
    }

    /// Of every branch, with the leaf's id. The leaf is always a file's last entry.
    async fn entries(&self) -> Result<(Vec<Value>, Option<String>), Error> {
        let file = self.exported(ExportFormat::Jsonl).await?;
        let entries: Vec<Value> =
            file.split('\n').skip(1).filter_map(|line| serde_json::from_str(line).ok()).collect();
        let leaf = entries.last().and_then(|entry| entry["id"].as_str()).map(Into::into);
        Ok((entries, leaf))
    }

    async fn exported(&self, format: ExportFormat) -> Result<String, Error> {
        Ok(self
            .daemon
            .call::<SessionExport>(&ExportParams {
                selector: self.selector(),
                format,
                redact: false,
            })
            .await?
            .content)
    }

    async fn go_to(&mut self, session: Opened) -> Result<Value, Error> {
        if session.session_id != self.session.session_id {
            self.leave().await;
            self.events.end_run(true, &mut self.out);
            self.session = session;
            self.enter().await?;
            self.release_aborts();
        }
        Ok(json!({ "cancelled": false }))
    }
}
