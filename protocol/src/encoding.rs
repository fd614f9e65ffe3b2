//! The one place where a file's bytes become text, and text becomes bytes of the same form.
//!
//! A byte-order mark names the encoding, and without one chardetng does. Knows no path and no tool.

use std::{
    borrow::Cow,
    io::{self, BufRead, Read},
    ops::Range,
};

use chardetng::{EncodingDetector, Iso2022JpDetection, Utf8Detection};
use encoding_rs::{DecoderResult, Encoding, UTF_8, UTF_16BE, UTF_16LE};
use encoding_rs_io::DecodeReaderBytesBuilder;

/// The detector is shown about this much of the lines that are not ASCII.
const SAMPLE_BYTES: usize = 4096;
/// A longer line is sampled in pieces of this size.
const PIECE_BYTES: u64 = 1024;
/// How far past the first such line more of them are looked for.
const SAMPLE_REACH: usize = 1 << 20;
/// A NUL among this many bytes at the start makes a file binary.
const BINARY_REACH: usize = 4096;
const BOM: &str = "\u{feff}";

/// A file's text, without its byte-order mark and with its own line endings.
pub fn decode(bytes: &[u8]) -> String {
    Form::of(bytes).decode(bytes)
}

/// Whether a file that starts so is no text.
pub fn is_binary(start: &[u8]) -> bool {
    let start = &start[..start.len().min(BINARY_REACH)];
    Form::marked(start).unwrap_or(Form::UTF_8).decode(start).contains('\0')
}

/// `text` with the line endings that most lines of `model` have. Where both have mixed endings,
/// those of `text` were copied on purpose, and stay.
pub fn with_endings_of<'a>(model: &str, text: &'a str) -> Cow<'a, str> {
    let crlf = model.matches("\r\n").count();
    let lf = model.matches('\n').count() - crlf;
    let is_mixed = crlf > 0 && lf > 0;
    if crlf + lf == 0 || is_mixed && text.contains("\r\n") {
        return text.into();
    }
    let plain = text.replace("\r\n", "\n");
    if crlf > lf { plain.replace('\n', "\r\n").into() } else { plain.into() }
}

/// How a file holds its text.
#[derive(Clone, Copy, PartialEq, Eq)]
pub struct Form {
    encoding: &'static Encoding,
    bom_length: usize,
}

/// New text for a range of a file's decoded text.
pub struct Splice {
    pub range: Range<usize>,
    pub text: String,
}

#[derive(Debug, thiserror::Error)]
#[error(
    "the file is in {encoding}, which cannot hold {character:?} (U+{:04X}). Use another character \
     or an escape, or first convert the file with bash: iconv -f {encoding} -t UTF-8.",
    u32::from(*.character)
)]
pub struct Unencodable {
    encoding: &'static str,
    character: char,
}

impl Form {
    pub const UTF_8: Self = Self { encoding: UTF_8, bom_length: 0 };

    pub fn of(bytes: &[u8]) -> Self {
        // Reading a slice cannot fail.
        Self::of_stream(bytes).unwrap_or(Self::UTF_8)
    }

    /// The same in flat memory. A file that is all ASCII is read to its end.
    pub fn of_stream(mut file: impl BufRead) -> io::Result<Self> {
        match Self::marked(file.fill_buf()?) {
            Some(form) => Ok(form),
            None => Ok(Self::guessed(&sample(file, true)?)),
        }
    }

    /// For bytes that were cut from a longer file, perhaps inside a character.
    pub fn of_start(start: &[u8]) -> Self {
        let guess = || Self::guessed(&sample(start, false).unwrap_or_default());
        Self::marked(start).unwrap_or_else(guess)
    }

    /// The form that a byte-order mark declares.
    pub fn marked(start: &[u8]) -> Option<Self> {
        Encoding::for_bom(start).map(|(encoding, bom_length)| Self { encoding, bom_length })
    }

    /// The encoding's name, unless it is UTF-8.
    pub fn unusual_name(self) -> Option<&'static str> {
        (self.encoding != UTF_8).then(|| self.encoding.name())
    }

    /// Bytes that mean nothing in the encoding read as U+FFFD.
    pub fn decode(self, bytes: &[u8]) -> String {
        self.encoding.decode_with_bom_removal(bytes).0.into_owned()
    }

    /// The file as UTF-8, without its byte-order mark. A file in UTF-8 is passed on unchecked.
    pub fn reader(self, file: impl Read) -> impl Read {
        let other = (self.encoding != UTF_8).then_some(self.encoding);
        let mut builder = DecodeReaderBytesBuilder::new();
        builder.encoding(other).utf8_passthru(true).strip_bom(true).build(file)
    }

    /// A whole file with this text.
    pub fn encode(self, text: &str) -> Result<Vec<u8>, Unencodable> {
        if self.bom_length > 0 && !text.starts_with(BOM) {
            return self.encode_part(&format!("{BOM}{text}"));
        }
        self.encode_part(text)
    }

    /// The file with `splices` made, which are in order and do not overlap. All other bytes are
    /// copied, as decoding and encoding them again would not always give them back.
    pub fn splice(self, file: &[u8], splices: &[Splice]) -> Result<Vec<u8>, Unencodable> {
        let (bom, mut rest) = file.split_at(self.bom_length);
        let mut result = bom.to_vec();
        let mut passed = 0;
        for Splice { range, text } in splices {
            let (kept, from_range) = self.split(rest, range.start - passed);
            result.extend(kept);
            result.extend(self.encode_part(text)?);
            rest = self.split(from_range, range.len()).1;
            passed = range.end;
        }
        result.extend(rest);
        Ok(result)
    }

    fn guessed(sample: &Sample) -> Self {
        // The detector says the same of valid UTF-8, but only after it has scored every encoding.
        if str::from_utf8(&sample.bytes).is_ok() {
            return Self::UTF_8;
        }
        let mut detector = EncodingDetector::new(Iso2022JpDetection::Deny);
        detector.feed(&sample.bytes, sample.is_complete);
        Self { encoding: detector.guess(None, Utf8Detection::Allow), bom_length: 0 }
    }

    fn encode_part(self, text: &str) -> Result<Vec<u8>, Unencodable> {
        // encoding_rs reads UTF-16, but does not write it.
        if self.encoding == UTF_16LE {
            return Ok(text.encode_utf16().flat_map(u16::to_le_bytes).collect());
        }
        if self.encoding == UTF_16BE {
            return Ok(text.encode_utf16().flat_map(u16::to_be_bytes).collect());
        }
        // An encoder puts a look-alike or an HTML escape for what it lacks, so reading back tells.
        let bytes = self.encoding.encode(text).0;
        let read_back = self.encoding.decode_without_bom_handling(&bytes).0;
        if read_back == text {
            return Ok(bytes.into_owned());
        }
        let is_lost = |character: &char| {
            let alone = character.to_string();
            self.encoding.decode_without_bom_handling(&self.encoding.encode(&alone).0).0 != alone
        };
        let character = text.chars().find(is_lost).unwrap_or(char::REPLACEMENT_CHARACTER);
        Err(Unencodable { encoding: self.encoding.name(), character })
    }

    /// Splits `bytes` after those that decode to `text_length` bytes of text.
    fn split(self, bytes: &[u8], text_length: usize) -> (&[u8], &[u8]) {
        const MAX_STEP: usize = 1024;
        let mut decoder = self.encoding.new_decoder_without_bom_handling();
        let mut discarded = [0; 4 * MAX_STEP];
        let mut at = 0;
        let mut decoded = 0;
        while decoded < text_length && at < bytes.len() {
            // A byte gives at most three of text, so a step this short never passes the place.
            let step = ((text_length - decoded) / 8).clamp(1, MAX_STEP);
            let end = bytes.len().min(at + step);
            let (result, read, written) =
                decoder.decode_to_utf8_without_replacement(&bytes[at..end], &mut discarded, false);
            at += read;
            decoded += written;
            if let DecoderResult::Malformed(_, read_ahead) = result {
                at -= usize::from(read_ahead);
                decoded += char::REPLACEMENT_CHARACTER.len_utf8();
                decoder = self.encoding.new_decoder_without_bom_handling();
            }
        }
        bytes.split_at(at)
    }
}

/// What the detector is shown of a file.
#[derive(Default)]
struct Sample {
    bytes: Vec<u8>,
    /// Whether it ends where the file does, and so not inside a character.
    is_complete: bool,
}

/// The first lines that are not ASCII, wherever they lie. They depend on the bytes alone, so
/// whoever looks at a file comes to the same encoding.
fn sample(mut file: impl BufRead, is_whole_file: bool) -> io::Result<Sample> {
    let mut bytes = Vec::new();
    let mut line = Vec::new();
    let mut reached = 0;
    while bytes.len() < SAMPLE_BYTES && reached < SAMPLE_REACH {
        line.clear();
        if file.by_ref().take(PIECE_BYTES).read_until(b'\n', &mut line)? == 0 {
            return Ok(Sample { bytes, is_complete: is_whole_file });
        }
        // A piece may end inside a character whose last byte looks like ASCII.
        let continues = bytes.last().is_some_and(|last: &u8| !last.is_ascii());
        if continues || !line.is_ascii() {
            bytes.extend(&line);
        }
        if !bytes.is_empty() {
            reached += line.len();
        }
    }
    Ok(Sample { bytes, is_complete: false })
}
