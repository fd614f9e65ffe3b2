//! `background_input`: typing to a command on a terminal.
//!
//! Typing must give no more than piping the same text to the command would. So a call counts as
//! running that command with that input, and the gate, modes, rules, masking and the ledger treat
//! it as they treat such a line. That is why it is not part of `background_task`, which only reads.

use std::{sync::Arc, time::Duration};

use super::tasks::Enclosure;
use agentd_agent::{Call, Effect, Output, Tool};
use agentd_protocol::{Object, ToolDefinition, text::shell_quoted};
use async_trait::async_trait;
use serde::{Deserialize, Serialize};
use serde_json::json;

use super::tasks::{INPUT_TOOL, Keyboard, Tasks};
use crate::{
    Workspace,
    arguments::{self, count, list},
    timeout,
};

/// A terminal drops what a line has beyond 4,095 bytes.
const MAX_TYPED_BYTES: usize = 4000;
const DEFAULT_WAIT_SECONDS: f64 = 10.0;
/// For a terminal that is full.
const SEND_PATIENCE: Duration = Duration::from_secs(5);
const KEYS: [(&str, &str); 9] = [
    ("enter", "\r"),
    ("tab", "\t"),
    ("space", " "),
    ("backspace", "\x7f"),
    ("escape", "\x1b"),
    ("up", "\x1b[A"),
    ("down", "\x1b[B"),
    ("right", "\x1b[C"),
    ("left", "\x1b[D"),
];

pub(crate) struct Input(pub Arc<Workspace>, pub Arc<Tasks>);

#[derive(Serialize, Deserialize)]
struct Arguments {
    #[serde(deserialize_with = "count")]
    id: Option<usize>,
    text: Option<String>,
    #[serde(default, deserialize_with = "list")]
    keys: Vec<String>,
    #[serde(default, deserialize_with = "timeout::seconds")]
    timeout: Option<f64>,
}

#[async_trait]
impl Tool for Input {
    fn name(&self) -> &str {
        INPUT_TOOL
    }

    fn definition(&self) -> ToolDefinition {
        arguments::definition(
            self.name(),
            "Type text, then keys, to a task on a terminal, and get what it shows next. With \
             neither, only wait for that. A shell cannot be typed to.",
            &["id"],
            json!({
                "id": { "type": "number" },
                "text": { "type": "string", "description": "A line break presses Enter" },
                "keys": { "type": "array", "items": { "type": "string" }, "description": "Such as enter, tab, up, ctrl-c" },
                "timeout": { "type": "number", "description": "Seconds to wait for output, default 10" },
            }),
        )
    }

    fn effect(&self) -> Effect {
        Effect::Runs
    }

    fn prepare(&self, mut given: Object) -> Result<Object, String> {
        // Arguments that an extension has changed are prepared a second time.
        if arguments::text(&given, "command").ends_with(MORE_INPUT) {
            given.shift_remove("command");
        }
        given.retain(|_, value| !value.is_null());
        let mut prepared =
            timeout::prepare(given, |given| arguments::normalise::<Arguments>(self, &given))?;
        let arguments: Arguments = arguments::parse(&prepared)?;
        let typed = arguments.typed()?;
        let keyboard = self.keyboard(&arguments)?;
        let line =
            if typed.is_empty() { String::new() } else { as_line(&keyboard.command, &typed) };
        prepared.insert("command".into(), line.into());
        Ok(prepared)
    }

    fn preview(&self, prepared: &Object) -> String {
        let Ok(arguments) = arguments::parse::<Arguments>(prepared) else { return String::new() };
        let command = self.1.keyboard(arguments.id.unwrap_or_default()).map(|it| it.command);
        let mut preview = format!("Type to `{}`:\n", command.unwrap_or_default());
        // The person has to see a key that would erase what comes before it.
        for character in arguments.text.unwrap_or_default().chars() {
            if character.is_control() && character != '\n' {
                preview.extend(character.escape_default());
            } else {
                preview.push(character);
            }
        }
        preview.extend(arguments.keys.iter().map(|key| format!("<{key}>")));
        preview
    }

    async fn run(&self, call: Call<'_>) -> Output {
        let typed = call.run.cancel.run_until_cancelled(self.type_and_look(&call)).await;
        let typed = typed.unwrap_or_else(|| Err("The run was aborted.".into()));
        let mut output = typed.unwrap_or_else(Output::error);
        timeout::remark(call.arguments, &mut output);
        output
    }
}

impl Input {
    async fn type_and_look(&self, call: &Call<'_>) -> Result<Output, String> {
        let Self(workspace, tasks) = self;
        let arguments: Arguments = arguments::parse(call.arguments)?;
        let id = arguments.id.unwrap_or_default();
        let typed = arguments.typed()?;
        let keyboard = self.keyboard(&arguments)?;
        if !typed.is_empty() {
            if Enclosure::of(&workspace.warden.terms(call.id)) != keyboard.enclosure {
                return Err(format!(
                    "Nothing was typed: task {id} was started in another sandbox than this mode \
                     has. Stop it, and start it again."
                ));
            }
            let keys = typed.replace('\n', "\r");
            match tokio::time::timeout(SEND_PATIENCE, keyboard.terminal.send(keys.as_bytes())).await
            {
                Ok(sent) => sent.map_err(|error| format!("Cannot type to task {id}: {error}"))?,
                Err(_) => {
                    return Err(format!(
                        "Task {id} is not reading its input, so not all was typed. Look at it with \
                         background_task, or stop it."
                    ));
                }
            }
        }
        let patience = Duration::from_secs_f64(arguments.timeout.unwrap_or(DEFAULT_WAIT_SECONDS));
        tasks.until_answered(id, patience).await;
        Ok(tasks.look(id))
    }

    /// What a shell would run cannot be told from the keys: it has a folder, variables, a history
    /// and a line editor of its own.
    fn keyboard(&self, arguments: &Arguments) -> Result<Keyboard, String> {
        let id = arguments.id.ok_or("id: must be a task's number")?;
        let keyboard = self.1.keyboard(id)?;
        if !arguments.typed()?.is_empty() && keyboard.terminal.has_open_shell() {
            return Err(format!(
                "a shell is open on the terminal of task {id}, and commands typed to it could not \
                 be checked, so nothing was typed. Run them with bash, or start the program itself \
                 on a terminal."
            ));
        }
        Ok(keyboard)
    }
}

impl Arguments {
    /// With a line feed for Enter.
    fn typed(&self) -> Result<String, String> {
        let mut typed = self.text.clone().unwrap_or_default();
        for name in &self.keys {
            typed.push_str(&key(name).ok_or_else(|| {
                let names = KEYS.map(|(name, _)| name).join(", ");
                format!("keys: there is no key {name:?}. Use {names}, or ctrl-a to ctrl-z")
            })?);
        }
        if typed.len() > MAX_TYPED_BYTES {
            return Err(format!("text: over {MAX_TYPED_BYTES} bytes. Put it in a file"));
        }
        Ok(typed.replace("\r\n", "\n").replace('\r', "\n"))
    }
}

/// Stands for all else that is typed, before and after. It is unknown to the gate, which therefore
/// doubts a line that would run its input as commands, even if its shell has not started yet.
const MORE_INPUT: &str = r#""$MORE_INPUT""#;

/// The line that the call is judged as. It is never run.
fn as_line(command: &str, typed: &str) -> String {
    let mut shown = typed.to_owned();
    shown.retain(|character| !character.is_control() || "\n\t".contains(character));
    format!("{{ {command}\n}} <<< {}{MORE_INPUT}", shell_quoted(&shown))
}

fn key(name: &str) -> Option<String> {
    let name = name.to_lowercase();
    if let Some((_, keys)) = KEYS.iter().find(|(known, _)| *known == name) {
        return Some((*keys).into());
    }
    let letter = ["ctrl-", "ctrl+", "c-", "^"].iter().find_map(|lead| name.strip_prefix(lead))?;
    match letter.as_bytes() {
        [letter @ b'a'..=b'z'] => Some(char::from(letter - b'a' + 1).into()),
        _ => None,
    }
}
