//! The YAML at the top of a Markdown file, which people often write without minding YAML's rules.

use std::path::Path;

use agentd_protocol::{FindingStatus, Topic, json::encode};
use serde::de::DeserializeOwned;

use crate::{
    Config,
    text::{after_comment, without_comments},
};

/// Those that follow a description in other agents' files. Any other word with a colon goes on with it.
const OTHERS_KEYS: [&str; 8] =
    ["allowed-tools", "argument-hint", "color", "hooks", "license", "metadata", "model", "version"];

pub(super) trait FrontMatter: DeserializeOwned + Default {
    /// The keys that are read.
    const KEYS: &[&str];
}

impl Config {
    /// The YAML between two `---` lines at the top, if there is any, and the text after it.
    pub(super) fn with_front_matter<T: FrontMatter>(
        &mut self,
        topic: Topic,
        path: &Path,
    ) -> Option<(T, String)> {
        let text = self.markdown(topic, path)?;
        match split_front_matter(&text) {
            Ok((matter, body)) => Some((matter, without_comments(body))),
            Err((line, problem)) => {
                self.note(
                    FindingStatus::Warning,
                    topic,
                    path,
                    format!("left out, as it is malformed: {problem}"),
                );
                self.findings.last_mut()?.line = Some(line);
                None
            }
        }
    }
}

/// An error has its line.
fn split_front_matter<T: FrontMatter>(text: &str) -> Result<(T, &str), (usize, String)> {
    let mut start = text.trim_start();
    while let Some(after) = after_comment(start) {
        start = after.trim_start();
    }
    let opening = text[..text.len() - start.len()].matches('\n').count() + 1;
    let mut lines = start.split_inclusive('\n');
    let Some(first) = lines.next().filter(|line| line.trim_end() == "---") else {
        return Ok((T::default(), text));
    };
    let length: usize = lines.take_while(|line| line.trim_end() != "---").map(str::len).sum();
    let (yaml, rest) = start[first.len()..].split_at(length);
    let body = rest
        .strip_prefix("---")
        .ok_or((opening, "its front matter has no closing `---`".into()))?;
    let parse = |yaml: &str| serde_saphyr::from_str::<Option<T>>(&with_prose_quoted(yaml));
    let matter = parse(yaml)
        .or_else(|error| parse(&only_keys(yaml, T::KEYS)).map_err(|_| error))
        .map_err(|error| {
        let line = opening + error.location().map_or(0, |at| at.line() as usize);
        let said = error.without_snippet().to_string();
        let said = said.split(" at line ").next().unwrap_or_default();
        (line, said.to_owned())
    })?;
    Ok((matter.unwrap_or_default(), body))
}

/// People write these values as prose, where YAML would stumble on `: ` or `[` and cut at `#12`.
/// Text that is pasted from a web page also has no-break spaces.
fn with_prose_quoted(yaml: &str) -> String {
    let yaml = yaml.replace('\u{a0}', " ");
    let (mut lines, mut quoted) = (yaml.lines().peekable(), String::new());
    while let Some(line) = lines.next() {
        let goes_on =
            lines.peek().is_some_and(|next| next.starts_with(' ') && !next.trim().is_empty());
        let prose = line.split_once(": ").filter(|(key, value)| {
            matches!(*key, "description" | "argument-hint")
                && !goes_on
                && !value.trim().starts_with(['"', '\'', '>', '|', '#'])
        });
        match prose.map(|(key, value)| (key, value.split(" # ").next().unwrap_or(value).trim())) {
            Some((key, value)) if !value.is_empty() => {
                quoted.push_str(&format!("{key}: {}\n", encode(&value)))
            }
            _ => quoted.extend([line, "\n"]),
        }
    }
    quoted
}

/// For a second try: without the lines of other keys, and with all of a description on one line.
fn only_keys(yaml: &str, keys: &[&str]) -> String {
    let mut kept = String::new();
    let mut key = "";
    for line in yaml.lines() {
        let named = line.split_once(':').map(|(name, _)| name);
        let new_key = named.filter(|name| {
            keys.contains(name)
                || OTHERS_KEYS.contains(name)
                || key != "description" && !name.contains(' ')
        });
        key = new_key.unwrap_or(key);
        if key == "description" && new_key.is_none() {
            kept.extend([" ", line.trim()]);
        } else if keys.contains(&key) {
            kept.extend(["\n", line]);
        }
    }
    kept
}
