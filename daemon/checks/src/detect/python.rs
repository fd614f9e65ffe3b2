//! The checks of a Python project.

use std::path::Path;

use agentd_protocol::CheckKind::{Static, Tests};

use super::{Check, Detector, MAX_TEST_FILES};
use crate::{languages::Language::Python, work::Files};

pub(super) const MANIFESTS: [&str; 5] =
    ["pyproject.toml", "setup.py", "setup.cfg", "tox.ini", "pytest.ini"];
/// Any folder of a project may have one of these, so they count only where there is no manifest.
pub(super) const HINTS: [&str; 4] =
    ["requirements.txt", "requirements-dev.txt", "ruff.toml", ".ruff.toml"];
const PYTEST: &str = "pytest -q --tb=short";

pub(super) fn checks(detector: &Detector, project: &Path) -> Vec<Check> {
    let mut checks = vec![Check::new(Python, Static, project, linter(detector, project))];
    // A part of a project may have its tests in the whole's.
    let mut projects =
        detector.upwards(project).filter(|it| detector.project(Python, it) == Some(it));
    if let Some(folder) = projects.find(|folder| detector.has_tests(Python, folder)) {
        checks.push(Check::new(Python, Tests, folder, runner(detector, folder)));
    }
    checks
}

fn interpreter(detector: &Detector, folder: &Path) -> String {
    detector.installed(folder, &[".venv/bin/python", "venv/bin/python"]).unwrap_or("python3".into())
}

fn linter(detector: &Detector, folder: &Path) -> String {
    let ruff = match detector.installed(folder, &[".venv/bin/ruff", "venv/bin/ruff"]) {
        Some(ruff) => ruff,
        None if detector.is_on_path("ruff") => "ruff".into(),
        None => return syntax_check(&interpreter(detector, folder)),
    };
    let is_configured = detector.upwards(folder).any(|above| {
        ["ruff.toml", ".ruff.toml"].iter().any(|name| detector.files.has(&above.join(name)))
            || detector.text(above, "pyproject.toml").contains("[tool.ruff")
    });
    // A project that has chosen no rules is held only to those that find real errors.
    let rules = if is_configured { "" } else { " --select E9,F63,F7,F82" };
    format!("{ruff} check --no-fix --no-fix-only --output-format=concise{rules} .")
}

/// The bytecode goes to a new private folder. Other users could read a lasting one, and `compileall`
/// would skip a file that has changed within the second in which it was last compiled.
fn syntax_check(python: &str) -> String {
    let program = "import compileall, sys, tempfile; pyc = tempfile.TemporaryDirectory(); \
                   sys.pycache_prefix = pyc.name; sys.exit(not compileall.main())";
    // With `-I`, none of the project's files is imported in place of those modules.
    format!("{python} -I -c '{program}' -q -x '/(\\.|venv/|node_modules/)' .")
}

fn runner(detector: &Detector, folder: &Path) -> String {
    let has = |name| detector.files.has(&folder.join(name));
    let python = interpreter(detector, folder);
    let names_pytest = has("pytest.ini")
        || has("conftest.py")
        || has("tests/conftest.py")
        || MANIFESTS
            .iter()
            .chain(&HINTS)
            .any(|name| detector.text(folder, name).contains("pytest"));
    if !names_pytest && has("manage.py") {
        format!("{python} manage.py test")
    } else if detector.installed(folder, &[".venv/bin/pytest", "venv/bin/pytest"]).is_some() {
        format!("{python} -m {PYTEST}")
    } else if names_pytest && has("uv.lock") && detector.is_on_path("uv") {
        format!("uv run --frozen {PYTEST}")
    } else if names_pytest && has("poetry.lock") && detector.is_on_path("poetry") {
        format!("poetry run {PYTEST}")
    } else if python == "python3" && detector.is_on_path("pytest") {
        // Unlike `python -m`, the program does not look for modules in its folder.
        format!("PYTHONPATH=.${{PYTHONPATH:+:$PYTHONPATH}} {PYTEST}")
    } else if !names_pytest && let Some(arguments) = unittest_arguments(detector, folder) {
        format!("{python} -m unittest{arguments}")
    } else {
        format!("{python} -m {PYTEST}")
    }
}

/// `None` if unittest would pass over a test that is there now, which it does without a word.
fn unittest_arguments(detector: &Detector, folder: &Path) -> Option<&'static str> {
    let tests = folder.join("tests");
    let (start, arguments) = if tests.is_dir() && !tests.join("__init__.py").exists() {
        (&*tests, " discover -s tests")
    } else {
        (folder, "")
    };
    let is_found = |file: &Path| {
        let mut packages = file.ancestors().skip(1).take_while(|above| *above != start);
        let text = Files::Now.text(file).unwrap_or_default();
        file.starts_with(start)
            && packages.all(|package| package.join("__init__.py").exists())
            && file.file_name().is_some_and(|name| name.as_encoded_bytes().starts_with(b"test"))
            && !text
                .lines()
                .any(|line| line.starts_with("def test") || line.starts_with("async def test"))
    };
    let now = Detector { files: Files::Now, ..*detector };
    let files = now.test_files(Python, folder, MAX_TEST_FILES)?;
    files.iter().all(|file| is_found(file)).then_some(arguments)
}
