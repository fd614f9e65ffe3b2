//! Text files as people really save them.

use std::path::Path;

use agentd_protocol::{FindingStatus, Topic, json::encode};
use agentd_secrets::files;
use serde::de::DeserializeOwned;

use crate::Config;

pub(super) use agentd_protocol::text::read_text;

const MAX_MARKDOWN_BYTES: u64 = 256 * 1024;

impl Config {
    /// A file that cannot be read, or is too long, is a finding.
    pub(super) fn markdown(&mut self, topic: Topic, path: &Path) -> Option<String> {
        if self.leads_to_a_secret(path) {
            let problem = "left out, as it links to a file that may hold secrets";
            self.note(FindingStatus::Warning, topic, path, problem);
            return None;
        }
        let mut warn = |problem| self.note(FindingStatus::Warning, topic, path, problem);
        let read = read_text(path, MAX_MARKDOWN_BYTES);
        let (text, is_whole) = read.map_err(|error| warn(format!("left out: {error}"))).ok()?;
        if !is_whole {
            warn(format!("only the first {} KiB are used; shorten it", MAX_MARKDOWN_BYTES >> 10));
        }
        Some(text)
    }

    /// Git's own files count too, as a remote's address may have a password in it.
    fn leads_to_a_secret(&self, path: &Path) -> bool {
        let Some(real) = path.canonicalize().ok().filter(|real| real != path) else { return false };
        let home = std::env::home_dir().and_then(|home| home.canonicalize().ok());
        let homes: Vec<_> = self.homes.all().filter_map(|home| home.canonicalize().ok()).collect();
        files::is_secret(&real, home.as_deref(), homes.iter().map(|home| &**home))
            || files::has_mixed_name(&real.file_name().unwrap_or_default().to_string_lossy())
            || real.iter().any(|name| name == ".git")
    }

    /// The YAML between two `---` lines at the top, if there is any, and the text after it.
    pub(super) fn with_front_matter<T: DeserializeOwned + Default>(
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

/// Takes out the HTML comments that stand on lines of their own, outside code blocks. They are
/// notes for people, which Markdown does not show either.
pub(super) fn without_comments(text: &str) -> String {
    let mut kept = String::new();
    let mut rest = text;
    let mut fence: Option<&str> = None;
    while let Some(line) = rest.split_inclusive('\n').next() {
        if fence.is_none()
            && let Some(after) = after_comment(rest)
        {
            let follows_blank = kept.is_empty() || kept.ends_with("\n\n");
            rest = if follows_blank { after.strip_prefix('\n').unwrap_or(after) } else { after };
            continue;
        }
        let mark = fence_in(line);
        fence = match fence {
            Some(open) if mark.is_some_and(|mark| mark.starts_with(open)) => None,
            _ => fence.or(mark),
        };
        kept.push_str(line);
        rest = &rest[line.len()..];
    }
    kept.trim().into()
}

/// The run of backticks or tildes that opens or closes a code block.
fn fence_in(line: &str) -> Option<&str> {
    let line = line.trim_start();
    let mark = line.chars().next().filter(|mark| "`~".contains(*mark))?;
    Some(&line[..line.len() - line.trim_start_matches(mark).len()]).filter(|run| run.len() >= 3)
}

/// Four spaces would make it code.
fn after_comment(text: &str) -> Option<&str> {
    let text = Some(text.trim_start_matches(' ')).filter(|rest| text.len() - rest.len() < 4)?;
    let (_, after) = text.strip_prefix("<!--")?.split_once("-->")?;
    let (rest_of_line, later) = after.split_once('\n').unwrap_or((after, ""));
    rest_of_line.trim().is_empty().then_some(later)
}

/// An error has its line.
fn split_front_matter<T: DeserializeOwned + Default>(
    text: &str,
) -> Result<(T, &str), (usize, String)> {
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
    let matter =
        serde_saphyr::from_str::<Option<T>>(&with_prose_quoted(yaml)).map_err(|error| {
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
