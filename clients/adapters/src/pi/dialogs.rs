//! Our dialogs and notices as Pi's extension UI.

use std::{
    collections::HashMap,
    sync::atomic::{AtomicU64, Ordering::Relaxed},
};

use agentd_client::Responder;
use agentd_protocol::*;
use serde_json::{Value, json};

use super::records::without_nulls;
use crate::no_answer;

#[derive(Default)]
pub struct Dialogs(HashMap<String, (Question, Responder)>);

impl Dialogs {
    /// Returns the request for the frontend, unless it has been asked already.
    pub fn ask(
        &mut self,
        Dialog { dialog_id, question, .. }: Dialog,
        responder: Responder,
    ) -> Option<Value> {
        let Question { kind, title, message, options, prefill, timeout_ms, .. } = &question;
        let whole = [title].into_iter().chain(message).cloned().collect::<Vec<_>>().join("\n\n");
        let mut request = match kind {
            DialogKind::Confirm if options.iter().map(|option| &option.id).eq(["yes", "no"]) => {
                json!({ "method": "confirm", "title": title, "message": message.as_deref().unwrap_or_default() })
            }
            DialogKind::Confirm | DialogKind::Select => {
                json!({ "method": "select", "title": whole, "options": labels(options) })
            }
            DialogKind::Input => {
                json!({ "method": "input", "title": whole, "placeholder": prefill })
            }
            DialogKind::Editor => json!({ "method": "editor", "title": whole, "prefill": prefill }),
        };
        json::merge(
            &mut request,
            json!({ "type": "extension_ui_request", "id": dialog_id, "timeout": timeout_ms }),
        );
        // A new connection is asked again.
        self.0.insert(dialog_id, (question, responder)).is_none().then(|| without_nulls(request))
    }

    /// Whatever is not plainly an answer grants nothing.
    pub fn answer(&mut self, response: &Value) {
        let Some((question, responder)) = response["id"].as_str().and_then(|id| self.0.remove(id))
        else {
            return;
        };
        let (options, value) = (&question.options, response["value"].as_str());
        let ids = response["confirmed"]
            .as_bool()
            .map(|yes| if yes { ["yes", "allow"] } else { ["no", "deny"] });
        let labelled =
            labels(options).iter().position(|label| Some(&**label) == value).map(|at| &options[at]);
        let option = labelled.or_else(|| {
            options.iter().find(|option| ids.is_some_and(|ids| ids.contains(&&*option.id)))
        });
        responder.answer(match (option, value) {
            _ if response["cancelled"] == true => no_answer(),
            (Some(option), _) => Answer { option_id: Some(option.id.clone()), ..Answer::default() },
            (None, Some(text)) if !question.kind.has_options() => {
                Answer { text: Some(text.into()), ..Answer::default() }
            }
            (None, _) => no_answer(),
        });
    }

    pub fn cancel_all(&mut self) {
        for (_, (_, responder)) in self.0.drain() {
            responder.answer(no_answer());
        }
    }

    /// Pi has no way to take a question back.
    pub fn closed(&mut self, id: &str) -> Option<Value> {
        let (question, _) = self.0.remove(id)?;
        Some(notify(Level::Info, &format!("this no longer needs an answer: {}", question.title)))
    }
}

pub fn notify(level: Level, message: &str) -> Value {
    json!({ "type": "extension_ui_request", "id": notice_id(), "method": "notify", "message": message, "notifyType": level })
}

pub fn status(key: &str, text: Option<&str>) -> Value {
    let request = json!({ "type": "extension_ui_request", "id": notice_id(), "method": "setStatus", "statusKey": key, "statusText": text });
    without_nulls(request)
}

fn notice_id() -> String {
    static COUNT: AtomicU64 = AtomicU64::new(0);
    format!("notice-{}", COUNT.fetch_add(1, Relaxed))
}

/// The answer is a label, so no two may read alike.
fn labels(options: &[DialogOption]) -> Vec<String> {
    let label = |option: &DialogOption| match options
        .iter()
        .filter(|other| other.label == option.label)
        .count()
    {
        1 => option.label.clone(),
        _ => format!("{} ({})", option.label, option.id),
    };
    options.iter().map(label).collect()
}
