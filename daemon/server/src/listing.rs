//! `session/list`: a page of the stored sessions. Reads only the files on that page.

use agentd_protocol::{Error, ErrorKind, ListParams, Listed, Listing};
use agentd_session::{Header, Log, folder::Stored};

use crate::Daemon;

const DEFAULT_PAGE: usize = 100;
const MAX_PAGE: usize = 1000;
const PREVIEW_CHARS: usize = 200;

pub fn list(
    daemon: &Daemon,
    ListParams { cwd, limit, cursor }: ListParams,
) -> Result<Listing, Error> {
    let cwd = cwd.map(|cwd| cwd.canonicalize().unwrap_or(cwd));
    let after = cursor.as_deref().map(parse_cursor).transpose()?;
    let mut files = (daemon.roots().files(cwd.as_deref()).into_iter())
        .filter(|file| {
            after.is_none_or(|(modified, path)| (file.modified, &*file.path) < (modified, path))
        })
        .filter(|file| {
            Header::of_file(&file.path)
                .is_ok_and(|header| cwd.as_ref().is_none_or(|cwd| header.cwd == *cwd))
        });
    let page: Vec<_> =
        files.by_ref().take(limit.unwrap_or(DEFAULT_PAGE).clamp(1, MAX_PAGE)).collect();
    let last = page.last().filter(|_| files.next().is_some());
    let next_cursor = last.map(|file| format!("{}:{}", file.modified, file.path.display()));
    let sessions = page.into_iter().filter_map(|file| describe(daemon, file)).collect();
    Ok(Listing { sessions, next_cursor })
}

fn describe(daemon: &Daemon, Stored { modified, path }: Stored) -> Option<Listed> {
    let log = Log::peek(&path).ok().filter(|_| path.to_str().is_some())?;
    let Header { id, cwd, .. } = log.header().clone();
    Some(Listed {
        status: daemon.feed.status(&id),
        session_id: id,
        cwd,
        path,
        name: log.name().map(Into::into),
        preview: log.first_prompt().ok()?.chars().take(PREVIEW_CHARS).collect(),
        modified: (modified / 1_000_000) as u64,
    })
}

fn parse_cursor(cursor: &str) -> Result<(u128, &std::path::Path), Error> {
    let parsed =
        cursor.split_once(':').and_then(|(time, path)| Some((time.parse().ok()?, path.as_ref())));
    parsed.ok_or_else(|| Error::new(ErrorKind::InvalidParams, "`cursor` must be a `nextCursor`"))
}
