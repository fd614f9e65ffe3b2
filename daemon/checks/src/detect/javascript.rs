//! The checks of a folder with a `package.json`.

use std::path::{Path, PathBuf};

use agentd_protocol::CheckKind::{self, Static, Tests};
use agentd_tools::package;
use serde_json::Value;

use super::{Check, Detector, holds_sources};
use crate::{languages::Language::JavaScript, scripts::Scripts};

/// How far below a workspace's root its packages are looked for, and in how many folders.
const MAX_DEPTH: usize = 3;
const MAX_FOLDERS: usize = 2000;

/// A change to one package of a workspace can break those that depend on it.
pub(super) fn checks(detector: &Detector, project: &Path) -> Vec<Check> {
    let mut checks = own_checks(detector, project);
    if !checks.is_empty() {
        for dependent in dependents(detector, project) {
            checks.extend(own_checks(detector, &dependent));
        }
    }
    checks
}

fn is_workspace(detector: &Detector, folder: &Path) -> bool {
    detector.text(folder, "package.json").contains("\"workspaces\"")
        || detector.files.has(&folder.join("pnpm-workspace.yaml"))
}

/// Directly or through others.
fn dependents(detector: &Detector, project: &Path) -> Vec<PathBuf> {
    let Some(root) = detector.upwards(project).skip(1).find(|it| is_workspace(detector, it)) else {
        return Vec::new();
    };
    let mut folders = vec![root.to_owned()];
    let mut level = 0..1;
    for _ in 0..MAX_DEPTH {
        let entries = folders[level.clone()]
            .iter()
            .flat_map(|it| it.read_dir().into_iter().flatten().flatten());
        let below =
            entries.filter(|it| it.file_type().is_ok_and(|kind| kind.is_dir())).map(|it| it.path());
        let below: Vec<_> =
            below.filter(|it| holds_sources(it)).take(MAX_FOLDERS - folders.len()).collect();
        folders.extend(below);
        level = level.end..folders.len();
    }
    let manifest =
        |folder: &Path| serde_json::from_str::<Value>(&detector.text(folder, "package.json")).ok();
    let mut others: Vec<_> =
        folders.into_iter().filter_map(|it| Some((manifest(&it)?, it))).collect();
    let mut pending = Vec::from_iter(manifest(project));
    let mut found = Vec::new();
    while let Some(used) = pending.pop() {
        let Some(name) = used["name"].as_str() else { continue };
        let uses = |(other, _): &mut (Value, PathBuf)| {
            ["dependencies", "devDependencies", "peerDependencies"]
                .iter()
                .any(|it| other[it].get(name).is_some())
        };
        for (manifest, folder) in others.extract_if(.., uses) {
            pending.push(manifest);
            found.push(folder);
        }
    }
    found
}

fn own_checks(detector: &Detector, project: &Path) -> Vec<Check> {
    let types = script(detector, Static, project, &["typecheck", "type-check"]);
    let checks = [
        types.or_else(|| compiler(detector, project)),
        script(detector, Static, project, &["lint"]),
        script(detector, Tests, project, &["test"]),
    ];
    checks.into_iter().flatten().collect()
}

/// The package's script of one of these names, or else that of the workspace that it belongs to.
fn script(detector: &Detector, kind: CheckKind, project: &Path, names: &[&str]) -> Option<Check> {
    // A manifest with no name only says how the files of its folder are loaded.
    let is_package = detector.text(project, "package.json").contains("\"name\"");
    let speaks_for_it =
        |folder: &&Path| *folder == project || !is_package || is_workspace(detector, folder);
    detector.upwards(project).filter(speaks_for_it).find_map(|folder| {
        let scripts = Scripts::of(detector.files.text(&folder.join("package.json")));
        let name = names.iter().find(|name| scripts.has(name))?;
        let manager = package::manager(&Vec::from_iter(detector.upwards(folder)));
        // Test runners watch for changes unless they take themselves to be in CI.
        let variable = if kind == Tests { "CI=true " } else { "" };
        let line = format!("{variable}{manager} run {name}");
        Some(Check { is_script: true, ..Check::new(JavaScript, kind, folder, line) })
    })
}

/// Most test runners strip types without checking them.
fn compiler(detector: &Detector, project: &Path) -> Option<Check> {
    let settings = detector.files.text(&project.join("tsconfig.json"))?;
    // Such a file has no sources of its own, and would pass whatever they hold.
    if settings.contains("\"references\"") {
        return None;
    }
    let compiler = detector.installed(project, &["node_modules/.bin/tsc"])?;
    Some(Check::new(JavaScript, Static, project, format!("{compiler} --noEmit")))
}
