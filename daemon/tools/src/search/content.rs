//! The matches in one file.

use std::{
    io,
    sync::atomic::{AtomicUsize, Ordering::Relaxed},
};

use grep_matcher::Matcher;
use grep_regex::{RegexMatcher, RegexMatcherBuilder};
use grep_searcher::{BinaryDetection, Searcher, SearcherBuilder, Sink, SinkContext, SinkMatch};

use super::{
    Arguments, Mode,
    walk::{Found, Search},
};

const MAX_CONTEXT: usize = 20;
const MAX_TEXT_BYTES: usize = 300;
/// A file with a longer line is passed over.
const MAX_BUFFER_BYTES: usize = 64 << 20;

struct Lines<'a> {
    matcher: &'a RegexMatcher,
    path: &'a str,
    mode: Mode,
    needed: usize,
    found: Found,
}

pub(super) fn search(search: &Search, arguments: &Arguments) -> Result<String, String> {
    let pattern = arguments.pattern.as_deref().unwrap_or_default();
    let mode = arguments.mode.unwrap_or_default();
    let mut matcher = RegexMatcherBuilder::new();
    matcher
        .case_insensitive(arguments.ignore_case)
        .fixed_strings(arguments.literal)
        .multi_line(true);
    // `$` then matches ahead of CRLF too, while lines still end at LF.
    matcher.crlf(true).line_terminator(Some(b'\n'));
    let matcher = matcher
        .build(pattern)
        .map_err(|error| format!("pattern: {error}\nEscape it, or set literal."))?;
    let context =
        if mode == Mode::Content { arguments.context.unwrap_or(0).min(MAX_CONTEXT) } else { 0 };
    let mut searcher = SearcherBuilder::new();
    searcher.binary_detection(BinaryDetection::quit(0)).heap_limit(Some(MAX_BUFFER_BYTES));
    searcher.line_number(mode == Mode::Content).before_context(context).after_context(context);

    let withheld = &AtomicUsize::new(0);
    let mut text = search.walk(arguments.glob.as_deref(), false, || {
        let mut searcher = searcher.build();
        let matcher = matcher.clone();
        move |entry: &ignore::DirEntry, path: &str| {
            entry.file_type().filter(|kind| kind.is_file())?;
            let mut lines = Lines {
                matcher: &matcher,
                path,
                mode,
                needed: search.needed(),
                found: Found::default(),
            };
            searcher
                .search_path(&matcher, entry.path(), &mut lines)
                .ok()
                .filter(|()| lines.found.total > 0)?;
            // The gate has already had its say on a file that the call names.
            if entry.depth() > 0 && !(search.workspace.may_show)(entry.path()) {
                withheld.fetch_add(1, Relaxed);
                return None;
            }
            Some(match mode {
                Mode::Content => lines.found,
                Mode::Files => Found::line(path.into()),
                Mode::Count => Found::line(format!("{path}:{}", lines.found.total)),
            })
        }
    })?;
    if let count @ 1.. = withheld.load(Relaxed) {
        text.push_str(&format!("[{count} file(s) that need approval to read were left out.]"));
    }
    Ok(text)
}

impl Lines<'_> {
    fn add(&mut self, sign: char, number: Option<u64>, line: &[u8]) {
        self.found.total += 1;
        if let Some(number) = number
            && self.found.lines.len() < self.needed
        {
            let hidden =
                self.matcher.find(line).ok().flatten().filter(|found| found.end() > MAX_TEXT_BYTES);
            let start = hidden.map_or(0, |found| found.start().saturating_sub(MAX_TEXT_BYTES / 3));
            let lead = if start > 0 { "…" } else { "" };
            let line = &line[start..];
            let text = String::from_utf8_lossy(&line[..line.len().min(MAX_TEXT_BYTES)]);
            let more = if line.len() > MAX_TEXT_BYTES { "…" } else { "" };
            self.found.lines.push(format!(
                "{}{sign}{number}{sign}{lead}{}{more}",
                self.path,
                text.trim_end()
            ));
        }
    }
}

impl Sink for Lines<'_> {
    type Error = io::Error;

    fn matched(&mut self, _: &Searcher, line: &SinkMatch) -> io::Result<bool> {
        self.add(':', line.line_number(), line.bytes());
        Ok(self.mode != Mode::Files)
    }

    fn context(&mut self, _: &Searcher, line: &SinkContext) -> io::Result<bool> {
        self.add('-', line.line_number(), line.bytes());
        Ok(true)
    }
}
