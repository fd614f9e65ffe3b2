//! The channel into a session's task. Commands run there one at a time, in the order sent.

use agentd_protocol::{Error, ErrorKind};
use tokio::sync::{mpsc, oneshot};

use super::Session;

type Command = Box<dyn FnOnce(&mut Session) + Send>;

/// It needs no bound of its own: a connection waits for each command before it reads the next, and
/// a run's events are bounded by the size of a reply.
pub type Commands = mpsc::UnboundedReceiver<Command>;

/// A session stays loaded for as long as anyone but the registry holds one.
#[derive(Clone)]
pub struct Handle(mpsc::UnboundedSender<Command>);

#[derive(Clone)]
pub struct WeakHandle(mpsc::WeakUnboundedSender<Command>);

impl Handle {
    pub(super) fn new() -> (Self, Commands) {
        let (sender, commands) = mpsc::unbounded_channel();
        (Self(sender), commands)
    }

    pub fn send(&self, command: impl FnOnce(&mut Session) + Send + 'static) {
        let _ = self.0.send(Box::new(command));
    }

    pub async fn call<T: Send + 'static>(
        &self,
        command: impl FnOnce(&mut Session) -> Result<T, Error> + Send + 'static,
    ) -> Result<T, Error> {
        let (reply, replied) = oneshot::channel();
        self.send(move |session| drop(reply.send(command(session))));
        replied.await.map_err(|_| match self.0.is_closed() {
            true => Error::new(
                ErrorKind::Closed,
                "the session was deleted, or the daemon is shutting down",
            ),
            false => Error::new(ErrorKind::Internal, "the session hit a bug; see the daemon's log"),
        })?
    }

    pub fn is_shared(&self) -> bool {
        self.0.strong_count() > 1
    }

    pub fn downgrade(&self) -> WeakHandle {
        WeakHandle(self.0.downgrade())
    }
}

impl WeakHandle {
    pub fn upgrade(&self) -> Option<Handle> {
        self.0.upgrade().map(Handle)
    }
}
