//! Works out a project's check from the files in it.

use std::{
    fs,
    path::{Path, PathBuf},
};

use serde_json::Value;

/// In this order, the first that `package.json` has.
const SCRIPTS: [&str; 4] = ["typecheck", "type-check", "lint", "test"];
const LOCK_FILES: [(&str, &str); 5] = [
    ("pnpm-lock.yaml", "pnpm"),
    ("yarn.lock", "yarn"),
    ("bun.lock", "bun"),
    ("bun.lockb", "bun"),
    ("package-lock.json", "npm"),
];
const PYTHON: [&str; 5] =
    ["pyproject.toml", "ruff.toml", ".ruff.toml", "setup.py", "requirements.txt"];
const MAX_MANIFEST_BYTES: u64 = 4 << 20;

/// The command and its folder, for the nearest folder from `cwd` up to `project` that has one.
pub(super) fn detect(cwd: &Path, project: &Path) -> Option<(String, PathBuf)> {
    let folders: Vec<_> =
        cwd.ancestors().take_while(|folder| folder.starts_with(project)).collect();
    (0..folders.len()).find_map(|at| Some((check_in(&folders[at..])?, folders[at].into())))
}

/// For the first of the folders. A workspace keeps its lock file in one of those above.
fn check_in(folders: &[&Path]) -> Option<String> {
    let has = |name: &&str| folders[0].join(name).is_file();
    let ruff = [".venv/bin/ruff", "venv/bin/ruff"].into_iter().find(has).unwrap_or("ruff");
    let others = [
        (&["Cargo.toml"][..], "cargo check".into()),
        (&["go.mod"], "go vet ./...".into()),
        (&PYTHON, format!("{ruff} check .")),
    ];
    script(folders).or_else(|| {
        others.into_iter().find(|(markers, _)| markers.iter().any(has)).map(|(_, command)| command)
    })
}

fn script(folders: &[&Path]) -> Option<String> {
    let scripts = manifest(folders[0])?["scripts"].take();
    // `npm init` writes a test script that only fails.
    let is_real = |name: &&str| {
        scripts[name]
            .as_str()
            .is_some_and(|line| !line.trim().is_empty() && !line.contains("no test specified"))
    };
    let script = SCRIPTS.into_iter().find(is_real)?;
    let manager = folders.iter().find_map(|folder| {
        let declared = manifest(folder)
            .and_then(|manifest| Some(manifest["packageManager"].as_str()?.to_owned()));
        let named = LOCK_FILES.iter().find(|(_, manager)| {
            declared.as_ref().is_some_and(|declared| declared.starts_with(manager))
        });
        named.or_else(|| LOCK_FILES.iter().find(|(file, _)| folder.join(file).is_file()))
    });
    // Test runners watch for changes unless they take themselves to be in CI.
    Some(format!(
        "{}{} run {script}",
        if script == "test" { "CI=true " } else { "" },
        manager.map_or("npm", |(_, manager)| manager)
    ))
}

fn manifest(folder: &Path) -> Option<Value> {
    let path = folder.join("package.json");
    path.metadata().ok().filter(|file| file.is_file() && file.len() <= MAX_MANIFEST_BYTES)?;
    serde_json::from_str(fs::read_to_string(path).ok()?.trim_start_matches('\u{feff}'))
        .ok()
        .filter(Value::is_object)
}
