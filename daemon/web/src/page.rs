//! A response as text, and that text in parts.

use agentd_protocol::{encoding, text::clip};
use encoding_rs::Encoding;
use url::Url;

use crate::{
    network::{MAX_BODY_BYTES, Response},
    untrusted::framed,
};

const PART_BYTES: usize = 30_000;
const PART_LINES: usize = 1500;
/// Such a body may well have no NUL near its start.
const BINARY_TYPES: [&str; 7] = [
    "image/",
    "audio/",
    "video/",
    "font/",
    "application/pdf",
    "application/zip",
    "application/gzip",
];

pub(crate) struct Page {
    /// After any redirects.
    pub url: Url,
    pub text: String,
    pub is_cut: bool,
}

/// The body as text, and whether that is HTML.
pub(crate) fn decode(response: &Response) -> Result<(String, bool), String> {
    let content_type = response.header("content-type").unwrap_or_default().to_ascii_lowercase();
    let mut fields = content_type.split(';').map(str::trim);
    let kind = fields.next().unwrap_or_default();
    let charset = fields.find_map(|field| field.strip_prefix("charset="));
    let text =
        match charset.and_then(|label| Encoding::for_label(label.trim_matches('"').as_bytes())) {
            Some(declared) => declared.decode(&response.body).0.into_owned(),
            None => encoding::decode(&response.body),
        };
    let is_binary_type =
        BINARY_TYPES.iter().any(|start| kind.starts_with(start)) && !kind.ends_with("+xml");
    let is_packed =
        response.header("content-encoding").is_some_and(|how| !matches!(how, "" | "identity"));
    if is_binary_type || is_packed || encoding::is_binary(text.as_bytes()) {
        let kind = if is_packed {
            "compressed data"
        } else if kind.is_empty() {
            "of no stated type"
        } else {
            kind
        };
        return Err(format!(
            "This is not text ({}), so it cannot be shown. Download it with bash if you need it.",
            clip(kind, 100)
        ));
    }
    let start = text.trim_start().get(..5).unwrap_or_default().to_ascii_lowercase();
    let is_html = matches!(kind, "text/html" | "application/xhtml+xml")
        || kind.is_empty() && matches!(&*start, "<!doc" | "<html");
    Ok((text, is_html))
}

impl Page {
    pub fn new(url: Url, mut text: String, is_cut: bool) -> Self {
        let is_cut = is_cut || text.len() > MAX_BODY_BYTES;
        text.truncate(text.floor_char_boundary(MAX_BODY_BYTES));
        Self { url, text, is_cut }
    }

    /// The part from this byte on, which ends with a line where it can.
    pub fn part(&self, offset: usize) -> Result<String, String> {
        let total = self.text.len();
        if offset > 0 && offset >= total {
            return Err(format!("The page has only {total} bytes. Use a smaller offset."));
        }
        if self.text.trim().is_empty() {
            return Ok(format!(
                "{} has no text. It may need JavaScript, which is not run.",
                self.url
            ));
        }
        let start = self.text.floor_char_boundary(offset);
        let rest = &self.text[start..];
        let mut part = &rest[..rest.floor_char_boundary(PART_BYTES)];
        if let Some((feed, _)) = part.match_indices('\n').nth(PART_LINES - 1) {
            part = &part[..=feed];
        } else if part.len() < rest.len()
            && let Some(feed) = part.rfind('\n')
            && feed > PART_BYTES / 2
        {
            part = &part[..=feed];
        }
        let mut said = framed(&format!("This is from {}", self.url), part);
        let end = start + part.len();
        if end < total {
            said.push_str(&format!(
                "\n[Bytes {start} to {end} of {total}. Use offset {end} for more.]"
            ));
        }
        if self.is_cut {
            said.push_str(&format!("\n[Only the first {} MiB were loaded.]", MAX_BODY_BYTES >> 20));
        }
        Ok(said)
    }
}
