//! Pi's commands, each as calls of ours.

use std::path::{Path, PathBuf};

use agentd_protocol::{json::to_value, method::*, *};
use serde::Deserialize;
use serde_json::{Value, json};

use super::{
    Adapter, MAX_OWN_PROMPTS, Request, events::queues, invalid, records::without_nulls, too_many,
};

#[derive(Deserialize)]
#[serde(tag = "type", rename_all = "snake_case", rename_all_fields = "camelCase")]
enum Command {
    Prompt {
        #[serde(flatten)]
        words: Words,
        streaming_behavior: Option<Delivery>,
    },
    Steer(Words),
    FollowUp(Words),
    Abort,
    AbortRetry,
    AbortBash,
    ClearQueue,
    GetState,
    GetMessages,
    GetEntries {
        since: Option<String>,
    },
    GetTree,
    GetLastAssistantText,
    GetSessionStats,
    SetModel {
        provider: String,
        model_id: String,
    },
    CycleModel,
    GetAvailableModels,
    GetAvailableThinkingLevels,
    SetThinkingLevel {
        level: ThinkingLevel,
    },
    CycleThinkingLevel,
    SetSteeringMode {
        mode: String,
    },
    SetFollowUpMode {
        mode: String,
    },
    SetAutoCompaction {
        enabled: bool,
    },
    SetAutoRetry {
        enabled: bool,
    },
    Compact {
        custom_instructions: Option<String>,
    },
    Bash {
        command: String,
        exclude_from_context: Option<bool>,
    },
    NewSession {
        parent_session: Option<PathBuf>,
    },
    SwitchSession {
        session_path: String,
    },
    Clone,
    Fork {
        entry_id: String,
    },
    GetForkMessages,
    SetSessionName {
        name: String,
    },
    ExportHtml {
        output_path: Option<PathBuf>,
    },
    GetCommands,
}

#[derive(Deserialize)]
struct Words {
    message: String,
    images: Option<Vec<Image>>,
}

/// The result of a command that others may overtake.
pub enum Late {
    Compacted(Result<Compacted, Error>),
    Shell(Result<ShellRan, Error>),
    /// The session's extensions have had their say.
    Switch(Result<Destination, Error>),
}

pub enum Destination {
    New {
        parent: Option<PathBuf>,
    },
    Stored(String),
    /// With the text that a fork hands back.
    Copy(String, Option<String>),
}

impl Adapter {
    /// Returns the response's `data`, or `None` if the response comes later.
    pub(super) async fn carry_out(
        &mut self,
        request: &Request,
        command: Value,
    ) -> Result<Option<Option<Value>>, Error> {
        let session_id = self.session.session_id.clone();
        let done = |()| Value::Null;
        let data = match Command::deserialize(command).map_err(invalid)? {
            Command::Prompt { words, streaming_behavior } => {
                self.prompt(words, streaming_behavior, false).await?
            }
            Command::Steer(words) => self.prompt(words, Some(Delivery::Steer), true).await?,
            Command::FollowUp(words) => self.prompt(words, Some(Delivery::FollowUp), true).await?,
            Command::Abort => {
                return self
                    .abort(Work::Run)
                    .await
                    .map(|()| self.aborts.push(request.clone()))
                    .map(|()| None);
            }
            Command::AbortRetry if self.events.is_waiting_to_retry => {
                self.abort(Work::Run).await.map(done)?
            }
            Command::AbortRetry => Value::Null,
            Command::AbortBash => self.abort(Work::Shell).await.map(done)?,
            Command::ClearQueue => queues(
                &self.daemon.call::<QueueClear>(&SessionParams { session_id }).await?.prompts,
            ),
            Command::GetState => self.state().await?,
            Command::GetMessages => json!({ "messages": self.messages().await? }),
            Command::GetEntries { since } => self.entries_since(since).await?,
            Command::GetTree => self.tree().await?,
            Command::GetLastAssistantText => self.last_text().await?,
            Command::GetSessionStats => self.stats().await?,
            Command::SetModel { provider, model_id } => {
                self.set_model(&provider, &model_id).await?
            }
            Command::CycleModel => return Ok(Some(Some(self.cycle_model().await?))),
            Command::GetAvailableModels => self.available_models().await?,
            Command::GetAvailableThinkingLevels => {
                json!({ "levels": self.configure(SessionOptions::default()).await?.thinking_levels })
            }
            Command::SetThinkingLevel { level } => self.think(level).await.map(done)?,
            Command::CycleThinkingLevel => return Ok(Some(Some(self.cycle_thinking().await?))),
            Command::SetSteeringMode { mode } => {
                self.set("steeringMode", mode.into()).await.map(done)?
            }
            Command::SetFollowUpMode { mode } => {
                self.set("followUpMode", mode.into()).await.map(done)?
            }
            Command::SetAutoCompaction { enabled } => {
                self.set("compaction", json!({ "enabled": enabled })).await.map(done)?
            }
            Command::SetAutoRetry { enabled } => {
                self.set("retry", json!({ "enabled": enabled })).await.map(done)?
            }
            Command::Compact { custom_instructions: instructions } => {
                self.later::<SessionCompact>(
                    request,
                    CompactParams { session_id, instructions, ..CompactParams::default() },
                    Late::Compacted,
                )?;
                return Ok(None);
            }
            Command::Bash { command, exclude_from_context } => {
                self.later::<SessionShell>(
                    request,
                    ShellParams {
                        session_id,
                        command,
                        hidden: exclude_from_context == Some(true),
                        ..Default::default()
                    },
                    Late::Shell,
                )?;
                self.events.shells.push(request.id.clone());
                return Ok(None);
            }
            Command::NewSession { parent_session: parent } => {
                return self.switch_after::<SessionLeave>(
                    request,
                    LeaveParams { session_id, to: None },
                    |_| Destination::New { parent },
                );
            }
            Command::SwitchSession { session_path } => {
                let params = LeaveParams { session_id, to: Some(session_path.clone()) };
                return self.switch_after::<SessionLeave>(request, params, |_| {
                    Destination::Stored(session_path)
                });
            }
            Command::Clone => {
                let params =
                    CloneParams { selector: self.copyable()?, name: None, auto_name: false };
                return self.switch_after::<SessionClone>(request, params, |copy| {
                    Destination::Copy(copy.session_id, None)
                });
            }
            Command::Fork { entry_id: entry } => {
                let params =
                    ForkParams { selector: self.copyable()?, entry, name: None, auto_name: false };
                return self.switch_after::<SessionFork>(request, params, |fork| {
                    Destination::Copy(fork.session.session_id, fork.handed_back.text)
                });
            }
            Command::GetForkMessages => self.fork_messages().await?,
            Command::SetSessionName { name } if name.trim().is_empty() => {
                return Err(invalid("the name is blank; give one"));
            }
            Command::SetSessionName { name } => self
                .daemon
                .call::<SessionRename>(&RenameParams { session_id, name })
                .await
                .map(|_| Value::Null)?,
            Command::ExportHtml { output_path } => self.export(output_path).await?,
            Command::GetCommands => self.commands().await?,
        };
        Ok(Some(Some(data).filter(|data| !data.is_null())))
    }

    pub(super) async fn conclude(&mut self, late: Late) -> Result<Option<Value>, Error> {
        Ok(Some(match late {
            Late::Compacted(compacted) => {
                let nothing = Error::new(ErrorKind::Failed, "nothing is old enough to compact");
                self.events.compaction_result(&compacted?).ok_or(nothing)?
            }
            Late::Switch(Err(error)) if error.is(ErrorKind::Cancelled) => {
                json!({ "cancelled": true })
            }
            Late::Switch(destination) => match destination? {
                Destination::New { parent } => self.new_session(parent).await?,
                Destination::Stored(session) => self.switch(session).await?,
                Destination::Copy(session, text) => {
                    self.switch(session).await?;
                    without_nulls(json!({ "text": text, "cancelled": false }))
                }
            },
            Late::Shell(ran) => {
                self.events.shells.pop();
                let mut data = to_value(&ran?.execution);
                let ours = ["command", "timestamp", "excludeFromContext"];
                if let Some(data) = data.as_object_mut() {
                    data.retain(|key, _| !ours.contains(&&**key));
                }
                data
            }
        }))
    }

    /// To Pi, a slash and a word that is no command are just text.
    async fn prompt(
        &mut self,
        Words { message, images }: Words,
        delivery: Option<Delivery>,
        hold: bool,
    ) -> Result<Value, Error> {
        let name = message.strip_prefix('/').and_then(|rest| rest.split_whitespace().next());
        let name = name.filter(|name| !name.starts_with("mcp:"));
        let command = match name {
            Some(name) => self
                .daemon
                .call::<CommandsList>(&self.scope())
                .await?
                .commands
                .into_iter()
                .find(|command| command.name == name),
            None => None,
        };
        let is_text = name.is_some() && command.is_none();
        let is_extensions = command.is_some_and(|command| command.from_extension);
        if delivery.is_none() && self.is_streaming() && !is_extensions {
            return Err(Error::new(
                ErrorKind::Busy,
                "the agent is working; give streamingBehavior as steer or followUp",
            ));
        }
        let (text, attachments) =
            if is_text { (String::new(), vec![message]) } else { (message, Vec::new()) };
        let session_id = self.session.session_id.clone();
        let images = images.unwrap_or_default();
        let params = PromptParams {
            session_id,
            text,
            attachments,
            images,
            delivery: delivery.unwrap_or_default(),
            hold,
            on_ask: self.flags.on_ask,
            ..PromptParams::default()
        };
        let Accepted { prompt_id, run_id, queued, output } =
            self.daemon.call::<SessionPrompt>(&params).await?;
        self.own_prompts.push_front(prompt_id);
        self.own_prompts.truncate(MAX_OWN_PROMPTS);
        let disposition = match (output, queued) {
            (Some(_), _) => {
                if !run_id.is_empty() {
                    self.events.silent_runs.insert(run_id);
                }
                "handled"
            }
            (None, queued) => {
                let is_joined = run_id.is_empty() || self.events.run.as_ref() == Some(&run_id);
                if !is_joined {
                    self.own_run = Some(run_id);
                }
                if is_extensions && !is_joined {
                    self.events.command_run = self.own_run.clone();
                }
                if is_extensions {
                    "handled"
                } else if queued {
                    "queued"
                } else {
                    "started"
                }
            }
        };
        Ok(json!({ "disposition": disposition }))
    }

    fn switch_after<M: Method>(
        &mut self,
        request: &Request,
        params: M::Params,
        destination: impl FnOnce(M::Result) -> Destination + Send + 'static,
    ) -> Result<Option<Option<Value>>, Error> {
        self.later::<M>(request, params, |result| Late::Switch(result.map(destination)))?;
        self.deferred = Some(Default::default());
        Ok(None)
    }

    /// The result has its place in the channel from the start, as it cannot wait for one.
    fn later<M: Method>(
        &mut self,
        request: &Request,
        params: M::Params,
        wrap: impl FnOnce(Result<M::Result, Error>) -> Late + Send + 'static,
    ) -> Result<(), Error> {
        let place = self.late.clone().try_reserve_owned().map_err(|_| too_many())?;
        let request = request.clone();
        self.owed += 1;
        self.daemon.start::<M>(&params, move |result| drop(place.send((request, wrap(result)))));
        Ok(())
    }

    /// To a frontend, our built-in commands are like those of an extension.
    async fn commands(&self) -> Result<Value, Error> {
        let describe = |SlashCommand { name, description, path, from_extension, .. }| {
            let source = match &path {
                None => "extension",
                Some(_) if from_extension => "extension",
                Some(_) if name.starts_with("skill:") => "skill",
                Some(_) => "prompt",
            };
            let is_projects = path.as_deref().is_some_and(|path| self.is_in_project(path));
            let scope = if is_projects { "project" } else { "user" };
            let info = json!({ "path": path.unwrap_or("<agentd>".into()), "source": "local", "scope": scope, "origin": "top-level" });
            json!({ "name": name, "description": description, "source": source, "sourceInfo": info })
        };
        let commands = self.daemon.call::<CommandsList>(&self.scope()).await?.commands;
        Ok(json!({ "commands": commands.into_iter().map(describe).collect::<Value>() }))
    }

    fn is_in_project(&self, path: &Path) -> bool {
        let folders = self
            .session
            .cwd
            .ancestors()
            .filter(|&folder| Some(folder) != std::env::home_dir().as_deref());
        folders
            .flat_map(|folder| [".agentd", ".pi", ".agents"].map(|name| folder.join(name)))
            .any(|own| path.starts_with(own))
    }
}
