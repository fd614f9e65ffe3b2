//! The way into a session's task. Commands run there one at a time, in the order sent.

use std::{
    any::Any,
    sync::{Arc, Weak},
};

use agentd_platform::blocking;
use agentd_protocol::{task::Erased, *};
use tokio::sync::{
    Mutex,
    mpsc::{self, error::TrySendError},
    oneshot,
};

use crate::{factory::AgentFactory, frontends::Frontends, hook::SessionHook, session::Session};

/// Past this many commands, a sender waits for its turn.
const MAX_WAITING_COMMANDS: usize = 256;
/// A program that never stops writing to the file must not keep us from it.
const MAX_RELOADS: usize = 3;

pub(crate) type Command = Box<dyn FnOnce(&mut Session) + Send>;
/// A command that is waited for. With one type for all, the code that waits is compiled only once.
type Step = Box<dyn FnOnce(&mut Session) -> Result<Erased, Error> + Send>;

/// A session stays loaded for as long as anyone but its task and the registry holds one.
#[derive(Clone)]
pub struct Handle(pub(crate) Arc<Shared>);

#[derive(Clone)]
pub struct WeakHandle(Weak<Shared>);

pub(crate) struct Shared {
    commands: mpsc::Sender<Command>,
    pub frontends: Arc<Frontends>,
    pub factory: Arc<dyn AgentFactory>,
    resources: Arc<dyn Any + Send + Sync>,
    /// Held from when a prompt is offered until it is stored or refused.
    pub intake: Mutex<()>,
    /// Held while the file is read again.
    reloading: Mutex<()>,
}

thread_safe!(Shared: commands, frontends, factory, resources, intake, reloading);

impl WeakHandle {
    pub fn upgrade(&self) -> Option<Handle> {
        self.0.upgrade().map(Handle)
    }

    pub fn get(&self) -> Result<Handle, Error> {
        self.upgrade().ok_or_else(gone)
    }
}

impl Handle {
    pub fn downgrade(&self) -> WeakHandle {
        WeakHandle(Arc::downgrade(&self.0))
    }

    /// What features keep for the session, if `R` is the type that its registry has for that.
    pub fn resources<R: Any + Send + Sync>(&self) -> Option<Arc<R>> {
        self.0.resources.clone().downcast().ok()
    }

    pub(crate) fn new(
        frontends: Arc<Frontends>,
        resources: Arc<dyn Any + Send + Sync>,
        factory: impl FnOnce(WeakHandle) -> Arc<dyn AgentFactory>,
    ) -> (Self, mpsc::Receiver<Command>) {
        let (commands, received) = mpsc::channel(MAX_WAITING_COMMANDS);
        let shared = Arc::new_cyclic(|me| Shared {
            commands,
            frontends,
            factory: factory(WeakHandle(me.clone())),
            resources,
            intake: Mutex::default(),
            reloading: Mutex::default(),
        });
        (Self(shared), received)
    }

    pub(crate) fn hooks(&self) -> Vec<Arc<dyn SessionHook>> {
        self.0.factory.hooks()
    }

    /// Whether anyone holds a handle beside the task and the registry.
    pub(crate) fn is_held(&self) -> bool {
        Arc::strong_count(&self.0) > 2
    }

    /// For callers that cannot wait. Each sends at most one for something that is itself bounded: a
    /// dialog, an attachment or a background command.
    pub(crate) fn send(&self, command: impl FnOnce(&mut Session) + Send + 'static) {
        if let Err(TrySendError::Full(command)) = self.0.commands.try_send(Box::new(command)) {
            let commands = self.0.commands.clone();
            task::spawn(async move { commands.send(command).await.is_ok() });
        }
    }

    pub(crate) async fn call<T: Send + 'static>(
        &self,
        step: impl FnOnce(&mut Session) -> Result<T, Error> + Send + 'static,
    ) -> Result<T, Error> {
        self.take_step(erased(step)).await.map(Erased::restore)
    }

    async fn take_step(&self, step: Step) -> Result<Erased, Error> {
        let (reply, replied) = oneshot::channel();
        let command = move |session: &mut Session| drop(reply.send(step(session)));
        self.0.commands.send(Box::new(command)).await.map_err(|_| gone())?;
        match replied.await {
            Ok(outcome) => outcome,
            Err(_) if self.0.commands.is_closed() => Err(gone()),
            Err(_) => {
                Err(Error::new(ErrorKind::Internal, "the session hit a bug; see the daemon's log"))
            }
        }
    }

    /// As [`Self::call`], once the log has what other programs have written, and its context is built.
    pub(crate) async fn write<T: Send + 'static>(
        &self,
        step: impl FnOnce(&mut Session) -> Result<T, Error> + Send + 'static,
    ) -> Result<T, Error> {
        self.when_current(erased(step), true).await.map(Erased::restore)
    }

    /// The same for a step that can do with the log as it is, should the file be gone.
    pub(crate) async fn call_refreshed<T: Send + 'static>(
        &self,
        step: impl FnOnce(&mut Session) -> Result<T, Error> + Send + 'static,
    ) -> Result<T, Error> {
        self.when_current(erased(step), false).await.map(Erased::restore)
    }

    async fn when_current(&self, mut step: Step, needs_file: bool) -> Result<Erased, Error> {
        for _ in 0..MAX_RELOADS {
            let attempt = self.call(|session| {
                Ok(if session.file.log.is_current() { Ok(step(session)) } else { Err(step) })
            });
            step = match attempt.await? {
                Ok(outcome) => return outcome,
                Err(not_taken) => not_taken,
            };
            // In a task of its own, so that a caller who gives up leaves no reader behind the lock.
            let reloaded = task::spawn(self.clone().reload()).await.unwrap_or_else(|_| Err(gone()));
            match reloaded {
                Ok(()) => {}
                Err(error) if needs_file => return Err(error),
                Err(_) => break,
            }
        }
        self.take_step(step).await
    }

    /// Reads the file on a blocking thread, while the session's task goes on.
    async fn reload(self) -> Result<(), Error> {
        let _only_one = self.0.reloading.lock().await;
        let (mut log, stays) =
            self.call(|session| Ok((session.file.log.clone(), session.runs.is_working()))).await?;
        let leaf = log.leaf().map(String::from);
        let (log, has_changed) = blocking(move || {
            let has_changed = log.refresh(stays)?;
            log.context()?;
            Ok((log, has_changed))
        })
        .await?;
        self.call(move |session| {
            // If we have appended meanwhile, the next attempt reads again.
            if session.file.log.leaf() == leaf.as_deref() {
                session.file.log = log;
                if has_changed {
                    session.file.announce_outside_change(stays);
                }
            }
            Ok(())
        })
        .await
    }
}

fn erased<T: Send + 'static>(
    step: impl FnOnce(&mut Session) -> Result<T, Error> + Send + 'static,
) -> Step {
    Box::new(|session| step(session).map(Erased::new))
}

fn gone() -> Error {
    Error::new(ErrorKind::Closed, "the session was deleted, or the daemon is shutting down")
}
