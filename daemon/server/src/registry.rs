//! Which sessions are loaded. It makes sure that one file has one task, however it is named.

use std::{
    collections::HashMap,
    fs,
    os::unix::fs::MetadataExt,
    path::{Path, PathBuf},
    sync::Arc,
};

use agentd_protocol::{Error, ErrorKind};
use agentd_session::{Header, Log};
use indexmap::IndexMap;
use parking_lot::Mutex;
use tokio_util::task::TaskTracker;

use crate::{
    Daemon, blocking,
    session::{Handle, Options, Session},
    shutting_down, storage,
};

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
    loaded: HashMap<String, (Handle, PathBuf)>,
    parked: IndexMap<String, (Options, PathBuf)>,
}

impl Daemon {
    pub(crate) fn create(self: &Arc<Self>, cwd: &Path) -> Result<Handle, Error> {
        let real = cwd.canonicalize().ok().filter(|real| real.is_dir() && real.to_str().is_some());
        let missing = format!("{} is not a folder with a UTF-8 path; check `cwd`", cwd.display());
        let cwd = real.ok_or_else(|| Error::new(ErrorKind::NotFound, missing))?;
        self.start(Log::create(&self.roots().folder_for(&cwd), cwd))
    }

    /// The session with this id, which is loaded if need be.
    pub(crate) async fn session(self: &Arc<Self>, id: &str) -> Result<Handle, Error> {
        let parked = {
            let state = self.sessions.state.lock();
            if let Some((handle, _)) = state.loaded.get(id) {
                return Ok(handle.clone());
            }
            state.parked.get(id).map(|(_, path)| path.clone())
        };
        let (roots, id) = (self.roots(), id.to_owned());
        let path = blocking(move || parked.map_or_else(|| roots.by_id(&id).map_err(storage), Ok));
        self.load(path.await?).await
    }

    /// The session that an absolute path, an id, the start of an id or a name stands for.
    pub(crate) async fn open(self: &Arc<Self>, wanted: String) -> Result<Handle, Error> {
        let is_known = {
            let state = self.sessions.state.lock();
            state.loaded.contains_key(&wanted) || state.parked.contains_key(&wanted)
        };
        if is_known {
            return self.session(&wanted).await;
        }
        let roots = self.roots();
        self.load(blocking(move || roots.resolve(&wanted).map_err(storage)).await?).await
    }

    async fn load(self: &Arc<Self>, path: PathBuf) -> Result<Handle, Error> {
        let _only_loader = self.sessions.loading.lock().await;
        let daemon = self.clone();
        blocking(move || {
            let id = Header::of_file(&path).map_err(storage)?.id;
            let loaded = daemon.sessions.state.lock().loaded.get(&id).cloned();
            match loaded {
                Some((handle, live)) if is_same_file(&live, &path) => Ok(handle),
                Some((_, live)) => Err(Error::new(
                    ErrorKind::Locked,
                    format!(
                        "{} is loaded and has the same session id; use that file",
                        live.display()
                    ),
                )),
                None => {
                    daemon.start(Log::open(&path.canonicalize().unwrap_or(path)).map_err(storage)?)
                }
            }
        })
        .await
    }

    fn start(self: &Arc<Self>, log: Log) -> Result<Handle, Error> {
        let (id, path) = (log.header().id.clone(), log.path().to_owned());
        let (mut session, handle, commands) = Session::new(self.clone(), log)?;
        let mut state = self.sessions.state.lock();
        if self.sessions.tasks.is_closed() {
            return Err(shutting_down());
        }
        if state.loaded.len() >= MAX_LOADED {
            let problem = format!("{MAX_LOADED} sessions are loaded; detach from some");
            return Err(Error::new(ErrorKind::Limit, problem));
        }
        if let Some((options, _)) = state.parked.shift_remove(&id).filter(|(_, was)| *was == path) {
            session.options = options;
        }
        state.loaded.insert(id, (handle.clone(), path));
        self.sessions.tasks.spawn(session.serve(commands));
        Ok(handle)
    }
}

impl Registry {
    /// Forgets a session, unless somebody has just taken a handle to it.
    pub fn retire(&self, id: &str, keep: Option<&Options>) -> bool {
        let mut state = self.state.lock();
        if state.loaded.get(id).is_some_and(|(handle, _)| handle.is_shared()) {
            return false;
        }
        if let (Some((_, path)), Some(options)) = (state.loaded.remove(id), keep) {
            state.parked.insert(id.into(), (options.clone(), path));
        }
        if state.parked.len() > MAX_PARKED {
            state.parked.shift_remove_index(0);
        }
        true
    }

    /// Aborts every run, and waits until each has stored and announced its end.
    pub async fn shut_down(&self) {
        self.tasks.close();
        self.state.lock().loaded.values().for_each(|(handle, _)| handle.send(Session::stop));
        self.tasks.wait().await;
    }
}

fn is_same_file(one: &Path, other: &Path) -> bool {
    let identity = |path| fs::metadata(path).ok().map(|file| (file.dev(), file.ino()));
    identity(one) == identity(other)
}
