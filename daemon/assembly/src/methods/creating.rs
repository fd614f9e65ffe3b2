//! New sessions: empty ones, forks and clones.

use std::path::PathBuf;

use agentd_agent::Queue;
use agentd_harness::{
    gate::Grants,
    ledger::{MoveRecord, Record as _, RestoreRecord},
};
use agentd_platform::blocking;
use agentd_protocol::*;
use agentd_runtime::{OUTCOME_TYPE, Options, Proposal, name_entry};
use agentd_session::{Extent, Header, Log};
use agentd_worktrees::Owner;

use super::{
    configure,
    for_frontends::propose,
    listing,
    moves::handed_back,
    naming,
    worktrees::{self, NewWorktree},
};
use crate::{caller::Caller, folders::SessionFolders, session::Session};

const MAX_ID_BYTES: usize = 128;
/// How much of the original's title the name of a copy has.
const MAX_TITLE_CHARS: usize = 60;
/// The `custom` entries that are about one very session, and stay out of its copies.
pub(super) const PRIVATE_TYPES: [&str; 5] =
    [Queue::CUSTOM_TYPE, Grants::ENTRY_TYPE, MoveRecord::TYPE, RestoreRecord::TYPE, OUTCOME_TYPE];

pub async fn create(caller: &Caller, mut params: CreateParams) -> Result<Opened, Error> {
    let CreateParams { fork, id, path, parent_session, .. } = &params;
    if fork.is_some() && (id.is_some() || path.is_some() || parent_session.is_some()) {
        return Err(invalid("a fork takes no `id`, `path` or `parentSession`".into()));
    }
    worktrees::revive(caller, &caller.folders.absolute(&params.cwd)?).await?;
    params.cwd = caller.folders.folder(&params.cwd)?;
    let Some(mut new) = NewWorktree::of(caller, &params).await? else {
        return start(caller, params).await;
    };
    params.cwd.clone_from(&new.cwd);
    if let Some(WorktreeChoice::Named(name)) = &params.worktree {
        params.options.name.get_or_insert(name.clone());
    }
    let opened = match start(caller, params).await {
        Ok(opened) => opened,
        Err(error) => {
            new.discard().await;
            return Err(error);
        }
    };
    if let Some(file) = opened.path.clone() {
        new.worktree.set_owner(Owner { session_id: opened.session_id.clone(), file }).await?;
    }
    Ok(opened)
}

/// `cwd` is a real path.
async fn start(caller: &Caller, params: CreateParams) -> Result<Opened, Error> {
    let CreateParams { cwd, fork, id, path, parent_session, no_session, options, .. } = params;
    let path = path.map(|path| caller.folders.absolute(&path)).transpose()?;
    let (source, inherited) = match fork {
        Some(source) => caller.read(source).await.map(|(log, options)| (Some(log), options))?,
        None => (None, Options::default()),
    };
    let folders = caller.folders.seen_from(&cwd);
    let sessions = caller.services.sessions.clone();
    let loaded = blocking(move || {
        let folder = if no_session { None } else { Some(folders.folder_for(&cwd)?) };
        if let Some(source) = source {
            let copy = source.copy(
                Extent::EveryBranch,
                &PRIVATE_TYPES,
                Header::new(cwd),
                folder.as_deref(),
            )?;
            return sessions.start(copy, inherited);
        }
        let mut header = Header::new(cwd);
        header.parent_session = parent_session;
        if let Some(id) = id {
            header.id = unused_id(&folders, id)?;
        }
        let log = match path {
            Some(path) if !no_session => Log::begin_at(unused_path(path)?, header)?,
            _ => Log::begin(folder.as_deref(), header)?,
        };
        sessions.start(log, inherited)
    });
    let session = Session::new(&caller.services, loaded.await?);
    configure::on_opening(&session, caller, options, false).await
}

pub async fn open(caller: &Caller, params: OpenParams) -> Result<Opened, Error> {
    let OpenParams { session, keep_env, options } = params;
    configure::on_opening(&caller.open(&session).await?, caller, options, keep_env).await
}

pub async fn fork(
    caller: &Caller,
    ForkParams { selector, entry, mut name, auto_name }: ForkParams,
) -> Result<Forked, Error> {
    let (log, options) = caller.read(selector.session).await?;
    let searched = log.clone();
    let entry = blocking(move || Ok(searched.find(&entry)?)).await?;
    let Some(handed_back) = handed_back(&entry) else {
        return Err(invalid(
            "a fork starts at a user message; `session tree --filter user` lists them".into(),
        ));
    };
    if auto_name && name.is_none() {
        name = Some(unused_name(caller, &log, "fork").await?);
    }
    let about = ForkHook { entry_id: Some(entry.id), is_clone: false };
    let session = copy(caller, (log, options), about, entry.parent_id, name).await?;
    Ok(Forked { session, handed_back })
}

pub async fn clone(
    caller: &Caller,
    CloneParams { selector, mut name, auto_name }: CloneParams,
) -> Result<Opened, Error> {
    let (log, options) = caller.read(selector.session).await?;
    if auto_name && name.is_none() {
        name = Some(unused_name(caller, &log, "copy").await?);
    }
    let leaf = log.leaf().map(String::from);
    copy(caller, (log, options), ForkHook { entry_id: leaf.clone(), is_clone: true }, leaf, name)
        .await
}

/// The copy goes where new sessions of its folder go, and inherits the original's options.
async fn copy(
    caller: &Caller,
    (log, options): (Log, Options),
    about: ForkHook,
    end: Option<String>,
    name: Option<String>,
) -> Result<Opened, Error> {
    let mut named = Vec::new();
    if let Some(name) = name {
        let scope =
            caller.with_scope_of(log.clone(), options.clone(), |_, scope| Ok(scope)).await?;
        named.push(name_entry(&naming::masked(scope, name).await?)?);
    }
    propose(caller, &log.header().id, Proposal::Fork(&about)).await?;
    let cwd = log.header().cwd.clone();
    let folders = caller.folders.seen_from(&cwd);
    let sessions = caller.services.sessions.clone();
    blocking(move || {
        let folder = folders.folder_for(&cwd)?;
        let mut copy = log.copy(
            Extent::UpTo(end.as_deref()),
            &PRIVATE_TYPES,
            Header::new(cwd),
            Some(&folder),
        )?;
        copy.append(named)?;
        sessions.park(&copy.header().id, copy.path().into(), options);
        Ok(copy.describe())
    })
    .await
}

/// The original's title with "(fork)", or with the next number that is free, as in "(fork 2)".
async fn unused_name(caller: &Caller, original: &Log, kind: &str) -> Result<String, Error> {
    let cwd = Some(original.header().cwd.clone());
    let params = ListParams { cwd, named: true, limit: Some(usize::MAX), ..ListParams::default() };
    let others = listing::list(caller, params).await?.sessions;
    let log = original.clone();
    let title = blocking(move || {
        Ok(log.name().map_or_else(|| log.first_prompt(), |name| Ok(name.into()))?)
    })
    .await?;
    let title = match title.rsplit_once(" (") {
        Some((title, mark)) if mark.starts_with("fork") || mark.starts_with("copy") => title,
        _ => &title,
    };
    let title: String = title.chars().take(MAX_TITLE_CHARS).collect();
    let title = title.split_whitespace().collect::<Vec<_>>().join(" ");
    let mut name = format!("{title} ({kind})");
    let mut number = 1;
    while others.iter().any(|other| other.name.as_ref() == Some(&name)) {
        number += 1;
        name = format!("{title} ({kind} {number})");
    }
    Ok(name)
}

/// An id that a frontend has chosen becomes part of a file's name.
fn unused_id(folders: &SessionFolders, id: String) -> Result<String, Error> {
    let is_fit = |byte: u8| byte.is_ascii_alphanumeric() || b"_-.".contains(&byte);
    if !(1..=MAX_ID_BYTES).contains(&id.len()) || !id.bytes().all(is_fit) || id.starts_with('.') {
        return Err(invalid(format!(
            "an id has up to {MAX_ID_BYTES} letters, digits, `_`, `-` and `.`, and no dot first"
        )));
    }
    if folders.roots()?.by_id(&id).is_ok() {
        return Err(invalid(format!("there is a session {id} already; open it")));
    }
    Ok(id)
}

fn unused_path(path: PathBuf) -> Result<PathBuf, Error> {
    if path.symlink_metadata().is_ok() {
        return Err(invalid(format!("{} exists; open it, or choose another path", path.display())));
    }
    Ok(path)
}

fn invalid(problem: String) -> Error {
    Error::new(ErrorKind::InvalidParams, problem)
}
