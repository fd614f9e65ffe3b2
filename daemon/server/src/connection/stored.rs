//! The methods that only read a session, or copy it. They work on any session file, whoever has it
//! open, and leave it as it is.

use std::{path::Path, process::Command, sync::Arc};

use agentd_agent::Proposal;
use agentd_export::{Identity, Redactor};
use agentd_protocol::*;
use agentd_session::{Extent, Log};

use super::{Connection, Reply};
use crate::{
    Env,
    assemble::Basis,
    blocking,
    search::Search,
    session::{Options, PRIVATE_TYPES, handed_back, name_entry},
};

const DEFAULT_NODES: usize = 1000;
const MAX_NODES: usize = 10_000;
/// Leaves room for escaping within a client's limit on a message.
const MAX_EXPORT_BYTES: u64 = 128 << 20;

impl Connection {
    pub(super) async fn tree(self: Arc<Self>, params: TreeParams) -> Reply<Tree> {
        let TreeParams { selector, filter, search, limit, cursor } = params;
        let skip = cursor.map_or(Ok(0), |cursor| cursor.parse());
        let skip = skip
            .map_err(|_| Error::new(ErrorKind::InvalidParams, "`cursor` must be a `nextCursor`"))?;
        let limit = limit.unwrap_or(DEFAULT_NODES).clamp(1, MAX_NODES);
        let tree =
            move |_, log: Log, _| Ok(log.tree(filter, &search.unwrap_or_default(), skip, limit)?);
        self.search().read(selector.session, tree).await
    }

    pub(super) async fn context(self: Arc<Self>, selector: Selector) -> Reply<Messages> {
        self.search()
            .read(selector.session, |_, mut log, _| {
                Ok(Messages { messages: log.stored_context()? })
            })
            .await
    }

    pub(super) async fn stats(self: Arc<Self>, selector: Selector) -> Reply<Stats> {
        let stats = move |log: &mut Log, basis: Basis| {
            Ok(Stats { context_window: basis.context_window(), ..log.stats()? })
        };
        self.with_basis(selector, stats).await
    }

    pub(super) async fn export(self: Arc<Self>, params: ExportParams) -> Reply<Exported> {
        let ExportParams { selector, format, redact } = params;
        let asker = self.defaults.lock().env.clone().map(Arc::new);
        self.with_basis(selector, move |log, basis| {
            if log.path().metadata().is_ok_and(|file| file.len() > MAX_EXPORT_BYTES) {
                let limit = MAX_EXPORT_BYTES >> 20;
                let advice = "clone the branch you need, or copy the file";
                let problem = format!("an export has at most {limit} MiB; {advice}");
                return Err(Error::new(ErrorKind::Limit, problem));
            }
            let identity =
                redact.then(|| identity(&asker.clone().unwrap_or(basis.env()), &basis.cwd));
            agentd_export::export(
                log,
                format,
                Redactor::new(basis.secrets(asker.as_ref())?, identity),
            )
        })
        .await
    }

    pub(super) async fn fork(
        self: Arc<Self>,
        ForkParams { selector, entry, name }: ForkParams,
    ) -> Reply<Forked> {
        let (search, log, options, entry) = self
            .search()
            .read(selector.session, move |search, log, options| {
                log.find(&entry).map(|entry| (search, log, options, entry)).map_err(Into::into)
            })
            .await?;
        let not_a_prompt =
            "a fork starts at a user message; `session tree --filter user` lists them";
        let handed_back =
            handed_back(&entry).ok_or(Error::new(ErrorKind::InvalidParams, not_a_prompt))?;
        self.propose(
            &log.header().id,
            Proposal::Fork(&ForkHook { entry_id: Some(entry.id.clone()), is_clone: false }),
        )
        .await?;
        let session =
            blocking(move || search.copy(&log, entry.parent_id.as_deref(), name, options)).await?;
        Ok(Forked { session, handed_back })
    }

    pub(super) async fn clone_branch(
        self: Arc<Self>,
        CloneParams { selector, name }: CloneParams,
    ) -> Reply<Opened> {
        let (search, log, options) = self
            .search()
            .read(selector.session, |search, log, options| Ok((search, log, options)))
            .await?;
        self.propose(
            &log.header().id,
            Proposal::Fork(&ForkHook { entry_id: log.leaf().map(Into::into), is_clone: true }),
        )
        .await?;
        blocking(move || search.copy(&log, log.leaf(), name, options)).await
    }

    pub(super) async fn restore(self: Arc<Self>, selector: Selector) -> Reply<Opened> {
        let search = self.search();
        blocking(move || {
            let path = agentd_session::folder::untrash(&search.resolve(&selector.session, true)?)?;
            Ok(Log::peek(&path)?.describe())
        })
        .await
    }

    pub(super) async fn with_basis<T: Send + 'static>(
        &self,
        selector: Selector,
        work: impl FnOnce(&mut Log, Basis) -> Reply<T> + Send + 'static,
    ) -> Reply<T> {
        let asker = self.defaults.lock().env.clone().map(Arc::new);
        let read = |search: Search, mut log: Log, mut options: Options| {
            options.env = options.env.or(asker);
            let mut basis = Basis::new(search.daemon, &mut log, options)?;
            basis.live.extensions =
                basis.daemon.sessions.extensions_of(&basis.id).unwrap_or_default();
            work(&mut log, basis)
        };
        self.search().read(selector.session, read).await
    }
}

impl Search {
    /// The copy goes where new sessions of its folder go, and inherits the original's options.
    fn copy(
        &self,
        log: &Log,
        end: Option<&str>,
        name: Option<String>,
        options: Options,
    ) -> Reply<Opened> {
        let name = name.as_deref().map(name_entry).transpose()?;
        let cwd = log.header().cwd.clone();
        let folder = self.from(&cwd).roots()?.folder_for(&cwd);
        let mut copy = log.copy(Extent::UpTo(end), &PRIVATE_TYPES, cwd, Some(&folder))?;
        copy.append(Vec::from_iter(name))?;
        self.daemon.sessions.park(&copy.header().id, copy.path().into(), options);
        Ok(copy.describe())
    }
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
