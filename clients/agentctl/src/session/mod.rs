//! `agentctl session`: each subcommand is one protocol method, and the way its result is shown.

mod changes;
pub mod cli;
mod compact;
mod export;
mod listing;
mod moves;
pub mod review;

use agentd_cli::far_side;
use agentd_client::Client;
use agentd_protocol::{method::*, *};
use anyhow::{Context, Result};
use serde::Serialize;

use self::cli::{Chosen, DiffArguments, SessionArguments, SessionCommand};
use crate::{
    Exit, Target, link,
    terminal::{self, note, print},
};

pub use self::listing::{age, draw, here, latest, nodes};

/// A connection, and how to show results.
struct Command<'a> {
    client: &'a Client,
    json: bool,
}

pub async fn session(
    target: &Target,
    SessionArguments { command, json }: SessionArguments,
) -> Result<Exit> {
    target.with(async |client| Command { client, json }.carry_out(command).await).await
}

pub async fn diff(
    target: &Target,
    DiffArguments { on, last_run, json }: DiffArguments,
) -> Result<()> {
    target.with(async |client| Command { client, json }.changes(on.session, last_run).await).await
}

/// On a connection that goes on. The command must be one that only reads.
pub async fn carry_out(client: &Client, command: SessionCommand) -> Result<Exit> {
    Command { client, json: false }.carry_out(command).await
}

pub async fn share(
    client: &Client,
    session: String,
    confirm: impl AsyncFnOnce(&str) -> Result<bool>,
) -> Result<Exit> {
    Command { client, json: false }.share(session, confirm).await
}

/// Waits for a call on the session, which Ctrl-C aborts.
async fn until_interrupted<T>(
    client: &Client,
    session: &SessionParams,
    call: impl Future<Output = Result<T, Error>>,
) -> Result<T> {
    link::leave_at_unheard_interrupt(client)?;
    let abort = async {
        tokio::signal::ctrl_c().await?;
        let params = AbortParams { session_id: session.session_id.clone(), only: None };
        for prompt in client.call::<SessionAbort>(&params).await?.prompts {
            note(&format!("not sent: {}", prompt.text));
        }
        std::future::pending().await
    };
    tokio::select! {
        result = call => Ok(result?),
        failed = abort => failed,
    }
}

/// What the daemon is to look for: `.` is ours to resolve.
pub async fn named(client: &Client, session: String) -> Result<String> {
    let none = "this folder has no session; `agentctl session list --all` shows the others";
    if session == "." { latest(client).await?.context(none) } else { Ok(session) }
}

impl Command<'_> {
    async fn carry_out(&mut self, command: SessionCommand) -> Result<Exit> {
        use SessionCommand::*;
        match command {
            List(arguments) => self.list(arguments).await,
            Tree { on, filter, search } => self.tree(on.session, filter, search).await,
            Goto { session, entry, files, force, summarize, instructions } => {
                let params = |session_id| GotoParams {
                    session_id,
                    entry,
                    files,
                    force,
                    summarize,
                    instructions,
                    as_of: None,
                };
                self.travel::<SessionGoto>(session, params).await
            }
            Undo { on, force } => {
                self.travel::<SessionUndo>(on.session, |session_id| UndoParams {
                    as_of: None,
                    session_id,
                    force,
                })
                .await
            }
            Redo { on, force } => {
                self.travel::<SessionRedo>(on.session, |session_id| UndoParams {
                    as_of: None,
                    session_id,
                    force,
                })
                .await
            }
            Revert { session, entry, force } => self.revert(session, entry, force).await,
            Bisect { on, check } => self.bisect(on.session, check).await,
            Replaced(on) => self.replaced(on.session).await,
            Recover { session, entry, paths, force } => {
                self.recover(session, entry, paths, force).await
            }
            Diff { session, from, to } => self.diff(session, from, to).await,
            Label { session, entry, label } => {
                let params = |session_id| LabelParams {
                    session_id,
                    entry,
                    label: label.unwrap_or_default(),
                };
                self.change::<SessionLabel>(session, params).await.map(drop)
            }
            Rename { session, name } => {
                let params =
                    |session_id| RenameParams { session_id, name: name.unwrap_or_default() };
                self.change::<SessionRename>(session, params).await.map(drop)
            }
            Fork { session, entry, name } => self.fork(session, entry, name).await,
            Clone { on, name } => {
                let copy = self
                    .read::<SessionClone>(on.session, |selector| CloneParams {
                        selector,
                        name,
                        auto_name: false,
                    })
                    .await?;
                self.show(&copy, |copy| print(&copy.session_id))
            }
            Delete { session } => {
                let deleted = self.read::<SessionDelete>(session, |selector| selector).await?;
                self.show(&deleted, |gone| {
                    print(&format!(
                        "deleted; to undo: {} session restore {}",
                        far_side::agentctl(),
                        gone.session_id
                    ))
                })
            }
            Restore { session } => {
                let restored = self.read::<SessionRestore>(session, |selector| selector).await?;
                self.show(&restored, |back| print(&back.session_id))
            }
            Stats(on) => self.stats(on).await,
            Context(on) => {
                let context = self.read::<SessionContext>(on.session, |selector| selector).await?;
                print(&terminal::pretty_json(&context.messages))
            }
            Compact(arguments) => self.compact(arguments).await,
            Shell { session, command, hidden } => {
                return self.shell(session, command, hidden).await;
            }
            Export { session, out, format, redact, force } => {
                self.export(session, &out, format, redact, force).await
            }
            Share { on, yes } => {
                return self
                    .share(on.session, async |question| Ok(yes || export::ask(question)?))
                    .await;
            }
        }
        .map(|()| Exit::Done)
    }

    /// Calls a method that does not load the session.
    async fn read<M: Method>(
        &self,
        session: String,
        params: impl FnOnce(Selector) -> M::Params,
    ) -> Result<M::Result> {
        let selector = Selector { session: named(self.client, session).await? };
        Ok(self.client.call::<M>(&params(selector)).await?)
    }

    /// Calls a method that does. Ctrl-C aborts it, and afterwards the session may be unloaded.
    async fn change<M: Method>(
        &self,
        session: String,
        params: impl FnOnce(String) -> M::Params,
    ) -> Result<M::Result> {
        let client = self.client;
        let open = OpenParams {
            session: named(client, session).await?,
            keep_env: true,
            options: Default::default(),
        };
        let session =
            SessionParams { session_id: client.call::<SessionOpen>(&open).await?.session_id };
        let params = params(session.session_id.clone());
        let result = until_interrupted(client, &session, client.call::<M>(&params)).await;
        let _ = client.detach(&session.session_id).await;
        result
    }

    fn show<T: Serialize>(
        &self,
        result: &T,
        for_people: impl FnOnce(&T) -> Result<()>,
    ) -> Result<()> {
        if self.json { print(&terminal::json(result)) } else { for_people(result) }
    }

    async fn stats(&self, on: Chosen) -> Result<()> {
        let stats = self.read::<SessionStats>(on.session, |selector| selector).await?;
        self.show(&stats, |stats| {
            print(&terminal::visible(&agentd_protocol::phrases::stats(stats)))
        })
    }

    async fn shell(&self, session: String, command: String, hidden: bool) -> Result<Exit> {
        let ran = self
            .change::<SessionShell>(session, |session_id| ShellParams {
                session_id,
                command,
                hidden,
                ..Default::default()
            })
            .await?;
        self.show(&ran, |ran| terminal::content(&ran.execution.output))?;
        Ok(match ran.execution.exit_code {
            Some(0) => Exit::Done,
            Some(_) => Exit::Failed,
            None => Exit::Interrupted,
        })
    }
}
