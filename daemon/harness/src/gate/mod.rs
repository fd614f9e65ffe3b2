//! A look at each call before it runs: it runs, it asks first, or it is denied.
//!
//! It judges what a call says. Only the sandbox bounds what a program does once it runs.

mod footprint;
mod judge;
mod places;
mod rules;
mod secrets;

use std::{
    collections::{HashMap, HashSet},
    path::PathBuf,
    sync::Arc,
    time::Duration,
};

use agentd_agent::{Effect, Hook, Run, Tool, Verdict};
use agentd_protocol::{
    Answer, DialogKind, DialogOption, EntryBody, Error, Mode, Object, Permission, Question,
    Resolution, Ruling, ToolCall, json::to_value, subject_of,
};
use agentd_workspace::Loss;
use async_trait::async_trait;
use parking_lot::Mutex;
use serde_json::{Value, json};
use tokio::{sync::oneshot, time::timeout};

use self::judge::{DESTROY, Grant, Judged};
use crate::modes::{CurrentMode, Definition};

pub use self::{
    footprint::Footprint,
    judge::{Judge, Subject},
    places::{Places, project_of},
    rules::Rules,
};

const VERSION: u32 = 1;
/// For judging one call. It is the last resort against input that the parser's limits let through.
const PATIENCE: Duration = Duration::from_secs(5);
const MAX_SUBJECT_CHARS: usize = 200;
/// How many points a dialog, a refusal and a record name.
const MAX_SHOWN: usize = 10;

pub struct Gate {
    pub judge: Arc<Judge>,
    pub mode: CurrentMode,
    /// The calls that were judged with what they would destroy unsaved.
    with_losses: Mutex<HashSet<String>>,
    /// The mode in which each admitted call was judged, until it runs.
    judged_in: Mutex<HashMap<String, Mode>>,
}

/// The hook that has the gate judge a call again, if the mode has changed while the call
/// waited for a dialog or for other calls.
pub struct SecondLook(pub Arc<Gate>);

impl Gate {
    /// Records an `allow_always`, which holds for the rest of the session.
    pub const GRANT_TYPE: &str = "agentd.permission";
    const DECISION_TYPE: &str = "agentd.decision";

    pub fn new(judge: Arc<Judge>, mode: CurrentMode) -> Self {
        Self { judge, mode, with_losses: Mutex::default(), judged_in: Mutex::default() }
    }

    /// `grants` is the data of the session's entries of [`Self::GRANT_TYPE`].
    pub async fn ruling(&self, tool: &str, subject: Subject, grants: &[Value]) -> Ruling {
        let mut judged = self.judged(tool, subject).await;
        apply(grants, &mut judged);
        Ruling {
            verdict: strictest(&judged),
            points: judged.into_iter().map(|judged| judged.point).collect(),
        }
    }

    /// As the files are now.
    pub async fn footprint(&self, line: &str) -> Footprint {
        let line = line.to_owned();
        let found = self.apart(move |judge| Footprint::of(&judge.examine(&line))).await;
        found.unwrap_or_default()
    }

    /// Whether the call was let through in the knowledge that it destroys what cannot be saved.
    pub fn has_weighed_losses(&self, call_id: &str) -> bool {
        self.with_losses.lock().remove(call_id)
    }

    /// For losses that have come to light since the call was admitted.
    pub async fn confirm_losses(
        &self,
        run: &Run,
        tool: &dyn Tool,
        call: &ToolCall,
        losses: &[Loss],
    ) -> Result<Verdict, Error> {
        self.rule_on(run, tool, call, self.judge.losses(losses, self.mode.get())).await
    }

    /// The present mode, if it might not admit a call that an earlier one did.
    fn mode_to_judge_again_in(&self, call: &ToolCall) -> Option<Mode> {
        let earlier = *self.judged_in.lock().get(&call.id)?;
        let mode = self.mode.get();
        Definition::of(mode).may_hold_back_calls_of(&Definition::of(earlier)).then_some(mode)
    }

    async fn judged(&self, tool: &str, subject: Subject) -> Vec<Judged> {
        let name = tool.to_owned();
        let asked = subject.clone();
        let mode = self.mode.get();
        let judged = self.apart(move |judge| judge.judge(&name, &asked, mode)).await;
        judged.unwrap_or_else(|| self.judge.give_up(tool, &subject, mode))
    }

    /// On a thread of its own, as the parser needs a deep stack and the paths need the disk.
    /// `None` if it takes too long.
    async fn apart<T: Send + 'static>(
        &self,
        work: impl FnOnce(&Judge) -> T + Send + 'static,
    ) -> Option<T> {
        let judge = self.judge.clone();
        let (sender, done) = oneshot::channel();
        let thread = std::thread::Builder::new().stack_size(agentd_shell::STACK_BYTES);
        let _ = thread.spawn(move || drop(sender.send(work(&judge))));
        timeout(PATIENCE, done).await.ok()?.ok()
    }

    async fn decide(&self, run: &Run, tool: &dyn Tool, call: &ToolCall) -> Result<Verdict, Error> {
        let named = subject_of(&call.arguments).unwrap_or_default();
        let subject = match (tool.effect(), tool.file(&call.arguments)) {
            (Effect::Asks, _) => return Ok(Verdict::Allow),
            (Effect::Runs | Effect::Starts, _) => Subject::Command(named.into()),
            (effect, Some(real)) => {
                Subject::File { named: named.into(), real, is_written: effect == Effect::Writes }
            }
            (effect, None) => Subject::Other {
                changes: effect == Effect::Writes,
                names: paths_in(&call.arguments),
            },
        };
        let judged = self.judged(&call.name, subject).await;
        if judged.iter().any(|judged| judged.grant.tool == DESTROY) {
            self.with_losses.lock().insert(call.id.clone());
        }
        self.rule_on(run, tool, call, judged).await
    }

    async fn rule_on(
        &self,
        run: &Run,
        tool: &dyn Tool,
        call: &ToolCall,
        mut judged: Vec<Judged>,
    ) -> Result<Verdict, Error> {
        if strictest(&judged) == Permission::Ask {
            apply(&run.root().host.log().await?.custom_data(Self::GRANT_TYPE)?, &mut judged);
        }
        let verdict = strictest(&judged);
        judged.retain(|judged| judged.point.verdict == verdict && judged.is_notable);
        let (by, refusal, grants) = match verdict {
            Permission::Allow if judged.is_empty() => return Ok(Verdict::Allow),
            Permission::Allow => ("gate", None, Vec::new()),
            Permission::Deny => ("gate", Some(sentences(&judged, "; ")), Vec::new()),
            Permission::Ask => {
                outcome(run.host.ask(self.question(tool, call, &judged)).await?, &judged)
            }
        };
        let points: Vec<_> =
            judged.iter().take(MAX_SHOWN).map(|judged| to_value(&judged.point)).collect();
        let data = json!({ "version": VERSION, "callId": call.id, "tool": call.name, "allowed": refusal.is_none(), "by": by, "points": points });
        let entry = EntryBody::Custom { custom_type: Self::DECISION_TYPE.into(), data: Some(data) };
        run.root().host.append(grants).await?;
        run.host.append(vec![entry]).await?;
        Ok(refusal.map_or(Verdict::Allow, |why| denied(&why)))
    }

    fn question(&self, tool: &dyn Tool, call: &ToolCall, judged: &[Judged]) -> Question {
        let more = (judged.len() > 1)
            .then(|| format!("\n\nIt asks because:\n{}", sentences(judged, "\n")));
        let always = match judged {
            [only] if only.grant.tool == "bash" => "this command",
            [only] if only.grant.subject == call.name => "this tool",
            [_] => "this file",
            _ => "just these",
        };
        let mut preview = tool.preview(&call.arguments);
        // A dialog may end up in a CI log, so it shows what is written, and not what was there.
        if tool.file(&call.arguments).is_some_and(|file| self.judge.places.is_secret(&file)) {
            let added = preview.lines().filter(|line| !line.starts_with([' ', '-']));
            preview = added.collect::<Vec<_>>().join("\n");
        }
        Question {
            kind: DialogKind::Confirm,
            title: format!("Allow {}? {}", call.name, sentences(&judged[..1], "")),
            message: Some(preview + &more.unwrap_or_default()),
            options: vec![
                DialogOption::new("allow", "Allow"),
                DialogOption::new("allow_always", &format!("Always for {always}")),
                DialogOption::new("deny", "Deny"),
            ],
            prefill: None,
            timeout_ms: self.judge.rules.timeout_ms,
            call_id: Some(call.id.clone()),
        }
    }
}

#[async_trait]
impl Hook for Gate {
    async fn before_tool(&self, run: &Run, tool: &dyn Tool, call: &mut ToolCall) -> Verdict {
        let mode = self.mode.get();
        let verdict = self.decide(run, tool, call).await;
        if let Ok(Verdict::Allow) = verdict {
            self.judged_in.lock().insert(call.id.clone(), mode);
        }
        verdict.unwrap_or_else(|error| denied(&error.message))
    }

    /// The mode may have changed even since the second look, while the recorder was saving files.
    /// This must not wait, as the tool reads the mode next to choose its sandbox.
    async fn before_execute(&self, _: &Run, _: &dyn Tool, call: &ToolCall) -> Verdict {
        let stricter = self.mode_to_judge_again_in(call);
        self.judged_in.lock().remove(&call.id);
        match stricter {
            Some(mode) => denied(&format!(
                "the user chose {mode} mode just as it was to start. Make it again if it is still needed"
            )),
            None => Verdict::Allow,
        }
    }
}

#[async_trait]
impl Hook for SecondLook {
    async fn before_execute(&self, run: &Run, tool: &dyn Tool, call: &ToolCall) -> Verdict {
        let gate = &self.0;
        // The second look may open a dialog, during which the mode can change once more.
        while let Some(mode) = gate.mode_to_judge_again_in(call) {
            match run.unless_aborted(gate.decide(run, tool, call)).await {
                Ok(Ok(Verdict::Allow)) => {
                    gate.judged_in.lock().insert(call.id.clone(), mode);
                }
                Ok(Ok(refusal)) => return refusal,
                Ok(Err(error)) => return denied(&error.message),
                Err(stop) => return denied(&stop.reason),
            }
        }
        Verdict::Allow
    }
}

impl Grant {
    fn data(&self) -> Value {
        json!({ "version": VERSION, "tool": self.tool, "subject": self.subject })
    }
}

/// Who decided, why the call does not run, and the grants to remember.
fn outcome(
    resolution: Resolution,
    judged: &[Judged],
) -> (&'static str, Option<String>, Vec<EntryBody>) {
    let refused = |by, why: String| (by, Some(why), Vec::new());
    let Answer { option_id, automatic, text, .. } = match resolution {
        Resolution::Answered { answer } => answer,
        Resolution::TimedOut => return refused("silence", "nobody answered in time".into()),
        Resolution::Withdrawn => return refused("silence", "the question was withdrawn".into()),
    };
    let by = if automatic { "policy" } else { "user" };
    match (option_id.as_deref(), automatic, text) {
        (Some("allow_always"), false, _) => {
            let entry = |judged: &Judged| EntryBody::Custom {
                custom_type: Gate::GRANT_TYPE.into(),
                data: Some(judged.grant.data()),
            };
            (by, None, judged.iter().map(entry).collect())
        }
        (Some("allow" | "allow_always"), ..) => (by, None, Vec::new()),
        (_, true, _) => refused(
            by,
            format!(
                "{}. That needs approval, and nobody is there to give it",
                sentences(judged, "; ")
            ),
        ),
        (_, false, Some(message)) => {
            refused(by, format!("the user refused it and said {message:?}"))
        }
        (_, false, None) => refused(by, "the user refused it".into()),
    }
}

/// The arguments of a tool that we do not know, as far as their names say that they are files.
fn paths_in(arguments: &Object) -> Vec<PathBuf> {
    let is_path =
        |name: &str| ["path", "file"].iter().any(|word| name.to_lowercase().contains(word));
    let values = arguments.iter().filter(|(name, _)| is_path(name)).map(|(_, value)| value);
    let texts =
        values.flat_map(|value| value.as_array().map_or(std::slice::from_ref(value), |all| all));
    texts.filter_map(Value::as_str).map(Into::into).collect()
}

fn apply(grants: &[Value], judged: &mut [Judged]) {
    for judged in judged.iter_mut().filter(|judged| judged.point.verdict == Permission::Ask) {
        if grants.contains(&judged.grant.data()) {
            (judged.point.verdict, judged.point.reason) =
                (Permission::Allow, "was allowed for this session".into());
        }
    }
}

fn strictest(judged: &[Judged]) -> Permission {
    judged.iter().map(|judged| judged.point.verdict).max().unwrap_or(Permission::Allow)
}

fn sentences(judged: &[Judged], between: &str) -> String {
    judged
        .iter()
        .take(MAX_SHOWN)
        .map(|judged| judged.point.to_string())
        .collect::<Vec<_>>()
        .join(between)
}

/// On one line, and short enough for a title. The dialog's message has the whole of it.
fn brief(text: &str) -> String {
    let mut short: String = text
        .split_whitespace()
        .flat_map(|word| " ".chars().chain(word.chars()))
        .skip(1)
        .take(MAX_SUBJECT_CHARS + 1)
        .collect();
    if short.chars().count() > MAX_SUBJECT_CHARS {
        short.pop();
        short.push('…');
    }
    short
}

fn denied(why: &str) -> Verdict {
    Verdict::Deny(format!("This call was denied: {why}."))
}
