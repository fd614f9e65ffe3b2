//! A command's output in flat memory: its end for the model, and the whole of it in a file.

use std::{
    fs::File,
    io::{self, Write},
    path::{Path, PathBuf},
};

use agentd_protocol::disk::create_private_folder;

use super::plain::plain;
use crate::{MAX_BYTES, MAX_LINES};

/// How much raw output stays in memory. Colour codes make it longer than what is shown.
const WINDOW_BYTES: usize = 4 * MAX_BYTES;
const MAX_SAVED_BYTES: u64 = 64 << 20;
const MAX_PREVIEW_BYTES: usize = 8 * 1024;

pub(super) struct Capture<'a> {
    folder: &'a Path,
    window: Vec<u8>,
    bytes: u64,
    line_feeds: usize,
    /// How many bytes at the window's end have not been previewed.
    unseen: usize,
    /// Opened when the window first overflows, or when the result turns out to be cut.
    saved: Option<io::Result<(File, PathBuf)>>,
}

impl<'a> Capture<'a> {
    pub fn new(folder: &'a Path) -> Self {
        Self { folder, window: Vec::new(), bytes: 0, line_feeds: 0, unseen: 0, saved: None }
    }

    pub fn push(&mut self, chunk: &[u8]) {
        let room = MAX_SAVED_BYTES.saturating_sub(self.bytes).min(chunk.len() as u64) as usize;
        if let Some(Ok((file, _))) = &mut self.saved
            && let Err(error) = file.write_all(&chunk[..room])
        {
            self.saved = Some(Err(error));
        }
        self.window.extend_from_slice(chunk);
        self.bytes += chunk.len() as u64;
        self.line_feeds += memchr::memchr_iter(b'\n', chunk).count();
        self.unseen = (self.unseen + chunk.len()).min(MAX_PREVIEW_BYTES);
        if self.window.len() > 2 * WINDOW_BYTES {
            self.save();
            self.window.drain(..self.window.len() - WINDOW_BYTES);
        }
    }

    /// The text since the last preview, or the end of it.
    pub fn preview(&mut self) -> Option<String> {
        let (text, unfinished) = plain(&self.window[self.window.len() - self.unseen..]);
        self.unseen = unfinished;
        (!text.is_empty()).then_some(text)
    }

    /// What the model is shown, and the file with the rest if there is more.
    pub fn finish(mut self) -> (String, Option<PathBuf>) {
        let lines = self.line_feeds + usize::from(self.window.last().is_some_and(|&b| b != b'\n'));
        // The added line feed ends a character or an escape that the command left unfinished.
        let (mut text, _) = plain(&[&self.window[..], b"\n"].concat());
        text.pop();
        let mut start = text.len();
        let mut shown = 0;
        for line in text.split_inclusive('\n').rev().take(MAX_LINES) {
            if text.len() - start + line.len() > MAX_BYTES {
                break;
            }
            (start, shown) = (start - line.len(), shown + 1);
        }
        if start == 0 && self.saved.is_none() {
            return (text, None);
        }
        let mut what = format!("the last {shown} of {lines} lines");
        if text[start..].trim().is_empty() {
            start = text.ceil_char_boundary(text.len().saturating_sub(MAX_BYTES));
            what = format!("the last {} of {} bytes", text.len() - start, self.bytes);
        }
        self.save();
        let part = if self.bytes > MAX_SAVED_BYTES {
            format!("The first {} MiB are", MAX_SAVED_BYTES >> 20)
        } else {
            "All of it is".into()
        };
        let (rest, path) = match self.saved {
            Some(Ok((_, path))) => (format!("{part} in {}", path.display()), Some(path)),
            Some(Err(error)) => (format!("The rest could not be saved: {error}"), None),
            None => (String::new(), None),
        };
        (format!("[Output truncated to {what}. {rest}]\n{}", &text[start..]), path)
    }

    fn save(&mut self) {
        self.saved.get_or_insert_with(|| {
            create_private_folder(self.folder)?;
            let mut file =
                tempfile::Builder::new().prefix("bash-").suffix(".log").tempfile_in(self.folder)?;
            file.write_all(&self.window)?;
            Ok(file.keep()?)
        });
    }
}
