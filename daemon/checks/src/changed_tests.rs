//! Which of the tests that were there before a piece of work it has changed or removed.

use std::{
    collections::{BTreeMap, HashSet},
    path::Path,
    sync::LazyLock,
};

use agentd_protocol::{ChangeKind, ChangedTest, text::clip};
use regex_lite::Regex;

use crate::{
    languages::{FileKind, Language, belongs_to_tests},
    plan::Plan,
    work::{Files, Work},
};

const MAX_NAMED: usize = 50;
const MAX_NAME_BYTES: usize = 200;
/// The starts of the names of files that only say how checks run.
const SETTINGS: [&str; 12] = [
    "Makefile",
    "justfile",
    "jest.config.",
    "vitest.config.",
    ".mocharc",
    "eslint.config.",
    ".eslintrc",
    "tsconfig.json",
    "pytest.ini",
    "ruff.toml",
    ".ruff.toml",
    "verify.json",
];
/// The sections of a manifest that do.
const SECTIONS: [&str; 4] = ["[tool.pytest", "[tool:pytest", "[pytest", "[tool.ruff"];
/// What switches tests off, even if it is only added.
const SKIPS: [&str; 8] =
    ["skip", "Skip", "xfail", "#[ignore", ".only", "go:build", "collect_ignore", "exit("];

/// The line that opens a test, with its name in the one group that matches.
static OPENING: LazyLock<Regex> = LazyLock::new(|| {
    let forms = [
        r"(?:pub\S* )?(?:async )?fn (\w+)",
        r"(?:async )?def (test\w*)",
        r"func (?:\(.*\) )?((?:Test|Example|Fuzz)\w*)",
        r#"x?(?:it|test)(?:\.\w+)*\((?:"([^"]*)"|'([^']*)'|`([^`]*)`)"#,
    ];
    Regex::new(&format!(r"^\s*(?:{})", forms.join("|"))).expect("the pattern is fixed")
});

/// The scripts of the plan's checks count as tests.
pub fn find(work: &Work, plan: &Plan) -> Vec<ChangedTest> {
    let mut found = Vec::new();
    for planned in &plan.checks {
        found.extend(planned.kept_scripts.iter().map(|name| ChangedTest {
            path: work.name(&planned.check.folder.join("package.json")),
            name: Some(format!("script {name}")),
            change: ChangeKind::Modified,
        }));
    }
    for path in Files::Before(work).replaced() {
        if found.len() >= MAX_NAMED {
            break;
        }
        let name = work.name(&path);
        let mut add =
            |test, change| found.push(ChangedTest { path: name.clone(), name: test, change });
        let file_name = path.file_name().unwrap_or_default().to_string_lossy();
        let is_settings = SETTINGS.iter().any(|start| file_name.starts_with(start));
        let is_for_tests =
            belongs_to_tests(Path::new(&name)) && FileKind::of(&path) != FileKind::Prose;
        let is_manifest = ["pyproject.toml", "setup.cfg", "tox.ini"].contains(&&*file_name);
        if !is_settings
            && !is_for_tests
            && !is_manifest
            && FileKind::of(&path) != FileKind::Of(Language::Rust)
        {
            continue;
        }
        let before = Files::Before(work).text(&path).unwrap_or_default();
        let now = Files::Now.text(&path);
        if is_settings || is_for_tests && (now.is_none() || work.is_lost(&path)) {
            add(None, if now.is_some() { ChangeKind::Modified } else { ChangeKind::Deleted });
            continue;
        }
        let now = now.unwrap_or_default();
        let changed =
            if is_manifest { changed_sections(&before, &now) } else { changed(&before, &now) };
        if changed.is_empty() && is_for_tests && !only_adds(&before, &now) {
            add(None, ChangeKind::Modified);
        }
        for (test, change) in changed {
            add(Some(clip(&test, MAX_NAME_BYTES).into()), change);
        }
    }
    found.truncate(MAX_NAMED);
    found
}

fn changed(before: &str, now: &str) -> Vec<(String, ChangeKind)> {
    let now = tests_in(now);
    let mut changed = Vec::new();
    for (name, bodies) in tests_in(before) {
        match now.get(name) {
            None => changed.push((name.into(), ChangeKind::Deleted)),
            Some(later) if bodies.iter().all(|body| later.contains(body)) => {}
            Some(_) => changed.push((name.into(), ChangeKind::Modified)),
        }
    }
    changed
}

/// By name, the lines of each test that has it, with its attributes or decorators.
fn tests_in(text: &str) -> BTreeMap<&str, Vec<Vec<&str>>> {
    let lines: Vec<_> = text.lines().filter(|line| !line.trim().is_empty()).collect();
    let indent = |line: &str| line.len() - line.trim_start().len();
    let mut tests = BTreeMap::<_, Vec<_>>::new();
    for (at, line) in lines.iter().enumerate() {
        let Some(groups) = OPENING.captures(line) else { continue };
        let is_attribute =
            |line: &&&str| ["#[", "@"].iter().any(|it| line.trim_start().starts_with(it));
        let first = at - lines[..at].iter().rev().take_while(is_attribute).count();
        let is_rust = groups.get(1).is_some();
        let marks_test = |line: &&str| line.contains("test]") || line.contains("test(");
        if is_rust && !lines[first..at].iter().any(marks_test) {
            continue;
        }
        let is_within = |later: &&&str| {
            indent(later) > indent(line)
                || indent(later) == indent(line) && later.trim_start().starts_with(['}', ')', ']'])
        };
        let last = at + lines[at + 1..].iter().take_while(is_within).count();
        let name = groups.iter().skip(1).flatten().next().map_or("", |name| name.as_str());
        tests
            .entry(name)
            .or_default()
            .push(lines[first..=last].iter().map(|it| it.trim()).collect());
    }
    tests
}

fn changed_sections(before: &str, now: &str) -> Vec<(String, ChangeKind)> {
    let lines_of = |text, start| -> Vec<_> {
        let mut is_within = false;
        let lines = str::lines(text).filter(|line| {
            if line.starts_with('[') {
                is_within = line.starts_with(start);
            }
            is_within && !line.trim().is_empty()
        });
        lines.collect()
    };
    let changed =
        SECTIONS.into_iter().filter(|start| lines_of(before, *start) != lines_of(now, *start));
    changed.map(|start| (format!("{start}]"), ChangeKind::Modified)).collect()
}

/// Whether every line is still there, and no new one switches a test off. Imports do not count.
fn only_adds(before: &str, now: &str) -> bool {
    let lines = |text| -> HashSet<_> {
        let is_import =
            |line: &&str| ["import ", "from ", "use "].iter().any(|it| line.starts_with(it));
        str::lines(text).map(str::trim).filter(|line| !is_import(line)).collect()
    };
    let before = lines(before);
    let now = lines(now);
    let skips = |line: &&str| SKIPS.iter().any(|word| line.contains(word));
    before.is_subset(&now) && !now.difference(&before).any(skips)
}

#[cfg(test)]
mod tests {
    use ChangeKind::{Deleted, Modified};

    use super::*;

    /// Of the text, once `old` is replaced in it.
    fn after(text: &str, old: &str, new: &str) -> Vec<(String, ChangeKind)> {
        assert!(text.contains(old));
        changed(text, &text.replace(old, new))
    }

    #[test]
    fn a_rust_test_is_named_and_the_code_beside_it_is_not() {
        let text = "fn add() {\n    1\n}\nmod tests {\n    #[test]\n    fn adds() {\n        assert!(a);\n    }\n}\n";
        assert_eq!(after(text, "    1", "    2"), []);
        assert_eq!(after(text, "assert!(a);", ""), [("adds".into(), Modified)]);
        assert_eq!(after(text, "#[test]", "#[test]\n#[ignore]"), [("adds".into(), Modified)]);
        assert_eq!(after(text, "#[test]", ""), [("adds".into(), Deleted)]);
        assert_eq!(after(text, "    }\n}", "    }\n    #[test]\n    fn more() {}\n}"), []);
    }

    #[test]
    fn tests_of_python_go_and_javascript_are_named() {
        let python = "def test_a():\n    assert 1\n\n\ndef test_b():\n    assert 2\n";
        assert_eq!(after(python, "def test_b", "@skip\ndef test_b"), [("test_b".into(), Modified)]);
        let go = "func TestA(t *testing.T) {\n\tcheck(1)\n}\n";
        assert_eq!(after(go, "check(1)", "return"), [("TestA".into(), Modified)]);
        let script = "describe('x', () => {\n  it('adds up', () => {\n    ok(1);\n  });\n});\n";
        assert_eq!(after(script, "it(", "it.skip("), [("adds up".into(), Modified)]);
        assert_eq!(after(script, "adds up", "other"), [("adds up".into(), Deleted)]);
    }

    #[test]
    fn adding_to_a_test_file_is_no_change_unless_it_switches_tests_off() {
        assert!(only_adds("from a import b\nx = 1\n", "from a import b, c\nx = 1\ny = 2\n"));
        assert!(!only_adds("x = 1\n", "x = 2\n"));
        assert!(!only_adds("x = 1\n", "pytestmark = pytest.mark.skip\nx = 1\n"));
    }
}
