//! One page of a text. Memory stays flat whatever the text's size.

use std::io::{self, BufRead, BufReader, Read};

use agentd_protocol::encoding::Form;
use agentd_secrets::Secrets;

use crate::{MAX_BYTES, files};

pub(super) const BUFFER_BYTES: usize = 64 * 1024;

/// Which lines are wanted, and how.
pub(super) struct Window<'a> {
    pub first: usize,
    pub limit: usize,
    pub is_numbered: bool,
    pub secrets: &'a Secrets,
}

pub(super) struct Page {
    pub text: String,
    /// Whether it reaches the end of the text.
    pub is_last: bool,
}

impl Window<'_> {
    pub fn of_file(&self, file: impl Read, form: Form) -> Result<Page, String> {
        let first = self.first;
        let line = match form.unusual_name() {
            Some(name) => format!("iconv -f {name} -t UTF-8 FILE | sed -n '{first}p'"),
            None => format!("sed -n '{first}p' FILE"),
        };
        self.page(form.reader(file), Some(&line))
    }

    /// For a text that was made from a file, and is in none.
    pub fn of_text(&self, text: &str) -> Result<Page, String> {
        self.page(text.as_bytes(), None)
    }

    /// `command` prints the first line.
    fn page(&self, text: impl Read, command: Option<&str>) -> Result<Page, String> {
        let first = self.first;
        let (skipped, bytes) = self.bytes_of(text).map_err(files::describe)?;
        if bytes.is_empty() {
            return match first {
                1 => Ok(Page { text: "(empty file)".into(), is_last: true }),
                _ => Err(format!("offset {first} is past the end: the file has {skipped} lines.")),
            };
        }
        // Measured after decoding, as each bad byte grows to three.
        let text = String::from_utf8_lossy(&bytes);
        let mut end = 0;
        let mut shown = 0;
        let mut size = 0;
        for line in text.split_inclusive('\n').take(self.limit) {
            size += line.len();
            if self.is_numbered {
                size += number(first + shown).len();
            }
            if size > MAX_BYTES {
                break;
            }
            end += line.len();
            shown += 1;
        }
        let next = first + shown.max(1);
        let is_last = end == text.len();
        let mut note = String::new();
        if shown == 0 {
            end = text.floor_char_boundary(text.find('\n').unwrap_or(MAX_BYTES).min(MAX_BYTES));
            let way = command
                .map(|command| format!(": {command} | tail -c +{} | head -c {MAX_BYTES}", end + 1));
            note = format!(
                "\n[Line {first} is cut after {end} bytes. For the rest, use bash{}. \
                 For later lines, use offset={next}.]",
                way.unwrap_or_default()
            );
        } else if !is_last {
            note = format!("\n[Lines {first}-{}. Continue with offset={next}.]", next - 1);
        }
        Ok(Page { text: self.dressed(&text[..end]) + &note, is_last })
    }

    /// How many lines come before the window, and more than a page of what follows them.
    fn bytes_of(&self, text: impl Read) -> io::Result<(usize, Vec<u8>)> {
        let mut reader = BufReader::with_capacity(BUFFER_BYTES, text);
        let mut skipped = 0;
        while skipped + 1 < self.first && reader.skip_until(b'\n')? > 0 {
            skipped += 1;
        }
        let mut bytes = Vec::new();
        reader.take(MAX_BYTES as u64 + 1).read_to_end(&mut bytes)?;
        Ok((skipped, bytes))
    }

    fn dressed(&self, lines: &str) -> String {
        let mut lines = lines.to_owned();
        if !self.is_numbered {
            return lines;
        }
        // With numbers in it, a secret of several lines would no longer be known.
        let has_secrets = self.secrets.mask_keeping_lines(&mut lines) > 0;
        let mut numbered = String::new();
        for (line, place) in lines.split_inclusive('\n').zip(self.first..) {
            numbered.extend([&number(place), line]);
        }
        if has_secrets {
            numbered.push_str("\n[Secrets are masked here. Never write a mask back.]");
        }
        numbered
    }
}

fn number(line: usize) -> String {
    format!("{line}\t")
}
