//! Where a frontend's sessions are kept, and what the paths that it sends stand for.

use std::{
    path::{Path, PathBuf},
    sync::Arc,
};

use agentd_config::{Config, Homes};
use agentd_platform::resolve;
use agentd_protocol::{Error, ErrorKind, paths::expand_home};
use agentd_session::folder::Roots;

#[derive(Clone)]
pub struct SessionFolders {
    pub homes: Arc<Homes>,
    /// The frontend's own folder.
    pub cwd: Option<PathBuf>,
    /// The one folder for all sessions, if the frontend has chosen one.
    pub session_dir: Option<PathBuf>,
}

impl SessionFolders {
    /// The daemon's own folder means nothing to a frontend, so it is never the base.
    pub fn absolute(&self, path: &Path) -> Result<PathBuf, Error> {
        let path = self.cwd.clone().unwrap_or_default().join(expand_home(path));
        if path.is_absolute() {
            return Ok(path);
        }
        let problem =
            format!("{path:?} is relative; give an absolute path, or `cwd` in `initialize`");
        Err(Error::new(ErrorKind::InvalidParams, problem))
    }

    /// The real path of a folder that a session can work in.
    pub fn folder(&self, path: &Path) -> Result<PathBuf, Error> {
        let given = self.absolute(path)?;
        let problem = match given.canonicalize() {
            Ok(real) if real.is_dir() && real.to_str().is_some() => return Ok(real),
            Ok(real) if real.is_dir() => "is not a folder with a UTF-8 path",
            _ => "is not a folder",
        };
        Err(Error::new(ErrorKind::NotFound, format!("{} {problem}; check it", given.display())))
    }

    /// The same for a request that names its own folder.
    pub fn seen_from(&self, cwd: &Path) -> Self {
        Self { cwd: Some(cwd.into()), ..self.clone() }
    }

    /// Reads the settings, so it belongs on a blocking thread.
    pub fn roots(&self) -> Result<Roots, Error> {
        let only = |folder| Roots { flat: Some(folder), by_project: Vec::new(), trash: false };
        if let Some(chosen) = &self.session_dir {
            return self.absolute(chosen).map(only);
        }
        let config = Config::load(&self.homes, self.cwd.as_deref(), None);
        let usual = Roots { flat: None, by_project: self.usual_roots(), trash: false };
        let Some(folder) = &config.usable()?.settings.session_dir else { return Ok(usual) };
        let source = config.source_of("/sessionDir").and_then(Path::parent);
        let project = source.filter(|&source| config.project.folders().any(|own| own == source));
        match project.and_then(Path::parent) {
            // The sessions from before the project was trusted are in the usual place.
            Some(project) => Ok(Roots { flat: Some(project.join(expand_home(folder))), ..usual }),
            None => self.absolute(folder).map(only),
        }
    }

    pub fn usual_roots(&self) -> Vec<PathBuf> {
        self.homes.all().map(|home| home.join("sessions")).collect()
    }

    /// The file that a path, an id, the start of an id, a name or a worktree's name stands for.
    pub fn resolve(&self, wanted: &str, trash: bool) -> Result<PathBuf, Error> {
        let as_path = self.absolute(wanted.as_ref());
        // A name may have a slash in it too, so only a file that exists or `.jsonl` makes a path.
        if wanted.ends_with(".jsonl")
            || wanted.contains('/') && as_path.as_ref().is_ok_and(|path| path.exists())
        {
            return as_path;
        }
        let found = Roots { trash, ..self.roots()? }.resolve(wanted);
        match (found, &self.cwd) {
            (Err(error), Some(cwd)) if !trash => {
                let worktree = self.homes.worktrees().named(&resolve(cwd), wanted);
                let file = worktree.and_then(|worktree| Some(worktree.owner()?.file.clone()));
                Ok(file.filter(|file| file.exists()).ok_or(error)?)
            }
            (found, _) => Ok(found?),
        }
    }

    /// Where a new session of this folder is stored. A worktree's are with those of its checkout.
    pub fn folder_for(&self, cwd: &Path) -> Result<PathBuf, Error> {
        let cwd = self.homes.worktrees().in_origin(cwd);
        Ok(self.seen_from(&cwd).roots()?.folder_for(&cwd))
    }
}
