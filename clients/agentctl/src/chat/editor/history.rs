//! What the user has sent, in this chat and in earlier ones.
//!
//! The file starts with `#V2`, and has an entry to a line, with `\n` and `\\` escaped. One that cannot
//! be read or written is no reason not to work.

use std::{fs, io::Write, path::PathBuf};

use agentd_protocol::{disk, text::decode};

use super::Draft;

const HEADER: &str = "#V2";
const MAX_ENTRIES: usize = 1000;
/// A longer entry is remembered only until the chat ends.
const MAX_STORED_BYTES: usize = 64 << 10;

pub struct History {
    file: Option<PathBuf>,
    /// The oldest first. Those of this chat still have their images.
    pub entries: Vec<Draft>,
    last_stored: String,
    /// The entry that is in the editor.
    position: Option<usize>,
}

impl History {
    pub fn load(file: Option<PathBuf>) -> Self {
        let text = file.as_ref().and_then(|file| fs::read(file).ok()).map(|bytes| decode(&bytes));
        let lines = text.iter().flat_map(|text| text.lines());
        let lines: Vec<_> = lines.filter(|line| !matches!(*line, "" | HEADER)).collect();
        let kept = &lines[lines.len().saturating_sub(MAX_ENTRIES)..];
        if let Some(file) = &file
            && lines.len() > 2 * MAX_ENTRIES
        {
            let _ = disk::replace(file, 0o600, &format!("{HEADER}\n{}\n", kept.join("\n")));
        }
        let entries = kept.iter().map(|line| Draft::from(unescaped(line))).collect();
        let last_stored = unescaped(kept.last().unwrap_or(&""));
        Self { file, entries, last_stored, position: None }
    }

    /// For what was sent. An entry that starts with a space is not stored.
    pub fn add(&mut self, draft: &Draft) {
        self.keep_for_now(draft.clone());
        let entry = draft.unfolded();
        if entry.len() > 1
            && !entry.starts_with(' ')
            && entry != self.last_stored
            && entry.len() <= MAX_STORED_BYTES
            && let Some(Ok(mut file)) = self.file.as_deref().map(disk::append_privately)
        {
            let is_new = file.metadata().is_ok_and(|about| about.len() == 0);
            let header = if is_new { format!("{HEADER}\n") } else { String::new() };
            let line = entry.replace('\\', "\\\\").replace('\n', "\\n");
            let _ = file.write_all(format!("{header}{line}\n").as_bytes());
            self.last_stored = entry;
        }
    }

    /// For what was cleared or never delivered.
    pub fn keep_for_now(&mut self, draft: Draft) {
        self.position = None;
        let entry = draft.unfolded();
        if entry.len() > 1 {
            self.entries.pop_if(|last| last.unfolded() == entry);
            self.entries.drain(..self.entries.len().saturating_sub(MAX_ENTRIES - 1));
            self.entries.push(draft);
        }
    }

    pub fn is_being_walked(&self) -> bool {
        self.position.is_some()
    }

    pub fn stop_walking(&mut self) {
        self.position = None;
    }

    pub fn older(&mut self) -> Option<&Draft> {
        let at = self.position.unwrap_or(self.entries.len()).checked_sub(1)?;
        self.position = Some(at);
        Some(&self.entries[at])
    }

    /// `None` after the latest.
    pub fn newer(&mut self) -> Option<&Draft> {
        self.position = self.position.map(|at| at + 1).filter(|&at| at < self.entries.len());
        Some(&self.entries[self.position?])
    }
}

fn unescaped(line: &str) -> String {
    line.split("\\\\").map(|part| part.replace("\\n", "\n")).collect::<Vec<_>>().join("\\")
}
