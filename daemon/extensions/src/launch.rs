//! Starting an extension's program, and connecting its pipes to the daemon. It knows no hook.

use std::{
    future::ready,
    io,
    path::{Path, PathBuf},
    sync::Arc,
    time::Duration,
};

use agentd_config::{Config, Env, Program};
use agentd_platform::{LastWords, Processes, Service};
use agentd_protocol::{
    method::{ExtensionStart, Method},
    peer::lines::{self, Frame, MAX_FRAME_BYTES},
    text::clip,
    *,
};
use agentd_runtime::WeakHandle;
use agentd_secrets::Secrets;
use futures_util::{StreamExt, stream::BoxStream};
use tokio::{
    net::unix::pipe,
    process::Command,
    time::{Instant, timeout},
};
use tokio_util::sync::CancellationToken;

use crate::{
    extension::{Extension, Terms, Trouble},
    faults::Faults,
    pi,
};

const MAX_STRAY_LINES_A_SECOND: usize = 1000;
/// For the last of its standard error, once its output has ended.
const LAST_WORDS_PATIENCE: Duration = Duration::from_millis(200);

/// What all extensions of a daemon are started with.
pub struct Launcher {
    pub home: PathBuf,
    /// The daemon's own environment, whose keys are kept from what an extension stores.
    pub env: Env,
    pub processes: Processes,
    pub faults: Arc<Faults>,
    pub shutdown: CancellationToken,
    pub connect: Connect,
}

/// Has the daemon serve an extension's requests, as it does a frontend's.
pub type Connect = Box<dyn Fn(ExtensionLink) + Send + Sync>;

pub struct ExtensionLink {
    pub extension: Arc<Extension>,
    pub defaults: InitializeParams,
    pub frames: BoxStream<'static, io::Result<Frame>>,
    pub input: pipe::Sender,
}

/// The session that extensions are started for.
#[derive(Clone)]
pub struct LaunchSite {
    pub secret_files: Arc<agentd_secrets::Watch>,
    pub launcher: Arc<Launcher>,
    pub session_id: String,
    /// `None` if they are only being inspected.
    pub session: Option<WeakHandle>,
    pub cwd: PathBuf,
    pub env: Env,
    pub overrides: Arc<Overrides>,
    /// Reads the session's configuration as it is now.
    pub load_config: Arc<dyn Fn() -> Config + Send + Sync>,
}

impl LaunchSite {
    /// One that does not start is an extension too, with an error.
    pub(crate) async fn start(
        &self,
        programs: Vec<Program>,
        secrets: Secrets,
        limit: Option<Duration>,
        is_restart: bool,
    ) -> Arc<Extension> {
        let terms = Terms {
            session: self.session.clone(),
            limit,
            is_restart,
            faults: self.launcher.faults.clone(),
            shutdown: self.launcher.shutdown.clone(),
        };
        let flags = self.overrides.flags.clone();
        let extension =
            Arc::new(Extension::new(programs, flags, self.session_id.clone(), secrets, terms));
        if let Err(trouble) = self.launch(&extension, limit).await {
            extension.stop(trouble);
        }
        extension
    }

    async fn launch(
        &self,
        extension: &Arc<Extension>,
        limit: Option<Duration>,
    ) -> Result<(), Trouble> {
        let command = self.command(&extension.programs[0]).await?;
        let program = command.as_std().get_program().display().to_string();
        let service = self.launcher.processes.serve(command);
        let Service { input, output, errors, life } =
            service.map_err(|error| format!("cannot start {program}: {error}"))?;
        extension.set_process(life);

        let last_words = LastWords::default();
        let recording = task::spawn(last_words.clone().record(errors));
        let defaults = InitializeParams {
            cwd: Some(self.cwd.clone()),
            env: Some((*self.env).clone()),
            ..InitializeParams::default()
        };
        let frames = lines::read(output, MAX_FRAME_BYTES).filter(sieve(extension.clone())).boxed();
        (self.launcher.connect)(ExtensionLink {
            extension: extension.clone(),
            defaults,
            frames,
            input,
        });
        let peer = extension.peer.clone();
        let ending = async move {
            peer.input_ended().await;
            let _ = timeout(LAST_WORDS_PATIENCE, recording).await;
            match &*last_words.text() {
                "" => "it has ended".to_owned(),
                said => format!("it has ended, and said: {said}"),
            }
        };

        let launch = Launch {
            session_id: self.session_id.clone(),
            cwd: self.cwd.clone(),
            home: self.launcher.home.clone(),
            paths: extension.programs.iter().map(|program| program.path.clone()).collect(),
            flags: extension.flags.clone(),
            timeout_ms: limit.map_or(i32::MAX as u64, |limit| limit.as_millis() as u64),
            is_inspection: self.session.is_none(),
        };
        // Node and its packages take their time, however quick a hook has to be.
        let least =
            if extension.programs[0].is_native() { Duration::ZERO } else { pi::START_PATIENCE };
        let limit = limit.map(|limit| limit.max(least));
        let greeting = extension.peer.call::<Registration>(ExtensionStart::NAME, &launch);
        match extension.within(limit, greeting).await {
            Some(Ok(registration)) => {
                extension.register(registration, true).await.map_err(|error| error.message)?;
            }
            Some(Err(error)) if error.is(ErrorKind::Closed) => return Err(ending.await.into()),
            Some(Err(error)) => return Err(format!("extension/start failed: {error}").into()),
            None => {
                let limit = limit.unwrap_or_default();
                return Err(format!(
                    "it did not answer extension/start within {limit:?} (extensionTimeoutMs)"
                )
                .into());
            }
        }
        let watched = extension.clone();
        task::spawn(async move { watched.give_up(&ending.await) });
        Ok(())
    }

    async fn command(&self, program: &Program) -> Result<Command, Trouble> {
        let mut command = match &program.interpreter {
            Some(words) => {
                let mut words = words.iter().map(Path::new).chain([&*program.path]);
                let mut command = Command::new(words.next().unwrap_or(&program.path));
                command.args(words).env_clear().envs(self.env.iter());
                command
            }
            None => pi::host(&self.launcher.home, &self.cwd, &self.env).await?,
        };
        command.current_dir(&self.cwd);
        Ok(command)
    }
}

/// Lets through what could be a message.
fn sieve(extension: Arc<Extension>) -> impl FnMut(&io::Result<Frame>) -> std::future::Ready<bool> {
    let mut since = Instant::now();
    let mut lately = 0;
    let mut has_told = false;
    move |frame| {
        let stray = match frame {
            Ok(Frame::Message(line)) => match line.trim_ascii() {
                [] => String::new(),
                [b'{' | b'[', ..] if memchr::memmem::find(line, b"\"jsonrpc\"").is_some() => {
                    return ready(true);
                }
                // Only the first is shown, and masking a flood would keep the daemon busy.
                _ if has_told => String::new(),
                line => format!(
                    "printed a line that is no message; use standard error: {}",
                    clip(&extension.presentable(&String::from_utf8_lossy(line)), 200)
                ),
            },
            Ok(Frame::TooLarge(limit)) => {
                format!("sent a message over {} MiB, which was skipped", limit >> 20)
            }
            Err(_) => return ready(true),
        };
        if since.elapsed() > Duration::from_secs(1) {
            since = Instant::now();
            lately = 0;
        }
        lately += 1;
        if lately > MAX_STRAY_LINES_A_SECOND {
            extension
                .give_up("it was stopped for flooding its output with lines that are no messages");
        } else if !stray.is_empty() && !std::mem::replace(&mut has_told, true) {
            extension.fault(None, &stray);
        }
        ready(false)
    }
}
