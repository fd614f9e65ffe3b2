//! A command from its start to its end: reading its output, its time limit, and what it leaves behind.

use std::{io, sync::Arc, time::Duration};

use agentd_platform::{CarriedGroup, Policy, ProcessGroup, Processes, Refusal, Sandboxes, awake};
use agentd_protocol::carried::Descriptor;
use parking_lot::Mutex;
use serde::{Deserialize, Serialize};
use tokio::{
    io::AsyncReadExt,
    net::unix::pipe,
    time::{self, Instant},
};
use tokio_util::sync::CancellationToken;

use super::{
    blame,
    capture::Capture,
    ran::{Ending, Ran, has_left_a_stale_file},
};
use crate::Terms;

/// How long output is still read once the shell is gone, since a child may keep the pipe open.
const DRAIN: Duration = Duration::from_millis(200);
const PREVIEW_INTERVAL: Duration = Duration::from_millis(100);

/// Receives a preview of the output now and then.
pub(super) type Show<'a> = &'a (dyn Fn(String) + Send + Sync);

pub(crate) struct Running {
    group: ProcessGroup,
    pipe: pipe::Receiver,
    bounds: Bounds,
}

#[derive(Serialize, Deserialize)]
pub(crate) struct CarriedRunning {
    group: CarriedGroup,
    pipe: Descriptor,
    bounds: Bounds,
}

/// What a running command is held to.
#[derive(Clone, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
struct Bounds {
    timeout: Duration,
    time_left: Duration,
    policy: Option<Arc<Policy>>,
    is_check: bool,
    may_ask_to_leave: bool,
}

impl Running {
    pub fn new(
        group: ProcessGroup,
        pipe: pipe::Receiver,
        terms: &Terms,
        timeout: Duration,
    ) -> Self {
        let bounds = Bounds {
            timeout,
            time_left: timeout,
            policy: terms.confinement.as_ref().map(|confinement| confinement.policy()),
            is_check: terms.is_check,
            may_ask_to_leave: terms.may_ask_to_leave,
        };
        Self { group, pipe, bounds }
    }

    /// Dropping the future loses nothing.
    pub async fn watch(
        &mut self,
        capture: &Mutex<Capture>,
        cancel: &CancellationToken,
        show: Option<Show<'_>>,
    ) -> Ending {
        let Self { group, pipe, bounds } = self;
        let reading = async {
            follow(pipe, capture, show).await;
            std::future::pending().await
        };
        tokio::select! {
            biased;
            status = group.wait() => Ending::Exited(status),
            () = cancel.cancelled() => Ending::Aborted,
            () = awake::count_down(&mut bounds.time_left) => Ending::TimedOut(bounds.timeout),
            never = reading => never,
        }
    }

    pub async fn finish(
        self,
        ending: Ending,
        capture: &Mutex<Capture>,
        show: Option<Show<'_>>,
    ) -> Ran {
        let Self { group, mut pipe, bounds } = self;
        let refusals = group.refusals().to_vec();
        let survivors = match ending {
            Ending::Exited(_) => Some(group),
            Ending::TimedOut(_) | Ending::Aborted => {
                group.end().await;
                None
            }
        };
        let is_closed = awake::timeout(DRAIN, follow(&mut pipe, capture, show)).await.is_some();
        if let Some(group) = survivors {
            group.leave((!is_closed).then_some(pipe));
        }
        let (text, saved, omitted_lines) = capture.lock().finish();
        let has_failed = ending.failure().is_some() || has_left_a_stale_file(&text);
        Ran {
            cause: bounds.policy.and_then(|policy| {
                blame::cause(&policy, &refusals, &text, has_failed, !bounds.is_check)
            }),
            saved: saved.map(|path| path.to_string_lossy().into()),
            took_back_checkout: refusals.iter().any(|it| matches!(it, Refusal::Checkout(_))),
            may_ask_to_leave: bounds.may_ask_to_leave,
            text,
            omitted_lines,
            ending,
        }
    }

    /// It must then be neither watched nor dropped.
    pub fn carry(&mut self) -> io::Result<CarriedRunning> {
        let pipe = Descriptor::keep(&self.pipe)?;
        Ok(CarriedRunning { group: self.group.carry()?, pipe, bounds: self.bounds.clone() })
    }

    pub fn take_up(
        carried: CarriedRunning,
        processes: &Processes,
        sandboxes: &Sandboxes,
    ) -> io::Result<Self> {
        let group = carried.group.take_up(processes, sandboxes)?;
        let pipe = pipe::Receiver::from_owned_fd_unchecked(carried.pipe.take()?)?;
        Ok(Self { group, pipe, bounds: carried.bounds })
    }
}

/// Reads until every writer has closed the pipe, showing frontends the output now and then.
async fn follow(pipe: &mut pipe::Receiver, capture: &Mutex<Capture>, show: Option<Show<'_>>) {
    let mut chunk = Vec::with_capacity(64 * 1024);
    let mut preview_at = None;
    loop {
        tokio::select! {
            biased;
            () = time::sleep_until(preview_at.unwrap_or_else(Instant::now)), if preview_at.is_some() => {
                preview_at = None;
                let preview = capture.lock().preview();
                if let Some((show, text)) = show.zip(preview) {
                    show(text);
                }
            }
            read = pipe.read_buf(&mut chunk) => {
                if read.unwrap_or(0) == 0 {
                    return;
                }
                capture.lock().push(&chunk);
                chunk.clear();
                if show.is_some() {
                    preview_at.get_or_insert_with(|| Instant::now() + PREVIEW_INTERVAL);
                }
            }
        }
    }
}
