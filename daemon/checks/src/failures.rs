//! What the output of a check says: whether it could run at all, and what is new in a failure.

use std::{collections::HashMap, sync::LazyLock};

use regex_lite::Regex;

use crate::scripts::commands;

/// In lower case.
const COMPLAINTS: [&str; 9] = ["fail", "error", "panic", "not ok", "warning", "✗", "✖", "×", "●"];

/// A place in a file, as compilers and linters give it.
static PLACE: LazyLock<Regex> =
    LazyLock::new(|| Regex::new(r"\w\.\w+[:(]\d").expect("the pattern is fixed"));
/// Line numbers, counts, times and addresses move though the failure is the same.
static NUMBER: LazyLock<Regex> =
    LazyLock::new(|| Regex::new(r"\b\d[\w.]*").expect("the pattern is fixed"));

/// Why a detected check has said nothing about the code. `line` is all that it runs. A missing
/// program that it does not name may be the model's own slip.
pub fn obstacle(line: &str, output: &str) -> Option<String> {
    let is_named = |program: &&str| commands(line).flatten().any(|word| word == *program);
    if let Some(output) = output.strip_suffix("[Exit status 127]") {
        let mut missing = output.lines().filter_map(|line| {
            let start = line.strip_suffix("not found")?.trim_end_matches("command ");
            start.strip_suffix(": ")?.rsplit(' ').next()
        });
        return missing.find(is_named).map(|program| format!("`{program}` is not installed"));
    }
    if is_named(&"pytest") && output.contains(": No module named pytest") {
        return Some("`pytest` is not installed".into());
    }
    let found_none = is_named(&"pytest") && output.ends_with("[Exit status 5]")
        || output.lines().any(|line| line.starts_with("Ran 0 tests in "));
    found_none.then(|| "it found no tests to run".into())
}

/// The lines that complain now and did not before. If none reads as a complaint, all lines count.
pub fn new_complaints<'a>(before: &str, now: &'a str) -> Vec<&'a str> {
    let complains = |line: &&str| {
        let lower = line.to_lowercase();
        COMPLAINTS.iter().any(|word| lower.contains(word)) || PLACE.is_match(line)
    };
    let passes = |line: &&str| {
        line.ends_with("... ok") || line.starts_with(['✓', '✔']) || line.starts_with("ok ")
    };
    let gist = |line: &str| NUMBER.replace_all(line.trim(), "#").into_owned();
    let mut lines: Vec<_> =
        now.lines().map(str::trim).filter(|it| !it.is_empty() && !passes(it)).collect();
    if lines.iter().any(complains) {
        lines.retain(complains);
    }
    let mut earlier = HashMap::<_, usize>::new();
    for line in before.lines() {
        *earlier.entry(gist(line)).or_default() += 1;
    }
    lines.retain(|line| match earlier.get_mut(&gist(line)) {
        Some(left @ 1..) => {
            *left -= 1;
            false
        }
        _ => true,
    });
    lines
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_failure_that_has_only_moved_is_not_new() {
        let before = "a.py:3:1: F401 unused\nFAILED t.py::test_old\n1 failed, 5 passed in 0.12s";
        let now = "Compiling\ntest error_path ... ok\na.py:9:1: F401 unused\nFAILED t.py::test_old\n1 failed, 6 passed in 1.5s";
        assert_eq!(new_complaints(before, now), [""; 0]);
    }

    #[test]
    fn another_test_and_one_more_of_the_same_complaint_are_new() {
        let before = "FAILED test_1\na.py:3:1: F401 unused";
        let now = "FAILED test_2\na.py:3:1: F401 unused\na.py:4:1: F401 unused";
        assert_eq!(new_complaints(before, now), ["FAILED test_2", "a.py:4:1: F401 unused"]);
    }

    #[test]
    fn output_with_no_known_word_is_compared_whole() {
        assert_eq!(
            new_complaints("old.js is odd", "old.js is odd\nnew.js is odd"),
            ["new.js is odd"]
        );
    }
}
