//! Calls to another machine, whose link may drop before the reply: which are sent again, and how.

use agentd_protocol::{method::*, peer::Peer, *};
use futures_util::FutureExt;
use serde::de::DeserializeOwned;
use serde_json::Value;

use crate::{link::Link, remote::LinkState};

/// The methods that do no more when they are called twice.
const REPEATABLE: &[&str] = &[
    Initialize::NAME,
    Discover::NAME,
    DaemonStatus::NAME,
    DaemonWatch::NAME,
    SessionOpen::NAME,
    SessionConfigure::NAME,
    SessionAttach::NAME,
    SessionList::NAME,
    SessionEntries::NAME,
    SessionTree::NAME,
    SessionPreview::NAME,
    SessionAttempts::NAME,
    SessionChanges::NAME,
    SessionDiff::NAME,
    SessionReplaced::NAME,
    SessionLog::NAME,
    SessionContext::NAME,
    SessionStats::NAME,
    SessionExport::NAME,
    PromptWait::NAME,
    QueueList::NAME,
    ReviewShow::NAME,
    InboxList::NAME,
    InboxWatch::NAME,
    WorktreesList::NAME,
    ModelsList::NAME,
    AuthList::NAME,
    UsageReport::NAME,
    ConfigShow::NAME,
    ContextShow::NAME,
    CommandsList::NAME,
    FilesComplete::NAME,
    MemorySearch::NAME,
    JobList::NAME,
    JobShow::NAME,
    JobReport::NAME,
    JobActivity::NAME,
    ToolsRegister::NAME,
    // The daemon takes a dialog's answer once.
    DialogAnswer::NAME,
];

impl Link {
    pub async fn call_far<R: DeserializeOwned + Send + 'static>(
        &self,
        method: &str,
        mut params: Value,
    ) -> Result<R, Error> {
        if method == SessionPrompt::NAME
            && let Some(prompt) = params.as_object_mut()
        {
            prompt.entry("promptId").or_insert(uuid::Uuid::new_v4().to_string().into());
            // The session may be unloaded before the link is back.
            prompt.insert("keepOutcome".into(), true.into());
        }
        let is_repeatable = is_repeatable(method, &params);
        loop {
            let peer = self.live_peer().await?;
            match peer.call(method, &params).await {
                Err(error) if error.is(ErrorKind::Closed) && has_ended(&peer) => {}
                reply => return reply,
            }
            if !is_repeatable {
                self.live_peer().await?;
                let problem = format!(
                    "the link dropped before `{method}` was answered, so it may have been carried \
                     out; look before you try again"
                );
                return Err(Error::new(ErrorKind::Closed, problem));
            }
        }
    }

    /// The connection that is open, or else the one that is to follow it.
    pub async fn live_peer(&self) -> Result<Peer, Error> {
        let mut standing = self.standing.subscribe();
        while !self.closed.is_cancelled() {
            let peer = self.peer();
            if !has_ended(&peer) {
                return Ok(peer);
            }
            self.closed.run_until_cancelled(standing.changed()).await;
        }
        let problem = match &*standing.borrow() {
            LinkState::Lost(problem) | LinkState::DaemonGone(problem) => problem.clone(),
            LinkState::Up | LinkState::Down(_) => "the connection is closed".into(),
        };
        Err(Error::new(ErrorKind::Closed, problem))
    }
}

pub(crate) fn has_ended(peer: &Peer) -> bool {
    peer.input_ended().now_or_never().is_some()
}

fn is_repeatable(method: &str, params: &Value) -> bool {
    // A plain session leaves nothing behind until its first prompt.
    if method == SessionCreate::NAME {
        return ["worktree", "fork", "name", "id", "path"].iter().all(|key| params[key].is_null());
    }
    // The daemon takes a prompt's id once, but keeps none for a command.
    if method == SessionPrompt::NAME {
        return params["text"].as_str().and_then(text::command_in).is_none();
    }
    REPEATABLE.contains(&method)
}
