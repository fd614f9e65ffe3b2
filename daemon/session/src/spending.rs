//! What was spent and when, read from session files, which are the only record of it.

use std::{
    collections::HashMap,
    io::{BufReader, Seek, SeekFrom},
    path::{Path, PathBuf},
    sync::{Mutex, PoisonError},
};

use agentd_protocol::{Usage, json::repair_surrogates};
use jiff::Timestamp;
use serde::Deserialize;
use serde_json::Value;

use crate::{
    Error, Header, Log,
    folder::Roots,
    header::open_regular,
    lines::{MAX_LINE_BYTES, each_line},
};

/// The `kind` of a `usage` entry that repeats what a subagent's own file has.
pub const SUBAGENT_KIND: &str = "agentd.subagent";

/// One reply or summary.
pub struct Spent<'a> {
    pub at: Timestamp,
    /// `PROVIDER/ID`.
    pub model: &'a str,
    pub usage: Usage,
}

/// Reads a file's spending, and later what has been added to it.
pub struct Reader {
    pub header: Header,
    offset: u64,
    /// A summary does not name its model unless that is another than the session's.
    model: String,
    /// Not in a sum over several files, where they would count twice.
    counts_subagents: bool,
}

/// Keeps up with all sessions' spending since one moment, without reading any line twice.
#[derive(Default)]
pub struct Ledger(Mutex<Sums>);

#[derive(Default)]
struct Sums {
    start: Timestamp,
    files: HashMap<PathBuf, (Reader, Usage)>,
}

#[derive(Deserialize)]
struct Line {
    timestamp: String,
    kind: Option<String>,
    message: Option<Payer>,
    details: Option<Value>,
    provider: Option<String>,
    model: Option<String>,
    usage: Option<Usage>,
}

#[derive(Deserialize)]
struct Payer {
    provider: Option<String>,
    model: Option<String>,
    usage: Option<Usage>,
}

impl Reader {
    pub fn open(path: &Path) -> Result<Self, Error> {
        Ok(Self::after(Header::of_file(path)?))
    }

    pub fn read(&mut self, path: &Path, mut each: impl FnMut(Spent)) -> Result<(), Error> {
        let mut file = BufReader::new(open_regular(path, false)?);
        file.seek(SeekFrom::Start(self.offset)).map_err(Error::io("read", path))?;
        let mut is_unfinished = false;
        let read = each_line(file, |line| {
            let was_spent = !is_unfinished && self.take(line).map(&mut each).is_some();
            // A line that is still being written is read again next time.
            is_unfinished |= !was_spent && !line.ends_with(b"\n") && line.len() < MAX_LINE_BYTES;
            if !is_unfinished {
                self.offset += line.len() as u64;
            }
        });
        read.map_err(Error::io("read", path))
    }

    fn after(header: Header) -> Self {
        Self { header, offset: 0, model: "unknown".into(), counts_subagents: false }
    }

    fn take(&mut self, line: &[u8]) -> Option<Spent<'_>> {
        memchr::memmem::find(line, b"\"usage\"")?;
        let Line { timestamp, kind, message, details, provider, model, usage } =
            serde_json::from_slice(&repair_surrogates(line)).ok()?;
        if kind.is_some_and(|kind| kind == SUBAGENT_KIND) && !self.counts_subagents {
            return None;
        }
        let Payer { provider, model, usage } = message.unwrap_or(Payer { provider, model, usage });
        let writer = details.and_then(|details| Some(details["model"].as_str()?.to_owned()));
        if let Some(named) =
            provider.zip(model).map(|(provider, id)| format!("{provider}/{id}")).or(writer)
        {
            self.model = named;
        }
        let at: Timestamp = timestamp.parse().ok()?;
        // What a copy took over was paid for in the original.
        let is_copied = self.header.parent_session.is_some()
            && self.header.timestamp.parse().is_ok_and(|copied: Timestamp| at <= copied);
        let usage = usage.filter(|usage| usage.total() > 0 && !is_copied)?;
        Some(Spent { at, model: &self.model, usage })
    }
}

impl Ledger {
    /// Deleted sessions count too. A file that cannot be read does not.
    pub fn since(&self, start: Timestamp, roots: &[Roots]) -> Usage {
        let mut state = self.0.lock().unwrap_or_else(PoisonError::into_inner);
        let mut known = std::mem::replace(&mut *state, Sums { start, ..Sums::default() });
        known.files.retain(|_, _| known.start == start);
        let mut total = Usage::default();
        for path in roots.iter().flat_map(|roots| roots.written_since(start)) {
            let Ok(path) = path.canonicalize() else { continue };
            let has_only_grown =
                |reader: &Reader| path.metadata().is_ok_and(|m| m.len() >= reader.offset);
            let found = known.files.remove(&path).filter(|(reader, _)| has_only_grown(reader));
            let found = found.or_else(|| Some((Reader::open(&path).ok()?, Usage::default())));
            let Some((mut reader, mut sum)) = found else { continue };
            if state.files.contains_key(&path) {
                continue;
            }
            let _ = reader.read(&path, |spent| add_since(start, &mut sum, &spent));
            total += &sum;
            state.files.insert(path, (reader, sum));
        }
        total
    }
}

impl Log {
    /// On every branch, and by its subagents.
    pub fn spent_since(&self, start: Timestamp) -> Result<Usage, Error> {
        let (mut reader, mut sum) = (Reader::after(self.header().clone()), Usage::default());
        reader.counts_subagents = true;
        let read = each_line(self.store.reader(), |line| {
            if let Some(spent) = reader.take(line) {
                add_since(start, &mut sum, &spent);
            }
        });
        read.map_err(Error::io("read", self.path()))?;
        Ok(sum)
    }
}

fn add_since(start: Timestamp, sum: &mut Usage, spent: &Spent) {
    if spent.at >= start {
        *sum += &spent.usage;
    }
}
