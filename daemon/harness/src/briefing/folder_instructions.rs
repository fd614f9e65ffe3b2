//! The `AGENTS.md` of a subfolder, which the model is given once it touches a file there.

use std::{
    collections::BTreeSet,
    path::{Path, PathBuf},
    sync::Arc,
};

use agentd_agent::Log;
use agentd_protocol::{EntryBody, Error};
use agentd_workspace::Project;
use parking_lot::Mutex;
use serde::{Deserialize, Serialize};
use serde_json::{Value, json};

use crate::{ContextFile, ledger::Record, note::Note};

/// How many files one request may bring along. Further ones come with the next.
const MAX_AT_ONCE: usize = 10;

/// Reads those of a folder's files that the model may be given.
pub type Load = Arc<dyn Fn(&Path) -> Vec<ContextFile> + Send + Sync>;

pub struct FolderInstructions {
    cwd: PathBuf,
    project: Project,
    load: Load,
    pub(super) state: Mutex<State>,
}

#[derive(Default, Serialize, Deserialize)]
#[serde(rename_all = "camelCase", default)]
pub(super) struct State {
    unread: BTreeSet<PathBuf>,
    read: BTreeSet<PathBuf>,
    /// Those that the session file names.
    recorded: BTreeSet<PathBuf>,
}

/// The model has been given this folder's instructions, and is given them again after a compaction.
#[derive(Serialize, Deserialize)]
struct FolderRecord {
    folder: String,
}

impl Record for FolderRecord {
    const TYPE: &str = "agentd.instructions";
}

impl FolderInstructions {
    pub fn new(cwd: PathBuf, project: Project, load: Load) -> Self {
        Self { cwd, project, load, state: Mutex::default() }
    }

    /// The files of `cwd` and of the folders above it are in the system prompt.
    pub(super) fn touch(&self, files: &[PathBuf]) {
        let is_below = |it: &&Path| it.starts_with(&self.project.root) && !self.cwd.starts_with(it);
        let mut state = self.state.lock();
        for folder in files.iter().flat_map(|file| file.ancestors().skip(1).take_while(is_below)) {
            if !state.read.contains(folder) {
                state.unread.insert(folder.into());
            }
        }
    }

    pub(super) fn has_unread_folders(&self) -> bool {
        !self.state.lock().unread.is_empty()
    }

    pub(super) fn recall(&self, log: &Log) -> Result<(), Error> {
        let mut state = self.state.lock();
        state.read.clear();
        for entry in log.customs_on_branch(FolderRecord::TYPE) {
            // A session's file may come from anywhere.
            if let Some(FolderRecord { folder }) = FolderRecord::of(&entry?)
                && let Ok(folder) = self.project.root.join(folder).canonicalize()
                && folder.starts_with(&self.project.root)
            {
                state.unread.insert(folder.clone());
                state.recorded.insert(folder);
            }
        }
        Ok(())
    }

    /// The outer folders' first. An ignored folder, such as a dependency's, gives no orders. It blocks.
    pub(super) fn entries(&self, told: &[Value]) -> Vec<EntryBody> {
        let mut state = self.state.lock();
        let mut entries = Vec::new();
        let mut count = 0;
        while count < MAX_AT_ONCE
            && let Some(folder) = state.unread.pop_first()
        {
            state.read.insert(folder.clone());
            let name = self.project.name_of(&folder).to_string_lossy().into_owned();
            if told.iter().any(|about| about["instructions"] == name) {
                continue;
            }
            let files = (self.load)(&folder);
            if files.is_empty() {
                continue;
            }
            let is_dependency = folder.iter().any(|it| it == "node_modules");
            if is_dependency || self.project.unignored([folder.join("_")].into_iter()).is_empty() {
                continue;
            }
            if state.recorded.insert(folder) {
                entries.push(FolderRecord { folder: name.clone() }.entry());
            }
            let mut text = String::from(
                "Follow these instructions for the files in and below their folder, and go on with your work.",
            );
            for file in files {
                text.push_str(&format!(
                    "\n<file path={:?}>\n{}\n</file>",
                    file.path,
                    file.text.trim()
                ));
            }
            entries.push(Note { text, about: json!({ "instructions": name }) }.entry());
            count += 1;
        }
        entries
    }
}
