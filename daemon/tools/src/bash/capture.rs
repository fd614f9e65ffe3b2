//! A command's output in flat memory: its end for the model, and the whole of it in a file.

use std::{
    fs::File,
    io::{self, Write},
    path::PathBuf,
};

use agentd_protocol::{carried::Descriptor, disk::create_private_folder};
use agentd_secrets::Secrets;
use memchr::{memchr, memchr_iter, memrchr};
use serde::{Deserialize, Serialize};
use tokio::time::Instant;

use crate::{
    MAX_BYTES, MAX_LINES, Workspace,
    screen::{Screen, readable},
};

/// How much stays in memory. What has left it can no longer be redrawn.
const WINDOW_BYTES: usize = 4 * MAX_BYTES;
const MAX_SAVED_BYTES: u64 = 64 << 20;
const MAX_PREVIEW_BYTES: usize = 8 * 1024;

pub(crate) struct Capture {
    /// When the command last printed anything, or else began.
    pub heard_at: Instant,
    pub folder: PathBuf,
    screen: Screen,
    /// What has left the screen for the file.
    bytes: u64,
    line_feeds: usize,
    /// Whether the last preview ended within a line.
    is_in_line: bool,
    /// Opened when the window first overflows, or when the result turns out to be cut.
    saved: Option<io::Result<(File, PathBuf)>>,
}

#[derive(Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub(crate) struct CarriedCapture {
    folder: PathBuf,
    screen: Screen,
    bytes: u64,
    line_feeds: usize,
    /// The file, or why there is none.
    saved: Option<Result<(Descriptor, PathBuf), String>>,
}

impl Capture {
    pub fn new(workspace: &Workspace) -> Self {
        Self {
            heard_at: Instant::now(),
            folder: workspace.output_folder.clone(),
            screen: Screen::new(workspace.secrets.clone()),
            bytes: 0,
            line_feeds: 0,
            is_in_line: false,
            saved: None,
        }
    }

    pub fn carry(&self) -> CarriedCapture {
        let saved = self.saved.as_ref().map(|saved| {
            let (file, path) = saved.as_ref().map_err(io::Error::to_string)?;
            Ok((Descriptor::keep(file).map_err(|error| error.to_string())?, path.clone()))
        });
        let Self { folder, screen, bytes, line_feeds, .. } = self;
        CarriedCapture {
            folder: folder.clone(),
            screen: screen.clone(),
            bytes: *bytes,
            line_feeds: *line_feeds,
            saved,
        }
    }

    pub fn take_up(carried: CarriedCapture, secrets: Secrets) -> Self {
        let CarriedCapture { folder, mut screen, bytes, line_feeds, saved } = carried;
        screen.secrets = secrets;
        let saved = saved.map(|saved| {
            let (file, path) = saved.map_err(io::Error::other)?;
            Ok((file.take()?.into(), path))
        });
        Self {
            heard_at: Instant::now(),
            folder,
            screen,
            bytes,
            line_feeds,
            is_in_line: false,
            saved,
        }
    }

    pub fn push(&mut self, chunk: &[u8]) {
        self.heard_at = Instant::now();
        // A few bytes can move the cursor far, so a whole chunk could fill many windows.
        for piece in chunk.chunks(if memchr(0x1b, chunk).is_some() { 1024 } else { usize::MAX }) {
            self.screen.push(piece);
            let length = self.screen.text().len();
            if length > 2 * WINDOW_BYTES {
                self.save(length - WINDOW_BYTES);
            }
        }
    }

    /// What frontends add to the previews so far, or the end of it. A line that they have and that
    /// was redrawn comes again after a carriage return.
    pub fn preview(&mut self) -> Option<String> {
        let changed = self.screen.take_changed();
        let text = self.screen.text();
        let start = changed.start.max(changed.end.saturating_sub(MAX_PREVIEW_BYTES));
        let mut preview = readable(&text[start..changed.end]);
        if preview.is_empty() {
            return None;
        }
        if self.is_in_line && (start == 0 || text[start - 1] == b'\n') {
            preview.insert(0, '\r');
        }
        self.is_in_line = !preview.ends_with('\n');
        Some(preview)
    }

    pub fn has_unread(&self) -> bool {
        self.screen.has_changed()
    }

    /// The lines that are new or changed since the last call, or the last `bytes` of them. They are
    /// whole where they can be, so that a secret is. A capture gives either this or previews.
    pub fn take_unread(&mut self, bytes: usize) -> String {
        let changed = self.screen.take_changed();
        if changed.is_empty() {
            return String::new();
        }
        let text = &self.screen.text()[..changed.end];
        let mut start = memrchr(b'\n', &text[..changed.start]).map_or(0, |feed| feed + 1);
        if text.len() - start > bytes {
            start = text.len() - bytes;
            start += memchr(b'\n', &text[start..text.len() - 1]).map_or(0, |feed| feed + 1);
        }
        readable(&text[start..])
    }

    /// What the model is shown, the file with the rest if there is more, and how many lines that rest has.
    pub fn finish(&mut self) -> (String, Option<PathBuf>, usize) {
        self.screen.finish();
        let mut text = readable(self.screen.text());
        // Data with bare carriage returns looks the same as a progress bar.
        if self.screen.is_overwritten() {
            text.insert_str(0, "[Lines that were written over show their last state.]\n");
        }
        let is_in_line = self.screen.text().last().is_some_and(|&last| last != b'\n');
        let mut start = text.len();
        let mut shown = 0;
        for line in text.split_inclusive('\n').rev().take(MAX_LINES) {
            if text.len() - start + line.len() > MAX_BYTES {
                break;
            }
            start -= line.len();
            shown += 1;
        }
        if start == 0 && self.saved.is_none() {
            self.screen = Screen::default();
            return (text, None, 0);
        }
        self.save(self.screen.text().len());
        self.screen = Screen::default();
        let lines = self.line_feeds + usize::from(is_in_line);
        let mut what = format!("the last {shown} of {lines} lines");
        if text[start..].trim().is_empty() {
            start = text.ceil_char_boundary(text.len().saturating_sub(MAX_BYTES));
            what = format!("the last {} of {} bytes", text.len() - start, self.bytes);
        }
        let part = if self.bytes > MAX_SAVED_BYTES {
            format!("The first {} MiB are", MAX_SAVED_BYTES >> 20)
        } else {
            "All of it is".into()
        };
        let (rest, path) = match self.saved.take() {
            Some(Ok((_, path))) => (format!("{part} in {}", path.display()), Some(path)),
            Some(Err(error)) => (format!("The rest could not be saved: {error}"), None),
            None => (String::new(), None),
        };
        let kept = &text[start..];
        let omitted = lines.saturating_sub(kept.lines().count());
        (format!("[Output truncated to {what}. {rest}]\n{kept}"), path, omitted)
    }

    /// Moves the start of the screen to the file.
    fn save(&mut self, length: usize) {
        let leaving = &self.screen.text()[..length];
        let saved = self.saved.get_or_insert_with(|| {
            create_private_folder(&self.folder)?;
            let mut name = tempfile::Builder::new();
            Ok(name.prefix("bash-").suffix(".log").tempfile_in(&self.folder)?.keep()?)
        });
        let room = MAX_SAVED_BYTES.saturating_sub(self.bytes).min(length as u64) as usize;
        if let Ok((file, _)) = saved
            && let Err(error) = file.write_all(&leaving[..room])
        {
            *saved = Err(error);
        }
        self.bytes += length as u64;
        self.line_feeds += memchr_iter(b'\n', leaving).count();
        self.screen.forget(length);
    }
}
