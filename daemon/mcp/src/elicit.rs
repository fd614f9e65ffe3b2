//! A server's form, as one dialog to begin and then one for each field.

use agentd_agent::Host;
use agentd_protocol::{Answer, DialogKind, DialogOption, Object, Question, Resolution, text::clip};
use serde_json::{Value, json};

use crate::content::text;

const MAX_FIELDS: usize = 50;
const SKIP: &str = "skip";

/// `None` if the user has not answered. Only a person can, as a server's question may be anything.
pub(crate) async fn ask(host: &dyn Host, server: &str, form: &Value) -> Option<Value> {
    let schema = &form["requestedSchema"];
    let fields = schema["properties"].as_object().cloned().unwrap_or_default();
    if !host.can_ask().await.ok()? || fields.len() > MAX_FIELDS {
        return None;
    }
    let opening = Question {
        kind: DialogKind::Select,
        title: format!("The MCP server {server} has a question"),
        message: Some(clip(text(form, "message"), 4000).into()),
        options: vec![
            DialogOption::new("accept", if fields.is_empty() { "Accept" } else { "Answer it" }),
            DialogOption::new("decline", "Decline"),
        ],
        ..Question::default()
    };
    if put(host, opening).await?.option_id? != "accept" {
        return Some(json!({ "action": "decline" }));
    }
    let mut content = Object::new();
    for (name, field) in fields {
        let is_required =
            schema["required"].as_array().is_some_and(|all| all.iter().any(|one| *one == name));
        let title = format!("{server}: {}", clip(field["title"].as_str().unwrap_or(&name), 200));
        content.extend(fill(host, title, &field, is_required).await?.map(|value| (name, value)));
    }
    Some(json!({ "action": "accept", "content": content }))
}

/// Asks until the answer fits. It is `Some(None)` for a field that is left out.
async fn fill(
    host: &dyn Host,
    title: String,
    field: &Value,
    is_required: bool,
) -> Option<Option<Value>> {
    let about = clip(text(field, "description"), 1000);
    let choices = choices(field);
    let default = field.get("default");
    let may_skip = !is_required || default.is_some();
    let mut question = Question {
        kind: DialogKind::Input,
        title,
        message: Some(about.to_string()),
        ..Question::default()
    };
    if !choices.is_empty() && field["type"] != "array" {
        let options = (1..)
            .zip(&choices)
            .map(|(number, (_, label))| DialogOption::new(&format!("{number}"), label));
        question.options =
            options.chain(may_skip.then(|| DialogOption::new(SKIP, "Skip"))).collect();
        let id = put(host, Question { kind: DialogKind::Select, ..question }).await?.option_id?;
        let chosen = id.parse().ok().and_then(|number: usize| choices.get(number - 1));
        return Some(chosen.map(|(value, _)| value).or(default).cloned());
    }
    let hint = hint(field, &choices);
    let skipping = if may_skip { " It may be left empty." } else { "" };
    question.message = Some(format!("{about}\n{hint}.{skipping}").trim().into());
    loop {
        let typed = put(host, question.clone()).await?.text?;
        match (typed.trim(), parse(typed.trim(), field, &choices)) {
            ("", _) if may_skip => return Some(default.cloned()),
            ("", _) | (_, None) => question.message = Some(format!("That does not fit. {hint}.")),
            (_, value) => return Some(value),
        }
    }
}

/// Each value with its label.
fn choices(field: &Value) -> Vec<(Value, String)> {
    if field["type"] == "boolean" {
        return vec![(true.into(), "Yes".into()), (false.into(), "No".into())];
    }
    let field = field.get("items").unwrap_or(field);
    let listed =
        ["enum", "oneOf", "anyOf"].iter().filter_map(|member| field[member].as_array()).flatten();
    let labelled = listed.enumerate().map(|(at, choice)| {
        let value = choice.get("const").unwrap_or(choice);
        let label =
            [&choice["title"], &field["enumNames"][at], value].into_iter().find_map(Value::as_str);
        (value.clone(), label.unwrap_or_default().into())
    });
    labelled.collect()
}

fn hint(field: &Value, choices: &[(Value, String)]) -> String {
    let bounds = [
        ("minimum", "from"),
        ("maximum", "up to"),
        ("minLength", "of a length from"),
        ("maxLength", "of a length up to"),
    ];
    let bounds: String = bounds
        .iter()
        .filter_map(|(key, words)| Some(format!(" {words} {}", field.get(key)?)))
        .collect();
    match text(field, "type") {
        "integer" => format!("A whole number{bounds}"),
        "number" => format!("A number{bounds}"),
        "array" => format!(
            "Any of {}, with commas between",
            choices.iter().map(|(_, label)| &**label).collect::<Vec<_>>().join(", ")
        ),
        _ => format!(
            "Text{bounds}{}",
            field["format"].as_str().map(|format| format!(" ({format})")).unwrap_or_default()
        ),
    }
}

fn parse(typed: &str, field: &Value, choices: &[(Value, String)]) -> Option<Value> {
    let is_within = |size: f64, low: &str, high: &str| {
        field[low].as_f64().is_none_or(|low| size >= low)
            && field[high].as_f64().is_none_or(|high| size <= high)
    };
    let choose = |word: &str| {
        choices.iter().find(|(value, label)| value == word || label.eq_ignore_ascii_case(word))
    };
    match text(field, "type") {
        "integer" => typed
            .parse()
            .ok()
            .filter(|&n: &i64| is_within(n as f64, "minimum", "maximum"))
            .map(Into::into),
        "number" => typed
            .parse()
            .ok()
            .filter(|&n: &f64| n.is_finite() && is_within(n, "minimum", "maximum"))
            .map(Into::into),
        "array" => typed
            .split(',')
            .map(|word| choose(word.trim()).map(|(value, _)| value.clone()))
            .collect(),
        _ => {
            is_within(typed.chars().count() as f64, "minLength", "maxLength").then(|| typed.into())
        }
    }
}

async fn put(host: &dyn Host, question: Question) -> Option<Answer> {
    match host.ask(question).await.ok()? {
        Resolution::Answered { answer } if !answer.automatic && !answer.cancelled => Some(answer),
        _ => None,
    }
}
