//! What waits for [`Client::next`](crate::Client::next).

use agentd_protocol::*;
use tokio::sync::oneshot;

/// In the order sent.
#[non_exhaustive]
pub enum Incoming {
    Event(SessionEvent),
    /// Only if no callback serves dialogs. After a reconnection, those still open come again.
    Dialog(Dialog, Responder),
    Rejected(Rejection),
    Status(SessionState),
    Job(Box<JobState>),
    Inbox(Box<InboxChange>),
    /// The end of a prompt that [`Client::wait`](crate::Client::wait) was given. It follows the
    /// `run_end` of the prompt's run. The error `not_found` says that the daemon no longer knows it.
    PromptEnded(WaitParams, Result<Box<RunEnd>, Error>),
    /// The connection dropped and events were missed. This is the session now.
    Restarted(Box<Snapshot>),
    /// The connection dropped, and the session with this id could not be resumed.
    Lost(String, Error),
}

/// Answers one dialog. Dropping it leaves the dialog to the other frontends.
pub struct Responder(pub(crate) oneshot::Sender<Answer>);

impl Responder {
    pub fn answer(self, answer: Answer) {
        let _ = self.0.send(answer);
    }
}
