//! The `permissions` setting: which tools run at once, which ask first, and which never run.

use agentd_agent::{Hook, Run, Tool, Verdict};
use agentd_protocol::{
    Answer, DialogKind, DialogOption, EntryBody, Error, Question, Resolution, ToolCall,
};
use async_trait::async_trait;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use serde_json::{Value, json};

const VERSION: u32 = 1;
const EVERY_TOOL: &str = "*";

/// Unknown keys are refused, because a misspelt `deny` would allow everything.
#[derive(Debug, Clone, Default, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase", default, deny_unknown_fields)]
pub struct Rules {
    allow: Vec<String>,
    pub ask: Vec<String>,
    deny: Vec<String>,
    /// How long a dialog waits before the call is denied.
    timeout_ms: Option<u64>,
}

pub struct Permissions(Rules);

#[derive(Clone, Copy)]
enum Action {
    Deny,
    Ask,
    Allow,
}

impl Permissions {
    /// Records an `allow_always`, which holds for the rest of the session.
    pub const CUSTOM_TYPE: &str = "agentd.permission";

    /// Refuses a rule that could never match, for the same reason.
    pub fn new(rules: Rules, tools: &[&str]) -> Result<Self, String> {
        let mut names = rules.deny.iter().chain(&rules.ask).chain(&rules.allow);
        match names.find(|&name| name != EVERY_TOOL && !tools.contains(&name.as_str())) {
            Some(name) => Err(format!(
                "the permission rule {name:?} names no tool; use {EVERY_TOOL:?} or one of {tools:?}"
            )),
            None => Ok(Self(rules)),
        }
    }

    /// A tool's own name beats `*`, and then the strictest list wins.
    fn action(&self, tool: &str) -> Action {
        let Rules { allow, ask, deny, .. } = &self.0;
        let lists = [(deny, Action::Deny), (ask, Action::Ask), (allow, Action::Allow)];
        let listed =
            |name: &str| lists.iter().find(|(list, _)| list.iter().any(|rule| rule == name));
        listed(tool).or(listed(EVERY_TOOL)).map_or(Action::Allow, |&(_, action)| action)
    }

    async fn ask(&self, run: &Run, tool: &dyn Tool, call: &ToolCall) -> Result<Verdict, Error> {
        let file = tool.file(&call.arguments);
        let always =
            if file.is_some() { "Always for this file" } else { "Always for this command" };
        let subject =
            file.map_or_else(|| tool.preview(&call.arguments), |f| f.display().to_string());
        let grant = json!({ "version": VERSION, "tool": call.name, "subject": subject });
        if run.host.log().await?.custom_data(Self::CUSTOM_TYPE)?.contains(&grant) {
            return Ok(Verdict::Allow);
        }
        let question = Question {
            kind: DialogKind::Confirm,
            title: format!("Allow {}?", call.name),
            message: Some(tool.preview(&call.arguments)),
            options: vec![
                DialogOption::new("allow", "Allow"),
                DialogOption::new("allow_always", always),
                DialogOption::new("deny", "Deny"),
            ],
            prefill: None,
            timeout_ms: self.0.timeout_ms,
            call_id: Some(call.id.clone()),
        };
        match run.host.ask(question).await? {
            Resolution::Answered { answer } => decide(run, answer, grant).await,
            Resolution::TimedOut => Ok(denied("nobody answered in time")),
            Resolution::Withdrawn => Ok(denied("the question was withdrawn")),
        }
    }
}

#[async_trait]
impl Hook for Permissions {
    async fn before_tool(&self, run: &Run, tool: &dyn Tool, call: &mut ToolCall) -> Verdict {
        match self.action(&call.name) {
            Action::Allow => Verdict::Allow,
            Action::Deny => denied("the `permissions` setting forbids this tool"),
            Action::Ask => self.ask(run, tool, call).await.unwrap_or_else(|e| denied(&e.message)),
        }
    }
}

async fn decide(run: &Run, answer: Answer, grant: Value) -> Result<Verdict, Error> {
    Ok(match (answer.option_id.as_deref(), answer.automatic, answer.text) {
        (Some("allow_always"), false, _) => {
            let entry = EntryBody::Custom {
                custom_type: Permissions::CUSTOM_TYPE.into(),
                data: Some(grant),
            };
            run.host.append(vec![entry]).await?;
            Verdict::Allow
        }
        (Some("allow" | "allow_always"), ..) => Verdict::Allow,
        (_, true, _) => denied("it needs approval, and nobody is there to give it"),
        (_, false, Some(message)) => denied(&format!("the user refused it and said {message:?}")),
        (_, false, None) => denied("the user refused it"),
    })
}

fn denied(why: &str) -> Verdict {
    Verdict::Deny(format!("This call was denied: {why}."))
}
