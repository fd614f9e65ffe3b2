//! Runs the user's `statusCommand` on each change of a session's status, one at a time and in order.

use std::{process::Stdio, sync::Arc, time::Duration};

use agentd_protocol::{Level, SessionState, json::to_value};
use parking_lot::Mutex;
use tokio::{process::Command, time::timeout};
use tokio_util::task::TaskTracker;

use crate::{Daemon, Env};

const PATIENCE: Duration = Duration::from_secs(10);
/// Changes beyond this many that wait are dropped.
const MAX_WAITING: usize = 256;

#[derive(Default)]
pub struct Notifier {
    /// As the settings were last read, so that a change of status reads no file.
    pub command: Mutex<Option<String>>,
    /// Ends when the latest command has.
    latest: Mutex<Option<tokio::task::JoinHandle<()>>>,
    waiting: TaskTracker,
}

impl Notifier {
    /// The session's values go in as variables, and never into the command's text.
    pub fn changed(daemon: &Arc<Daemon>, state: SessionState, env: Env) {
        let notifier = &daemon.notifier;
        let line = notifier
            .command
            .lock()
            .clone()
            .filter(|_| state.parent_id.is_none() && notifier.waiting.len() < MAX_WAITING);
        let Some(line) = line else { return };
        let SessionState { session_id, cwd, name, status, waiting_for, .. } = state;
        let mut command = Command::new("/bin/sh");
        command
            .args(["-c", &line])
            .env_clear()
            .envs(env.iter())
            .current_dir("/")
            .kill_on_drop(true);
        command.stdin(Stdio::null()).stdout(Stdio::null()).stderr(Stdio::null()).process_group(0);
        command
            .env("AGENTD_STATUS", to_value(&status).as_str().unwrap_or_default())
            .env("AGENTD_SESSION_ID", &session_id)
            .env("AGENTD_CWD", cwd);
        for (variable, text) in [("AGENTD_SESSION_NAME", name), ("AGENTD_WAITING_FOR", waiting_for)]
        {
            command.env(
                variable,
                text.unwrap_or_default().replace('\0', " ").chars().take(1000).collect::<String>(),
            );
        }

        let (mut latest, daemon) = (notifier.latest.lock(), daemon.clone());
        let earlier = latest.take();
        *latest = Some(notifier.waiting.spawn(async move {
            futures_util::future::OptionFuture::from(earlier).await;
            let problem = match timeout(PATIENCE, command.status()).await {
                Ok(Ok(status)) if status.success() => return,
                Ok(Ok(status)) => format!("ended with {status}"),
                Ok(Err(error)) => format!("could not start: {error}"),
                Err(_) => format!("took over {PATIENCE:?}, and was ended"),
            };
            let message = format!("statusCommand {problem}; try it in a shell");
            tracing::warn!("{message}");
            daemon.sessions.loaded(&session_id).inspect(|session| {
                session.send(|session| drop(session.notify(Level::Warning, message)))
            });
        }));
    }

    /// A private daemon would otherwise end before it has said that its session is idle.
    pub async fn finish(&self) {
        self.waiting.close();
        let _ = timeout(PATIENCE, self.waiting.wait()).await;
    }
}
