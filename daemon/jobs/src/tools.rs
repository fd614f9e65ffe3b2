//! `mark_task` and `note`, which a job lends to each of its sessions.

use std::{
    collections::VecDeque,
    sync::{
        Arc,
        atomic::{AtomicBool, Ordering::Relaxed},
    },
};

use agentd_client::Client;
use agentd_protocol::{text::clip, *};
use serde::Deserialize;
use serde_json::{Value, json};
use tokio::sync::watch;

use crate::{
    Checkpoint, JobStore, fenced,
    file::filled,
    invalid,
    notes::{self, MAX_NOTE_BYTES},
    project::{self, Checked},
    seen::Calls,
    tasks::check_of,
};

const MARK_TASK: &str = "mark_task";
const NOTE: &str = "note";
const MAX_PARTS: usize = 10;
const DAY_MS: u64 = 86_400_000;
const STOP: &str =
    "Leave a note if the next session needs one, change nothing more, and end your turn.";

pub(crate) struct Tools {
    pub store: Arc<JobStore>,
    pub client: Client,
    pub session_id: String,
    /// The calls of the latest reply that have no result yet. Results come in this order.
    waiting: watch::Sender<VecDeque<String>>,
    /// Whether a call may have changed files since the last check began.
    is_touched: AtomicBool,
    has_lost_env: bool,
}

#[derive(Deserialize)]
struct Marking {
    id: String,
    status: Mark,
    reason: Option<String>,
    parts: Option<Vec<String>>,
}

#[derive(Deserialize)]
#[serde(rename_all = "snake_case")]
enum Mark {
    Done,
    Blocked,
    Split,
}

impl Tools {
    pub fn new(
        store: Arc<JobStore>,
        client: Client,
        session_id: String,
        has_lost_env: bool,
    ) -> Self {
        Self {
            store,
            client,
            session_id,
            waiting: watch::Sender::default(),
            is_touched: false.into(),
            has_lost_env,
        }
    }

    /// They change nothing in the project, so no mode withholds them.
    pub fn declared() -> Vec<FrontendTool> {
        let tool =
            |name: &str, description: &str, required: &[&str], properties: Value| FrontendTool {
                name: name.into(),
                description: description.into(),
                parameters:
                    json!({ "type": "object", "properties": properties, "required": required })
                        .as_object()
                        .cloned(),
                read_only: true,
                timeout_ms: Some(DAY_MS),
            };
        vec![
            tool(
                MARK_TASK,
                "Say how your task ended. `done` runs its check, and counts only if that passes. `blocked` is for \
                 what only a person can resolve. `split` is for a task too large for one session.",
                &["id", "status"],
                json!({
                    "id": { "type": "string" },
                    "status": { "type": "string", "enum": ["done", "blocked", "split"] },
                    "reason": { "type": "string", "description": "For the report: what was done, or what blocks it" },
                    "parts": { "type": "array", "items": { "type": "string" }, "description": "For `split`: the smaller tasks, in order" },
                }),
            ),
            tool(
                NOTE,
                "Tell the job's later sessions of a decision, or of something that was hard to find out. Be brief.",
                &["text"],
                json!({ "text": { "type": "string" } }),
            ),
        ]
    }

    pub fn calls(&self) -> Calls {
        Calls { waiting: self.waiting.borrow().clone(), is_touched: self.is_touched.load(Relaxed) }
    }

    pub fn take_up(&self, Calls { waiting, is_touched }: Calls) {
        self.waiting.send_replace(waiting);
        self.is_touched.store(is_touched, Relaxed);
    }

    pub fn observe(&self, message: &Message) {
        match message {
            Message::Assistant(reply) => {
                self.waiting
                    .send_replace(reply.content.tool_calls().map(|call| call.id.clone()).collect());
            }
            Message::ToolResult(result) => {
                self.is_touched
                    .fetch_or(![MARK_TASK, NOTE, "read"].contains(&&*result.tool_name), Relaxed);
                self.waiting.send_modify(|waiting| drop(waiting.pop_front()));
            }
            _ => {}
        }
    }

    pub async fn call(self: Arc<Self>, call: Invocation) -> Result<ToolReply, Error> {
        // The calls of one reply run together, and a check must see what those before it did.
        let _ = self
            .waiting
            .subscribe()
            .wait_for(|waiting| waiting.front() == Some(&call.call_id))
            .await;
        refuse_unknown(&call)?;
        let said = match &*call.name {
            NOTE => {
                self.note(call.arguments.get("text").and_then(Value::as_str).unwrap_or_default())
                    .await
            }
            _ => self.mark(Marking::deserialize(&call.arguments).map_err(invalid)?).await,
        };
        said.map(Into::into)
    }

    /// The model may have gone on after the check passed.
    pub async fn check_again(&self) -> Result<(), Error> {
        let was_checked = self.store.get().current_task().is_some_and(|task| task.checked);
        if was_checked
            && self.is_touched.load(Relaxed)
            && let Checked::Failed { output, .. } = self.check().await?
        {
            self.store.change(|checkpoint| checkpoint.fail_check(output)).await?;
        }
        Ok(())
    }

    async fn note(&self, text: &str) -> Result<String, Error> {
        if !(1..=MAX_NOTE_BYTES).contains(&text.trim().len()) {
            return Err(invalid(format!(
                "A note has from 1 to {MAX_NOTE_BYTES} bytes. Put anything longer in a file."
            )));
        }
        let id = self.store.get().current_task().map(|task| task.id.clone()).unwrap_or_default();
        let text = text.to_owned();
        self.store
            .change_notes(move |old| notes::with_note(old, &id, &text))
            .await
            .map(|()| "Noted.".into())
    }

    async fn mark(&self, Marking { id, status, reason, parts }: Marking) -> Result<String, Error> {
        let checkpoint = self.store.get();
        let own = checkpoint.current_task().map(|task| task.id.clone()).unwrap_or_default();
        if id.trim() != own {
            return Err(invalid(format!("This session is for the task {own:?} alone.")));
        }
        if !checkpoint.is_open() {
            return Err(invalid(format!("{own} is already marked. {STOP}")));
        }
        let reason = filled(&reason).map(|reason| clip(&reason, MAX_NOTE_BYTES).into_owned());
        match status {
            Mark::Done => {
                let (checked, how) = match self.check().await? {
                    Checked::Passed => (true, "its check passed".into()),
                    checked if self.has_lost_env && checked.lacks_program() => {
                        self.store.change(Checkpoint::pause_for_path).await?;
                        return Err(Error::new(
                            ErrorKind::Failed,
                            "The check cannot run here, so the job pauses.",
                        ));
                    }
                    Checked::NoCheck => (false, "unchecked, as it has no check".into()),
                    Checked::NotInstalled(program) => {
                        (false, format!("unchecked, as `{program}` is not installed"))
                    }
                    Checked::Failed { output, .. } => {
                        let said = format!(
                            "The check failed, so {own} is not done:\n\n{}\n\nFix the cause without weakening the check, and mark it again.",
                            fenced(&output)
                        );
                        self.store.change(|checkpoint| checkpoint.fail_check(output)).await?;
                        return Err(Error::new(ErrorKind::Failed, said));
                    }
                };
                self.store
                    .change(move |checkpoint| {
                        checkpoint.mark_task(TaskStatus::Done, checked, reason)
                    })
                    .await?;
                Ok(format!("{own} is done: {how}. {STOP}"))
            }
            Mark::Blocked => {
                let reason =
                    reason.ok_or(invalid("Give the `reason`, so that a person can resolve it."))?;
                self.store
                    .change(|checkpoint| {
                        checkpoint.mark_task(TaskStatus::Blocked, false, Some(reason))
                    })
                    .await?;
                Ok(format!("{own} is blocked. {STOP}"))
            }
            Mark::Split => {
                let parts = parts.unwrap_or_default();
                let fits = |part: &String| (1..=MAX_NOTE_BYTES).contains(&part.trim().len());
                if !(2..=MAX_PARTS).contains(&parts.len()) || !parts.iter().all(fits) {
                    return Err(invalid(format!(
                        "Give 2 to {MAX_PARTS} `parts`, each of at most {MAX_NOTE_BYTES} bytes."
                    )));
                }
                let ids = self
                    .store
                    .try_change(|checkpoint| checkpoint.split(parts).map_err(invalid))
                    .await?;
                Ok(format!(
                    "{own} is split into {}, which later sessions take. {STOP}",
                    ids.join(", ")
                ))
            }
        }
    }

    async fn check(&self) -> Result<Checked, Error> {
        let checkpoint = self.store.get();
        let check = checkpoint.current_task().and_then(|task| check_of(&checkpoint.job, task));
        self.is_touched.store(false, Relaxed);
        project::check(&self.client, &self.session_id, check, checkpoint.verify_timeout_ms).await
    }
}

fn refuse_unknown(call: &Invocation) -> Result<(), Error> {
    let tool = Tools::declared().into_iter().find(|tool| tool.name == call.name);
    let Some(schema) = tool.and_then(|tool| tool.parameters) else { return Ok(()) };
    parameters::refuse_unknown(&schema["properties"], &call.arguments)
        .map_err(|problem| invalid(format!("Wrong arguments for {}: {problem}", call.name)))
}
