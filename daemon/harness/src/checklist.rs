//! The `plan` group: a list of the steps of the task in hand, which frontends show.

use std::sync::Arc;

use agentd_agent::{Call, Effect, Log, Output, Tool};
use agentd_protocol::{
    CHECKLIST_ENTRY, Checklist, ChecklistItem, Error, ItemStatus, Message, Object, ToolDefinition,
    phrases,
};
use agentd_tools::{Group, arguments};
use async_trait::async_trait;
use serde::{Deserialize, Serialize};
use serde_json::{Value, json};

use crate::{ledger::Record, note::Note};

const NAME: &str = "plan";
const MAX_ITEMS: usize = 50;
const MAX_TEXT_BYTES: usize = 300;

struct Plan;

#[derive(Serialize, Deserialize)]
struct Arguments {
    #[serde(deserialize_with = "arguments::list")]
    items: Vec<ChecklistItem>,
}

impl Record for Checklist {
    const TYPE: &str = CHECKLIST_ENTRY;
}

pub fn group() -> Group {
    Group { name: NAME, summary: "a task list for long work", tools: vec![Arc::new(Plan)] }
}

/// Whether the message has a call that wrote the list.
pub(crate) fn is_in(message: &Message) -> bool {
    matches!(message, Message::ToolResult(result) if result.tool_name == NAME && !result.is_error)
}

/// The branch's list, if it has open items and no note in view has it.
pub(crate) fn reminder(log: &Log, told: &[Value]) -> Result<Option<Note>, Error> {
    let Some(entry) = log.customs_on_branch(Checklist::TYPE).next().transpose()? else {
        return Ok(None);
    };
    let list = entry.checklist().unwrap_or_default();
    let about = json!({ "checklist": entry.id });
    if told.contains(&about) || list.items.iter().all(|item| item.status == ItemStatus::Completed) {
        return Ok(None);
    }
    let text =
        format!("Your plan, as you last wrote it:\n{}", phrases::checklist(&list).join("\n"));
    Ok(Some(Note { text, about }))
}

#[async_trait]
impl Tool for Plan {
    fn name(&self) -> &str {
        NAME
    }

    fn definition(&self) -> ToolDefinition {
        let status = json!({ "type": "string", "enum": ["pending", "in_progress", "completed"] });
        let item = json!({
            "type": "object",
            "properties": { "text": { "type": "string" }, "status": status },
            "required": ["text", "status"],
        });
        arguments::definition(
            NAME,
            "Keep the list of steps that the user sees. Send the whole list each time that a step begins or ends.",
            &["items"],
            json!({ "items": { "type": "array", "items": item } }),
        )
    }

    fn effect(&self) -> Effect {
        Effect::Reads
    }

    fn prepare(&self, arguments: Object) -> Result<Object, String> {
        let arguments = arguments::normalise::<Arguments>(self, &arguments)?;
        let Arguments { items } = arguments::parse(&arguments)?;
        let fits = |item: &ChecklistItem| (1..=MAX_TEXT_BYTES).contains(&item.text.trim().len());
        if items.len() > MAX_ITEMS || !items.iter().all(fits) {
            return Err(format!(
                "items: at most {MAX_ITEMS}, each with a text of 1 to {MAX_TEXT_BYTES} bytes"
            ));
        }
        Ok(arguments)
    }

    async fn run(&self, call: Call<'_>) -> Output {
        let items = match arguments::parse(call.arguments) {
            Ok(Arguments { items }) => items,
            Err(problem) => return Output::error(problem),
        };
        let done = items.iter().filter(|item| item.status == ItemStatus::Completed).count();
        let text = format!("{done} of {} done.", items.len());
        Output { entries: vec![Checklist { items }.entry()], ..Output::text(text) }
    }
}
