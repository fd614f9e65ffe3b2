//! A look at each call before it runs: it runs, it asks first, or it is denied. The gate also
//! decides which commands leave the sandbox, which only a person can allow.
//!
//! It judges what a call says. Only the sandbox bounds what a program does once it runs.

mod case;
mod deleting;
mod dialog;
mod footprint;
mod grants;
mod hooks;
mod judge;
mod leaving;
mod settling;

use std::{collections::HashMap, path::PathBuf, sync::Arc, time::Duration};

use agentd_agent::{Destination, Effect, FileWrite, Log, Reach, Run, Tool, Verdict};
use agentd_platform::blocking;
use agentd_protocol::{Error, Mode, Object, Ruling, ToolCall, subject_of};
use agentd_secrets::Secrets;
use agentd_web::{Site, Visit};
use agentd_workspace::Loss;
use parking_lot::Mutex;
use serde::{Deserialize, Serialize};
use serde_json::Value;
use tokio::{
    sync::{Notify, oneshot},
    time::timeout,
};

use self::{
    case::Case,
    grants::DESTROY,
    judge::{Findings, brief},
};
use crate::modes::{CurrentMode, Definition};

pub use self::{
    footprint::Footprint,
    grants::{GrantStore, Grants},
    hooks::{GateWarden, SecondLook, SecondTry},
    judge::{FileSubject, Judge, Subject},
};

/// The `callId` of a check's dialog, of its live output and of its step.
pub(crate) const CHECK_CALL_ID: &str = "verify";
/// For judging one call. It is the last resort against input that the parser's limits let through.
const PATIENCE: Duration = Duration::from_secs(5);
const STAYED_INSIDE: &str = "\n[It ran inside the sandbox, as no person let it out.]";

/// Whether the session with this log has made all that is at these paths, and nobody has changed it.
pub type IsOwnWork = dyn Fn(&Log, &[PathBuf]) -> bool + Send + Sync;

pub struct Gate {
    pub judge: Arc<Judge>,
    pub mode: CurrentMode,
    pub store: GrantStore,
    is_own_work: Arc<IsOwnWork>,
    secrets: Secrets,
    /// As they were when they were last needed.
    grants: Mutex<Option<Arc<Grants>>>,
    /// An answer may settle the other questions that are open.
    granted: Notify,
    /// The calls of this turn, by their id.
    calls: Mutex<HashMap<String, Admission>>,
    /// Those whose question has not been put yet.
    waiting: Mutex<HashMap<String, Case>>,
}

/// What is known of a call between its judging and its end.
#[derive(Default, Serialize, Deserialize)]
#[serde(rename_all = "camelCase", default)]
struct Admission {
    /// The mode in which it was judged, and the files that it named then.
    judged_with: Option<(Mode, Vec<PathBuf>)>,
    reach: Reach,
    /// It was judged with what it would destroy unsaved.
    has_weighed_losses: bool,
    has_asked_to_leave: bool,
    /// What the model is to be told with the result.
    note: Option<String>,
    is_outside: bool,
    stills_git: bool,
}

impl Gate {
    pub fn new(
        judge: Arc<Judge>,
        mode: CurrentMode,
        store: GrantStore,
        is_own_work: Arc<IsOwnWork>,
        secrets: Secrets,
    ) -> Self {
        Self {
            judge,
            mode,
            store,
            is_own_work,
            secrets,
            grants: Mutex::default(),
            granted: Notify::new(),
            calls: Mutex::default(),
            waiting: Mutex::default(),
        }
    }

    /// What would become of a call in the session with this log.
    pub async fn ruling(&self, tool: &str, subject: Subject, log: Log) -> Result<Ruling, Error> {
        let case = Case::new(self.findings(tool, subject).await, None, self.mode.get());
        Ok(self.with_history(case, log).await?.ruling())
    }

    /// As the files are now.
    pub async fn footprint(&self, line: &str) -> Footprint {
        let line = line.to_owned();
        let found = self.apart(move |judge| Footprint::of(&judge.examine(&line))).await;
        found.unwrap_or_default()
    }

    /// Whether the call was let through in the knowledge that it destroys what cannot be saved.
    pub fn has_weighed_losses(&self, call_id: &str) -> bool {
        self.calls.lock().get(call_id).is_some_and(|call| call.has_weighed_losses)
    }

    /// For losses that have come to light since the call was admitted.
    pub async fn confirm_losses(
        &self,
        run: &Run,
        tool: &dyn Tool,
        call: &ToolCall,
        losses: &[Loss],
    ) -> Result<Verdict, Error> {
        let mode = self.mode.get();
        let case = Case::new(self.judge.losses(losses, mode), None, mode);
        let case = self.with_history(case, run.root().host.log().await?).await?;
        self.settle(run, tool, call, case).await
    }

    /// What has happened since an admitted call was judged, if it might not be admitted now.
    fn change_since_judging(&self, tool: &dyn Tool, call: &ToolCall) -> Option<String> {
        let (earlier, files) = self.calls.lock().get(&call.id)?.judged_with.clone()?;
        let mode = self.mode.get();
        if Definition::of(mode).may_hold_back_calls_of(&Definition::of(earlier)) {
            return Some(format!("the user chose {mode} mode"));
        }
        (tool.files(&call.arguments) != files)
            .then(|| "its path came to lead to another file".into())
    }

    async fn findings(&self, tool: &str, subject: Subject) -> Findings {
        let name = tool.to_owned();
        let asked = subject.clone();
        let mode = self.mode.get();
        let findings = self.apart(move |judge| judge.judge(&name, &asked, mode)).await;
        findings.unwrap_or_else(|| self.judge.give_up(tool, &subject, mode))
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
        match self.weigh(run, tool, call).await? {
            Some(case) => self.settle(run, tool, call, case).await,
            None => Ok(Verdict::Allow),
        }
    }

    /// Judges a call, and opens no dialog. `None` for one that only talks to the user.
    async fn weigh(
        &self,
        run: &Run,
        tool: &dyn Tool,
        call: &ToolCall,
    ) -> Result<Option<Case>, Error> {
        let mode = self.mode.get();
        let files = tool.files(&call.arguments);
        let Some(subject) = subject(tool, call, &files) else { return Ok(None) };
        let findings = self.findings(&call.name, subject).await;
        let reason = call.arguments.get("outside").and_then(Value::as_str);
        let admission = Admission {
            judged_with: Some((mode, files)),
            reach: findings.reach.clone(),
            has_weighed_losses: findings.judged.iter().any(|judged| judged.grant.tool == DESTROY),
            stills_git: findings.stills_git,
            note: reason.and(findings.leaving.as_ref()).map(|_| STAYED_INSIDE.into()),
            ..Admission::default()
        };
        self.calls.lock().insert(call.id.clone(), admission);
        let case =
            Case::new(findings, reason.map(|it| format!("The model says: {}", brief(it))), mode);
        let known = self.grants.lock().clone();
        if !case.depends_on_history(known.as_deref()) {
            return Ok(Some(case));
        }
        self.with_history(case, run.root().host.log().await?).await.map(Some)
    }

    /// Lifts what the user has granted, and what only deletes the session's own work.
    async fn with_history(&self, mut case: Case, log: Log) -> Result<Case, Error> {
        let store = self.store.clone();
        let is_own_work = self.is_own_work.clone();
        let (case, grants) = blocking(move || {
            let grants = store.load(&log)?;
            case.apply(&grants);
            case.lift_deletions(|paths| is_own_work(&log, paths));
            Ok((case, grants))
        })
        .await?;
        *self.grants.lock() = Some(Arc::new(grants));
        Ok(case)
    }
}

fn subject(tool: &dyn Tool, call: &ToolCall, files: &[PathBuf]) -> Option<Subject> {
    match tool.destination(&call.arguments) {
        Some(Destination::Search { provider }) => return Some(Subject::Search { provider }),
        // The tool refuses any other URL itself.
        Some(Destination::Url(url)) if let Ok(site) = Site::parse(&url) => {
            return Some(Subject::Visit(Visit::Host(site)));
        }
        Some(Destination::Url(_)) | None => {}
    }
    let writes = tool.file_writes(&call.arguments);
    if !writes.is_empty() {
        let file = |FileWrite { tool, named, real, .. }| FileSubject {
            named: named.into(),
            real,
            is_written: true,
            judged_as: Some(tool),
        };
        return Some(Subject::Files(writes.into_iter().map(file).collect()));
    }
    let named = subject_of(&call.arguments).unwrap_or_default();
    Some(match tool.effect() {
        Effect::Asks => return None,
        Effect::Runs | Effect::Starts => {
            Subject::Command { line: named.into(), is_check: call.id == CHECK_CALL_ID }
        }
        effect if !files.is_empty() => {
            let is_written = effect == Effect::Writes;
            let file = |real: &PathBuf| FileSubject {
                named: named.into(),
                real: real.clone(),
                is_written,
                judged_as: None,
            };
            Subject::Files(files.iter().map(file).collect())
        }
        effect => {
            Subject::Other { changes: effect == Effect::Writes, names: paths_in(&call.arguments) }
        }
    })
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

fn denied(why: &str) -> Verdict {
    Verdict::Deny(format!("This call was denied: {why}."))
}
