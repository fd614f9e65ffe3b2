//! `session/list`: a page of the stored sessions. It reads no further than that page.
//!
//! Subagents are left out, so that none is ever taken for a folder's latest session.

use agentd_platform::blocking;
use agentd_protocol::{Error, ErrorKind, ListParams, Listed, Listing};

use agentd_session::{
    Header, Log,
    folder::{Roots, Stored},
};

use crate::{Services, caller::Caller, folders::SessionFolders};

const DEFAULT_PAGE: usize = 100;
const MAX_PAGE: usize = 1000;
const PREVIEW_CHARS: usize = 200;

pub async fn list(caller: &Caller, params: ListParams) -> Result<Listing, Error> {
    let folders = caller.folders.clone();
    let services = caller.services.clone();
    blocking(move || page(&folders, &services, params)).await
}

fn page(
    folders: &SessionFolders,
    services: &Services,
    params: ListParams,
) -> Result<Listing, Error> {
    let ListParams { cwd, same_worktree, named, search, trash, limit, cursor } = params;
    let cwd = cwd
        .map(|cwd| folders.absolute(&cwd))
        .transpose()?
        .map(|cwd| cwd.canonicalize().unwrap_or(cwd));
    let worktrees = services.homes.worktrees();
    let only = cwd.clone().filter(|cwd| same_worktree && worktrees.around(cwd).is_some());
    let cwd = cwd.map(|cwd| worktrees.in_origin(&cwd));
    let roots =
        cwd.as_ref().map_or_else(|| folders.roots(), |cwd| folders.seen_from(cwd).roots())?;
    let roots = Roots { trash, ..roots };
    let (scan, start) = match cursor.as_deref().map(parse_cursor).transpose()? {
        None => (services.latest_scan.renew(roots, cwd.clone()), 0),
        Some(last) => {
            let scan = services.latest_scan.reuse(roots, cwd.clone());
            let start = scan.files.partition_point(|file| (file.modified, &*file.path) >= last);
            (scan, start)
        }
    };
    let is_wanted = |header: Header| {
        (header.subagent_of.is_none() || trash)
            && cwd.as_ref().is_none_or(|cwd| worktrees.in_origin(&header.cwd) == *cwd)
            && only.as_ref().is_none_or(|only| header.cwd == *only)
    };
    let mut files =
        scan.files[start..].iter().filter(|file| Header::of_file(&file.path).is_ok_and(is_wanted));

    let described = files.by_ref().filter_map(|file| Some((describe(services, file)?, file)));
    let search = search.unwrap_or_default().to_lowercase();
    let page = described
        .filter(|(listed, _)| (!named || listed.name.is_some()) && has_words(listed, &search));
    let (sessions, page): (Vec<_>, Vec<_>) =
        page.take(limit.unwrap_or(DEFAULT_PAGE).clamp(1, MAX_PAGE)).unzip();
    let last = if files.next().is_some() { page.last() } else { None };
    Ok(Listing {
        sessions,
        next_cursor: last.map(|file| format!("{}:{}", file.modified, file.path.display())),
    })
}

fn describe(services: &Services, Stored { modified, path }: &Stored) -> Option<Listed> {
    // JSON cannot carry a path that is not UTF-8.
    path.to_str()?;
    let log = Log::peek(path).ok()?;
    let Header { id, cwd, .. } = log.header().clone();
    Some(Listed {
        status: services.sessions.feed.status(&id),
        outcome: services.inbox.outcome(&id),
        worktree: services.homes.worktrees().around(&cwd).map(|worktree| worktree.name().into()),
        project: services.homes.worktrees().in_origin(&cwd),
        session_id: id,
        cwd,
        path: path.clone(),
        name: log.name().map(Into::into),
        preview: log.first_prompt().ok()?.chars().take(PREVIEW_CHARS).collect(),
        modified: (modified / 1_000_000) as u64,
    })
}

/// `words` are in lower case.
fn has_words(Listed { name, preview, project, worktree, .. }: &Listed, words: &str) -> bool {
    let [name, worktree] = [name, worktree].map(|part| part.as_deref().unwrap_or_default());
    let text = format!("{name} {preview} {} {worktree}", project.display()).to_lowercase();
    words.split_whitespace().all(|word| text.contains(word))
}

fn parse_cursor(cursor: &str) -> Result<(u128, &std::path::Path), Error> {
    let parsed =
        cursor.split_once(':').and_then(|(time, path)| Some((time.parse().ok()?, path.as_ref())));
    parsed.ok_or_else(|| Error::new(ErrorKind::InvalidParams, "`cursor` must be a `nextCursor`"))
}
