//! Which test runner a project has, and the line that runs it once.

use std::path::Path;

use agentd_protocol::text::shell_quoted;
use serde::{Deserialize, Serialize};

use crate::package;

const PYTHON: [&str; 7] = [
    "pytest.ini",
    "pyproject.toml",
    "conftest.py",
    "setup.cfg",
    "setup.py",
    "tox.ini",
    "requirements.txt",
];

#[derive(Clone, Copy, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
pub(super) enum Runner {
    Cargo,
    Script,
    Pytest,
    Go,
}

/// For the nearest project from `start` up to the repository's root.
pub(super) fn detect(
    start: &Path,
    cwd: &Path,
    filter: Option<&str>,
) -> Result<(Runner, String), String> {
    if !start.is_dir() {
        return Err("path: must be a folder. Give a test file as filter".into());
    }
    let repository = start.ancestors().find(|folder| folder.join(".git").exists());
    let top = repository.unwrap_or(if start.starts_with(cwd) { cwd } else { start });
    let folders: Vec<_> = start.ancestors().take_while(|folder| folder.starts_with(top)).collect();
    let found =
        (0..folders.len()).find_map(|at| Some((line_in(&folders[at..], filter)?, folders[at])));
    match found {
        Some((found, folder)) if folder == cwd => Ok(found),
        Some(((runner, line), folder)) => Ok((runner, format!("cd {} && {line}", shell_quoted(&folder.to_string_lossy())))),
        None => Err("path: there is no Cargo.toml, go.mod, Python project or package.json with a test script \
                     there. Name a subproject, or use bash".into()),
    }
}

fn line_in(folders: &[&Path], filter: Option<&str>) -> Option<(Runner, String)> {
    let has = |name: &&str| folders[0].join(name).is_file();
    let with = |lead: &str| {
        filter.map(|filter| format!("{lead}{}", shell_quoted(filter))).unwrap_or_default()
    };
    let is_file = filter.is_some_and(|filter| {
        folders[0]
            .join(filter.split("::").next().unwrap_or(filter).trim_end_matches("..."))
            .exists()
    });
    if let Some(script) = package::script(folders[0], "test") {
        let inner =
            script.split_once(" run ").and_then(|(_, name)| package::script(folders[0], name));
        let script = inner.unwrap_or(script);
        let has_any = |names: &[&str]| names.iter().any(|name| script.contains(name));
        let by_name = match () {
            () if is_file => " ",
            () if has_any(&["mocha"]) => " --grep ",
            () if has_any(&["jest", "vitest", "bun test"]) => " -t ",
            () => " ",
        };
        // Most runners watch unless they take themselves to be in CI, and some are told to outright.
        let watches = |word: &&str| {
            word.starts_with("--watch") || *word == "-w" && has_any(&["mocha", "vitest"])
        };
        let once = script.split(' ').filter(|word| !watches(word)).collect::<Vec<_>>().join(" ");
        let once = once.replace("vitest watch", "vitest run").replace("vitest dev", "vitest run");
        let directly = "export CI=true PATH=\"$PWD/node_modules/.bin:$PATH\";";
        let line = match package::manager(folders) {
            // Node takes its options only ahead of the files.
            _ if has_any(&["node --test"]) && filter.is_some() && !is_file => {
                format!(
                    "{directly} {}",
                    once.replace("node --test", &(with("node --test-name-pattern ") + " --test"))
                )
            }
            _ if once != script => format!("{directly} {once}{}", with(by_name)),
            "npm" => format!("CI=true npm run test{}", with(&format!(" --{by_name}"))),
            manager => format!("CI=true {manager} run test{}", with(by_name)),
        };
        return Some((Runner::Script, line));
    }
    if has(&"Cargo.toml") {
        return Some((Runner::Cargo, format!("cargo test --no-fail-fast{}", with(" "))));
    }
    if has(&"go.mod") {
        let wanted = if is_file { with(" ") } else { with(" -run ") + " ./..." };
        return Some((Runner::Go, format!("go test -v{wanted}")));
    }
    let pytest = [".venv/bin/pytest", "venv/bin/pytest"].into_iter().find(has);
    let pytest =
        pytest.unwrap_or(if has(&"uv.lock") { "uv run pytest" } else { "python3 -m pytest" });
    let line = format!("{pytest} --tb=short{}", with(if is_file { " " } else { " -k " }));
    PYTHON.iter().any(has).then_some((Runner::Pytest, line))
}
