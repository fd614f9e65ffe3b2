//! Changes to our JSON files. Comments and layout stay, and a file is replaced whole or not at all.

use std::{
    fs::{self, File},
    io::{self, Write},
    os::unix::fs::{OpenOptionsExt, PermissionsExt},
    path::{Path, PathBuf},
    time::{Duration, Instant},
};

use agentd_protocol::{Changed, Error, ErrorKind, json::nearest, socket::create_private_folder};
use jsonc_parser::cst::{CstInputValue, CstObject, CstRootNode};

use super::{Config, Skill, expand_home, layers::MAX_BYTES, text::read_text};
use crate::Daemon;

const LOCK_PATIENCE: Duration = Duration::from_secs(12);
/// A lock this old was left by a crash.
const LOCK_STALE: Duration = Duration::from_secs(10);
const MAX_KEY_BYTES: usize = 16 * 1024;

/// A folder `FILE.lock`, which Pi heeds too.
struct Lock(PathBuf);

impl Daemon {
    pub(crate) fn set_trust(&self, folder: &Path, trusted: Option<bool>) -> Result<Changed, Error> {
        let real = folder.canonicalize().ok().filter(|real| real.is_dir());
        let missing =
            || Error::new(ErrorKind::NotFound, format!("{} is not a folder", folder.display()));
        let folder = real.as_deref().and_then(Path::to_str).ok_or_else(missing)?;
        self.edit_own("trust.json", |decisions| {
            // `null` also hides a decision in Pi's file.
            set(decisions, folder, trusted.map_or(CstInputValue::Null, Into::into));
            Ok(match trusted {
                Some(true) => format!("{folder} is trusted"),
                Some(false) => format!("{folder} is not trusted"),
                None => format!("{folder} has no decision of its own"),
            })
        })
    }

    pub(crate) fn set_key(&self, provider: &str, key: &str) -> Result<Changed, Error> {
        let key = key.trim().trim_start_matches('\u{feff}');
        let is_reference = key.starts_with(['$', '!']);
        if key.is_empty()
            || key.len() > MAX_KEY_BYTES
            || !is_reference && !key.bytes().all(|b| b.is_ascii_graphic())
        {
            let problem = format!(
                "a key is one word of at most {MAX_KEY_BYTES} ASCII characters, `$VARIABLE` or `!command`"
            );
            return Err(Error::new(ErrorKind::InvalidParams, problem));
        }
        self.edit_own("auth.json", |logins| {
            let login = logins.object_value_or_set(provider);
            set(&login, "type", "api_key".into());
            set(
                &login,
                "key",
                if is_reference { key.into() } else { key.replace('$', "$$").into() },
            );
            Ok(format!("stored the key for {provider}"))
        })
    }

    pub(crate) fn remove_key(&self, provider: &str) -> Result<Changed, Error> {
        self.edit_own("auth.json", |logins| {
            let missing = format!("our auth.json has no key for {provider:?}; `agentctl auth list` says where each comes from");
            logins.get(provider).ok_or(Error::new(ErrorKind::NotFound, missing))?.remove();
            Ok(format!("removed the key for {provider}"))
        })
    }

    fn edit_own(
        &self,
        name: &str,
        change: impl FnOnce(&CstObject) -> Result<String, Error>,
    ) -> Result<Changed, Error> {
        let path = self.location.home.join(name);
        create_private_folder(&self.location.home).map_err(unwritable(&path))?;
        edit(&path, Some(0o600), change)
    }
}

impl Config {
    /// `wanted` is a path from `cwd`, or the name of a skill that is switched off.
    pub fn add_skill(&mut self, cwd: &Path, wanted: &str, global: bool) -> Result<Changed, Error> {
        let file = self.settings_file(global)?;
        let folder = file.parent().unwrap_or(cwd);
        let path = expand_home(cwd, wanted.as_ref()).canonicalize().ok();
        let path =
            path.filter(|_| !self.settings.disabled_skills.iter().any(|name| name == wanted));
        let names: Vec<_> = match &path {
            Some(path) => self.skills_at(path).into_iter().map(|skill| skill.info.name).collect(),
            None => vec![wanted.into()],
        };
        if let Some(path) = path.as_ref().filter(|_| names.is_empty()) {
            let why = self.findings.iter().rfind(|finding| finding.kind == "skill");
            let why =
                why.map_or(format!("{} has no SKILL.md", path.display()), ToString::to_string);
            return Err(Error::new(
                ErrorKind::InvalidParams,
                format!("there is no skill to add: {why}"),
            ));
        }
        let elsewhere = self.source_of("/disabledSkills").filter(|&source| source != file);
        edit(&file, None, |settings| {
            let was_off = names
                .iter()
                .filter(|name| strike(settings, "disabledSkills", |entry| entry == *name))
                .count()
                > 0;
            match &path {
                Some(path) => list(settings, "skills", &portable(path, folder, global)),
                None if was_off => {}
                None => {
                    let hint = elsewhere
                        .map(|source| format!("; see `disabledSkills` in {}", source.display()));
                    let problem = format!(
                        "{wanted:?} is no path, and no skill that is switched off in {}",
                        file.display()
                    );
                    return Err(Error::new(
                        ErrorKind::NotFound,
                        problem + &hint.unwrap_or_default(),
                    ));
                }
            }
            Ok(format!("added {}", names.join(", ")))
        })
    }

    /// Takes back the entry that lists just this skill, or else switches it off by name.
    pub fn remove_skill(&mut self, name: &str, global: bool) -> Result<Changed, Error> {
        let (file, skills) = (self.settings_file(global)?, self.all_skills());
        let Some(Skill { info, .. }) = skills.iter().find(|skill| skill.info.name == name) else {
            let meant = nearest(name, skills.iter().map(|skill| &*skill.info.name));
            let hint = meant.map_or("`agentctl skills list` shows them".into(), |meant| {
                format!("did you mean {meant}?")
            });
            return Err(Error::new(
                ErrorKind::NotFound,
                format!("there is no skill {name:?}; {hint}"),
            ));
        };
        let is_only_it = |entry: &str| {
            let listed = expand_home(file.parent().unwrap_or(&file), entry.as_ref()).canonicalize();
            listed.is_ok_and(|listed| listed == info.path || listed.join("SKILL.md") == info.path)
        };
        edit(&file, None, |settings| {
            if !strike(settings, "skills", is_only_it) {
                list(settings, "disabledSkills", name);
            }
            Ok(format!("removed {name}; its files stay where they are"))
        })
    }

    fn settings_file(&self, global: bool) -> Result<PathBuf, Error> {
        let folder = if global {
            self.daemon.location.home.clone()
        } else {
            self.project.root.join(".agentd")
        };
        self.usable().map(|_| folder.join("settings.json"))
    }
}

impl Lock {
    fn take(file: &Path) -> io::Result<Self> {
        let (path, started) = (file.with_added_extension("lock"), Instant::now());
        loop {
            match fs::create_dir(&path) {
                Err(error)
                    if error.kind() == io::ErrorKind::AlreadyExists
                        && started.elapsed() < LOCK_PATIENCE => {}
                taken => return taken.map(|()| Self(path)),
            }
            let age = path
                .metadata()
                .and_then(|lock| lock.modified())
                .ok()
                .and_then(|at| at.elapsed().ok());
            if age.is_none_or(|age| age < LOCK_STALE) || fs::remove_dir(&path).is_err() {
                std::thread::sleep(Duration::from_millis(10));
            }
        }
    }
}

impl Drop for Lock {
    fn drop(&mut self) {
        let _ = fs::remove_dir(&self.0);
    }
}

/// With no `mode`, the file keeps its own. A link stays a link.
fn edit(
    path: &Path,
    mode: Option<u32>,
    change: impl FnOnce(&CstObject) -> Result<String, Error>,
) -> Result<Changed, Error> {
    fs::create_dir_all(path.parent().unwrap_or(path)).map_err(unwritable(path))?;
    let _lock = Lock::take(path).map_err(unwritable(path))?;
    let broken = |problem: String| {
        Error::new(
            ErrorKind::Config,
            format!("{}{problem}. It was left unchanged; fix it first", path.display()),
        )
    };
    let (text, is_whole) = match read_text(path, MAX_BYTES) {
        Err(error) if error.kind() == io::ErrorKind::NotFound => (String::new(), true),
        read => read.map_err(unwritable(path))?,
    };
    let root = CstRootNode::parse(&text, &Default::default());
    let root =
        root.map_err(|error| broken(format!(":{}: {}", error.line_display(), error.kind())))?;
    let object = root.object_value_or_create().filter(|_| is_whole);
    let message = change(&object.ok_or_else(|| broken(": it must hold one JSON object".into()))?)?;
    replace(&path.canonicalize().unwrap_or(path.into()), mode, &root.to_string())
        .map_err(unwritable(path))?;
    Ok(Changed { path: path.into(), message })
}

fn replace(path: &Path, mode: Option<u32>, text: &str) -> io::Result<()> {
    let had_crlf = fs::read(path).is_ok_and(|old| old.windows(2).any(|pair| pair == b"\r\n"));
    let mode = mode.or(path.metadata().ok().map(|old| old.permissions().mode())).unwrap_or(0o644);
    let draft = path.with_added_extension("new");
    let _ = fs::remove_file(&draft);
    let mut file = File::options().write(true).create_new(true).mode(mode).open(&draft)?;
    file.write_all(text.replace('\n', if had_crlf { "\r\n" } else { "\n" }).as_bytes())?;
    file.sync_all()?;
    fs::rename(draft, path)
}

fn unwritable(path: &Path) -> impl Fn(io::Error) -> Error {
    move |error| {
        Error::new(ErrorKind::Storage, format!("cannot change {}: {error}", path.display()))
    }
}

fn set(object: &CstObject, key: &str, value: CstInputValue) {
    match object.get(key) {
        Some(field) => field.set_value(value),
        None => drop(object.append(key, value)),
    }
}

/// Pi's older settings have the list of skills one level down.
fn holder<'a>(settings: &CstObject, key: &'a str) -> (CstObject, &'a str) {
    settings.object_value(key).map_or((settings.clone(), key), |inner| (inner, "customDirectories"))
}

fn list(settings: &CstObject, key: &str, entry: &str) {
    strike(settings, key, |listed| listed == entry);
    let (holder, key) = holder(settings, key);
    holder.array_value_or_set(key).append(entry.into());
}

/// Says whether the list had any such entry.
fn strike(settings: &CstObject, key: &str, is_meant: impl Fn(&str) -> bool) -> bool {
    let (holder, key) = holder(settings, key);
    let entries = holder.array_value(key).map(|list| list.elements()).unwrap_or_default();
    let meant = entries
        .into_iter()
        .filter(|entry| entry.to_serde_value().is_some_and(|v| v.as_str().is_some_and(&is_meant)));
    meant.map(|entry| entry.remove()).count() > 0
}

/// A spelling that also works in someone else's checkout, or under another user's name.
fn portable(path: &Path, settings_folder: &Path, global: bool) -> String {
    let project = settings_folder.parent().filter(|_| !global);
    let in_project =
        project.and_then(|project| Some(Path::new("..").join(path.strip_prefix(project).ok()?)));
    let in_home = || Some(Path::new("~").join(path.strip_prefix(std::env::home_dir()?).ok()?));
    in_project.or_else(in_home).unwrap_or(path.into()).to_string_lossy().into()
}
