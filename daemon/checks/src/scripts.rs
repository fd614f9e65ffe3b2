//! The scripts of a `package.json`, and shell lines that run them as they were at an earlier time.
//! Reads no file.

use std::{
    collections::{BTreeMap, BTreeSet},
    sync::LazyLock,
};

use agentd_protocol::text::{shell_quoted, wildcard};
use regex_lite::{Captures, Regex};
use serde_json::Value;

/// How deep scripts that call scripts are followed.
const MAX_DEPTH: usize = 4;
const MAX_LINE_BYTES: usize = 32 * 1024;
/// The programs whose arguments name scripts.
const RUNNERS: [&str; 11] = [
    "npm",
    "pnpm",
    "yarn",
    "bun",
    "run-s",
    "run-p",
    "npm-run-all",
    "concurrently",
    "turbo",
    "nx",
    "lerna",
];
/// With one of these, a line may mean the scripts of another package.
const ELSEWHERE: [&str; 10] = [
    "cd",
    "--prefix",
    "--workspace",
    "--workspaces",
    "-ws",
    "--filter",
    "--recursive",
    "--cwd",
    "--dir",
    "workspaces",
];
/// A program, an option with which it changes files or never ends, and what to give it instead.
const CHANGING: [(&str, &str, &str); 19] = [
    ("eslint", "--fix", ""),
    ("oxlint", "--fix", ""),
    ("stylelint", "--fix", ""),
    ("standard", "--fix", ""),
    ("xo", "--fix", ""),
    ("lint", "--fix", ""),
    ("prettier", "--write", "--check"),
    ("prettier", "-w", "--check"),
    ("biome", "--write", ""),
    ("biome", "--fix", ""),
    ("biome", "--apply", ""),
    ("jest", "-u", ""),
    ("jest", "--updateSnapshot", ""),
    ("vitest", "-u", ""),
    ("vitest", "--update", ""),
    ("vitest", "watch", "run"),
    ("", "--watch", ""),
    ("", "--watchAll", ""),
    ("", "--test-update-snapshots", ""),
];

/// A call of a script, with its name and the arguments that it passes on.
static CALL: LazyLock<Regex> = LazyLock::new(|| {
    let quiet = r"(?: +(?:-s|--silent))?";
    let program = format!(r"(?:(?:npm|pnpm|yarn){quiet}(?: +run(?:-script)?)?|bun +run){quiet}");
    Regex::new(&format!(r"\b{program} +([\w:.@/-]+){quiet}( +--)?( +[^\s;&|)])?"))
        .expect("the pattern is fixed")
});

pub struct Scripts {
    bodies: BTreeMap<String, String>,
    is_readable: bool,
}

impl Scripts {
    /// A manifest that is missing, or is no JSON, has none.
    pub fn of(manifest: Option<String>) -> Self {
        let parsed = manifest.as_deref().map(serde_json::from_str::<Value>).transpose();
        let is_readable = parsed.is_ok();
        let manifest = parsed.ok().flatten().unwrap_or_default();
        let scripts = manifest["scripts"].as_object().into_iter().flatten();
        let bodies = scripts.filter_map(|(name, body)| Some((name.clone(), body.as_str()?.into())));
        Self { bodies: bodies.collect(), is_readable }
    }

    /// False for a manifest that is no JSON.
    pub fn is_readable(&self) -> bool {
        self.is_readable
    }

    /// The test script that `npm init` writes only fails, and does not count.
    pub fn has(&self, name: &str) -> bool {
        self.bodies
            .get(name)
            .is_some_and(|it| !it.trim().is_empty() && !it.contains("no test specified"))
    }

    /// The scripts that the line runs, now or `later`, and that are not the same then.
    pub fn changed(&self, later: &Self, line: &str) -> BTreeSet<String> {
        let mut reached = self.reached(line);
        reached.extend(later.reached(line));
        reached.retain(|name| self.bodies.get(name) != later.bodies.get(name));
        reached
    }

    /// Whether the line comes to a script that changes files, as a linter does that fixes.
    pub fn changes_files(&self, line: &str) -> bool {
        self.spelt_out(line, false) != self.spelt_out(line, true)
    }

    /// The line with each script's body in place of its call. With `only_looking`, the bodies lose the
    /// options that change files.
    pub fn spelt_out(&self, line: &str, only_looking: bool) -> String {
        self.spelt_out_within(line, only_looking, MAX_DEPTH)
    }

    fn spelt_out_within(&self, line: &str, only_looking: bool, depth: usize) -> String {
        let is_elsewhere = |word: &str| ELSEWHERE.contains(&word.split('=').next().unwrap_or(word));
        if depth == 0 || commands(line).flatten().any(is_elsewhere) {
            return line.into();
        }
        let body = |name: &str| {
            let body = self.bodies.get(name)?;
            let body = if only_looking { without_changes(body) } else { body.clone() };
            Some(self.spelt_out_within(&body, only_looking, depth - 1))
        };
        let spelt_out = CALL.replace_all(line, |call: &Captures| {
            let name = &call[1];
            let Some(mut script) = body(name) else { return call[0].to_owned() };
            let mut arguments = String::new();
            if let Some(first) = call.get(3) {
                script.push_str(r#" "$@""#);
                // Without a space, the two dashes are the start of an option.
                arguments = format!(" sh{}", first.as_str());
            } else if call.get(2).is_some() {
                script.push_str(r#" "$@""#);
                arguments = " sh --".into();
            }
            if let Some(before) = body(&format!("pre{name}")) {
                script = format!("({before}) && ({script})");
            }
            if let Some(after) = body(&format!("post{name}")) {
                script = format!("({script}) && ({after})");
            }
            format!("sh -c {}{arguments}", shell_quoted(&script))
        });
        if spelt_out.len() > MAX_LINE_BYTES { line.into() } else { spelt_out.into() }
    }

    fn reached(&self, line: &str) -> BTreeSet<String> {
        let mut reached = BTreeSet::new();
        let mut pending = vec![line];
        while let Some(line) = pending.pop() {
            let line = line.replace(['"', '\''], " ");
            let after_runner = |words: Vec<&str>| -> Vec<String> {
                let rest = words.into_iter().skip_while(|word| !RUNNERS.contains(word)).skip(1);
                rest.map(|word| word.trim_start_matches("npm:").into()).collect()
            };
            for pattern in commands(&line).flat_map(after_runner) {
                let patterns = ["", "pre", "post"].map(|when| format!("{when}{pattern}"));
                for (name, body) in &self.bodies {
                    if patterns.iter().any(|it| wildcard(it, name)) && reached.insert(name.clone())
                    {
                        pending.push(body);
                    }
                }
            }
        }
        reached
    }
}

/// The words of each command of a line, roughly: a quote parts commands too, as `sh -c` has one in it.
pub fn commands(line: &str) -> impl Iterator<Item = Vec<&str>> {
    line.split([';', '&', '|', '(', ')', '\'', '\n']).map(|part| part.split_whitespace().collect())
}

fn without_changes(body: &str) -> String {
    let mut command = Vec::new();
    let mut words = Vec::new();
    for word in body.split(' ') {
        if ["&&", "||", ";", "|"].contains(&word) {
            command.clear();
        }
        let applies = |(program, option, _): &&(&str, &str, &str)| {
            word == *option
                && (program.is_empty() || command.iter().any(|it: &&str| it.contains(program)))
        };
        match CHANGING.iter().find(applies) {
            Some((.., "")) => {}
            Some((.., instead)) => words.push(*instead),
            None => words.push(word),
        }
        command.push(word);
    }
    words.join(" ")
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    fn scripts(scripts: Value) -> Scripts {
        Scripts::of(Some(json!({ "scripts": scripts }).to_string()))
    }

    fn output_of(line: &str) -> String {
        let ran = std::process::Command::new("sh").args(["-c", line]).output().unwrap();
        String::from_utf8(ran.stdout).unwrap()
    }

    #[test]
    fn a_line_that_is_spelt_out_does_what_the_scripts_would() {
        let scripts = scripts(json!({
            "pretest": "echo first",
            "test": "npm run -s say -- \"it's\" two && yarn say --loud",
            "posttest": "echo last",
            "say": "echo said",
        }));
        let line = scripts.spelt_out("CI=true npm test && pnpm run say", false);
        assert_eq!(output_of(&line), "first\nsaid it's two\nsaid --loud\nlast\nsaid\n");
    }

    #[test]
    fn another_packages_script_and_a_circle_are_left_as_calls() {
        let scripts = scripts(json!({ "test": "npm test" }));
        for line in ["cd web && npm test", "npm test --workspace=web", "bun test", "npm install"] {
            assert_eq!(scripts.spelt_out(line, false), line);
        }
        assert!(scripts.spelt_out("npm test", false).contains("npm test"));
    }

    #[test]
    fn a_change_counts_wherever_the_line_leads_and_nowhere_else() {
        let before = scripts(json!({ "test": "run-s 'test:*'", "test:a": "jest", "build": "tsc" }));
        let after = scripts(json!({
            "test": "run-s 'test:*'", "test:a": "true", "pretest": "rm -r test", "build": "vite",
        }));
        assert_eq!(Vec::from_iter(before.changed(&after, "npm run test")), ["pretest", "test:a"]);
        assert!(before.changed(&after, "jest test build").is_empty());
    }

    #[test]
    fn options_that_change_files_are_dropped_from_their_own_program_only() {
        assert_eq!(
            without_changes("eslint --fix . && prettier -w src && sort -u a && jest -u --watch"),
            "eslint . && prettier --check src && sort -u a && jest"
        );
    }
}
