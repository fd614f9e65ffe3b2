//! Which test runner a project has, and the line that runs it once.

use std::path::Path;

use agentd_protocol::text::shell_quoted;
use serde::{Deserialize, Serialize};

use super::files;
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

/// The tests that are asked for.
#[derive(Clone, Copy)]
struct Wanted<'a> {
    file: Option<&'a Path>,
    filter: Option<&'a str>,
}

/// For the nearest project from `path` up to the repository's root. For a file, that is the nearest
/// of its language.
pub(super) fn detect(
    path: &Path,
    cwd: &Path,
    filter: Option<&str>,
) -> Result<(Runner, String), String> {
    let file = Some(path).filter(|path| path.is_file());
    let start = file.and_then(Path::parent).unwrap_or(path);
    if !start.is_dir() {
        return Err("path: there is no such file or folder. Give a test's name as filter".into());
    }
    let runners = match file.and_then(Path::extension).and_then(|extension| extension.to_str()) {
        Some("rs") => &[Runner::Cargo][..],
        Some("go") => &[Runner::Go],
        Some("py") => &[Runner::Pytest],
        _ if file.is_some() => &[Runner::Script],
        _ => &[Runner::Script, Runner::Cargo, Runner::Go, Runner::Pytest],
    };
    let repository = start.ancestors().find(|folder| folder.join(".git").exists());
    let top = repository.unwrap_or(if start.starts_with(cwd) { cwd } else { start });
    let folders: Vec<_> = start.ancestors().take_while(|folder| folder.starts_with(top)).collect();
    let found = (0..folders.len()).find_map(|at| {
        Some((*runners.iter().find(|runner| runner.is_in(folders[at]))?, &folders[at..]))
    });
    let (runner, folders) = match found {
        Some(found) => found,
        // A file of Python tests needs no project around it.
        None if matches!(runners, [Runner::Pytest]) => {
            (Runner::Pytest, &folders[folders.len() - 1..])
        }
        None => {
            return Err(
                "path: there is no Cargo.toml, go.mod, Python project or package.json with \
                        a test script for that. Name a subproject, or use bash"
                    .into(),
            );
        }
    };
    let project = folders[0];
    let wanted = Wanted { file, filter };
    let line = match runner {
        Runner::Script => script_line(folders, wanted),
        Runner::Cargo => cargo_line(project, wanted)?,
        Runner::Go => go_line(project, wanted)?,
        Runner::Pytest => pytest_line(project, wanted),
    };
    if project == cwd {
        return Ok((runner, line));
    }
    Ok((runner, format!("cd {} && {line}", shell_quoted(&project.to_string_lossy()))))
}

impl Runner {
    fn is_in(self, folder: &Path) -> bool {
        let has = |name: &str| folder.join(name).is_file();
        match self {
            Self::Script => package::script(folder, "test").is_some(),
            Self::Cargo => has("Cargo.toml"),
            Self::Go => has("go.mod"),
            Self::Pytest => PYTHON.into_iter().any(has),
        }
    }
}

impl Wanted<'_> {
    /// A filter may name files too, which each runner takes as they are.
    fn filters_by_path(self, project: &Path) -> bool {
        let path = self.filter.and_then(|filter| filter.split("::").next());
        self.file.is_none()
            && path.is_some_and(|path| project.join(path.trim_end_matches("...")).exists())
    }
}

fn script_line(folders: &[&Path], wanted: Wanted) -> String {
    let project = folders[0];
    let script = package::script(project, "test").unwrap_or_default();
    let inner = script.split_once(" run ").and_then(|(_, name)| package::script(project, name));
    let script = inner.unwrap_or(script);
    let has_any = |names: &[&str]| names.iter().any(|name| script.contains(name));
    // Most runners watch unless they take themselves to be in CI, and some are told to outright.
    let watches =
        |word: &&str| word.starts_with("--watch") || *word == "-w" && has_any(&["mocha", "vitest"]);
    let once = script.split(' ').filter(|word| !watches(word)).collect::<Vec<_>>().join(" ");
    let mut once = once.replace("vitest watch", "vitest run").replace("vitest dev", "vitest run");
    let mut more = String::new();
    if let Some(file) = wanted.file {
        once = files::without_own(&once, project);
        // Jest would take the path for a pattern.
        more = word(if has_any(&["jest"]) { " --runTestsByPath " } else { " " }, file.to_str());
        // Vitest takes it for a part of any path, so that `a.test.js` would run `data.test.js` too.
        if has_any(&["vitest"]) {
            let longer = format!("**/?*{}", file.strip_prefix(project).unwrap_or(file).display());
            more += &word(" --exclude ", Some(&longer));
        }
    }
    if wanted.filters_by_path(project) {
        more += &word(" ", wanted.filter);
    } else if has_any(&["node --test"]) && wanted.filter.is_some() {
        // Node takes its options only ahead of the files.
        let options = word("node --test-name-pattern ", wanted.filter);
        once = once.replace("node --test", &format!("{options} --test"));
    } else if has_any(&["mocha"]) {
        more += &word(" --grep ", wanted.filter);
    } else if has_any(&["jest", "vitest", "bun test"]) {
        more += &word(" -t ", wanted.filter);
    } else {
        more += &word(" ", wanted.filter);
    }
    if once != script {
        return format!("export CI=true PATH=\"$PWD/node_modules/.bin:$PATH\"; {once}{more}");
    }
    match package::manager(folders) {
        "npm" if !more.is_empty() => format!("CI=true npm run test --{more}"),
        manager => format!("CI=true {manager} run test{more}"),
    }
}

fn cargo_line(project: &Path, Wanted { file, filter }: Wanted) -> Result<String, String> {
    let line = "cargo test --no-fail-fast";
    let Some(file) = file else { return Ok(format!("{line}{}", word(" ", filter))) };
    let (target, module) = files::of_cargo(project, file.strip_prefix(project).unwrap_or(file))
        .ok_or(
            "path: that file is not in src, tests, examples or benches. Give a filter instead",
        )?;
    // Given two names, cargo would run the tests that have either.
    Ok(format!("{line} {target}{}", word(" ", filter.or(module.as_deref()))))
}

fn go_line(project: &Path, wanted: Wanted) -> Result<String, String> {
    let Wanted { file, filter } = wanted;
    let Some(file) = file else {
        if wanted.filters_by_path(project) {
            return Ok(format!("go test -v{}", word(" ", filter)));
        }
        return Ok(format!("go test -v{} ./...", word(" -run ", filter)));
    };
    let package = word(" ", Some(&relative(project, file.parent().unwrap_or(project))));
    if !file.to_string_lossy().ends_with("_test.go") {
        return Ok(format!("go test -v{}{package}", word(" -run ", filter)));
    }
    let mut names = files::of_go(file)?;
    names.retain(|name| filter.is_none_or(|filter| name.contains(filter)));
    if names.is_empty() {
        return Err("path: that file has no test, or none with the filter in its name".into());
    }
    Ok(format!("go test -v -run '^({})$'{package}", names.join("|")))
}

fn pytest_line(project: &Path, wanted: Wanted) -> String {
    let has = |name: &&str| project.join(name).is_file();
    let pytest = [".venv/bin/pytest", "venv/bin/pytest"].into_iter().find(has);
    let pytest =
        pytest.unwrap_or(if has(&"uv.lock") { "uv run pytest" } else { "python3 -m pytest" });
    let file = wanted.file.map(|file| relative(project, file));
    let filter = word(if wanted.filters_by_path(project) { " " } else { " -k " }, wanted.filter);
    format!("{pytest} --tb=short{}{filter}", word(" ", file.as_deref()))
}

/// With `./`, so that it is neither an option nor a package's name.
fn relative(project: &Path, path: &Path) -> String {
    format!("./{}", path.strip_prefix(project).unwrap_or(path).display())
}

/// The text as one word after `lead`, or nothing.
fn word(lead: &str, text: Option<&str>) -> String {
    text.map(|text| format!("{lead}{}", shell_quoted(text))).unwrap_or_default()
}
