//! Replaces secrets in text.

use std::{
    collections::BTreeMap,
    fs::{self, File},
    io,
    ops::Range,
    os::unix::fs::FileExt,
    path::Path,
    sync::Arc,
};

use base64::{Engine, engine::general_purpose::STANDARD_NO_PAD};
use memchr::memmem;
use parking_lot::RwLock;
use percent_encoding::percent_decode_str;

use crate::{
    Watch, placeholder,
    shapes::{self, Found},
    values::{self, Learnt, Value},
    words,
};

/// A shorter key is a stand-in such as `ollama`, and masking it would garble ordinary text.
const MIN_KEY_BYTES: usize = 12;
/// A shorter value counts only as a whole word.
const WORD_BYTES: usize = 12;
/// So much of a value's start or end gives it away, as when a long line was cut.
const PART_BYTES: usize = 16;
/// At the very edge of a piece of a stream, so much does.
const EDGE_BYTES: usize = 6;
const MIN_ENCODED_BYTES: usize = 16;
const CHUNK_BYTES: usize = 1 << 20;
/// No secret is longer.
const OVERLAP_BYTES: usize = 32 * 1024;
const MAX_LEARNT: usize = 256;

/// What `!command` values have printed lately. They run only when a request needs them, so every
/// set of secrets includes these, whenever it was made.
static LEARNT: RwLock<Vec<Value>> = RwLock::new(Vec::new());

/// The values that it was given, those that its watch has learnt by now, and whatever has the shape of a secret.
#[derive(Clone, Default)]
pub struct Secrets {
    given: Arc<Vec<Value>>,
    watch: Option<Arc<Watch>>,
}

#[derive(Clone, Copy, PartialEq)]
enum Search {
    Values,
    RareValues,
    All,
    /// Also for the values that a text's start or end cuts through.
    Piece,
}

impl Secrets {
    /// For a key that a command has printed.
    pub fn learn_key(key: &str) {
        let mut learnt = LEARNT.write();
        if let Some(key) = key_in(key).filter(|key| !learnt.contains(key)) {
            learnt.push(key);
        }
        if learnt.len() > MAX_LEARNT {
            learnt.remove(0);
        }
    }

    pub fn carry_learnt_keys() -> Learnt {
        Learnt(LEARNT.read().clone())
    }

    pub fn take_up_learnt_keys(keys: Learnt) {
        LEARNT.write().extend(keys.0);
    }

    /// For a provider's key.
    pub fn add_key(&mut self, key: &str) {
        self.add(key_in(key));
        self.add(key_in(&values::escaped(key)));
    }

    /// For a URL that is itself a credential, as a webhook's is. If it has random parts, only those are
    /// secret: the start of a random value is masked wherever it stands, and a URL's start is common.
    pub fn add_url(&mut self, url: &str) {
        let after_scheme = url.split_once("://").map_or(url, |(_, rest)| rest);
        let (server, path) = after_scheme.split_once('/').unwrap_or((after_scheme, ""));
        let login = server.rsplit_once('@').map_or("", |(login, _)| login);
        let (user, password) = login.split_once(':').unwrap_or((login, ""));
        self.add_key(password);
        let parts = path.split(['/', '?', '&', '=']).chain([user]);
        let random: Vec<_> =
            parts.filter(|part| words::looks_random(part)).filter_map(key_in).collect();
        let is_plain = random.is_empty() || !words::looks_random(url);
        if is_plain && !path.is_empty() {
            self.add_key(url);
        }
        self.add(random);
    }

    pub fn with_variables<'a>(
        mut self,
        env: impl IntoIterator<Item = (&'a String, &'a String)>,
    ) -> Self {
        for (name, value) in env {
            if holds_exporter_headers(name) {
                self.add_headers(value);
            } else if !self.is_key(value) {
                self.add(values::of_variable(name, value));
            }
        }
        self
    }

    pub fn with_watch(self, watch: Arc<Watch>) -> Self {
        Self { watch: Some(watch), ..self }
    }

    /// Makes the values of `other` known to every set that has the same watch.
    pub fn include(&self, other: &Self) {
        if let Some(watch) = &self.watch {
            watch
                .learn(other.given.iter().filter(|it| !self.given.contains(it)).cloned().collect());
        }
    }

    /// Whether the whole of a value is a provider's key.
    pub fn is_key(&self, value: &str) -> bool {
        key_in(value).is_some_and(|key| self.given.contains(&key))
    }

    pub fn places_in(&self, text: &str) -> Vec<std::ops::Range<usize>> {
        self.find(text.as_bytes(), Search::All).into_iter().map(|found| found.place).collect()
    }

    /// The known values in a text, as they stand there, each with its name. Those that could be other
    /// text too are left out.
    pub fn values_in(&self, text: &str) -> BTreeMap<String, Option<String>> {
        let found = self.find(text.as_bytes(), Search::RareValues).into_iter();
        found.filter_map(|found| Some((text.get(found.place)?.into(), found.name))).collect()
    }

    pub fn is_in(&self, text: &str) -> bool {
        !self.find(text.as_bytes(), Search::All).is_empty()
    }

    /// Returns how many it found.
    pub fn mask(&self, text: &mut String) -> usize {
        replace(self.find(text.as_bytes(), Search::All), text)
    }

    /// The same, and each line keeps its number, also after a secret of several lines.
    pub fn mask_keeping_lines(&self, text: &mut String) -> usize {
        let mut lines = Vec::new();
        for Found { place, name } in self.find(text.as_bytes(), Search::All) {
            let mut start = place.start;
            for line in text.as_bytes()[place].split(|&byte| byte == b'\n') {
                if !line.is_empty() {
                    lines.push(Found { place: start..start + line.len(), name: name.clone() });
                }
                start += line.len() + 1;
            }
        }
        replace(lines, text)
    }

    /// The same for the known values alone, whatever shape the rest has.
    pub fn mask_values(&self, text: &mut String) -> usize {
        replace(self.find(text.as_bytes(), Search::Values), text)
    }

    /// For a piece of a stream, which may begin or end inside one.
    pub fn mask_piece(&self, text: &mut String) {
        replace(self.find(text.as_bytes(), Search::Piece), text);
    }

    /// Overwrites them with stars where they stand. A file that cannot be cleaned is removed.
    pub fn mask_file(&self, path: &Path) {
        if self.overwrite(path).is_err() {
            let _ = fs::remove_file(path);
        }
    }

    /// For a list such as `a=1,b=Bearer%202`. Headers that only name a project or a tenant are left out.
    fn add_headers(&mut self, list: &str) {
        for (name, written) in list.split(',').filter_map(|header| header.split_once('=')) {
            let written = written.replace("%20", " ");
            if words::is_secret_name(name) || words::looks_random(&written) {
                self.add_key(&written);
                self.add_key(&percent_decode_str(&written).decode_utf8_lossy());
            }
        }
    }

    fn add(&mut self, values: impl IntoIterator<Item = Value>) {
        for value in values {
            if !self.given.contains(&value) {
                Arc::make_mut(&mut self.given).push(value);
            }
        }
    }

    fn overwrite(&self, path: &Path) -> io::Result<()> {
        let file = File::options().read(true).write(true).open(path)?;
        let length = file.metadata()?.len();
        let mut chunk = vec![0; (length as usize).min(CHUNK_BYTES + OVERLAP_BYTES)];
        let mut places = Vec::new();
        for start in (0..length).step_by(CHUNK_BYTES) {
            let read = file.read_at(&mut chunk, start)?;
            // Those of the chunk before are overwritten only now, so that the overlap was read whole.
            let found = self.find(&chunk[..read], Search::All).into_iter();
            let found = found.map(|Found { place, .. }| (start + place.start as u64, place.len()));
            for (at, length) in std::mem::replace(&mut places, found.collect()) {
                file.write_all_at(&vec![b'*'; length], at)?;
            }
        }
        places.into_iter().try_for_each(|(at, length)| file.write_all_at(&vec![b'*'; length], at))
    }

    /// In order, and none overlaps another.
    fn find(&self, text: &[u8], search: Search) -> Vec<Found> {
        let watched = self.watch.as_ref().map(|watch| watch.values()).unwrap_or_default();
        let learnt = LEARNT.read();
        let mut values: Vec<_> =
            watched.iter().chain(self.given.iter()).chain(learnt.iter()).collect();
        if search == Search::RareValues {
            values.retain(|value| !value.is_common);
        }
        let mut found = Vec::new();
        for value in &values {
            let mut places = value.places_in(text);
            if search == Search::Piece && !value.is_common {
                places.extend(value.places_at_edges(text));
            }
            found.extend(places.into_iter().map(|place| Found { place, name: value.name.clone() }));
        }
        if matches!(search, Search::All | Search::Piece) {
            shapes::find(text, &mut found);
        }
        encoded(text, &values, &mut found);

        // Of those that start together, the one that was found first gives its name.
        found.sort_by_key(|secret| secret.place.start);
        found.dedup_by(|next, kept| {
            let overlaps = next.place.start < kept.place.end;
            if overlaps {
                kept.place.end = kept.place.end.max(next.place.end);
            }
            overlaps
        });
        // A placeholder's name may be a secret's value too, and masking twice must change nothing.
        let masked: Vec<_> = placeholder::places_in(text).collect();
        found.retain(|secret| !masked.iter().any(|there| there.contains(&secret.place.start)));
        found
    }
}

/// Whether a variable has the headers, and so the credentials, for an OpenTelemetry collector.
pub fn holds_exporter_headers(name: &str) -> bool {
    name.starts_with("OTEL_EXPORTER_") && name.ends_with("_HEADERS")
}

impl Value {
    fn places_in(&self, text: &[u8]) -> Vec<Range<usize>> {
        let value = self.text.as_bytes();
        if value.len() >= PART_BYTES * 3 / 2 && words::looks_random(&self.text) && !self.is_common {
            return parts_of(value, text);
        }
        let is_letter = |byte: Option<&u8>| byte.is_some_and(u8::is_ascii_alphanumeric);
        let stands_alone = |place: &Range<usize>| {
            !is_letter(text[..place.start].last()) && !is_letter(text.get(place.end))
        };
        let places = memmem::find_iter(text, value).map(|start| start..start + value.len());
        match self.is_common {
            true => places
                .filter(|place| stands_alone(place) && self.is_announced(text, place))
                .collect(),
            false => {
                places.filter(|place| value.len() >= WORD_BYTES || stands_alone(place)).collect()
            }
        }
    }

    /// Whether it follows its name, or is the password of a URL.
    fn is_announced(&self, text: &[u8], place: &Range<usize>) -> bool {
        let before = &text[..place.start];
        let between = shapes::assignment_length(before.iter().rev());
        let (lead, sign) = before.split_at(before.len() - between);
        let name = self.name.as_deref().unwrap_or_default();
        before.ends_with(b":") && text.get(place.end) == Some(&b'@')
            || lead.ends_with(name.as_bytes()) && sign.iter().any(|byte| b"=:".contains(byte))
    }

    fn places_at_edges(&self, text: &[u8]) -> impl Iterator<Item = Range<usize>> {
        let value = self.text.as_bytes();
        let lengths = || (EDGE_BYTES..value.len().min(PART_BYTES * 2)).rev();
        let begun = lengths().find(|&length| text.ends_with(&value[..length]));
        let ended = lengths().find(|&length| text.starts_with(&value[value.len() - length..]));
        begun
            .map(|length| text.len() - length..text.len())
            .into_iter()
            .chain(ended.map(|length| 0..length))
    }
}

/// `Bearer abc` must also hide a bare `abc`.
fn key_in(value: &str) -> Option<Value> {
    let key = value.split_whitespace().last()?;
    let is_real = key.len() >= MIN_KEY_BYTES && !words::says_no_key(key);
    is_real.then(|| Value { text: key.into(), name: None, is_common: false })
}

/// Each place that has the value's start or its end, with as much more of it as there is.
fn parts_of(value: &[u8], text: &[u8]) -> Vec<Range<usize>> {
    let starts = memmem::find_iter(text, &value[..PART_BYTES]).map(|start| {
        start..start + text[start..].iter().zip(value).take_while(|(a, b)| a == b).count()
    });
    let ends = memmem::find_iter(text, &value[value.len() - PART_BYTES..]).map(|at| {
        let end = at + PART_BYTES;
        end - text[..end].iter().rev().zip(value.iter().rev()).take_while(|(a, b)| a == b).count()
            ..end
    });
    // The ordinary words that a value starts or ends with give nothing away.
    let is_telling = |place: &Range<usize>| {
        place.len() == value.len()
            || !words::is_wordlike(&String::from_utf8_lossy(&text[place.clone()]))
    };
    starts.chain(ends).filter(is_telling).collect()
}

/// Base64 that holds a known value, as `base64 .env` and a login header do.
fn encoded(text: &[u8], values: &[&Value], found: &mut Vec<Found>) {
    let mut blocks = Vec::<Range<usize>>::new();
    let is_digit = |byte: u8| shapes::is_base64(byte) && byte != b'=';
    for run in shapes::runs(text, is_digit) {
        match blocks.last_mut() {
            Some(block)
                if block.len() >= 60 && block.end + 1 == run.start && text[block.end] == b'\n' =>
            {
                block.end = run.end;
            }
            _ if run.len() >= MIN_ENCODED_BYTES => blocks.push(run),
            _ => {}
        }
    }
    // Each value is looked for once, in all that was decoded.
    let mut decoded = Vec::new();
    let mut ends = Vec::new();
    for block in &blocks {
        let mut digits: Vec<_> =
            text[block.clone()].iter().copied().filter(|&byte| byte != b'\n').collect();
        digits.resize(digits.len().next_multiple_of(4), b'A');
        let _ = STANDARD_NO_PAD.decode_vec(digits, &mut decoded);
        ends.push(decoded.len());
    }
    for value in values {
        for place in value.places_in(&decoded) {
            let block = &blocks[ends.partition_point(|&end| end <= place.start)];
            found.push(Found { place: block.clone(), name: value.name.clone() });
        }
    }
}

fn replace(found: Vec<Found>, text: &mut String) -> usize {
    if found.is_empty() {
        return 0;
    }
    let mut masked = String::with_capacity(text.len());
    let mut copied = 0;
    for Found { place, name } in &found {
        masked.push_str(&text[copied..text.floor_char_boundary(place.start).max(copied)]);
        masked.push_str(&placeholder::of(name.as_deref()));
        copied = text.ceil_char_boundary(place.end);
    }
    masked.push_str(&text[copied..]);
    *text = masked;
    found.len()
}
