//! What the output of a check says: whether it could run at all, and what is new in a failure.

use std::{collections::HashMap, sync::LazyLock};

use agentd_protocol::text::clip;
use regex_lite::Regex;

use crate::scripts::commands;

/// In lower case.
const FAILURES: [&str; 8] = ["fail", "error", "panic", "not ok", "✗", "✖", "×", "●"];
const DETAILS: [&str; 6] = ["warning", "assert", "expected", "received", "left:", "right:"];
/// How many lines ahead of the first failure are kept with it.
const LINES_AHEAD: usize = 3;

/// A place in a file, as compilers and linters give it.
static PLACE: LazyLock<Regex> =
    LazyLock::new(|| Regex::new(r"\w\.\w+[:(]\d").expect("the pattern is fixed"));
/// What moves though a failure is the same: places, times, addresses, and the counts of the other tests.
static MOVING: LazyLock<Regex> = LazyLock::new(|| {
    let forms = [
        r"\b[:(]\d+(?:[:,]\d+)?",
        r"\bline \d+",
        r"^(?:not ok |> )?\d+(?::\d+|\)| \|| -)",
        r"\d[\d.]* ?(?:[mµun]?s|sec|seconds)\b",
        r"duration_ms:? [\d.]+",
        r"\d{4}-\d\d-\d\d[T ][\d_:.]+",
        r"0x[0-9a-f]+",
        r"\(\d+\) panicked",
        r"pytest-\d+",
        r"\d+ (?:passed|passing|total|skipped|deselected|ignored|filtered)",
    ];
    Regex::new(&forms.join("|")).expect("the pattern is fixed")
});

/// That of a command that failed and came to its own end, unlike one that timed out. Notes may follow it.
pub fn exit_status(output: &str) -> Option<u8> {
    let mut notes = output.lines().rev().take_while(|line| line.starts_with('['));
    notes.find_map(|note| note.strip_prefix("[Exit status ")?.strip_suffix(']')?.parse().ok())
}

/// Why a detected check has said nothing about the code. `line` is all that it runs. A missing
/// program that it does not name may be the model's own slip.
pub fn obstacle(line: &str, output: &str) -> Option<String> {
    let is_named = |program: &&str| commands(line).flatten().any(|word| word == *program);
    if exit_status(output) == Some(127) {
        let mut missing = output.lines().filter_map(|line| {
            let start = line.strip_suffix("not found")?.trim_end_matches("command ");
            start.strip_suffix(": ")?.rsplit(' ').next()
        });
        return missing.find(is_named).map(|program| format!("`{program}` is not installed"));
    }
    if is_named(&"pytest") && output.contains(": No module named pytest") {
        return Some("`pytest` is not installed".into());
    }
    let found_none = is_named(&"pytest") && exit_status(output) == Some(5)
        || output.lines().any(|line| line.starts_with("Ran 0 tests in "))
            && !output.contains("\nFAILED (");
    found_none.then(|| "it found no tests to run".into())
}

/// About `bytes` of a failure's output. What has to go is first the tests that passed and the frames of
/// backtraces, then what comes before the first failure, and last the middle of the rest.
pub fn excerpt(output: &str, bytes: usize) -> String {
    if output.len() <= bytes {
        return output.into();
    }
    let lines: Vec<_> = output.lines().filter(|line| !is_noise(line)).collect();
    let first = lines.iter().position(|line| says(line, &FAILURES)).unwrap_or(0);
    let (start, rest) = lines.split_at(first.saturating_sub(LINES_AHEAD));
    let start = start.join("\n");
    let rest = rest.join("\n");
    let for_start = bytes.saturating_sub(rest.len()).max(bytes / 20).min(start.len());
    format!("{}\n{}", clip(&start, for_start), clip(&rest, bytes - for_start)).trim().into()
}

/// The lines that complain now and did not before. If none reads as a complaint, all lines count.
pub fn new_complaints<'a>(before: &str, now: &'a str) -> Vec<&'a str> {
    let complains =
        |line: &&str| says(line, &FAILURES) || says(line, &DETAILS) || PLACE.is_match(line);
    let gist = |line: &str| MOVING.replace_all(line.trim(), "#").into_owned();
    let mut lines: Vec<_> = now.lines().map(str::trim).collect();
    lines.retain(|line| !line.is_empty() && !is_noise(line));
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

fn says(line: &str, words: &[&str]) -> bool {
    let line = line.to_lowercase();
    words.iter().any(|word| line.contains(word))
}

/// A test that passed, or a frame of a backtrace.
fn is_noise(line: &str) -> bool {
    let line = line.trim();
    let is_frame = line
        .split_once(": ")
        .is_some_and(|(number, name)| number.parse::<u16>().is_ok() && name.contains("::"));
    is_frame
        || line.starts_with("at ") && PLACE.is_match(line)
        || line.ends_with("... ok")
        || ["✓", "✔", "ok ", "PASS ", "test result: ok"].iter().any(|start| line.starts_with(start))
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
    fn the_same_test_failing_on_other_values_is_new() {
        let now = "FAIL: test_table\nAssertionError: 7 != 0";
        assert_eq!(
            new_complaints("FAIL: test_table\nAssertionError: 3 != 99", now),
            ["AssertionError: 7 != 0"]
        );
    }

    #[test]
    fn tests_whose_set_up_fails_were_found() {
        assert!(obstacle("unittest", "Ran 0 tests in 0.0s\n\nOK").is_some());
        assert_eq!(
            obstacle("unittest", "Ran 0 tests in 0.0s\n\nFAILED (errors=1)\n[Exit status 1]"),
            None
        );
    }

    #[test]
    fn an_excerpt_keeps_a_failure_that_lies_between_warnings_passes_and_a_backtrace() {
        let output = [
            "warning: an unused variable\n".repeat(200),
            "test one ... ok\n".repeat(200),
            "thread 'two' panicked at a.rs:1:1:\nthe reason\n".into(),
            "  1: core::panicking\n     at ./src/a.rs:1:1\n".repeat(200),
            "[Exit status 101]".into(),
        ];
        let excerpt = excerpt(&output.concat(), 1000);
        assert!(excerpt.starts_with("warning: ") && excerpt.len() < 1020, "{excerpt}");
        assert!(
            excerpt.ends_with("panicked at a.rs:1:1:\nthe reason\n[Exit status 101]"),
            "{excerpt}"
        );
    }

    #[test]
    fn output_with_no_known_word_is_compared_whole() {
        assert_eq!(
            new_complaints("old.js is odd", "old.js is odd\nnew.js is odd"),
            ["new.js is odd"]
        );
    }
}
