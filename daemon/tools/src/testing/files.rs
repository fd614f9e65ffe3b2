//! How each runner is told to run the tests of one file.

use std::path::Path;

use agentd_protocol::text::{read_text, shell_quoted};

const MAX_GO_FILE_BYTES: u64 = 4 << 20;
const SCRIPT_RUNNERS: [&str; 5] = ["jest", "vitest", "mocha", "--test", "test"];
/// Options of those runners that the next word does not belong to.
const FLAGS: [&str; 9] = [
    "--test",
    "--recursive",
    "--exit",
    "--bail",
    "--parallel",
    "--globals",
    "--coverage",
    "--run",
    "--runInBand",
];

/// The options that choose the file's target, and the start of its tests' names. `file` is relative
/// to `package`. `None` if it is not where cargo looks by itself.
pub(super) fn of_cargo(package: &Path, file: &Path) -> Option<(String, Option<String>)> {
    let file = file.with_extension("");
    let names: Vec<_> = file.iter().map(|name| name.to_str()).collect::<Option<_>>()?;
    let has = |path: &str| package.join(path).is_file();
    let named = |option: &str, name: &str| format!("{option} {}", shell_quoted(name));
    let (target, modules) = match &names[..] {
        ["src", "lib"] => ("--lib".into(), &[][..]),
        ["src", "main"] => ("--bins".into(), &[][..]),
        ["src", "bin", name, modules @ ..] => (named("--bin", name), modules),
        ["src", modules @ ..] => match (has("src/lib.rs"), has("src/main.rs")) {
            (true, true) => ("--lib --bins".into(), modules),
            (true, false) => ("--lib".into(), modules),
            (false, _) => ("--bins".into(), modules),
        },
        ["tests", name, _, ..] if !has(&format!("tests/{name}/main.rs")) => {
            ("--tests".into(), &names[1..])
        }
        ["tests", name, modules @ ..] => (named("--test", name), modules),
        ["examples", name, modules @ ..] => (named("--example", name), modules),
        ["benches", name, modules @ ..] => (named("--bench", name), modules),
        _ => return None,
    };
    let modules = match modules {
        ["main"] => &[],
        [outer @ .., "mod"] => outer,
        all => all,
    };
    Some((target, (!modules.is_empty()).then(|| format!("{}::", modules.join("::")))))
}

/// The names of a Go file's tests. Go can only be asked for a package, and for names in it.
pub(super) fn of_go(file: &Path) -> Result<Vec<String>, String> {
    let (source, _) =
        read_text(file, MAX_GO_FILE_BYTES).map_err(|error| format!("path: {error}"))?;
    let functions = source.lines().filter_map(|line| line.strip_prefix("func ")?.split_once('('));
    let is_test = |name: &&str| {
        ["Test", "Example", "Fuzz"].iter().any(|lead| name.starts_with(lead))
            && *name != "TestMain"
            && name.chars().all(|letter| letter.is_alphanumeric() || letter == '_')
    };
    Ok(functions.map(|(name, _)| name.trim()).filter(is_test).map(Into::into).collect())
}

/// A test script without the files and folders that it names, which would run beside the one asked for.
pub(super) fn without_own(script: &str, package: &Path) -> String {
    let words: Vec<_> = script.split(' ').collect();
    let is_runner = |word: &&str| SCRIPT_RUNNERS.contains(&word.rsplit('/').next().unwrap_or(word));
    let last_command = words.iter().rposition(|word| ["&&", "||", ";"].contains(word)).unwrap_or(0);
    let Some(runner) = words[last_command..].iter().position(is_runner) else {
        return script.into();
    };
    let runner = last_command + runner;
    let mut kept = words[..=runner].to_vec();
    for pair in words[runner..].windows(2) {
        let is_value =
            pair[0].starts_with('-') && !pair[0].contains('=') && !FLAGS.contains(&pair[0]);
        let word = pair[1].trim_matches(['\'', '"']);
        let is_path = !word.is_empty()
            && !word.starts_with('-')
            && (word.contains('*') || package.join(word).exists());
        if is_value || !is_path {
            kept.push(pair[1]);
        }
    }
    kept.join(" ")
}
