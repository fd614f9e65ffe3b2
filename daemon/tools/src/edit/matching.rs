//! Finds each edit's place in a file's text, and the lines that it changes. Knows no disk and no
//! encoding.

use std::{cell::OnceCell, ops::Range, time::Instant};

use agentd_protocol::{encoding::Splice, text::plain_character};
use memchr::memmem::Finder;
use similar::{Algorithm, DiffTag};

/// How many places an ambiguous edit is told of.
const LISTED_MATCHES: usize = 5;
/// How many places one edit may replace, and how much it may put there in all.
const MAX_PLACES: usize = 10_000;
const MAX_NEW_BYTES: usize = 16 << 20;

#[derive(Default)]
pub(super) struct Replacement {
    pub old_text: String,
    pub new_text: String,
    pub replace_all: bool,
}

/// In how many places each edit's text is.
pub(super) fn counts(text: &str, edits: &[Replacement]) -> Vec<usize> {
    places(text, edits).iter().map(Vec::len).collect()
}

/// Those places.
pub(super) fn places(text: &str, edits: &[Replacement]) -> Vec<Vec<Range<usize>>> {
    let search = Search::new(text);
    edits.iter().map(|edit| search.places(edit)).collect()
}

/// The changes that the edits make to `text`, in its order.
pub(super) fn splices(text: &str, edits: &[Replacement]) -> Result<Vec<Splice>, String> {
    let body = text.as_bytes();
    let search = Search::new(text);
    let mut places = Vec::new();
    for (number, edit) in (1..).zip(edits) {
        if without_bom(&edit.old_text).is_empty() {
            return Err(format!("edit {number} has an empty oldText. Quote the text to replace."));
        }
        let found = search.places(edit);
        if found.is_empty() {
            return Err(format!(
                "edit {number}: oldText was not found. Read the file again and copy the text \
                 exactly, whitespace and indentation included."
            ));
        }
        if found.len() > 1 && !edit.replace_all {
            let line =
                |place: &Range<usize>| memchr::memchr_iter(b'\n', &body[..place.start]).count() + 1;
            let lines: Vec<_> = found.iter().map(|place| line(place).to_string()).collect();
            return Err(format!(
                "edit {number}: oldText matches more than once (lines {}). Add surrounding text, \
                 or set replaceAll.",
                lines.join(", ")
            ));
        }
        if found.len() > MAX_PLACES
            || edit.replace_all && found.len() * edit.new_text.len() > MAX_NEW_BYTES
        {
            return Err(format!(
                "edit {number} would replace over {MAX_PLACES} places, or add over {} MiB. Use bash.",
                MAX_NEW_BYTES >> 20
            ));
        }
        places.extend(found.into_iter().map(|place| (place, number, edit)));
    }
    places.sort_by_key(|(place, ..)| place.start);

    let mut splices = Vec::new();
    let mut reached = 0;
    let mut previous = 0;
    for (place, number, edit) in places {
        if place.start < reached {
            return Err(format!("edits {previous} and {number} overlap. Merge them into one."));
        }
        reached = place.end;
        previous = number;
        splices.extend(changed_lines(body, place, edit));
    }
    Ok(splices)
}

/// Lines that the edit only quotes are left alone. New lines take the local line ending.
fn changed_lines(body: &[u8], place: Range<usize>, edit: &Replacement) -> Vec<Splice> {
    let [old, new] =
        [&edit.old_text, &edit.new_text].map(|text| without_bom(text).replace("\r\n", "\n"));
    let [old, new] = [&old, &new].map(|text| text.split_inclusive('\n').collect::<Vec<_>>());
    let original: Vec<_> = body[place.clone()].split_inclusive(|&byte| byte == b'\n').collect();
    let deadline = Instant::now() + super::DIFF_PATIENCE;
    let mut splices = Vec::new();
    let mut at = place.start;
    for op in similar::capture_diff_slices_deadline(Algorithm::Myers, &old, &new, Some(deadline)) {
        let (tag, old_lines, new_lines) = op.as_tag_tuple();
        let replaced = original.iter().skip(old_lines.start).take(old_lines.len());
        let end = at + replaced.map(|line| line.len()).sum::<usize>();
        if tag != DiffTag::Equal {
            let text = new[new_lines].concat().replace('\n', ending_near(body, at));
            splices.push(Splice { range: at..end, text });
        }
        at = end;
    }
    splices
}

fn ending_near(body: &[u8], at: usize) -> &'static str {
    let next = memchr::memchr(b'\n', &body[at..]).map(|found| at + found);
    match next.or_else(|| memchr::memrchr(b'\n', body)) {
        Some(feed) if body[..feed].ends_with(b"\r") => "\r\n",
        _ => "\n",
    }
}

fn without_bom(text: &str) -> &str {
    text.strip_prefix('\u{feff}').unwrap_or(text)
}

/// Looks for the exact text, and only where that is nowhere for a loose match. To replace all of
/// one kind of dash is not to replace every kind, so that takes exact matches alone.
struct Search<'a> {
    text: &'a str,
    exact: View,
    loose: OnceCell<View>,
}

impl<'a> Search<'a> {
    fn new(text: &'a str) -> Self {
        Self { text, exact: View::new(text, false), loose: OnceCell::new() }
    }

    fn places(&self, edit: &Replacement) -> Vec<Range<usize>> {
        let found = self.exact.find(edit);
        if !found.is_empty() || edit.replace_all {
            return found;
        }
        self.loose.get_or_init(|| View::new(self.text, true)).find(edit)
    }
}

/// Text with the differences that do not count taken out, and the way back to the original.
struct View {
    loose: bool,
    bytes: Vec<u8>,
    /// From each of these offsets in the view on, the original is this many bytes ahead.
    shifts: Vec<(usize, usize)>,
}

impl View {
    /// CRLF always reads as LF. A loose view also drops trailing blanks, and reads typographic
    /// quotes, dashes and spaces as ASCII.
    fn new(original: &str, loose: bool) -> Self {
        let mut view =
            Self { loose, bytes: Vec::with_capacity(original.len()), shifts: vec![(0, 0)] };
        for line in original.split_inclusive('\n') {
            let Some(text) = line.strip_suffix('\n') else {
                view.push_text(line);
                break;
            };
            let text =
                if loose { text.trim_ascii_end() } else { text.strip_suffix('\r').unwrap_or(text) };
            view.push_text(text);
            view.push_for(b'\n', line.len() - text.len());
        }
        view
    }

    /// Where the edit's text lies in the original. Unless all are to be replaced, matches may
    /// overlap, as `aa` does in `aaa`.
    fn find(&self, edit: &Replacement) -> Vec<Range<usize>> {
        let needle = Self::new(without_bom(&edit.old_text), self.loose).bytes;
        let (step, most) = if edit.replace_all {
            (needle.len().max(1), MAX_PLACES + 1)
        } else {
            (1, LISTED_MATCHES)
        };
        let finder = Finder::new(&needle);
        let from = |at: usize| Some(at + finder.find(self.bytes.get(at..)?)?);
        let starts = std::iter::successors(from(0), |&start| from(start + step)).take(most);
        starts.map(|start| self.original(start)..self.original(start + needle.len())).collect()
    }

    fn original(&self, offset: usize) -> usize {
        offset + self.shifts[self.shifts.partition_point(|&(from, _)| from <= offset) - 1].1
    }

    fn push_text(&mut self, text: &str) {
        if !self.loose || text.is_ascii() {
            return self.bytes.extend_from_slice(text.as_bytes());
        }
        for character in text.chars() {
            match plain_character(character) {
                plain if plain.is_ascii() => self.push_for(plain as u8, character.len_utf8()),
                _ => self.bytes.extend(character.encode_utf8(&mut [0; 4]).bytes()),
            }
        }
    }

    /// Adds one byte that stands for `width` bytes of the original.
    fn push_for(&mut self, byte: u8, width: usize) {
        self.bytes.push(byte);
        if width > 1 {
            let ahead = self.shifts.last().map_or(0, |&(_, ahead)| ahead);
            self.shifts.push((self.bytes.len(), ahead + width - 1));
        }
    }
}
