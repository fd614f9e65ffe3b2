//! Works out a project's check from the files in it.

use std::{
    collections::BTreeMap,
    path::{Path, PathBuf},
};

use agentd_protocol::text::shell_quoted;
use agentd_tools::package;
use parking_lot::Mutex;

/// In this order, the first that `package.json` has.
const SCRIPTS: [&str; 4] = ["typecheck", "type-check", "lint", "test"];
const CARGO: &str = "cargo check";
const PYTHON: [&str; 5] =
    ["pyproject.toml", "ruff.toml", ".ruff.toml", "setup.py", "requirements.txt"];

/// It keeps each check that it has found, so a run cannot trade a failing one for another.
#[derive(Default)]
pub struct Detector {
    pub(super) cwd: PathBuf,
    pub(super) project: PathBuf,
    found: Mutex<BTreeMap<PathBuf, Check>>,
}

#[derive(Clone)]
struct Check {
    command: String,
    /// What that runs in turn.
    script: Option<String>,
}

impl Detector {
    pub fn new(cwd: PathBuf, project: PathBuf) -> Self {
        Self { cwd, project, ..Self::default() }
    }

    /// One line with the nearest check of each folder. If none has any, that of the session's folder.
    pub(super) fn command(&self, changed: &[PathBuf]) -> Option<String> {
        let mut checks: BTreeMap<_, _> =
            changed.iter().filter_map(|folder| self.nearest(folder)).collect();
        if checks.is_empty()
            && let Some((folder, command)) = self.nearest(&self.cwd)
        {
            checks.insert(folder, command);
        }
        let lines: Vec<_> =
            checks.iter().map(|(folder, command)| self.in_folder(command, folder)).collect();
        match &lines[..] {
            [] | [_] => lines.into_iter().next(),
            _ => Some(format!("({})", lines.join(") && ("))),
        }
    }

    pub(super) fn in_folder(&self, command: &str, folder: &Path) -> String {
        let shared = self.cwd.iter().zip(folder).take_while(|(one, other)| one == other).count();
        let way: PathBuf = self
            .cwd
            .iter()
            .skip(shared)
            .map(|_| "..".as_ref())
            .chain(folder.iter().skip(shared))
            .collect();
        match way.to_string_lossy() {
            way if way.is_empty() => command.into(),
            way => format!("cd {} || exit; {command}", shell_quoted(&format!("./{way}"))),
        }
    }

    /// The program that a check could not find, if the check itself names it. One that the
    /// project's code names may be the model's own slip.
    pub(super) fn missing_program(&self, output: &str) -> Option<String> {
        let lines = output.strip_suffix("[Exit status 127]")?.lines();
        let mut missing = lines.filter_map(|line| {
            line.strip_suffix("not found")?
                .trim_end_matches("command ")
                .strip_suffix(": ")?
                .rsplit(' ')
                .next()
        });
        let found = self.found.lock();
        let named = found
            .values()
            .flat_map(|check| check.script.iter().chain([&check.command]))
            .flat_map(|line| line.split(' '));
        missing.find(|&program| named.clone().any(|word| word == program)).map(Into::into)
    }

    fn nearest(&self, folder: &Path) -> Option<(PathBuf, String)> {
        let folders: Vec<_> =
            folder.ancestors().take_while(|folder| folder.starts_with(&self.project)).collect();
        let mut found = self.found.lock();
        let (at, check) = (0..folders.len()).find_map(|at| {
            Some((at, found.get(folders[at]).cloned().or_else(|| check_in(&folders[at..]))?))
        })?;
        // A change to one crate can break the others.
        let is_workspace = |folder: &&&Path| {
            agentd_protocol::text::read_text(&folder.join("Cargo.toml"), 1 << 20)
                .is_ok_and(|(text, _)| text.contains("[workspace"))
        };
        let root =
            if check.command == CARGO { folders[at..].iter().find(is_workspace) } else { None };
        found.insert(folders[at].into(), check.clone());
        Some((root.unwrap_or(&folders[at]).into(), check.command))
    }
}

/// For the first of the folders. A workspace keeps its lock file in one of those above.
fn check_in(folders: &[&Path]) -> Option<Check> {
    let has = |name: &&str| folders[0].join(name).is_file();
    let ruff = [".venv/bin/ruff", "venv/bin/ruff"].into_iter().find(has).unwrap_or("ruff");
    let others = [
        (&["Cargo.toml"][..], CARGO.into()),
        (&["go.mod"], "go vet ./...".into()),
        (&PYTHON, format!("{ruff} check .")),
    ];
    let other = || others.into_iter().find(|(markers, _)| markers.iter().any(has));
    script(folders).or_else(|| other().map(|(_, command)| Check { command, script: None }))
}

fn script(folders: &[&Path]) -> Option<Check> {
    let (name, script) =
        SCRIPTS.into_iter().find_map(|name| Some((name, package::script(folders[0], name)?)))?;
    // Test runners watch for changes unless they take themselves to be in CI.
    let command = format!(
        "{}{} run {name}",
        if name == "test" { "CI=true " } else { "" },
        package::manager(folders)
    );
    Some(Check { command, script: Some(script) })
}
