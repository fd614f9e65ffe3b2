//! Whether a session has made what is at a path, so that deleting it takes nothing from anyone.

use std::{
    cell::LazyCell,
    collections::BTreeMap,
    fs::Metadata,
    ops::RangeInclusive,
    path::{Path, PathBuf},
    sync::Arc,
    time::SystemTime,
};

use agentd_agent::Log;
use agentd_platform::Creations;
use agentd_protocol::{Message, disk::CLOCK_STEP};
use agentd_workspace::{Change, Content, Ledger, net};

use super::History;

const MAX_FILES: usize = 20_000;
/// How far back a session's commands are looked for.
const MAX_ENTRIES: usize = 2_000;
const CLOCK_STEP_MS: u64 = CLOCK_STEP.as_millis() as u64;

/// The ledger decides for the files that it follows. Any other, as in an ignored or a temporary folder,
/// has to be among the `creations`, and to have been made and last changed while one of the session's commands ran.
pub fn is_own_work(
    log: &Log,
    ledger: &Arc<Ledger>,
    creations: &Creations,
    since: SystemTime,
    paths: &[PathBuf],
) -> bool {
    let changes = || Some(History::load(log, ledger.clone()).ok()?.in_effect().ok()?.changes);
    if !ledger.is_kept() {
        return false;
    }
    let Some(files) = all_below(paths) else { return false };
    let Some(changes) = changes() else { return false };
    let changes: BTreeMap<_, _> = net(changes);
    let commands = LazyCell::new(|| times_of_commands(log));
    let is_from_a_command = |found: &Metadata| {
        let times = [found.created(), found.modified()].map(|time| time.ok().map(milliseconds));
        // An archive's files keep their old times of change.
        let [Some(born), Some(changed)] = times else { return false };
        let is_during = |time| commands.iter().any(|span| span.contains(&time));
        is_during(born) && (changed < born || is_during(changed))
    };
    let project = ledger.project();
    let mut unrecorded = Vec::new();
    for (path, found) in files {
        // A file that was moved there is older.
        if found
            .created()
            .is_ok_and(|born| milliseconds(born) + CLOCK_STEP_MS < milliseconds(since))
        {
            return false;
        }
        match changes.get(&project.name_of(&path)) {
            Some(chain) if is_as_made(ledger, &path, chain) => {}
            None if creations.include(&path) && is_from_a_command(&found) => {
                if !found.is_dir() {
                    unrecorded.push(path);
                }
            }
            _ => return false,
        }
    }
    project.unignored(unrecorded.into_iter()).is_empty()
}

fn is_as_made(ledger: &Ledger, path: &Path, chain: &[Change]) -> bool {
    let [Change { before: None, after: Some(made), is_unproven: false, origin, .. }] = chain else {
        return false;
    };
    let was_moved =
        origin.as_ref().is_some_and(|from| !ledger.project().root.join(from.path()).exists());
    let is_unchanged =
        || ledger.present(path).is_ok_and(|now| now.is_some_and(|it| it.content == made.content));
    !was_moved && (made.content == Content::Folder || is_unchanged())
}

/// `None` if all are missing, or if there are too many.
fn all_below(paths: &[PathBuf]) -> Option<Vec<(PathBuf, Metadata)>> {
    let mut pending: Vec<_> =
        paths.iter().filter(|it| it.symlink_metadata().is_ok()).cloned().collect();
    let mut files = Vec::new();
    while let Some(path) = pending.pop() {
        let found = path.symlink_metadata().ok()?;
        if found.is_dir() {
            pending.extend(path.read_dir().ok()?.flatten().map(|entry| entry.path()));
        }
        files.push((path, found));
        if files.len() + pending.len() > MAX_FILES {
            return None;
        }
    }
    (!files.is_empty()).then_some(files)
}

fn times_of_commands(log: &Log) -> Vec<RangeInclusive<u64>> {
    let entries = log.ancestry(log.leaf()).take(MAX_ENTRIES).flatten();
    let spans = entries.filter_map(|entry| match entry.message()? {
        Message::ToolResult(result) if matches!(&*result.tool_name, "bash" | "run_tests") => Some(
            result.timestamp.saturating_sub(result.duration_ms? + CLOCK_STEP_MS)..=result.timestamp,
        ),
        _ => None,
    });
    spans.collect()
}

fn milliseconds(time: SystemTime) -> u64 {
    time.duration_since(SystemTime::UNIX_EPOCH).map_or(0, |since| since.as_millis() as u64)
}
