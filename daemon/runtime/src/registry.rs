//! Which sessions are loaded. It makes sure that one file has one task, however it is named.

use std::{
    collections::HashMap,
    fs,
    os::unix::fs::MetadataExt,
    path::{Path, PathBuf},
    sync::Arc,
};

use agentd_platform::blocking;
use agentd_protocol::{Error, ErrorKind, Event, Level, Opened, Question};
use agentd_session::{Header, Log, folder::trash};
use indexmap::IndexMap;
use parking_lot::Mutex;
use tokio_util::task::TaskTracker;

use crate::{
    carried::{CarriedSession, Parked},
    factory::AgentFactory,
    feed::Feed,
    handle::{Handle, WeakHandle},
    options::Options,
    session::Session,
    shutting_down,
    task::Task,
};

const MAX_LOADED: usize = 10_000;
/// How many unloaded sessions keep their environment and options, which no file may hold.
const MAX_PARKED: usize = 1024;

/// `R` is what features keep for each loaded session.
pub struct Registry<R> {
    pub feed: Arc<Feed>,
    factory_for: Box<FactoryFor<R>>,
    state: Mutex<State<R>>,
    /// Held while a file is read, so that two requests for it cannot both load it.
    loading: tokio::sync::Mutex<()>,
    tasks: TaskTracker,
}

pub struct Loaded<R> {
    pub handle: Handle,
    pub resources: Arc<R>,
}

type FactoryFor<R> = dyn Fn(WeakHandle, Arc<R>) -> Arc<dyn AgentFactory> + Send + Sync;

struct State<R> {
    loaded: HashMap<String, (Loaded<R>, PathBuf)>,
    parked: IndexMap<String, (Options, PathBuf)>,
}

impl<R: Default + Send + Sync + 'static> Registry<R> {
    pub fn new(
        factory_for: impl Fn(WeakHandle, Arc<R>) -> Arc<dyn AgentFactory> + Send + Sync + 'static,
    ) -> Arc<Self> {
        Arc::new(Self {
            feed: Arc::default(),
            factory_for: Box::new(factory_for),
            state: Mutex::new(State { loaded: HashMap::new(), parked: IndexMap::new() }),
            loading: tokio::sync::Mutex::default(),
            tasks: TaskTracker::new(),
        })
    }

    /// Gives a session its task. It reads the file, so it belongs on a blocking thread.
    pub fn start(self: &Arc<Self>, log: Log, options: Options) -> Result<Loaded<R>, Error> {
        self.give_task(Session::new(log, options, self.feed.clone())?)
    }

    /// The same for one from before a restart. Its run waits for [`Handle::go_on`].
    pub fn take_up(self: &Arc<Self>, carried: CarriedSession) -> Result<Loaded<R>, Error> {
        let session = Session::take_up(carried, self.feed.clone())?;
        session.publish();
        self.give_task(session)
    }

    fn give_task(self: &Arc<Self>, session: Session) -> Result<Loaded<R>, Error> {
        let id = session.id().to_owned();
        let path = session.file.log.path().to_owned();
        let resources = Arc::<R>::default();
        let (handle, commands) = Handle::new(session.frontends.clone(), resources.clone(), |me| {
            (self.factory_for)(me, resources.clone())
        });

        let mut state = self.state.lock();
        if self.tasks.is_closed() {
            return Err(shutting_down());
        }
        if state.loaded.len() >= MAX_LOADED {
            let problem = format!("{MAX_LOADED} sessions are loaded; detach from some");
            return Err(Error::new(ErrorKind::Limit, problem));
        }
        if state.loaded.contains_key(&id) {
            let problem = format!("there is a session {id} already; open it");
            return Err(Error::new(ErrorKind::InvalidParams, problem));
        }
        let loaded = Loaded { handle: handle.clone(), resources };
        state.parked.shift_remove(&id);
        state.loaded.insert(id.clone(), (loaded.clone(), path));
        let registry = self.clone();
        let task = Task { session, commands, handle };
        self.tasks.spawn(task.serve(move |options| registry.unload_unless_held(&id, options)));
        Ok(loaded)
    }

    /// The session that `wanted` stands for, which is loaded if need be. Unless it is the id of a
    /// session that is known, `find` has to say where its file is.
    pub async fn load(
        self: &Arc<Self>,
        wanted: &str,
        find: impl FnOnce(&str) -> Result<PathBuf, Error> + Send + 'static,
    ) -> Result<Loaded<R>, Error> {
        if let Some(loaded) = self.loaded(wanted) {
            return Ok(loaded);
        }
        let _only_loader = self.loading.lock().await;
        let registry = self.clone();
        let wanted = wanted.to_owned();
        blocking(move || match registry.path_of(&wanted) {
            Some(path) => registry.load_file(path),
            None => registry.load_file(find(&wanted)?),
        })
        .await
    }

    pub fn loaded(&self, id: &str) -> Option<Loaded<R>> {
        self.state.lock().loaded.get(id).map(|(loaded, _)| loaded.clone())
    }

    pub fn all_loaded(&self) -> Vec<Loaded<R>> {
        self.state.lock().loaded.values().map(|(loaded, _)| loaded.clone()).collect()
    }

    pub fn all_parked(&self) -> Vec<Parked> {
        let parked = self.state.lock().parked.clone().into_iter();
        parked.map(|(id, (options, path))| Parked { id, path, options }).collect()
    }

    pub fn park_again(&self, Parked { id, path, options }: Parked) {
        self.park(&id, path, options);
    }

    /// Where a session that has been loaded is, unless its file has gone from there.
    pub fn path_of(&self, id: &str) -> Option<PathBuf> {
        let state = self.state.lock();
        let of_loaded = state.loaded.get(id).map(|(_, path)| path);
        let path = of_loaded.or(state.parked.get(id).map(|(_, path)| path))?.clone();
        drop(state);
        Some(path).filter(|path| path.exists())
    }

    /// Those of a session that is loaded, or was.
    pub async fn options_of(&self, id: &str) -> Options {
        if let Some(Loaded { handle, .. }) = self.loaded(id)
            && let Ok(options) = handle.call(|session| Ok(session.options().clone())).await
        {
            return options;
        }
        self.parked_options(id)
    }

    /// Remembers a session that is not loaded.
    pub fn park(&self, id: &str, path: PathBuf, options: Options) {
        self.state.lock().park(id, path, options);
    }

    /// Moves an idle session to the trash, and ends its task. Returns where the file is now.
    pub async fn delete(self: &Arc<Self>, handle: &Handle) -> Result<Opened, Error> {
        let registry = self.clone();
        let step = move |session: &mut Session| {
            session.ensure_idle()?;
            let log = &session.file.log;
            let path = if log.is_saved() { Some(trash(log.path())?) } else { None };
            let deleted = Opened { path, ..log.describe() };
            session.notice(Level::Warning, "the session was deleted");
            session.frontends.emit(Event::Deleted);
            registry.state.lock().unload(session.id(), session.options());
            session.stop();
            Ok(deleted)
        };
        let deleted = handle.call(step).await?;
        for hook in handle.hooks() {
            hook.aborted(None);
        }
        Ok(deleted)
    }

    /// A refusal also takes back what sessions were given for themselves. The folders of those that
    /// are not loaded are not known, so all of them ask again.
    pub fn trust_changed(&self, folders: &[PathBuf], trusted: Option<bool>) {
        let Some(trusted) = trusted else { return };
        let take_back = move |options: &mut Options| {
            if !trusted && options.trust == Some(true) {
                options.trust = None;
            }
        };
        let mut state = self.state.lock();
        for (options, _) in state.parked.values_mut() {
            take_back(options);
        }
        for (Loaded { handle, .. }, _) in state.loaded.values() {
            let folders = folders.to_vec();
            handle.send(move |session| {
                if folders.iter().any(|folder| session.file.log.header().cwd.starts_with(folder)) {
                    session.change_options(take_back);
                    // The run then reads the configuration, and finds the decision there.
                    session.withdraw_dialogs(Question::is_about_trust);
                }
            });
        }
    }

    /// Aborts every run, and waits until each has stored and announced its end.
    pub async fn shut_down(&self) {
        self.tasks.close();
        for Loaded { handle, .. } in self.all_loaded() {
            handle.send(Session::stop);
            for hook in handle.hooks() {
                hook.aborted(None);
            }
        }
        self.tasks.wait().await;
    }

    fn load_file(self: &Arc<Self>, path: PathBuf) -> Result<Loaded<R>, Error> {
        let id = Header::of_file(&path)?.id;
        let known_path = self.path_of(&id);
        let is_known_file = known_path.as_ref().is_some_and(|known| is_same_file(known, &path));
        if let (Some(loaded), Some(known)) = (self.loaded(&id), known_path) {
            if is_known_file {
                return Ok(loaded);
            }
            let problem =
                format!("{} is loaded and has the same session id; use that file", known.display());
            return Err(Error::new(ErrorKind::Locked, problem));
        }
        let options = if is_known_file { self.parked_options(&id) } else { Options::default() };
        self.start(Log::open(&path.canonicalize().unwrap_or(path))?, options)
    }

    fn parked_options(&self, id: &str) -> Options {
        self.state.lock().parked.get(id).map(|(options, _)| options.clone()).unwrap_or_default()
    }

    /// Takes a session off the list, unless somebody has just taken a handle to it.
    fn unload_unless_held(&self, id: &str, options: &Options) -> bool {
        let mut state = self.state.lock();
        if state.loaded.get(id).is_some_and(|(loaded, _)| loaded.handle.is_held()) {
            return false;
        }
        state.unload(id, options);
        true
    }
}

impl<R> Clone for Loaded<R> {
    fn clone(&self) -> Self {
        Self { handle: self.handle.clone(), resources: self.resources.clone() }
    }
}

impl<R> State<R> {
    fn unload(&mut self, id: &str, options: &Options) {
        if let Some((_, path)) = self.loaded.remove(id)
            && path.is_absolute()
        {
            self.park(id, path, options.clone());
        }
    }

    fn park(&mut self, id: &str, path: PathBuf, options: Options) {
        self.parked.insert(id.into(), (options, path));
        if self.parked.len() > MAX_PARKED {
            self.parked.shift_remove_index(0);
        }
    }
}

fn is_same_file(one: &Path, other: &Path) -> bool {
    let identity = |path| fs::metadata(path).ok().map(|file| (file.dev(), file.ino()));
    identity(one) == identity(other)
}
