//! A session's background commands, from their start to the report of their end.

mod restarts;

use std::{
    path::Path,
    sync::{Arc, OnceLock},
    time::Duration,
};

use agentd_agent::Output;
use agentd_platform::Terminal;
use agentd_protocol::{
    ToolCall,
    standstill::{Work, rest},
    task,
    text::clip,
};
use parking_lot::Mutex;
use serde::{Deserialize, Serialize};
use serde_json::{Value, json};
use tokio::{
    sync::{Notify, oneshot},
    time::{Instant, sleep},
};
use tokio_util::sync::CancellationToken;

pub use self::restarts::CarriedTasks;
use crate::{
    Terms, Workspace,
    bash::{Capture, CarriedRunning, Ran, Running},
    output::save_in,
};

pub(super) const INPUT_TOOL: &str = "background_input";
const WORK: &str = "a background command that is starting or ending";
const MAX_RUNNING: usize = 16;
const MAX_KEPT: usize = 64;
const MAX_SHOWN_BYTES: usize = 8000;
const MAX_COMMAND_SHOWN_BYTES: usize = 200;
/// After so long a pause, a program on a terminal counts as having answered.
const ANSWER_PAUSE: Duration = Duration::from_millis(500);
/// After so long a pause, it may be waiting for input.
const WAITING_PAUSE: Duration = Duration::from_secs(5);
const POLL: Duration = Duration::from_millis(50);

#[derive(Default)]
pub struct Tasks {
    all: Mutex<Vec<Task>>,
    changed: Notify,
    /// Called whenever a task has ended.
    pub on_end: OnceLock<Box<dyn Fn() + Send + Sync>>,
}

struct Task {
    id: usize,
    /// The call that started it.
    call_id: String,
    command: String,
    kind: Kind,
    stop: CancellationToken,
    capture: Arc<Mutex<Capture>>,
    /// While it runs on a terminal.
    keyboard: Option<Keyboard>,
    /// A call of the present reply types to it.
    is_claimed: bool,
    /// The model has been told that it may be waiting, and has not turned to it since.
    was_pointed_out: bool,
    ended: Option<Ended>,
    is_reported: bool,
    /// Asks for the running command, ahead of a restart.
    carrier: Option<oneshot::Sender<Carrier>>,
}

type Carrier = oneshot::Sender<std::io::Result<CarriedRunning>>;

#[derive(Clone, Serialize, Deserialize)]
pub struct Ended {
    pub report: String,
    /// The file with the whole output.
    pub saved: Option<String>,
}

#[derive(Clone, Copy, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub(super) enum Kind {
    Plain,
    /// It outlasts the run.
    Server,
    /// It can be typed to, and ends with the run at the latest.
    Terminal,
}

pub(super) struct NewTask {
    pub command: String,
    pub kind: Kind,
    pub timeout: Duration,
    pub terms: Terms,
}

/// The way to type to a task, and what that has to be judged by.
#[derive(Clone)]
pub(super) struct Keyboard {
    pub terminal: Arc<Terminal>,
    pub command: String,
    pub enclosure: Enclosure,
}

/// Which of its run's sandboxes a command is in.
#[derive(Clone, Copy, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub(super) enum Enclosure {
    None,
    Working,
    Reading,
}

impl Enclosure {
    pub fn of(terms: &Terms) -> Self {
        match terms.confinement {
            None => Self::None,
            Some(_) if terms.only_reads => Self::Reading,
            Some(_) => Self::Working,
        }
    }
}

impl Tasks {
    pub fn any_running(&self) -> bool {
        self.all.lock().iter().any(|task| task.ended.is_none())
    }

    pub fn running_count(&self) -> usize {
        self.all.lock().iter().filter(|task| task.ended.is_none()).count()
    }

    pub fn is_running(&self, call_id: &str) -> bool {
        self.all.lock().iter().any(|task| task.call_id == call_id && task.ended.is_none())
    }

    /// Whether one is running that will end by itself.
    pub fn any_awaited(&self) -> bool {
        self.all
            .lock()
            .iter()
            .any(|task| task.ended.is_none() && task.kind != Kind::Server && !task.is_reported)
    }

    /// Whether one has ended, and the model has not been told.
    pub fn has_news(&self) -> bool {
        self.all.lock().iter().any(|task| task.ended.is_some() && !task.is_reported)
    }

    pub fn take_news(&self) -> Vec<Ended> {
        let mut all = self.all.lock();
        all.iter_mut().filter(|task| !task.is_reported).filter_map(Task::report).collect()
    }

    pub async fn until(&self, holds: impl Fn(&Self) -> bool) {
        loop {
            let changed = self.changed.notified();
            if holds(self) {
                return;
            }
            changed.await;
        }
    }

    pub fn stop_all(&self, servers_too: bool) {
        self.stop_quietly(|kind| servers_too || kind != Kind::Server);
    }

    pub fn stop_terminals(&self) {
        self.stop_quietly(|kind| kind == Kind::Terminal);
    }

    /// False if the call types to a task that another has claimed.
    pub fn claim_keyboard(&self, call: &ToolCall) -> bool {
        match call.arguments.get("id").and_then(Value::as_u64) {
            Some(id) if call.name == INPUT_TOOL => {
                self.with(id as usize, |task| std::mem::replace(&mut task.is_claimed, true))
                    != Some(true)
            }
            _ => true,
        }
    }

    pub fn release_keyboards(&self) {
        for task in self.all.lock().iter_mut() {
            task.is_claimed = false;
        }
    }

    /// For a run that only waits. It returns once all that the run waits for is on terminals and silent.
    pub async fn until_left_waiting(&self) {
        while self.all.lock().iter().any(|task| task.kind == Kind::Terminal && task.ended.is_none())
        {
            if is_left_waiting(&self.all.lock()) {
                return;
            }
            sleep(POLL).await;
        }
        std::future::pending().await
    }

    /// What to tell the model of tasks that are left waiting. One that it has been told of is stopped.
    pub fn remind_or_stop(&self) -> Option<String> {
        let mut all = self.all.lock();
        if !is_left_waiting(&all) {
            return None;
        }
        let mut reminders = Vec::new();
        for task in all.iter_mut().filter(|task| is_awaited(task)) {
            if std::mem::replace(&mut task.was_pointed_out, true) {
                task.stop.cancel();
                continue;
            }
            let unread = task.capture.lock().take_unread(MAX_SHOWN_BYTES);
            reminders.push(format!(
                "Background task {}, `{}`, is silent and may be waiting for input. Type to it or wait \
                 for it with background_input, or stop it. If you only end your reply, it is \
                 stopped.\n<output>\n{}\n</output>",
                task.id,
                task.command,
                unread.trim_end()
            ));
        }
        (!reminders.is_empty()).then(|| reminders.join("\n"))
    }

    pub(super) fn start(
        self: &Arc<Self>,
        workspace: &Arc<Workspace>,
        call_id: &str,
        new: NewTask,
    ) -> Result<usize, String> {
        let mut all = self.all.lock();
        if all.iter().filter(|task| task.ended.is_none()).count() == MAX_RUNNING {
            return Err(format!("{MAX_RUNNING} tasks are running. Stop one first."));
        }
        let id = all.last().map_or(1, |last| last.id + 1);
        all.retain(|task| task.ended.is_none() || !task.is_reported || id - task.id < MAX_KEPT);
        let command = clip(&new.command, MAX_COMMAND_SHOWN_BYTES).into_owned();
        let mut task = Task::new(id, call_id.into(), command, new.kind, Capture::new(workspace));
        let tasks = self.clone();
        let workspace = workspace.clone();
        self.drive(&mut task, async move { tasks.spawn(&workspace, id, new).await });
        all.push(task);
        Ok(id)
    }

    /// Returns once it has ended.
    pub(super) async fn stop(&self, id: usize) {
        self.with(id, |task| task.stop.cancel());
        self.until(|tasks| tasks.with(id, |task| task.ended.is_some()) != Some(false)).await;
    }

    pub(super) fn list(&self) -> String {
        let all = self.all.lock();
        let running = all.iter().filter(|task| task.ended.is_none());
        running.map(|task| format!("{}: {}\n", task.id, task.command)).collect()
    }

    /// Its report, or what it has printed since the last look.
    pub(super) fn look(&self, id: usize) -> Output {
        let found = self.with(id, |task| {
            if let Some(Ended { report, saved }) = task.report() {
                let details = saved.map(|path| json!({ "fullOutputPath": path }));
                return Output { details, ..Output::text(report) };
            }
            let unread = task.capture.lock().take_unread(MAX_SHOWN_BYTES);
            if unread.is_empty() {
                return Output::text("It is running, and has printed nothing new.");
            }
            Output::text(format!(
                "It is running. Of what it has printed since you looked, at most the last \
                 {MAX_SHOWN_BYTES} bytes follow. You get all of it when it ends.\n{unread}"
            ))
        });
        found.unwrap_or_else(|| Output::error(no_such_task(id)))
    }

    pub(super) fn keyboard(&self, id: usize) -> Result<Keyboard, String> {
        let found = self.with(id, |task| match (&task.keyboard, task.kind) {
            (Some(keyboard), _) => Ok(keyboard.clone()),
            (None, Kind::Terminal) => {
                Err(format!("task {id} is not running. background_task shows how it stands."))
            }
            (None, Kind::Plain | Kind::Server) => {
                Err(format!("task {id} has no terminal. Start it again with `terminal` set."))
            }
        });
        found.unwrap_or_else(|| Err(no_such_task(id)))
    }

    /// Until a task on a terminal has ended, or has printed something unread and then paused.
    pub(super) async fn until_answered(&self, id: usize, patience: Duration) {
        let began = Instant::now();
        self.with(id, |task| task.was_pointed_out = false);
        let is_answered = |task: &mut Task| {
            let capture = task.capture.lock();
            let has_paused = capture.heard_at.max(began).elapsed() >= ANSWER_PAUSE;
            let is_out_of_time = task.keyboard.is_some() && began.elapsed() >= patience;
            task.ended.is_some() || capture.has_unread() && has_paused || is_out_of_time
        };
        while self.with(id, is_answered) == Some(false) {
            sleep(POLL).await;
        }
    }

    /// What is stopped so is no news.
    fn stop_quietly(&self, is_meant: impl Fn(Kind) -> bool) {
        for task in self.all.lock().iter_mut() {
            if task.ended.is_none() && is_meant(task.kind) {
                task.is_reported = true;
                task.stop.cancel();
            }
        }
    }

    fn with<T>(&self, id: usize, work: impl FnOnce(&mut Task) -> T) -> Option<T> {
        self.all.lock().iter_mut().find(|task| task.id == id).map(work)
    }

    async fn spawn(
        &self,
        workspace: &Workspace,
        id: usize,
        new: NewTask,
    ) -> Result<Running, String> {
        let NewTask { command, kind, timeout, terms } = new;
        let (group, pipe) = if kind == Kind::Terminal {
            let (group, pipe, terminal) = workspace.spawn_on_terminal(&command, &terms).await?;
            let enclosure = Enclosure::of(&terms);
            let keyboard = Keyboard { terminal: Arc::new(terminal), command, enclosure };
            self.with(id, |task| task.keyboard = Some(keyboard));
            (group, pipe)
        } else {
            workspace.spawn(&command, &terms).await?
        };
        Ok(Running::new(group, pipe, &terms, timeout))
    }

    /// Follows the command that `starting` gives until it ends, or the next process takes it over.
    fn drive(
        self: &Arc<Self>,
        task: &mut Task,
        starting: impl Future<Output = Result<Running, String>> + Send + 'static,
    ) {
        let (carrier, is_wanted) = oneshot::channel::<Carrier>();
        task.carrier = Some(carrier);
        let tasks = self.clone();
        let id = task.id;
        let capture = task.capture.clone();
        let stop = task.stop.clone();
        task::spawn(Work::begin(WORK).scope(async move {
            let ran = async {
                let mut running = starting.await?;
                let ending = tokio::select! {
                    ending = rest(running.watch(&capture, &stop, None)) => ending,
                    Ok(carrier) = is_wanted => {
                        let _ = carrier.send(running.carry());
                        std::future::pending().await
                    }
                };
                Ok(running.finish(ending, &capture, None).await)
            };
            let ran = ran.await;
            let folder = capture.lock().folder.clone();
            tasks.end(&folder, id, ran, stop.is_cancelled());
        }));
    }

    fn end(&self, folder: &Path, id: usize, ran: Result<Ran, String>, was_stopped: bool) {
        let (how, output, mut saved) = match ran {
            Ok(ran) if was_stopped => ("Stopped".into(), ran.text, ran.saved),
            Ok(ran) => {
                let how = ran.ending.failure().unwrap_or("Exit status 0".into());
                let note = ran.sandbox_note().unwrap_or_default();
                (how, ran.text + &note, ran.saved)
            }
            Err(problem) => (problem, String::new(), None),
        };
        if saved.is_none() && output.len() > MAX_SHOWN_BYTES {
            saved = save_in(folder, &output).ok().map(|path| path.to_string_lossy().into());
        }
        let rest = saved.as_ref().map(|path| format!("\nThe whole output is in {path}"));
        let output = clip(output.trim_end(), MAX_SHOWN_BYTES);
        self.with(id, |task| {
            let report = format!(
                "Background task {id}, `{}`, has ended. {how}.\n<output>\n{output}\n</output>{}",
                task.command,
                rest.unwrap_or_default()
            );
            task.ended = Some(Ended { report, saved });
            task.keyboard = None;
        });
        self.changed.notify_waiters();
        if let Some(tell) = self.on_end.get() {
            tell();
        }
    }
}

impl Task {
    fn new(id: usize, call_id: String, command: String, kind: Kind, capture: Capture) -> Self {
        Self {
            id,
            call_id,
            command,
            kind,
            stop: CancellationToken::new(),
            capture: Arc::new(Mutex::new(capture)),
            keyboard: None,
            is_claimed: false,
            was_pointed_out: false,
            ended: None,
            is_reported: false,
            carrier: None,
        }
    }

    fn report(&mut self) -> Option<Ended> {
        let ended = self.ended.clone()?;
        self.is_reported = true;
        Some(ended)
    }
}

fn no_such_task(id: usize) -> String {
    format!("There is no task {id}. Tasks end when the daemon does.")
}

fn is_awaited(task: &Task) -> bool {
    task.ended.is_none() && task.kind != Kind::Server
}

/// A task that is being stopped is about to end by itself.
fn is_left_waiting(tasks: &[Task]) -> bool {
    let is_silent = |task: &&Task| {
        task.kind == Kind::Terminal && task.capture.lock().heard_at.elapsed() >= WAITING_PAUSE
    };
    let awaited: Vec<_> = tasks.iter().filter(|task| is_awaited(task)).collect();
    awaited.iter().all(is_silent) && awaited.iter().any(|task| !task.stop.is_cancelled())
}
