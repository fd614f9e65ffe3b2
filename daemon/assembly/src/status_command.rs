//! Runs the user's `statusCommand` on each change of a session's status, one at a time and in order.

use std::{process::Stdio, sync::Arc, time::Duration};

use agentd_config::{Config, Env, Homes};
use agentd_platform::blocking;
use agentd_protocol::{Level, SessionState, json::to_value};
use agentd_runtime::WeakHandle;
use parking_lot::Mutex;
use tokio::{process::Command, task::JoinHandle, time::timeout};
use tokio_util::task::TaskTracker;

const PATIENCE: Duration = Duration::from_secs(10);
/// Changes beyond this many that wait are dropped.
const MAX_WAITING: usize = 256;
const MAX_VALUE_CHARS: usize = 1000;

#[derive(Default)]
pub struct StatusCommand {
    /// Ends when the latest command has.
    latest: Mutex<Option<JoinHandle<()>>>,
    waiting: TaskTracker,
}

impl StatusCommand {
    /// `session` is told if the command fails.
    pub fn changed(&self, homes: Arc<Homes>, state: SessionState, env: Env, session: WeakHandle) {
        if state.parent_id.is_some() || self.waiting.len() >= MAX_WAITING {
            return;
        }
        let mut latest = self.latest.lock();
        let earlier = latest.take();
        *latest = Some(self.waiting.spawn(async move {
            if let Some(earlier) = earlier {
                let _ = earlier.await;
            }
            let setting =
                blocking(move || Ok(Config::load(&homes, None, None).settings.status_command));
            let Ok(Some(line)) = setting.await else { return };
            let problem = match timeout(PATIENCE, command(&line, state, &env).status()).await {
                Ok(Ok(status)) if status.success() => return,
                Ok(Ok(status)) => format!("ended with {status}"),
                Ok(Err(error)) => format!("could not start: {error}"),
                Err(_) => format!("took over {PATIENCE:?}, and was ended"),
            };
            let message = format!("statusCommand {problem}; try it in a shell");
            tracing::warn!("{message}");
            if let Some(session) = session.upgrade() {
                session.notice(Level::Warning, message);
            }
        }));
    }

    /// A private daemon would otherwise end before it has said that its session is idle.
    pub async fn finish(&self) {
        self.waiting.close();
        let _ = timeout(PATIENCE, self.waiting.wait()).await;
    }
}

/// The session's values go in as variables, and never into the command's text.
fn command(line: &str, state: SessionState, env: &Env) -> Command {
    let SessionState { session_id, cwd, name, status, waiting_for, .. } = state;
    let value = |text: Option<String>| -> String {
        text.unwrap_or_default().replace('\0', " ").chars().take(MAX_VALUE_CHARS).collect()
    };
    let mut command = Command::new("/bin/sh");
    command.args(["-c", line]).current_dir("/").process_group(0).kill_on_drop(true);
    command.stdin(Stdio::null()).stdout(Stdio::null()).stderr(Stdio::null());
    command
        .env_clear()
        .envs(env.iter())
        .env("AGENTD_STATUS", to_value(&status).as_str().unwrap_or_default())
        .env("AGENTD_SESSION_ID", session_id)
        .env("AGENTD_CWD", cwd)
        .env("AGENTD_SESSION_NAME", value(name))
        .env("AGENTD_WAITING_FOR", value(waiting_for));
    command
}
