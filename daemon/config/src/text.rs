//! Text files as people really save them.

use std::path::{Path, PathBuf};

use agentd_protocol::{FindingStatus, Topic};
use agentd_secrets::files;
use ignore::WalkBuilder;

use crate::Config;

pub(super) use agentd_protocol::text::read_text;

const MAX_MARKDOWN_BYTES: u64 = 256 * 1024;
const MAX_DEPTH: usize = 8;
/// How many files and folders below one folder are looked at.
const MAX_VISITED: usize = 10_000;

impl Config {
    /// A file that cannot be read, or is too long, is a finding.
    pub(super) fn markdown(&mut self, topic: Topic, path: &Path) -> Option<String> {
        if path.canonicalize().is_ok_and(|real| real != path && self.may_hold_secrets(&real)) {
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
    pub(super) fn may_hold_secrets(&self, real: &Path) -> bool {
        let home = std::env::home_dir().and_then(|home| home.canonicalize().ok());
        let homes: Vec<_> = self.homes.all().filter_map(|home| home.canonicalize().ok()).collect();
        files::is_secret(real, home.as_deref(), homes.iter().map(|home| &**home))
            || files::is_mixed(
                real.parent().unwrap_or(real),
                &real.file_name().unwrap_or_default().to_string_lossy(),
            )
            || real.iter().any(|name| name.eq_ignore_ascii_case(".git"))
    }
}

pub(super) fn markdown_files(root: &Path) -> Vec<PathBuf> {
    let children = root.read_dir().into_iter().flatten().flatten().map(|child| child.path());
    let mut files: Vec<_> = children.chain([root.into()]).collect();
    let is_hidden = |path: &PathBuf| {
        path.file_name().is_some_and(|name| name.as_encoded_bytes().starts_with(b"."))
    };
    files.retain(|path| {
        path.extension().is_some_and(|ending| ending == "md") && !path.is_dir() && !is_hidden(path)
    });
    files.sort();
    files
}

/// The same with those of its subfolders.
pub(super) fn markdown_files_below(root: &Path) -> Vec<PathBuf> {
    let mut walk = WalkBuilder::new(root);
    walk.standard_filters(false).hidden(true).follow_links(true);
    walk.max_depth(Some(MAX_DEPTH)).sort_by_file_name(Ord::cmp);
    let paths = walk.build().take(MAX_VISITED).flatten().map(|entry| entry.into_path());
    paths.filter(|path| path.extension().is_some_and(|it| it == "md") && !path.is_dir()).collect()
}

/// A piece of Markdown.
pub(super) enum Part<'a> {
    /// One line outside the code blocks.
    Prose(&'a str),
    /// `label` follows the mark that opens it.
    Block { label: &'a str, code: &'a str },
}

/// A block that is never closed is left out.
pub(super) fn parts(text: &str) -> Vec<Part<'_>> {
    let mut parts = Vec::new();
    let mut fence = None;
    let mut label = "";
    let mut code_start = 0;
    let mut line_start = 0;
    for line in text.split_inclusive('\n') {
        let next = fence_after(line, fence);
        match (fence, next) {
            (None, None) => parts.push(Part::Prose(line)),
            (None, Some(mark)) => {
                label = line.trim()[mark.len()..].trim();
                code_start = line_start + line.len();
            }
            (Some(_), None) => {
                parts.push(Part::Block { label, code: &text[code_start..line_start] })
            }
            (Some(_), Some(_)) => {}
        }
        fence = next;
        line_start += line.len();
    }
    parts
}

/// The pieces of a text that are in no code block and between no backticks.
pub(super) fn outside_code(text: &str) -> Vec<&str> {
    let mut pieces = Vec::new();
    for part in parts(text) {
        if let Part::Prose(line) = part {
            pieces.extend(line.split('`').step_by(2));
        }
    }
    pieces
}

/// The file that a word such as `@docs/rules.md,` names. `find` says whether there is one.
pub(super) fn mentioned_file(
    word: &str,
    find: impl Fn(&str) -> Option<PathBuf>,
) -> Option<PathBuf> {
    let name = word.trim_start_matches(['(', '*', '_']).strip_prefix('@')?;
    let name = name.split('#').next().unwrap_or(name);
    find(name).or_else(|| find(name.trim_end_matches(['.', ',', ';', ':', '!', '?', ')', '*'])))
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
        fence = fence_after(line, fence);
        kept.push_str(line);
        rest = &rest[line.len()..];
    }
    kept.trim().into()
}

/// The mark of the code block that is open after this line.
fn fence_after<'a>(line: &'a str, open: Option<&'a str>) -> Option<&'a str> {
    match (open, fence_in(line)) {
        (Some(open), Some(mark)) if mark.starts_with(open) => None,
        (open, mark) => open.or(mark),
    }
}

/// The run of backticks or tildes that opens or closes a code block.
fn fence_in(line: &str) -> Option<&str> {
    let line = line.trim_start();
    let mark = line.chars().next().filter(|mark| "`~".contains(*mark))?;
    Some(&line[..line.len() - line.trim_start_matches(mark).len()]).filter(|run| run.len() >= 3)
}

/// Four spaces would make it code.
pub(super) fn after_comment(text: &str) -> Option<&str> {
    let text = Some(text.trim_start_matches(' ')).filter(|rest| text.len() - rest.len() < 4)?;
    let (_, after) = text.strip_prefix("<!--")?.split_once("-->")?;
    let (rest_of_line, later) = after.split_once('\n').unwrap_or((after, ""));
    rest_of_line.trim().is_empty().then_some(later)
}
