//! The methods that only read a session, or move its file. They work on any session file, whoever has
//! it open.

use std::{path::Path, process::Command};

use agentd_config::Env;
use agentd_export::{Identity, Redactor};
use agentd_platform::blocking;
use agentd_protocol::*;
use agentd_session::{
    Log,
    folder::{Roots, untrash},
};

use crate::{agent::models, caller::Caller, folders::SessionFolders, scope::SessionScope};

const DEFAULT_NODES: usize = 1000;
const MAX_NODES: usize = 10_000;
/// Leaves room for escaping within a client's limit on a message.
const MAX_EXPORT_BYTES: u64 = 128 << 20;

pub async fn tree(caller: &Caller, params: TreeParams) -> Result<Tree, Error> {
    let TreeParams { selector, filter, search, limit, cursor } = params;
    let skip = cursor.map_or(Ok(0), |cursor| cursor.parse());
    let skip =
        skip.map_err(|_| Error::new(ErrorKind::InvalidParams, "`cursor` must be a `nextCursor`"))?;
    let limit = limit.unwrap_or(DEFAULT_NODES).clamp(1, MAX_NODES);
    let tree =
        move |log: &mut Log| Ok(log.tree(filter, &search.unwrap_or_default(), skip, limit)?);
    caller.with_log(selector.session, tree).await
}

pub async fn page(
    caller: &Caller,
    LogParams { selector, from }: LogParams,
) -> Result<LogPage, Error> {
    caller.with_log(selector.session, move |log| Ok(log.page(from)?)).await
}

pub async fn context(caller: &Caller, selector: Selector) -> Result<Messages, Error> {
    caller.with_log(selector.session, |log| Ok(Messages { messages: log.stored_context()? })).await
}

pub async fn stats(caller: &Caller, selector: Selector) -> Result<Stats, Error> {
    caller.with_log_and_scope(selector.session, |log, scope| stats_of(log, &scope)).await
}

pub async fn export(caller: &Caller, params: ExportParams) -> Result<Exported, Error> {
    let ExportParams { selector, format, redact } = params;
    let asker = caller.env.clone();
    let folders = caller.folders.clone();
    caller
        .with_log_and_scope(selector.session, move |log, scope| {
            let mut bytes = 0;
            count_toward_export(log, &mut bytes)?;
            let env = scope.unconfined(asker.clone().unwrap_or(scope.env()));
            let identity = redact.then(|| identity(&env, scope.cwd()));
            let redactor = Redactor::new(scope.secrets(asker.as_ref())?, identity);
            agentd_export::export(log, format, redactor, &mut |id| {
                let Some(subagent) = subagent(id, log, &folders)? else { return Ok(None) };
                count_toward_export(&subagent, &mut bytes)?;
                Ok(Some(subagent))
            })
        })
        .await
}

pub async fn delete(caller: &Caller, selector: Selector) -> Result<Opened, Error> {
    let session = caller.open(&selector.session).await?;
    let deleted = caller.services.sessions.delete(&session.handle).await?;
    let inbox = caller.services.inbox.clone();
    blocking(move || {
        inbox.forget(&deleted.session_id);
        Ok(deleted)
    })
    .await
}

pub async fn restore(caller: &Caller, selector: Selector) -> Result<Opened, Error> {
    let folders = caller.folders.clone();
    blocking(move || {
        Ok(Log::peek(&untrash(&folders.resolve(&selector.session, true)?)?)?.describe())
    })
    .await
}

pub(crate) fn stats_of(log: &mut Log, scope: &SessionScope) -> Result<Stats, Error> {
    Ok(Stats { context_window: models::context_window(scope), ..log.stats()? })
}

/// Adds a session's file to the `bytes` of an export, unless that makes them too many.
fn count_toward_export(log: &Log, bytes: &mut u64) -> Result<(), Error> {
    *bytes += log.path().metadata().map_or(0, |file| file.len());
    if *bytes > MAX_EXPORT_BYTES {
        let limit = MAX_EXPORT_BYTES >> 20;
        let advice = "clone the branch you need, or copy the file";
        let problem = format!("an export has at most {limit} MiB; {advice}");
        return Err(Error::new(ErrorKind::Limit, problem));
    }
    Ok(())
}

/// A subagent's file is beside its parent's, unless `parent` is a copy in another folder. A session
/// that is no subagent is never returned, whatever a tool's result claims.
fn subagent(id: &str, parent: &Log, folders: &SessionFolders) -> Result<Option<Log>, Error> {
    let flat = parent.path().parent().map(Into::into);
    let beside = Roots { flat, by_project: Vec::new(), trash: false };
    let everywhere = folders.roots()?;
    let Ok(path) = beside.by_id(id).or_else(|_| everywhere.by_id(id)) else { return Ok(None) };
    let Ok(log) = Log::peek(&path) else { return Ok(None) };
    Ok(log.header().subagent_of.is_some().then_some(log))
}

fn identity(env: &Env, cwd: &Path) -> Identity {
    let home = env.get("HOME").cloned();
    let login = home
        .as_deref()
        .and_then(|home| home.trim_end_matches('/').rsplit('/').next())
        .map(String::from);
    let from_git = ["user.name", "user.email"].into_iter().filter_map(|key| {
        let mut git = Command::new("git");
        git.env_clear().envs(env.iter()).current_dir(if cwd.is_dir() { cwd } else { "/".as_ref() });
        Some(
            String::from_utf8(git.args(["config", "--get", key]).output().ok()?.stdout)
                .ok()?
                .trim()
                .to_owned(),
        )
    });
    let names = ["USER", "LOGNAME"].into_iter().filter_map(|name| env.get(name).cloned());
    Identity { names: names.chain(login).chain(from_git).collect(), home }
}
