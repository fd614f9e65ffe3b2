//! The hook that puts each call that changes files into the ledger.

use std::{
    collections::{HashMap, HashSet},
    path::PathBuf,
    pin::pin,
    sync::Arc,
    time::Duration,
};

use agentd_agent::{Carried, Effect, FileUse, Hook, Output, Run, Stop, Tool, Verdict};
use agentd_platform::blocking;
use agentd_protocol::{
    EntryBody, Error, Level, Message, RestoreKind, ToolCall,
    json::encode,
    standstill::{beside, rest},
    task,
    text::name_some,
};
use agentd_tools::{Tasks, arguments};
use agentd_workspace::{Change, Claim, Exact, Ledger, Loss, Recorded, Target, losses};
use async_trait::async_trait;
use parking_lot::Mutex;
use serde::{Deserialize, Serialize};
use tokio::{task::JoinHandle, time::timeout};
use tokio_util::sync::CancellationToken;

use super::{
    ChangedFiles, Intent, Running, Sightings,
    records::{Record, RunRecord, StepRecord},
    restoring::{FileMove, Outcome},
    running::{CarriedRecording, WayBack},
};
use crate::gate::{CHECK_CALL_ID, Footprint, Gate};

/// After this long, frontends are told what the wait is for.
const SLOW: Duration = Duration::from_secs(2);

#[derive(Clone)]
pub struct Recorder {
    ledger: Arc<Ledger>,
    /// It makes out a command's targets, and asks about what cannot be saved.
    gate: Arc<Gate>,
    sightings: Arc<Sightings>,
    changed: Arc<ChangedFiles>,
    tasks: Arc<Tasks>,
    state: Arc<Mutex<State>>,
    /// Ends the recording of the background commands that are left.
    run_ended: CancellationToken,
    taking_over: Arc<tokio::sync::Mutex<()>>,
}

#[derive(Default, Serialize, Deserialize)]
#[serde(rename_all = "camelCase", default)]
struct State {
    /// By the call's id.
    #[serde(skip)]
    calls: HashMap<String, OpenCall>,
    #[serde(skip)]
    lingering: Vec<Lingering>,
    first_prompt: Option<String>,
    has_used_a_tool: bool,
    has_steps: bool,
    warnings: HashSet<String>,
}

/// The recording of a background command.
struct Lingering {
    call_id: String,
    way_back: WayBack,
    waiting: JoinHandle<()>,
}

#[derive(Default)]
struct OpenCall {
    files: Vec<PathBuf>,
    running: Option<Running>,
    /// It goes on after its result, and will end by itself.
    lingers: bool,
}

impl Recorder {
    pub fn new(
        ledger: Arc<Ledger>,
        gate: Arc<Gate>,
        sightings: Arc<Sightings>,
        changed: Arc<ChangedFiles>,
        tasks: Arc<Tasks>,
    ) -> Self {
        Self {
            ledger,
            gate,
            sightings,
            changed,
            tasks,
            state: Arc::default(),
            run_ended: CancellationToken::new(),
            taking_over: Arc::default(),
        }
    }

    /// Makes the changes of a subagent that worked apart, as one step. On a clash nothing changes.
    pub async fn take_over(
        &self,
        run: &Run,
        subagent: String,
        changes: Vec<Change>,
    ) -> Result<Outcome, Error> {
        let owner = run.owner_of_files();
        let mut record = record_of(run).await?;
        record.subagent.get_or_insert(subagent);
        let session_id = owner.host.log().await?.header().id.clone();
        let _one_at_a_time = self.taking_over.lock().await;
        let ledger = self.ledger.clone();
        let files = FileMove::of(ledger.clone(), changes);
        let announced =
            blocking(|| files.announce(session_id, RestoreKind::Recover, false)).await?;
        record.step.clone_from(&announced.record.step);
        record.paths.clone_from(&announced.record.paths);
        owner.host.append(vec![record.entry()]).await?;
        let (outcome, step) =
            blocking(move || Ok((announced.apply(), ledger.step(&record.step)?))).await?;
        self.changed.add(&step.changes);
        self.state.lock().has_steps = true;
        Ok(outcome)
    }

    /// `None` if the call changes no file itself.
    async fn intent(
        &self,
        run: &Run,
        tool: &dyn Tool,
        call: &ToolCall,
    ) -> Result<Option<Intent>, Error> {
        let command = arguments::text(&call.arguments, "command");
        let files = tool.files(&call.arguments);
        let (targets, claim, text) = match tool.effect() {
            Effect::Reads | Effect::Asks | Effect::Delegates => return Ok(None),
            Effect::Writes if files.is_empty() => (Vec::new(), Claim::All, encode(&call.arguments)),
            Effect::Writes => {
                (files.into_iter().map(Target::file).collect(), Claim::None, String::new())
            }
            Effect::Runs | Effect::Starts => {
                let footprint = self.gate.footprint(command).await;
                if footprint.is_complete && footprint.targets.is_empty() {
                    return Ok(None);
                }
                let Footprint { mut targets, is_complete } = footprint;
                let claim = if is_server(tool, call) {
                    for target in &mut targets {
                        target.outlives_call = true;
                    }
                    Claim::None
                } else if is_complete {
                    Claim::None
                } else if call.id == CHECK_CALL_ID {
                    let root = &self.ledger.project().root;
                    claim_of_a_check(self.changed.all().iter().map(|it| root.join(&it.path)))
                } else {
                    Claim::All
                };
                (targets, claim, command.into())
            }
        };
        let owner = run.owner_of_files();
        let mut record = record_of(run).await?;
        if record.subagent.is_none() {
            record.call_id = Some(call.id.clone());
        }
        let session_id = owner.host.log().await?.header().id.clone();
        let run_id = owner.tally().run_id.clone();
        Ok(Some(Intent { session_id, run_id, record: Some(record), targets, claim, text }))
    }

    /// An error is the reason why the call must not run.
    async fn start(
        &self,
        run: &Run,
        tool: &dyn Tool,
        call: &ToolCall,
        intent: Intent,
    ) -> Result<Option<Running>, Error> {
        let targets = intent.targets.clone();
        // An earlier call of the reply may have put something there since the gate looked.
        if self.ledger.is_kept() && !targets.is_empty() && !self.gate.has_weighed_losses(&call.id) {
            let targets = targets.clone();
            let settings = self.ledger.settings().clone();
            let losses = blocking(move || Ok(losses(&targets, &settings))).await?;
            self.confirm(run, tool, call, losses).await?;
        }
        let mut starting = pin!(Running::start(self.ledger.clone(), intent));
        let started = match timeout(SLOW, &mut starting).await {
            Ok(started) => started,
            Err(_) => {
                run.notice(Level::Info, "saving the files that this call may change".into());
                starting.await
            }
        };
        let error = match started {
            Ok(running) => return Ok(Some(running)),
            Err(error) => error,
        };
        self.lose_sight(run, &call.id, &error.message);
        if self.ledger.is_kept() {
            let at_risk = targets.into_iter().filter(|target| {
                target.is_destroyed
                    && (target.path.is_file() || target.is_deep && target.path.exists())
            });
            let loss = |target: Target| Loss { path: target.path, why: error.message.clone() };
            self.confirm(run, tool, call, at_risk.map(loss).collect()).await?;
        }
        Ok(None)
    }

    async fn confirm(
        &self,
        run: &Run,
        tool: &dyn Tool,
        call: &ToolCall,
        losses: Vec<Loss>,
    ) -> Result<(), Error> {
        if losses.is_empty() {
            return Ok(());
        }
        match run.unless_aborted(self.gate.confirm_losses(run, tool, call, &losses)).await?? {
            Verdict::Allow => Ok(()),
            Verdict::Deny(reason) => Err(Stop::failed(reason).into()),
        }
    }

    /// Returns the step's entry.
    async fn finish(
        &self,
        run: &Run,
        call_id: &str,
        running: Running,
        exact: Option<Vec<Exact>>,
    ) -> Option<EntryBody> {
        let (Recorded { step, blindness }, entry) = match running.finish(exact).await {
            Ok(finished) => finished,
            Err(error) => {
                self.lose_sight(run, call_id, &error.message);
                return None;
            }
        };
        if let Some(why) = blindness {
            self.lose_sight(run, call_id, &why);
        }
        let unsaved =
            step.changes.iter().filter(|change| change.before.is_some_and(|was| !was.is_saved()));
        let unsaved: Vec<_> = unsaved.map(|change| change.path.to_string_lossy().into()).collect();
        if !unsaved.is_empty() {
            let files = name_some(&unsaved);
            self.warn(
                run,
                format!(
                    "the change to {files} cannot be undone: what was there could not be saved"
                ),
            );
        }
        if call_id == CHECK_CALL_ID {
            self.changed.add_of_check(step.changes);
        } else {
            self.changed.add(&step.changes);
        }
        self.state.lock().has_steps |= entry.is_some();
        entry
    }

    /// Records a background command until it ends, or the run does.
    fn linger(&self, run: &Run, call_id: &str, running: Running) {
        let recorder = self.clone();
        let run = run.clone();
        let id = call_id.to_owned();
        let way_back = running.way_back();
        let waiting = task::spawn(beside(async move {
            let ended = recorder.tasks.until(|tasks| !tasks.is_running(&id));
            rest(recorder.run_ended.run_until_cancelled(ended)).await;
            let entry = recorder.finish(&run, &id, running, None).await;
            let _ = run.owner_of_files().host.append(Vec::from_iter(entry)).await;
        }));
        self.state.lock().lingering.push(Lingering { call_id: call_id.into(), way_back, waiting });
    }

    async fn join_ended_commands(&self) {
        let is_over = |it: &mut Lingering| {
            self.run_ended.is_cancelled() || !self.tasks.is_running(&it.call_id)
        };
        let ended: Vec<_> = self.state.lock().lingering.extract_if(.., is_over).collect();
        for Lingering { waiting, .. } in ended {
            let _ = waiting.await;
        }
    }

    fn lose_sight(&self, run: &Run, call_id: &str, why: &str) {
        // What a check changes is not the run's work, which would otherwise need a check after each check.
        if call_id != CHECK_CALL_ID {
            self.changed.lose_sight();
        }
        self.warn(run, format!("some of this run's changes to files cannot be undone: {why}"));
    }

    /// Once in a run, and only where changes can be undone at all.
    fn warn(&self, run: &Run, warning: String) {
        if self.ledger.is_kept() && self.state.lock().warnings.insert(warning.clone()) {
            run.root().notice(Level::Warning, warning);
        }
    }

    async fn open(&self, run: &Run, tool: &dyn Tool, call: &ToolCall) -> Result<OpenCall, Error> {
        let mut open = OpenCall::default();
        if let Some(intent) = self.intent(run, tool, call).await? {
            open.running = self.start(run, tool, call, intent).await?;
        }
        if is_server(tool, call) {
            self.changed.lose_sight();
        } else {
            open.lingers = tool.effect() == Effect::Starts;
        }
        if tool.effect() == Effect::Writes || tool.name() == "read" {
            open.files = tool.files(&call.arguments);
        }
        if !open.files.is_empty() {
            let files = open.files.clone();
            let reply_id = latest(run, |message| matches!(message, Message::Assistant(_))).await?;
            let sightings = self.sightings.clone();
            let log = run.host.log().await?;
            blocking(move || {
                for file in &files {
                    sightings.recall(&log, file, &reply_id)?;
                    sightings.look(file);
                }
                Ok(())
            })
            .await?;
        }
        Ok(open)
    }
}

#[async_trait]
impl Hook for Recorder {
    async fn before_run(&self, run: &Run) -> Result<(), Stop> {
        self.state.lock().first_prompt =
            latest(run, |message| matches!(message, Message::User(_))).await?;
        Ok(())
    }

    async fn before_turn(&self, _: &Run) -> Result<(), Stop> {
        self.join_ended_commands().await;
        Ok(())
    }

    async fn before_execute(&self, run: &Run, tool: &dyn Tool, call: &ToolCall) -> Verdict {
        self.state.lock().has_used_a_tool = true;
        match self.open(run, tool, call).await {
            Ok(open) => {
                self.state.lock().calls.insert(call.id.clone(), open);
                Verdict::Allow
            }
            Err(error) => Verdict::Deny(error.message),
        }
    }

    async fn after_denial(&self, call: &ToolCall) {
        let open = self.state.lock().calls.remove(&call.id);
        if let Some(running) = open.and_then(|open| open.running) {
            let _ = running.dismiss().await;
        }
    }

    async fn after_tool(&self, run: &Run, call: &ToolCall, output: &mut Output) {
        let Some(OpenCall { files, running, lingers }) = self.state.lock().calls.remove(&call.id)
        else {
            return;
        };
        let is_file_tool = !files.is_empty();
        let mut uses = std::mem::take(&mut output.file_uses);
        uses.extend(files.into_iter().next().zip(output.file_use.take()));
        let mut seen = Vec::new();
        if !uses.is_empty() {
            let sightings = self.sightings.clone();
            let note = move || {
                let seen = uses.iter().filter_map(|(file, used)| sightings.note(file, used));
                Ok((seen.collect(), uses))
            };
            (seen, uses) = blocking(note).await.unwrap_or_default();
        }
        output.entries.extend(seen);
        let Some(running) = running else { return };
        let exact = match exact_changes(uses) {
            Some(exact) if !exact.is_empty() => Some(exact),
            None => None,
            // Whatever differs then is someone else's doing.
            _ if is_file_tool && output.is_error => {
                let _ = running.dismiss().await;
                return;
            }
            _ if lingers && !output.is_error => return self.linger(run, &call.id, running),
            _ => None,
        };
        let entry = self.finish(run, &call.id, running, exact).await;
        if run.parent.is_some() && !run.works_apart {
            let _ = run.owner_of_files().host.append(Vec::from_iter(entry)).await;
        } else {
            output.entries.extend(entry);
        }
    }

    async fn after_run(&self, run: &Run) {
        self.run_ended.cancel();
        self.join_ended_commands().await;
        let State { first_prompt, has_used_a_tool, has_steps, .. } =
            std::mem::take(&mut *self.state.lock());
        if !has_used_a_tool {
            return;
        }
        let last_prompt = latest(run, |message| matches!(message, Message::User(_))).await;
        if let (Some(prompt_id), Ok(Some(last))) = (first_prompt, last_prompt)
            && prompt_id != last
        {
            let _ = run.host.append(vec![RunRecord { prompt_id }.entry()]).await;
        }
        let ledger = self.ledger.clone();
        if has_steps && let Err(error) = blocking(move || Ok(ledger.sync()?)).await {
            self.warn(run, error.message);
        }
        let ledger = self.ledger.clone();
        tokio::task::spawn_blocking(move || {
            ledger.collect().map_err(|error| tracing::warn!("{error}"))
        });
    }

    fn carry(&self, state: &mut Carried) {
        let own = self.state.lock();
        let open = own.lingering.iter().filter(|it| !it.waiting.is_finished());
        let open: Vec<_> = open.map(|it| (&it.call_id, it.way_back.carry())).collect();
        state.put("recordings", &open);
        state.put("recorder", &*own);
        state.put("sightings", &*self.sightings.files.lock());
        self.changed.carry(state);
    }

    async fn resume(&self, run: &Run, state: &Carried) -> Result<(), Stop> {
        *self.state.lock() = state.get("recorder")?;
        *self.sightings.files.lock() = state.get("sightings")?;
        self.changed.resume(state)?;
        let open: Vec<(String, CarriedRecording)> = state.get("recordings")?;
        for (call_id, recording) in open {
            match Running::take_up(self.ledger.clone(), recording).await {
                Ok(Some(running)) => self.linger(run, &call_id, running),
                Ok(None) => {}
                Err(error) => self.lose_sight(run, &call_id, &error.message),
            }
        }
        Ok(())
    }
}

/// A check may tidy the files that the session has changed. It is not meant to change any others.
pub fn claim_of_a_check(changed: impl IntoIterator<Item = PathBuf>) -> Claim {
    Claim::Only(changed.into_iter().map(|file| file.to_string_lossy().into()).collect())
}

/// `None` if the tool has written a file and cannot say how.
fn exact_changes(uses: Vec<(PathBuf, FileUse)>) -> Option<Vec<Exact>> {
    let mut exact = Vec::new();
    for (path, used) in uses {
        match used {
            FileUse::Written { change, .. } => {
                let change = change?;
                exact.push(Exact { path, before: change.before, after: Some(change.after) });
            }
            FileUse::Removed { before } => exact.push(Exact { path, before, after: None }),
            FileUse::Shown { .. } | FileUse::Refused { .. } => {}
        }
    }
    Some(exact)
}

/// A server runs for long beside everyone else, so nothing that changes meanwhile is put down to it.
fn is_server(tool: &dyn Tool, call: &ToolCall) -> bool {
    tool.effect() == Effect::Starts && call.arguments.get("server") == Some(&true.into())
}

/// Where a step of this run belongs in the session that records it.
async fn record_of(run: &Run) -> Result<StepRecord, Error> {
    let owner = run.owner_of_files();
    let mut record = StepRecord {
        reply_id: latest(owner, |message| matches!(message, Message::Assistant(_))).await?,
        ..StepRecord::default()
    };
    let family = std::iter::successors(Some(run), |run| run.parent.as_deref());
    if let Some(child) = family.take_while(|run| !std::ptr::eq(*run, owner)).last() {
        record.subagent = Some(child.host.log().await?.header().id.clone());
    }
    Ok(record)
}

/// The entry of the last such message that the model has in view.
async fn latest(run: &Run, is_wanted: fn(&Message) -> bool) -> Result<Option<String>, Error> {
    let context = run.host.context().await?;
    let found = context.messages.iter().rfind(|placed| is_wanted(&placed.message));
    Ok(found.map(|placed| placed.entry_id.to_string()))
}
