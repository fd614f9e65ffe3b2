//! The methods that only read a session, or move its file. They work on any session file, whoever has
//! it open.

use std::{path::Path, process::Command};

use agentd_config::Env;
use agentd_export::{Identity, Redactor};
use agentd_platform::blocking;
use agentd_protocol::*;
use agentd_session::{Log, folder::untrash};

use crate::{agent::models, caller::Caller, scope::SessionScope};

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
    caller
        .with_log_and_scope(selector.session, move |log, scope| {
            if log.path().metadata().is_ok_and(|file| file.len() > MAX_EXPORT_BYTES) {
                let limit = MAX_EXPORT_BYTES >> 20;
                let advice = "clone the branch you need, or copy the file";
                let problem = format!("an export has at most {limit} MiB; {advice}");
                return Err(Error::new(ErrorKind::Limit, problem));
            }
            let env = scope.unconfined(asker.clone().unwrap_or(scope.env()));
            let identity = redact.then(|| identity(&env, scope.cwd()));
            agentd_export::export(
                log,
                format,
                Redactor::new(scope.secrets(asker.as_ref())?, identity),
            )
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
