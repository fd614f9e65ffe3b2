//! `ask_user`: the model puts a question to the person at the session.

use agentd_agent::{Call, Effect, Output, Run, Stop, Tool};
use agentd_protocol::{
    DialogKind, DialogOption, Object, Question, ToolDefinition, parameters, standstill::redoable,
};
use agentd_tools::arguments;
use async_trait::async_trait;
use serde_json::{Value, json};

use crate::modes::{CurrentMode, Definition, by_person};

const MAX_OPTIONS: usize = 20;
const NOBODY: &str =
    "Nobody is available to answer. Decide for yourself, and say what you assumed.";

pub struct AskUser(pub CurrentMode);

#[async_trait]
impl Tool for AskUser {
    fn name(&self) -> &str {
        "ask_user"
    }

    fn definition(&self) -> ToolDefinition {
        let properties = json!({ "question": { "type": "string" }, "options": { "type": "array", "items": { "type": "string" } } });
        ToolDefinition {
            name: self.name().into(),
            description: "Ask the user something that only they can decide. With no options, the answer is free text.".into(),
            parameters: json!({ "type": "object", "properties": properties, "required": ["question"] }),
            other: Object::new(),
        }
    }

    fn effect(&self) -> Effect {
        Effect::Asks
    }

    fn prepare(&self, arguments: Object) -> Result<Object, String> {
        let arguments = arguments::understand(self, arguments)?;
        let question = arguments
            .get("question")
            .and_then(Value::as_str)
            .filter(|text| !text.trim().is_empty());
        let options: Vec<_> = match arguments.get("options").cloned().unwrap_or_default() {
            Value::Null => Vec::new(),
            Value::Array(options) if options.len() <= MAX_OPTIONS => {
                options.iter().map(label).collect::<Result<_, _>>()?
            }
            _ => return Err(format!("options: must be a list of at most {MAX_OPTIONS} texts")),
        };
        let question = question.ok_or("question: must be a text")?;
        Ok(Object::from_iter([
            ("question".into(), question.into()),
            ("options".into(), options.into()),
        ]))
    }

    fn preview(&self, arguments: &Object) -> String {
        arguments["question"].as_str().unwrap_or_default().into()
    }

    async fn run(&self, call: Call<'_>) -> Output {
        let options =
            call.arguments["options"].as_array().into_iter().flatten().filter_map(Value::as_str);
        let asking = self.ask(call.run, self.preview(call.arguments), options.collect());
        match call.run.unless_aborted(redoable(asking)).await.flatten() {
            Ok(answer) => Output::text(answer),
            Err(stop) => Output::error(stop.reason),
        }
    }
}

impl AskUser {
    /// The user can always answer in their own words.
    async fn ask(&self, run: &Run, title: String, labels: Vec<&str>) -> Result<String, Stop> {
        if !Definition::of(self.0.get()).asks || !run.host.can_ask().await? {
            return Ok(NOBODY.into());
        }
        let mut question = Question { kind: DialogKind::Input, title, ..Question::default() };
        let mut options: Vec<_> = (1..)
            .zip(&labels)
            .map(|(number, label)| DialogOption::new(&format!("{number}"), label))
            .collect();
        if !options.is_empty() {
            options.push(DialogOption::new("other", "Something else"));
            (question.kind, question.options) = (DialogKind::Select, options);
        }
        loop {
            let answer = by_person(run.host.ask(question.clone()).await?);
            let chosen =
                answer.option_id.as_ref().and_then(|id| labels.get(id.parse::<usize>().ok()? - 1));
            match (chosen, answer.text, answer.option_id) {
                (Some(label), ..) => return Ok(format!("The user chose: {label}")),
                (None, Some(text), _) => return Ok(format!("The user answered: {text}")),
                (None, None, Some(_)) => {
                    (question.kind, question.options) = (DialogKind::Input, Vec::new())
                }
                (None, None, None) if answer.cancelled => {
                    return Ok("The user chose not to answer.".into());
                }
                (None, None, None) => return Ok(NOBODY.into()),
            }
        }
    }
}

/// An option's text. Models also send `{label, description}`, as other agents' tools take that.
fn label(option: &Value) -> Result<String, String> {
    if let Some(members) = option.as_object() {
        parameters::refuse_unknown(&json!({ "label": {}, "description": {} }), members)
            .map_err(|problem| format!("options: {problem}"))?;
    }
    let label = option.as_str().or(option["label"].as_str());
    let label = label.ok_or("options: each must be a text")?;
    Ok(match option["description"].as_str() {
        None | Some("") => label.into(),
        Some(description) => format!("{label}: {description}"),
    })
}
