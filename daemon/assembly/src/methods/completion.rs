//! `files/complete`: the paths that a few typed characters may stand for. It reads names only.

use std::path::Path;

use agentd_protocol::{CompleteParams, Completions, Error, paths::expand_home};
use ignore::WalkBuilder;

use crate::caller::Caller;

const MAX_MATCHES: usize = 50;
/// In a larger tree, the folders that are typed narrow the search.
const MAX_VISITED: usize = 100_000;

pub async fn complete(caller: &Caller, params: CompleteParams) -> Result<Completions, Error> {
    let CompleteParams { scope, query, folders } = params;
    caller
        .in_scope(scope, move |scope| {
            Ok(Completions { paths: matches(scope.cwd(), &query, folders) })
        })
        .await
}

/// Within the project it looks at any depth. A path that leaves it is completed one folder at a time.
fn matches(cwd: &Path, query: &str, only_folders: bool) -> Vec<String> {
    let (typed, rest) = query.split_at(query.rfind('/').map_or(0, |slash| slash + 1));
    let folder = cwd.join(expand_home(typed));
    let is_outside = query.starts_with(['/', '~']) || query.starts_with("../");
    let (typed, rest, folder) =
        if folder.is_dir() || is_outside { (typed, rest, folder) } else { ("", query, cwd.into()) };
    let mut walk = WalkBuilder::new(&folder);
    walk.standard_filters(!is_outside)
        .hidden(false)
        .require_git(false)
        .filter_entry(|entry| entry.file_name() != ".git");
    walk.max_depth((is_outside || only_folders || rest.is_empty()).then_some(1));
    let wanted = rest.to_lowercase();
    let candidates = walk.build().flatten().skip(1).take(MAX_VISITED).filter_map(|entry| {
        let path = entry.path().strip_prefix(&folder).ok()?.to_str()?;
        let rank = rank(&path.to_lowercase(), &wanted)?;
        let is_folder = entry.file_type().is_some_and(|kind| kind.is_dir())
            || entry.path_is_symlink() && entry.path().is_dir();
        (is_folder || !only_folders).then(|| {
            (
                rank,
                path.starts_with('.'),
                entry.depth(),
                format!("{typed}{path}{}", if is_folder { "/" } else { "" }),
            )
        })
    });
    let mut found: Vec<_> = candidates.collect();
    found.sort_unstable();
    found.into_iter().take(MAX_MATCHES).map(|(.., path)| path).collect()
}

/// Lower is better.
fn rank(path: &str, wanted: &str) -> Option<usize> {
    let (name, mut letters) = (path.rsplit('/').next().unwrap_or(path), path.chars());
    let is_scattered = wanted.chars().all(|wanted| letters.any(|letter| letter == wanted));
    [name.starts_with(wanted), name.contains(wanted), path.contains(wanted), is_scattered]
        .iter()
        .position(|&fits| fits)
}
