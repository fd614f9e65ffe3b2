//! A session's background commands through a restart of the daemon. They run on meanwhile.

use std::{io, sync::Arc};

use agentd_platform::{CarriedTerminal, Processes, Sandboxes, Terminal};
use agentd_secrets::Secrets;
use serde::{Deserialize, Serialize};
use tokio::sync::oneshot;

use super::{Enclosure, Ended, Keyboard, Kind, Task, Tasks};
use crate::bash::{Capture, CarriedCapture, CarriedRunning, Running};

#[derive(Default, Serialize, Deserialize)]
pub struct CarriedTasks(Vec<CarriedTask>);

#[derive(Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
struct CarriedTask {
    id: usize,
    call_id: String,
    command: String,
    kind: Kind,
    is_stopped: bool,
    capture: CarriedCapture,
    keyboard: Option<(CarriedTerminal, String, Enclosure)>,
    was_pointed_out: bool,
    is_reported: bool,
    ended: Option<Ended>,
    running: Option<CarriedRunning>,
}

impl CarriedTasks {
    pub fn is_empty(&self) -> bool {
        self.0.is_empty()
    }
}

impl Tasks {
    /// At a standstill. They are of no use afterwards.
    pub async fn carry(&self) -> CarriedTasks {
        let ids: Vec<_> = self.all.lock().iter().map(|task| task.id).collect();
        let mut carried = Vec::new();
        for id in ids {
            let (carrier, running) = oneshot::channel();
            let asking = self.with(id, |task| task.carrier.take()).flatten();
            drop(asking.map(|asking| asking.send(carrier)));
            let running = running.await.ok().and_then(Result::ok);
            carried.extend(self.with(id, |task| task.carry(running)));
        }
        CarriedTasks(carried)
    }

    pub fn take_up(
        self: &Arc<Self>,
        carried: CarriedTasks,
        processes: &Processes,
        sandboxes: &Sandboxes,
        secrets: &Secrets,
    ) {
        let mut all = self.all.lock();
        for old in carried.0 {
            let capture = Capture::take_up(old.capture, secrets.clone());
            let keyboard = old.keyboard.and_then(|(terminal, command, enclosure)| {
                let terminal = Arc::new(Terminal::take_up(terminal).ok()?);
                Some(Keyboard { terminal, command, enclosure })
            });
            let mut task = Task {
                keyboard,
                was_pointed_out: old.was_pointed_out,
                is_reported: old.is_reported,
                ended: old.ended,
                ..Task::new(old.id, old.call_id, old.command, old.kind, capture)
            };
            if old.is_stopped {
                task.stop.cancel();
            }
            if task.ended.is_none() {
                let running = old.running.ok_or_else(|| io::Error::other("too many open files"));
                let running = running.and_then(|it| Running::take_up(it, processes, sandboxes));
                let lost =
                    |error| format!("Lost track of it when the daemon was restarted: {error}");
                self.drive(&mut task, std::future::ready(running.map_err(lost)));
            }
            all.push(task);
        }
    }
}

impl Task {
    fn carry(&self, running: Option<CarriedRunning>) -> CarriedTask {
        let keyboard = self
            .keyboard
            .as_ref()
            .and_then(|it| Some((it.terminal.carry().ok()?, it.command.clone(), it.enclosure)));
        CarriedTask {
            id: self.id,
            call_id: self.call_id.clone(),
            command: self.command.clone(),
            kind: self.kind,
            is_stopped: self.stop.is_cancelled(),
            capture: self.capture.lock().carry(),
            keyboard,
            was_pointed_out: self.was_pointed_out,
            is_reported: self.is_reported,
            ended: self.ended.clone(),
            running,
        }
    }
}
