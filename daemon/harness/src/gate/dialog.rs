//! The gate's questions in words, and what their answers come to.

use agentd_protocol::{Answer, DialogKind, DialogOption, Extent, Question, Resolution, ToolCall};
use agentd_secrets::Secrets;

use super::{
    grants::{Grant, OUTSIDE, PRIVATE, Prefix},
    judge::{Judged, brief},
};

/// How many points a dialog, a refusal and a record name.
pub(super) const MAX_SHOWN: usize = 10;

/// What there is to ask about a call.
#[derive(Default)]
pub(super) struct Matter {
    pub points: Vec<Judged>,
    /// Why it would leave the sandbox, as a sentence.
    pub leaving: Option<String>,
    /// Whether it has run inside already.
    pub is_second_try: bool,
}

pub(super) enum Reply {
    /// A person allowed it, and perhaps for good.
    Allowed(Option<Extent>),
    /// A person refused it, for this reason.
    Refused(String),
    Policy {
        allows: bool,
    },
    Silence(&'static str),
}

impl Matter {
    /// `grants` are what "always" would remember.
    pub fn question(&self, call: &ToolCall, preview: String, grants: &[&Grant]) -> Question {
        let first = sentences(&self.points[..self.points.len().min(1)], "");
        let mut message = preview;
        if self.points.len() > 1 {
            message.push_str(&format!("\n\nIt asks because:\n{}", sentences(&self.points, "\n")));
        }
        let title = match &self.leaving {
            None if self.points.iter().any(|point| point.grant.tool == PRIVATE) => {
                format!("Allow {} into a private network? {first}", call.name)
            }
            None => format!("Allow {}? {first}", call.name),
            Some(why) if self.is_second_try => format!("Run it again outside the sandbox? {why}"),
            Some(why) if first.is_empty() => {
                format!("Allow {} outside the sandbox? {why}", call.name)
            }
            Some(_) => format!("Allow {} outside the sandbox? {first}", call.name),
        };
        if self.is_second_try {
            message.push_str("\n\nThe whole line runs again, also any part that has worked.");
        }
        if self.leaving.is_some() {
            message.push_str(
                "\n\nOutside, it and all that it starts have your rights and your logins.",
            );
        }
        let mut distinct = grants.to_vec();
        distinct.sort_by_key(|grant| &grant.subject);
        distinct.dedup_by_key(|grant| &grant.subject);
        let these = match distinct[..] {
            [only] if matches!(&*only.tool, "bash" | OUTSIDE) => "this command",
            [only] if only.subject == call.name => "this tool",
            [only] if only.tool == agentd_web::FETCH => "this host",
            [only] if only.tool == PRIVATE => "this address",
            [_] => "this file",
            _ => "just these",
        };
        let widely = |grant: &&Grant| match &grant.wider {
            Some(Prefix { words, reasons, .. }) if reasons.is_empty() => format!("`{words} …`"),
            Some(Prefix { words, reasons, .. }) => {
                format!("`{words} …` that {}", reasons.join(" and "))
            }
            None => format!("`{}`", brief(&grant.subject)),
        };
        let in_project = if distinct.iter().any(|grant| grant.wider.is_some()) {
            distinct.iter().map(widely).collect::<Vec<_>>().join(" and ")
        } else {
            these.into()
        };
        Question {
            kind: DialogKind::Confirm,
            title,
            message: Some(message),
            // The widest comes last, where no habit of typing 3 for "deny" can land on it.
            options: vec![
                DialogOption::new("allow", "Allow"),
                DialogOption::new("allow_always", &format!("Always for {these}")),
                DialogOption::new("deny", "Deny"),
                DialogOption::new(
                    "allow_project",
                    &format!("Always in this project for {in_project}"),
                ),
            ],
            call_id: Some(call.id.clone()),
            ..Question::default()
        }
    }
}

impl Reply {
    pub fn of(resolution: Resolution, secrets: &Secrets) -> Self {
        let Answer { option_id, automatic, text, .. } = match resolution {
            Resolution::Answered { answer } => answer,
            Resolution::TimedOut => return Self::Silence("nobody answered in time"),
            Resolution::Withdrawn => return Self::Silence("the question was withdrawn"),
        };
        let allowed = match option_id.as_deref() {
            Some("allow") => Some(None),
            Some("allow_always") => Some(Some(Extent::Session)),
            Some("allow_project") => Some(Some(Extent::Project)),
            _ => None,
        };
        match (allowed, text) {
            _ if automatic => Self::Policy { allows: allowed.is_some() },
            (Some(extent), _) => Self::Allowed(extent),
            (None, Some(mut message)) => {
                secrets.mask(&mut message);
                Self::Refused(format!("the user refused it and said {message:?}"))
            }
            (None, None) => Self::Refused("the user refused it".into()),
        }
    }

    pub fn by(&self) -> &'static str {
        match self {
            Self::Allowed(_) | Self::Refused(_) => "user",
            Self::Policy { .. } => "policy",
            Self::Silence(_) => "silence",
        }
    }
}

pub(super) fn sentences(judged: &[Judged], between: &str) -> String {
    let shown = judged.iter().take(MAX_SHOWN).map(|judged| judged.point.to_string());
    shown.collect::<Vec<_>>().join(between)
}
