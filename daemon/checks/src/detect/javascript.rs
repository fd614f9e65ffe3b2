//! The checks of a folder with a `package.json`.

use std::path::Path;

use agentd_protocol::CheckKind::{self, Static, Tests};
use agentd_tools::package;

use super::{Check, Detector};
use crate::{languages::Language::JavaScript, scripts::Scripts};

pub(super) fn checks(detector: &Detector, project: &Path) -> Vec<Check> {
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
    let speaks_for_it = |folder: &&Path| {
        *folder == project
            || !is_package
            || detector.text(folder, "package.json").contains("\"workspaces\"")
            || detector.files.has(&folder.join("pnpm-workspace.yaml"))
    };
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
