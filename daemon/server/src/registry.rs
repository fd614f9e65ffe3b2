//! Which sessions are loaded. It makes sure that one file has one task, however it is named.

use std::{
    collections::HashMap,
    fs,
    os::unix::fs::MetadataExt,
    path::{Path, PathBuf},
    sync::{Arc, Weak},
};

use agentd_protocol::{Error, ErrorKind};
use agentd_session::{Header, Log};
use indexmap::IndexMap;
use parking_lot::Mutex;
use tokio_util::task::TaskTracker;

use crate::{
    Daemon, blocking,
    extensions::Roster,
    search::Search,
    session::{Handle, Options, Session},
    shutting_down,
};

const MAX_ID_BYTES: usize = 128;
const MAX_LOADED: usize = 10_000;
/// How many unloaded sessions keep their environment and options, which no file may hold.
const MAX_PARKED: usize = 1024;

#[derive(Default)]
pub struct Registry {
    state: Mutex<State>,
    /// Held while a file is read, so that two requests for it cannot both load it.
    loading: tokio::sync::Mutex<()>,
    tasks: TaskTracker,
}

#[derive(Default)]
struct State {
    loaded: HashMap<String, (Handle, Known)>,
    parked: IndexMap<String, Known>,
}

struct Known {
    path: PathBuf,
    options: Options,
    /// While it is loaded.
    extensions: Weak<Roster>,
}

impl Search {
    /// The session with this id, which is loaded if need be.
    pub async fn session(self, id: &str) -> Result<Handle, Error> {
        self.load(id, |search, id| Ok(search.roots()?.by_id(id)?)).await
    }

    /// The session that a path, an id, the start of an id or a name stands for.
    pub async fn open(self, wanted: &str) -> Result<Handle, Error> {
        self.load(wanted, |search, wanted| search.resolve(wanted, false)).await
    }

    /// Checks an id that a frontend has chosen for a new session. It becomes part of a file's name.
    pub fn unused_id(&self, id: String) -> Result<String, Error> {
        let is_fit = |byte: u8| byte.is_ascii_alphanumeric() || b"_-.".contains(&byte);
        let problem = match id.len() {
            1..=MAX_ID_BYTES if id.bytes().all(is_fit) && !id.starts_with('.') => {
                match self.roots()?.by_id(&id) {
                    Ok(_) => format!("there is a session {id} already; open it"),
                    Err(_) => return Ok(id),
                }
            }
            _ => format!(
                "an id has up to {MAX_ID_BYTES} letters, digits, `_`, `-` and `.`, and no dot first"
            ),
        };
        Err(Error::new(ErrorKind::InvalidParams, problem))
    }

    async fn load(
        self,
        wanted: &str,
        find: fn(&Self, &str) -> Result<PathBuf, Error>,
    ) -> Result<Handle, Error> {
        let (daemon, wanted) = (self.daemon.clone(), wanted.to_owned());
        if let Some(handle) = daemon.sessions.loaded(&wanted) {
            return Ok(handle);
        }
        let _only_loader = daemon.sessions.loading.lock().await;
        blocking(move || {
            let sessions = &self.daemon.sessions;
            let path = sessions.path_of(&wanted).map_or_else(|| find(&self, &wanted), Ok)?;
            let id = Header::of_file(&path)?.id;
            match sessions.loaded(&id).zip(sessions.path_of(&id)) {
                Some((handle, live)) if is_same_file(&live, &path) => Ok(handle),
                Some((_, live)) => Err(Error::new(
                    ErrorKind::Locked,
                    format!(
                        "{} is loaded and has the same session id; use that file",
                        live.display()
                    ),
                )),
                None => {
                    let is_parked =
                        sessions.path_of(&id).is_some_and(|parked| is_same_file(&parked, &path));
                    let options =
                        if is_parked { sessions.options_of(&id) } else { Options::default() };
                    self.daemon.start(Log::open(&path.canonicalize().unwrap_or(path))?, options)
                }
            }
        })
        .await
    }
}

impl Daemon {
    pub(crate) fn start(self: &Arc<Self>, log: Log, options: Options) -> Result<Handle, Error> {
        let (id, path) = (log.header().id.clone(), log.path().to_owned());
        let (session, handle, commands) = Session::new(self.clone(), log, options.clone())?;
        let mut state = self.sessions.state.lock();
        if self.sessions.tasks.is_closed() {
            return Err(shutting_down());
        }
        if state.loaded.len() >= MAX_LOADED {
            let problem = format!("{MAX_LOADED} sessions are loaded; detach from some");
            return Err(Error::new(ErrorKind::Limit, problem));
        }
        if state.loaded.contains_key(&id) {
            return Err(Error::new(
                ErrorKind::InvalidParams,
                format!("there is a session {id} already; open it"),
            ));
        }
        state.parked.shift_remove(&id);
        state.loaded.insert(
            id,
            (
                handle.clone(),
                Known { path, options, extensions: Arc::downgrade(&session.live.extensions) },
            ),
        );
        self.sessions.tasks.spawn(session.serve(commands));
        Ok(handle)
    }
}

impl Registry {
    pub fn loaded(&self, id: &str) -> Option<Handle> {
        self.state.lock().loaded.get(id).map(|(handle, _)| handle.clone())
    }

    /// Where a session that has been loaded is, unless its file has gone from there.
    pub fn path_of(&self, id: &str) -> Option<PathBuf> {
        self.known(id, |known| known.path.clone()).filter(|path| path.exists())
    }

    pub fn options_of(&self, id: &str) -> Options {
        self.known(id, |known| known.options.clone()).unwrap_or_default()
    }

    pub fn extensions_of(&self, id: &str) -> Option<Arc<Roster>> {
        self.known(id, |known| known.extensions.upgrade()).flatten()
    }

    pub fn note_options(&self, id: &str, options: &Options) {
        if let Some((_, known)) = self.state.lock().loaded.get_mut(id) {
            known.options = options.clone();
        }
    }

    /// A refusal also takes back what sessions were given for themselves. The folders of those that
    /// are not loaded are not known, so all of them ask again.
    pub fn trust_changed(&self, folder: &Path, trusted: Option<bool>) {
        let mut state = self.state.lock();
        for known in state.parked.values_mut().filter(|_| trusted == Some(false)) {
            known.options.trust.take_if(|trust| *trust);
        }
        for (handle, _) in state.loaded.values() {
            let folder = folder.to_owned();
            handle.send(move |session| session.trust_changed(&folder, trusted));
        }
    }

    /// Remembers a session that is not loaded.
    pub fn park(&self, id: &str, path: PathBuf, options: Options) {
        self.state.lock().park(id, Known { path, options, extensions: Weak::new() });
    }

    /// Takes a session off the list, unless somebody has just taken a handle to it.
    pub fn retire(&self, id: &str, even_if_held: bool) -> bool {
        let mut state = self.state.lock();
        if !even_if_held && state.loaded.get(id).is_some_and(|(handle, _)| handle.is_shared()) {
            return false;
        }
        if let Some((_, known)) =
            state.loaded.remove(id).filter(|(_, known)| known.path.is_absolute())
        {
            state.park(id, known);
        }
        true
    }

    /// Aborts every run, and waits until each has stored and announced its end.
    pub async fn shut_down(&self) {
        self.tasks.close();
        self.state.lock().loaded.values().for_each(|(handle, _)| handle.send(Session::stop));
        self.tasks.wait().await;
    }

    fn known<T>(&self, id: &str, read: impl FnOnce(&Known) -> T) -> Option<T> {
        let state = self.state.lock();
        state.loaded.get(id).map(|(_, known)| known).or(state.parked.get(id)).map(read)
    }
}

impl State {
    fn park(&mut self, id: &str, known: Known) {
        self.parked.insert(id.into(), known);
        if self.parked.len() > MAX_PARKED {
            self.parked.shift_remove_index(0);
        }
    }
}

fn is_same_file(one: &Path, other: &Path) -> bool {
    let identity = |path| fs::metadata(path).ok().map(|file| (file.dev(), file.ino()));
    identity(one) == identity(other)
}
