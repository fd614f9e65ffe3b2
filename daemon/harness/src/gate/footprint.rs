//! The files that a command line names as its targets, as real paths.

use std::path::{Path, PathBuf};

use agentd_agent::Reach;
use agentd_platform::resolve;
use agentd_shell::Step;
use agentd_workspace::Target;

use crate::permissions::places::{self, MAX_MATCHES, Places};

#[derive(Default)]
pub struct Footprint {
    pub targets: Vec<Target>,
    /// Whether the line changes nothing else.
    pub is_complete: bool,
}

impl Footprint {
    pub(super) fn of(steps: &[Step]) -> Self {
        // A glob is followed only so far.
        let is_bounded = |named: &agentd_shell::Target| {
            !named.is_glob
                || !named.path.iter().any(|name| name == "**")
                    && places::matches(&named.path).len() < MAX_MATCHES
        };
        let is_complete = steps
            .iter()
            .all(|step| step.changes_only_targets && step.targets.iter().all(is_bounded));
        Self { targets: targets_by_step(steps).concat(), is_complete }
    }

    /// What the line reads counts too, as far as it names it.
    pub(super) fn reach(steps: &[Step]) -> Reach {
        // A push counts as writing its folder, and yet touches none of the files there.
        if let [push] = steps
            && push.text().starts_with("git push")
            && let Some(folder) = &push.cwd
        {
            return Reach { files: vec![folder.join(".git")], is_complete: true, is_held: false };
        }
        let Self { targets, is_complete } = Self::of(steps);
        let touches = steps.iter().flat_map(|step| &step.touches).filter_map(|it| it.path.as_ref());
        let named = touches
            .filter(|path| !Places::is_device(path))
            .take(MAX_MATCHES)
            .map(|path| resolve(path));
        let files = targets.into_iter().map(|target| target.path).chain(named).collect();
        Reach { files, is_complete, is_held: false }
    }
}

pub(super) fn targets_by_step(steps: &[Step]) -> Vec<Vec<Target>> {
    let waits = steps
        .iter()
        .any(|step| step.words.first().is_some_and(|name| name.known() == Some("wait")));
    let mut by_step = Vec::<Vec<Target>>::new();
    // From the last step on, as what is moved is lost if a later step destroys it there.
    for step in steps.iter().rev() {
        let (moved, others): (Vec<_>, Vec<_>) =
            step.targets.iter().partition(|named| named.is_moved);
        let mut targets: Vec<_> = others.into_iter().flat_map(real).collect();
        let mut destroyed_later = by_step.iter().flatten().filter(|later| later.is_destroyed);
        let is_lost = !moved.is_empty()
            && destroyed_later.any(|later| targets.iter().any(|there| later.covers(&there.path)));
        let moved = moved.into_iter().flat_map(real);
        targets.extend(moved.map(|source| Target { is_destroyed: is_lost, ..source }));
        for target in &mut targets {
            target.outlives_call &= !waits;
        }
        by_step.push(targets);
    }
    by_step.reverse();
    by_step
}

fn real(named: &agentd_shell::Target) -> Vec<Target> {
    let mut paths =
        if named.is_glob { places::matches(&named.path) } else { vec![named.path.clone()] };
    if let Some(folder) = &named.lands_in {
        paths = paths.iter().filter_map(|source| Some(folder.join(source.file_name()?))).collect();
    }
    let mut targets = Vec::new();
    for path in paths {
        if Places::is_device(&path) || named.spares_git && path.ends_with(".git") {
            continue;
        }
        let itself = Target {
            path: without_following(&path),
            is_deep: named.is_deep,
            is_destroyed: named.is_destroyed,
            outlives_call: named.outlives_line,
            is_source: named.is_source,
        };
        let led_to = resolve(&path);
        if named.follows_links && led_to != itself.path {
            targets.push(Target { path: led_to, is_deep: false, ..itself });
        }
        targets.push(itself);
    }
    targets
}

/// The real path of the name itself, should it be a link. A final slash does follow it.
pub(super) fn without_following(path: &Path) -> PathBuf {
    match path.parent().zip(path.file_name()) {
        Some((folder, name)) if !path.as_os_str().as_encoded_bytes().ends_with(b"/") => {
            resolve(folder).join(name)
        }
        _ => resolve(path),
    }
}
