//! Text that people type or save: matching it, clipping it and reading it.

use crate::encoding::{self, Form};

/// The one of `known` that `word` is most likely a slip for.
pub fn nearest<'a>(word: &str, known: impl IntoIterator<Item = &'a str>) -> Option<&'a str> {
    let distance = |name: &str| strsim::osa_distance(&word.to_lowercase(), &name.to_lowercase());
    let near = known.into_iter().filter(|name| name.len().abs_diff(word.len()) <= 3);
    let scored = near.map(|name| (distance(name), name)).min();
    scored
        .filter(|&(distance, name)| distance <= (name.len() / 4).clamp(1, 3))
        .map(|(_, name)| name)
}

/// Whether all of `text` fits a pattern in which `*` stands for anything.
pub fn wildcard(pattern: &str, text: &str) -> bool {
    let mut parts = pattern.split('*');
    let Some(rest) = parts.next().and_then(|first| text.strip_prefix(first)) else { return false };
    let Some(last) = parts.next_back() else { return rest.is_empty() };
    let rest = parts.try_fold(rest, |rest, part| rest.split_once(part).map(|(_, after)| after));
    rest.is_some_and(|rest| rest.ends_with(last))
}

/// Keeps about `bytes` from the start and the end, where commands put their verdict.
pub fn clip(text: &str, bytes: usize) -> std::borrow::Cow<'_, str> {
    if text.len() <= bytes {
        return text.into();
    }
    let (head, tail) = (
        text.floor_char_boundary(bytes - bytes / 3),
        text.ceil_char_boundary(text.len() - bytes / 3),
    );
    format!("{} […] {}", &text[..head], &text[tail..]).into()
}

/// A job's cost. `known` leaves out the tokens that have no price, so alone it would understate.
pub fn job_cost(known: f64, is_unknown: bool) -> String {
    match (is_unknown, known > 0.0) {
        (false, _) => format!("${known:.2}"),
        (true, true) => format!("${known:.2} + unknown"),
        (true, false) => "cost unknown".into(),
    }
}

/// The first 20 of these names for a message, and how many more there are.
pub fn name_some(names: &[String]) -> String {
    const NAMED: usize = 20;
    let shown = names[..names.len().min(NAMED)].join(", ");
    match names.len().saturating_sub(NAMED) {
        0 => shown,
        more => format!("{shown} and {more} more"),
    }
}

/// A typographic quote, dash or space as the ASCII one that it looks like.
pub fn plain_character(character: char) -> char {
    match character {
        '\u{2018}'..='\u{201b}' => '\'',
        '\u{201c}'..='\u{201f}' => '"',
        '\u{2010}'..='\u{2015}' | '\u{2212}' => '-',
        '\u{a0}' | '\u{2000}'..='\u{200a}' | '\u{202f}' | '\u{205f}' | '\u{3000}' => ' ',
        _ => character,
    }
}

/// A file's name may have a line break.
pub fn one_name(path: &str) -> String {
    path.replace("\r\n", "\n").replace('\n', "\\n")
}

/// A value for `mcp.json` or `auth.json` that stands for exactly this text.
pub fn literal(text: &str) -> String {
    let escaped = text.replace('$', "$$");
    if escaped.starts_with('!') { format!("${escaped}") } else { escaped }
}

/// What `${NAME}`, `${env:NAME}` or `${NAME:-default}` stands for, given the text between the braces.
/// The error is the name of a variable that is not set.
pub fn variable<'a>(
    inner: &'a str,
    env: &'a std::collections::BTreeMap<String, String>,
) -> Result<&'a str, &'a str> {
    let inner = inner.strip_prefix("env:").unwrap_or(inner);
    let (name, default) = match inner.split_once(":-") {
        Some((name, default)) => (name, Some(default)),
        None => (inner, None),
    };
    env.get(name).map(String::as_str).filter(|value| !value.is_empty()).or(default).ok_or(name)
}

/// The innermost error, which unlike the outer ones does not quote the URL and its secrets.
pub fn root_cause(error: &(dyn std::error::Error + 'static)) -> String {
    let innermost = std::iter::successors(Some(error), |&error| error.source()).last();
    innermost.unwrap_or(error).to_string()
}

/// Adds to what is shown of a running tool's output, which is its last 8 KiB.
pub fn extend_preview(preview: &mut String, more: &str) {
    const BYTES: usize = 8 * 1024;
    preview.push_str(more);
    preview.drain(..preview.ceil_char_boundary(preview.len().saturating_sub(BYTES)));
}

/// A file's text with LF endings, however it was saved.
pub fn decode(bytes: &[u8]) -> String {
    with_lf(&encoding::decode(bytes))
}

/// Up to `limit` bytes of a file, decoded, and whether that was all of it.
pub fn read_text(path: &std::path::Path, limit: u64) -> std::io::Result<(String, bool)> {
    use std::io::{Error, Read};
    let about = Some(path.metadata()?).filter(std::fs::Metadata::is_file);
    let length = about.ok_or_else(|| Error::other("it is not a regular file"))?.len();
    let mut bytes = Vec::new();
    std::fs::File::open(path)?.take(limit).read_to_end(&mut bytes)?;
    let is_whole = length <= limit;
    let form = if is_whole { Form::of(&bytes) } else { Form::of_start(&bytes) };
    Ok((with_lf(&form.decode(&bytes)), is_whole))
}

fn with_lf(text: &str) -> String {
    text.replace("\r\n", "\n").replace('\r', "\n")
}

/// The text as one word of a POSIX shell's line.
pub fn shell_quoted(text: &str) -> String {
    format!("'{}'", text.replace('\'', r"'\''"))
}

/// The name and the arguments, if a text is a slash command. `/usr/bin is full` is not.
pub fn command_in(text: &str) -> Option<(&str, &str)> {
    let typed = text.strip_prefix('/')?;
    let (name, arguments) = typed.split_once(char::is_whitespace).unwrap_or((typed, ""));
    let is_name = name.starts_with(char::is_alphanumeric)
        && name.chars().all(|c| c.is_alphanumeric() || "-_.:".contains(c));
    is_name.then_some((name, arguments.trim()))
}

/// "1 file", "2 files". The noun takes a plain `s`.
pub fn counted(count: impl std::fmt::Display, noun: &str) -> String {
    let count = count.to_string();
    format!("{count} {noun}{}", if count == "1" { "" } else { "s" })
}
