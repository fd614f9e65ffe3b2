//! An editor's buffers, which stand in for the disk so that unsaved work is seen and kept.
//!
//! The disk stays the truth for commands and checks, so a change always ends up there too.

use std::{
    collections::HashMap,
    fs,
    hash::{BuildHasher, BuildHasherDefault, DefaultHasher},
    io::{Cursor, Read},
    path::{Path, PathBuf},
    sync::Arc,
    time::Duration,
};

use agentd_agent::{Call, Output};
use agentd_platform::blocking;
use agentd_protocol::{
    BufferChange, BufferParams, Buffers, Error, ErrorKind,
    method::{BufferRead, BufferWrite, Method},
    peer::Peer,
};
use agentd_secrets::Secrets;
use parking_lot::Mutex;
use serde::de::DeserializeOwned;
use tokio::{runtime::Handle, time::timeout};
use tokio_util::sync::CancellationToken;

use crate::{Sight, Workspace, arguments, files, names};

pub(crate) const MAX_FILE_BYTES: u64 = 16 << 20;
const MAX_BYTES: u64 = 2 << 20;
const READ_PATIENCE: Duration = Duration::from_secs(5);
/// An editor may ask its user first.
const WRITE_PATIENCE: Duration = Duration::from_secs(600);
const MAX_REMEMBERED: usize = 4096;

/// A session's editors. The last to attach or to prompt counts.
#[derive(Default)]
pub struct EditorSlot(Mutex<Vec<Arc<Editor>>>);

pub struct Editor {
    session_id: String,
    peer: Peer,
    buffers: Buffers,
    known: Mutex<HashMap<PathBuf, Known>>,
}

/// Digests of a file's text.
#[derive(Clone, Copy, Default)]
struct Known {
    /// What was on disk when the editor last was up to date with it.
    synced: Option<u64>,
    /// What the model last read.
    shown: Option<u64>,
}

/// The file that a call is about. All its methods block.
pub(crate) struct Target {
    real: PathBuf,
    workspace: Arc<Workspace>,
    /// The buffer, with the file's own line endings, where it has changes that the disk lacks.
    unsaved: Option<String>,
    /// The editor that is up to date with the file, and what is on disk.
    editor: Option<(Arc<Editor>, Option<String>)>,
    cancel: CancellationToken,
}

impl EditorSlot {
    pub fn extend(&self, editor: Option<Editor>) {
        self.0.lock().extend(editor.map(Arc::new));
    }

    pub fn prefer(&self, peer: &Peer) {
        self.0.lock().sort_by_key(|editor| editor.peer.is(peer));
    }

    pub fn remove(&self, peer: &Peer) {
        self.0.lock().retain(|editor| !editor.peer.is(peer));
    }
}

impl Editor {
    pub fn new(session_id: &str, peer: Peer, buffers: Buffers) -> Self {
        Self { session_id: session_id.into(), peer, buffers, known: Mutex::default() }
    }

    /// `None` if no answer came.
    fn call<M: Method>(
        &self,
        params: &M::Params,
        patience: Duration,
        cancel: &CancellationToken,
    ) -> Option<Result<M::Result, Error>> {
        let reply = async { timeout(patience, self.peer.call(M::NAME, params)).await.ok() };
        Handle::current().block_on(cancel.run_until_cancelled(reply)).flatten()
    }

    fn note(&self, path: &Path, change: impl FnOnce(&mut Known)) {
        let mut known = self.known.lock();
        if known.len() == MAX_REMEMBERED {
            known.clear();
        }
        change(known.entry(path.into()).or_default());
    }

    fn known(&self, path: &Path) -> Known {
        self.known.lock().get(path).copied().unwrap_or_default()
    }
}

impl Workspace {
    /// Runs a file tool's work on its [`Target`], off the runtime's threads.
    pub(crate) async fn with_file<A: DeserializeOwned + 'static>(
        self: &Arc<Self>,
        call: Call<'_>,
        work: fn(&Target, A) -> Result<Output, String>,
    ) -> Output {
        let workspace = self.clone();
        let arguments = call.arguments.clone();
        let cancel = call.run.cancel.clone();
        let attempt = move || {
            // Writing would otherwise bring a deleted project back as an empty one.
            if !workspace.cwd.is_dir() {
                return Err(format!("The working folder {} is gone.", workspace.cwd.display()));
            }
            let target = Target::new(workspace.real_path(&arguments), &workspace, cancel);
            work(&target, arguments::parse(&arguments)?)
                .map_err(|problem| format!("{}: {problem}", arguments::text(&arguments, "path")))
        };
        let output = blocking(move || Ok(attempt().unwrap_or_else(Output::error))).await;
        output.unwrap_or_else(|crash| Output::error(crash.message))
    }
}

impl Target {
    /// Editors know only their project's text files, and one that is silent may be suspended. In
    /// every such case the disk is used.
    pub fn new(real: PathBuf, workspace: &Arc<Workspace>, cancel: CancellationToken) -> Self {
        let mut target =
            Self { workspace: workspace.clone(), real, unsaved: None, editor: None, cancel };
        let editor = workspace.editor.0.lock().last().cloned();
        let Some(editor) = editor else { return target };
        if !target.real.starts_with(&workspace.cwd) {
            return target;
        }
        let on_disk = text_of(&target.real);
        if on_disk.is_none() && target.real.exists() {
            return target;
        }
        let params =
            BufferParams { session_id: editor.session_id.clone(), path: target.real.clone() };
        let Some(read) = editor.call::<BufferRead>(&params, READ_PATIENCE, &target.cancel) else {
            return target;
        };
        let buffer = read.ok().map(|buffer| dressed(buffer.text, on_disk.as_deref()));
        let is_news = |text: &str| {
            let changed = target.real.metadata().and_then(|file| file.modified());
            changed.is_ok_and(|at| at >= workspace.since)
                && editor.known(&target.real).synced != Some(digest(text))
        };
        match (buffer, &on_disk) {
            (Some(buffer), Some(text)) if digest(&buffer) == digest(text) => {
                editor.note(&target.real, |known| known.synced = Some(digest(text)))
            }
            (Some(buffer), Some(text)) if !is_news(text) => target.unsaved = Some(buffer),
            // What the buffer holds is unknown, or it may have missed a command's change. Leaving it
            // alone loses neither version, and the editor shows any conflict.
            (_, Some(_)) => return target,
            // Some editors give an empty text for a file that does not exist.
            (buffer, None) => target.unsaved = buffer.filter(|buffer| !buffer.is_empty()),
        }
        target.editor = Some((editor, on_disk));
        target
    }

    pub fn note_shown(&self) {
        if let Some(((editor, _), text)) = self.editor.as_ref().zip(self.unsaved.as_ref()) {
            editor.note(&self.real, |known| known.shown = Some(digest(text)));
        }
    }

    /// Whether the user has typed what exists nowhere else, and the model has not read it.
    pub fn has_unseen_work(&self) -> bool {
        let buffer = self.editor.as_ref().zip(self.unsaved.as_ref());
        buffer
            .is_some_and(|((editor, _), text)| editor.known(&self.real).shown != Some(digest(text)))
    }

    /// Whether its text may be shown, where the call did not ask to see it.
    pub fn may_show(&self) -> bool {
        (self.workspace.may_show)(&self.real)
    }

    pub fn secrets(&self) -> &Secrets {
        &self.workspace.secrets
    }

    pub fn is_notebook(&self) -> bool {
        self.real.extension().is_some_and(|extension| extension == "ipynb")
    }

    /// More than `lines` of it, if it has as many.
    pub fn text_of_pdf(&self, lines: usize) -> Result<String, String> {
        Handle::current().block_on(self.workspace.text_of_pdf(&self.real, lines, &self.cancel))
    }

    pub fn open(&self) -> Result<Box<dyn Read + '_>, String> {
        Ok(match &self.unsaved {
            Some(text) => Box::new(Cursor::new(text)),
            None => Box::new(files::open(&self.real)?),
        })
    }

    /// All of it, for a tool that changes it in memory.
    pub fn read_whole(&self) -> Result<Vec<u8>, String> {
        let mut bytes = Vec::new();
        let file =
            self.open().map_err(|why| why + &names::suggestion(&self.real, &self.workspace.cwd))?;
        file.take(MAX_FILE_BYTES + 1).read_to_end(&mut bytes).map_err(files::describe)?;
        if bytes.len() as u64 > MAX_FILE_BYTES {
            return Err(format!(
                "the file is over {} MiB. Change it with bash.",
                MAX_FILE_BYTES >> 20
            ));
        }
        Ok(bytes)
    }

    /// An editor orders the changes to its own buffers, and may take long over one.
    pub fn lock(&self) -> Result<Option<fs::File>, String> {
        if self.writer().is_some() { Ok(None) } else { files::lock(&self.real) }
    }

    pub fn exists(&self) -> bool {
        self.real.exists()
    }

    pub fn sight(&self) -> Sight {
        (self.workspace.sight)(&self.real)
    }

    /// Returns what the file then holds, which an editor may have formatted.
    pub fn replace(&self, content: Vec<u8>) -> Result<Vec<u8>, String> {
        if self.cancel.is_cancelled() {
            return Err("the run was aborted. The file is unchanged.".into());
        }
        let Some((editor, before)) = self.writer() else {
            return files::replace(&self.real, &content).map(|()| content);
        };
        let text = String::from_utf8_lossy(&content);
        // Not every editor makes a new file's folder.
        self.real.parent().map_or(Ok(()), fs::create_dir_all).map_err(files::describe)?;
        let change = BufferChange {
            session_id: editor.session_id.clone(),
            path: self.real.clone(),
            text: text.to_string(),
        };
        match editor.call::<BufferWrite>(&change, WRITE_PATIENCE, &self.cancel) {
            None => {
                return Err(
                    "the editor did not confirm the change. Read the file before you repeat it."
                        .into(),
                );
            }
            Some(Err(error)) if !error.is(ErrorKind::Closed) => {
                return Err(format!("the editor refused the change: {error}"));
            }
            Some(_) => {}
        }
        // If the editor has saved the change, its version stands, as it may have formatted the text.
        let now = text_of(&self.real).map(|text| digest(&text));
        if now.is_none()
            || [before, &self.unsaved].into_iter().flatten().any(|old| Some(digest(old)) == now)
        {
            let _lock = files::lock(&self.real)?;
            files::replace(&self.real, &content)?;
        }
        let saved = text_of(&self.real);
        editor.note(&self.real, |known| known.synced = saved.as_deref().map(digest));
        Ok(saved.map_or(content, String::into_bytes))
    }

    pub fn writer(&self) -> Option<&(Arc<Editor>, Option<String>)> {
        self.editor.as_ref().filter(|(editor, _)| editor.buffers == Buffers::ReadWrite)
    }
}

fn text_of(path: &Path) -> Option<String> {
    let mut text = String::new();
    let length = files::open(path).ok()?.take(MAX_BYTES + 1).read_to_string(&mut text).ok()?;
    (length as u64 <= MAX_BYTES && !text.contains('\0')).then_some(text)
}

/// Editors take the byte order mark and carriage returns out of a buffer.
fn dressed(mut buffer: String, like: Option<&str>) -> String {
    let like = like.unwrap_or_default();
    if like.contains("\r\n") && !buffer.contains('\r') {
        buffer = buffer.replace('\n', "\r\n");
    }
    if like.starts_with('\u{feff}') && !buffer.starts_with('\u{feff}') {
        buffer.insert(0, '\u{feff}');
    }
    buffer
}

/// Of the lines alone, as some editors keep a buffer so and lose the last line feed.
fn digest(text: &str) -> u64 {
    BuildHasherDefault::<DefaultHasher>::default().hash_one(text.lines().collect::<Vec<_>>())
}
