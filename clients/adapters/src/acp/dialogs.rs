//! Our four kinds of dialog, put as the two questions that ACP has.

use agent_client_protocol_schema::v1::{
    self as acp, PermissionOptionKind as Kind, ToolCallUpdateFields as Fields,
};
use agentd_client::Responder;
use agentd_protocol::{peer::Peer, *};
use serde_json::{Value, json};

use super::{
    calls::{self, fenced},
    transcript::Transcript,
};
use crate::no_answer;

const SKIP: &str = "agentd.skip";
const PREFILL: &str = "agentd.prefill";

/// Returns the id of the request. If the editor fails it and `is_ours`, the dialog closes
/// unanswered, since the editor's prompt would otherwise wait for ever.
pub fn ask(
    editor: &Peer,
    transcript: &mut Transcript,
    dialog: Dialog,
    responder: Responder,
    takes_forms: bool,
    is_ours: bool,
) -> u64 {
    let (method, request) = match dialog.question.kind.has_options()
        && !dialog.question.is_about_trust()
        || !takes_forms
    {
        true => ("session/request_permission", json::to_value(&permission(transcript, &dialog))),
        false => ("elicitation/create", form(&dialog)),
    };
    editor.request(method, &request, move |response| match response {
        Ok(response) => responder.answer(answer(&dialog.question, &response)),
        Err(error) if is_ours && !error.is(ErrorKind::Closed) => {
            responder.answer(Answer { automatic: true, ..no_answer() })
        }
        Err(_) => {}
    })
}

/// A question about no call gets a step of its own, under the dialog's id.
fn permission(
    transcript: &mut Transcript,
    Dialog { session_id, dialog_id, question, .. }: &Dialog,
) -> acp::RequestPermissionRequest {
    let key =
        question.call_id.as_ref().filter(|id| transcript.open(id).is_some()).unwrap_or(dialog_id);
    if transcript.open(key).is_none() {
        transcript.begin_step(key, question.title.clone(), acp::ToolKind::Other);
    }
    let (id, call) =
        transcript.open(key).map(|open| (open.id.clone(), open.call.clone())).unwrap_or_default();
    let about = calls::describe(&id, &call, &transcript.cwd);
    let mut content = about.content;
    if content.is_empty()
        && let Some(message) = &question.message
    {
        content.push(fenced(message).into());
    }
    if let Some(prefill) = &question.prefill {
        content.push(fenced(prefill).into());
    }
    if !question.kind.has_options() {
        content.push(
            format!(
                "This editor cannot take a typed answer. `{} attach {session_id}` can.",
                agentd_cli::far_side::agentctl()
            )
            .into(),
        );
    }
    let fields = Fields::new()
        .title(question.title.clone())
        .kind(about.kind)
        .status(acp::ToolCallStatus::Pending);
    let fields = fields.content(content).locations(about.locations).raw_input(about.raw_input);
    acp::RequestPermissionRequest::new(
        session_id.clone(),
        acp::ToolCallUpdate::new(id, fields),
        options(question),
    )
}

/// There is always a way to refuse once, which is what an editor's policy looks for.
fn options(question: &Question) -> Vec<acp::PermissionOption> {
    let option = |DialogOption { id, label }: &DialogOption| {
        let kind = match &**id {
            "allow_always" | "allow_project" => Kind::AllowAlways,
            "deny" | "no" | "cancel" | "revise" | "other" => Kind::RejectOnce,
            _ => Kind::AllowOnce,
        };
        acp::PermissionOption::new(id.clone(), label, kind)
    };
    let mut all: Vec<_> = question.options.iter().map(option).collect();
    let has_prefill = question.prefill.is_some() && !question.kind.has_options();
    if has_prefill {
        all.push(acp::PermissionOption::new(PREFILL, "Use this text", Kind::AllowOnce));
    }
    if all.iter().all(|option| option.kind != Kind::RejectOnce) {
        all.push(acp::PermissionOption::new(SKIP, "Skip", Kind::RejectOnce));
    }
    all
}

fn form(Dialog { session_id, question, .. }: &Dialog) -> Value {
    let mut field = json!({ "type": "string", "title": "Answer" });
    if let Some(text) = &question.prefill {
        field["default"] = text.as_str().into();
    }
    if question.kind.has_options() {
        field["oneOf"] = question
            .options
            .iter()
            .map(|option| json!({ "const": option.id, "title": option.label }))
            .collect();
    }
    let message = [&question.title]
        .into_iter()
        .chain(&question.message)
        .cloned()
        .collect::<Vec<_>>()
        .join("\n\n");
    let schema = json!({ "type": "object", "properties": { "text": field }, "required": ["text"] });
    json!({ "sessionId": session_id, "mode": "form", "message": message, "requestedSchema": schema })
}

/// Whatever is not plainly an answer grants nothing.
fn answer(question: &Question, response: &Value) -> Answer {
    let is_selected = response["outcome"]["outcome"] == "selected";
    let chosen = if is_selected { response["outcome"]["optionId"].as_str() } else { None };
    let is_accepted = response["action"] == "accept";
    let typed = if is_accepted { response["content"]["text"].as_str() } else { None };
    let prefill = if chosen == Some(PREFILL) { question.prefill.as_deref() } else { None };
    let text = typed.or(prefill);
    match (
        chosen.or(typed).filter(|id| question.options.iter().any(|option| option.id == *id)),
        text,
    ) {
        (Some(id), _) => Answer { option_id: Some(id.into()), ..Answer::default() },
        (None, Some(text)) if !question.kind.has_options() => {
            Answer { text: Some(text.into()), ..Answer::default() }
        }
        (None, _) => no_answer(),
    }
}
