//! Starting an extension's program, and connecting its pipes to the daemon. It knows no hook.

use std::{future::ready, io, path::Path, sync::Arc, time::Duration};

use agentd_platform::{LastWords, Service};
use agentd_protocol::{
    method::{ExtensionStart, Method},
    peer::lines::{self, Frame},
    text::clip,
    *,
};
use futures_util::StreamExt;
use tokio::{
    process::Command,
    time::{Instant, timeout},
};

use super::Extension;
use crate::{assemble::Basis, connection, extensions::pi, transport::MAX_FRAME_BYTES};

const MAX_STRAY_LINES_A_SECOND: usize = 1000;
/// For the last of its standard error, once its output has ended.
const LAST_WORDS_PATIENCE: Duration = Duration::from_millis(200);

impl Extension {
    pub(super) async fn launch(self: &Arc<Self>, basis: &Basis) -> Result<(), String> {
        let mut command = match &self.programs[0].interpreter {
            Some(words) => {
                let mut words = words.iter().map(Path::new).chain([self.path()]);
                let mut command = Command::new(words.next().unwrap_or(self.path()));
                command.args(words).env_clear().envs(basis.env().iter());
                command
            }
            None => pi::host(basis).await?,
        };
        command.current_dir(&basis.cwd);
        let program = command.as_std().get_program().display().to_string();
        let service = self.daemon.processes.serve(command);
        let Service { input, output, errors, life } =
            service.map_err(|error| format!("cannot start {program}: {error}"))?;
        self.state.lock().life = Some(life);

        let last_words = LastWords::default();
        let recording = tokio::spawn(last_words.clone().record(errors));
        let frames = lines::read(output, MAX_FRAME_BYTES).filter(self.clone().sieve());
        let defaults = InitializeParams {
            cwd: Some(basis.cwd.clone()),
            env: Some((*basis.env()).clone()),
            ..InitializeParams::default()
        };
        tokio::spawn(connection::serve_extension(
            self.daemon.clone(),
            self.clone(),
            defaults,
            frames,
            lines::write(input),
        ));
        let peer = self.peer.clone();
        let mut ending = Box::pin(async move {
            peer.input_ended().await;
            let _ = timeout(LAST_WORDS_PATIENCE, recording).await;
            match &*last_words.text() {
                "" => "it has ended".to_owned(),
                said => format!("it has ended, and said: {said}"),
            }
        });

        let launch = Launch {
            session_id: basis.id.clone(),
            cwd: basis.cwd.clone(),
            home: self.daemon.location.home.clone(),
            paths: self.programs.iter().map(|program| program.path.clone()).collect(),
            flags: self.flags.clone(),
            timeout_ms: self.limit.map_or(i32::MAX as u64, |limit| limit.as_millis() as u64),
            is_inspection: self.session.is_none(),
        };
        // Node and its packages take their time, however quick a hook has to be.
        let limit = self.limit.map(|limit| {
            if self.programs[0].is_native() { limit } else { limit.max(pi::START_PATIENCE) }
        });
        match self
            .within(limit, self.peer.call::<Registration>(ExtensionStart::NAME, &launch))
            .await
        {
            Some(Ok(registration)) => {
                self.register(registration, true).await.map_err(|error| error.message)?
            }
            Some(Err(error)) if error.is(ErrorKind::Closed) => return Err(ending.as_mut().await),
            Some(Err(error)) => return Err(format!("extension/start failed: {error}")),
            None => {
                return Err(format!(
                    "it did not answer extension/start within {:?} (extensionTimeoutMs)",
                    limit.unwrap_or_default()
                ));
            }
        }
        let watched = self.clone();
        tokio::spawn(async move { watched.give_up(&ending.await) });
        Ok(())
    }

    /// Lets through what could be a message.
    fn sieve(self: Arc<Self>) -> impl FnMut(&io::Result<Frame>) -> std::future::Ready<bool> {
        let (mut since, mut lately, mut has_told) = (Instant::now(), 0, false);
        move |frame| {
            let stray = match frame {
                Ok(Frame::Message(line)) => match line.trim_ascii() {
                    [] => String::new(),
                    [b'{' | b'[', ..] if memchr::memmem::find(line, b"\"jsonrpc\"").is_some() => {
                        return ready(true);
                    }
                    line => format!(
                        "printed a line that is no message; use standard error: {}",
                        clip(&self.presentable(&String::from_utf8_lossy(line)), 200)
                    ),
                },
                Ok(Frame::TooLarge(limit)) => {
                    format!("sent a message over {} MiB, which was skipped", limit >> 20)
                }
                Err(_) => return ready(true),
            };
            if since.elapsed() > Duration::from_secs(1) {
                (since, lately) = (Instant::now(), 0);
            }
            lately += 1;
            if lately > MAX_STRAY_LINES_A_SECOND {
                self.give_up(
                    "it was stopped for flooding its output with lines that are no messages",
                );
            } else if !stray.is_empty() && !std::mem::replace(&mut has_told, true) {
                self.fault(None, &stray);
            }
            ready(false)
        }
    }
}
