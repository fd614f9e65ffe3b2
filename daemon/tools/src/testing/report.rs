//! Reads the counts and the failures out of what a test runner printed.

use std::fmt;

use serde::Serialize;

use super::Runner;

const MAX_EXCERPT_BYTES: usize = 8000;

#[derive(Default, PartialEq, Serialize)]
pub(super) struct Counts {
    passed: u64,
    failed: u64,
    skipped: u64,
}

impl Runner {
    /// `None` if the output does not say.
    pub(super) fn counts(self, output: &str) -> Option<Counts> {
        let counts = self.add_up(output);
        (counts != Counts::default() || self.says_none_ran(output)).then_some(counts)
    }

    fn says_none_ran(self, output: &str) -> bool {
        let marks: &[&str] = match self {
            Self::Cargo => &["test result:"],
            Self::Pytest => &["no tests ran", " deselected in "],
            Self::Go => &["[no test files]", "[no tests to run]"],
            Self::Script => {
                &["No tests found", "No test files found", " 0 passing", "# tests 0", "ℹ tests 0"]
            }
        };
        marks.iter().any(|mark| output.contains(mark))
    }

    fn add_up(self, output: &str) -> Counts {
        let mut counts = Counts::default();
        let lines = output.lines().map(str::trim);
        match self {
            Self::Cargo => {
                for line in lines.filter(|line| line.starts_with("test result:")) {
                    counts.read(line);
                }
            }
            Self::Pytest => {
                let is_summary =
                    |line: &&str| line.contains(" in ") && Counts::of(line) != Counts::default();
                if let Some(line) = lines.rev().find(is_summary) {
                    counts.read(line);
                }
            }
            Self::Go => {
                let results =
                    output.lines().filter_map(|line| line.strip_prefix("--- ")?.split_once(':'));
                for (word, _) in results {
                    counts.add(&word.to_lowercase(), 1);
                }
            }
            Self::Script => {
                for line in lines {
                    match line.split_whitespace().collect::<Vec<_>>()[..] {
                        // Node's own runner.
                        ["#" | "ℹ", word, number] => {
                            counts.add(word, number.parse().unwrap_or(0))
                        }
                        // Jest and Vitest, and then Mocha and Bun.
                        ["Tests:" | "Tests", ..] | [_, _] => counts.read(line),
                        [_, "passing", _] => counts.read(line),
                        _ => {}
                    }
                }
            }
        }
        counts
    }

    /// Also says whether that had to be cut.
    pub(super) fn failures(self, output: &str) -> (String, bool) {
        let (opens, closes, noise): (&[&str], _, &[&str]) = match self {
            Self::Cargo => (&["failures:", "error"], Some("test result:"), &["note: run with"]),
            Self::Pytest => (&["= FAILURES =", "= ERRORS ="], None, &[]),
            Self::Go => (&[], None, &["=== ", "--- PASS", "--- SKIP", "ok  ", "?   ", "PASS"]),
            Self::Script => (&[], None, &["✓", "✔", "PASS ", "ok ", "(pass)", "at "]),
        };
        let is_opening = |line: &str| {
            opens
                .iter()
                .any(|mark| line.starts_with(mark) || line.starts_with('=') && line.contains(mark))
        };
        // With no such section, as when nothing could be built, all of it counts.
        let mut is_inside = !output.lines().any(is_opening);
        let kept = output.lines().filter(|line| {
            is_inside = (is_inside || is_opening(line))
                && closes.is_none_or(|mark| !line.starts_with(mark));
            is_inside
                && !line.trim().is_empty()
                && !noise.iter().any(|mark| line.trim_start().starts_with(mark))
        });
        let text = kept.collect::<Vec<_>>().join("\n");
        (
            agentd_protocol::text::clip(&text, MAX_EXCERPT_BYTES).into_owned(),
            text.len() > MAX_EXCERPT_BYTES,
        )
    }
}

impl Counts {
    fn of(line: &str) -> Self {
        let mut counts = Self::default();
        counts.read(line);
        counts
    }

    /// Takes in each `3 passed` of a line.
    fn read(&mut self, line: &str) {
        let words: Vec<_> = line.split([' ', ',', ';']).filter(|word| !word.is_empty()).collect();
        for pair in words.windows(2) {
            self.add(pair[1], pair[0].parse().unwrap_or(0));
        }
    }

    fn add(&mut self, word: &str, number: u64) {
        let count = match word {
            "pass" | "passed" | "passing" => &mut self.passed,
            "fail" | "failed" | "failing" | "error" | "errors" => &mut self.failed,
            "skip" | "skipped" | "ignored" | "pending" => &mut self.skipped,
            _ => return,
        };
        *count = count.saturating_add(number);
    }
}

impl fmt::Display for Counts {
    fn fmt(&self, out: &mut fmt::Formatter) -> fmt::Result {
        match self {
            Self { passed: 0, failed: 0, skipped: 0 } => out.write_str("No test ran."),
            Self { passed, failed, skipped } => {
                write!(out, "{passed} passed, {failed} failed, {skipped} skipped")
            }
        }
    }
}
