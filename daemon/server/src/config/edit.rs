//! Changes to our JSON files. Comments and layout stay, and a file is replaced whole or not at all.

use std::{
    fs, io,
    os::unix::fs::PermissionsExt,
    path::{Path, PathBuf},
    time::{Duration, Instant},
};

use agentd_protocol::{
    Changed, Error, ErrorKind,
    disk::{self, create_private_folder},
};
use jsonc_parser::cst::{CstInputValue, CstObject, CstRootNode};

use super::{layers::MAX_BYTES, text::read_text};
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
pub fn edit(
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
    if text.contains(char::REPLACEMENT_CHARACTER) {
        return Err(broken(": it is not UTF-8".into()));
    }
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
    disk::replace(path, mode, &text.replace('\n', if had_crlf { "\r\n" } else { "\n" }))
}

pub fn unwritable(path: &Path) -> impl Fn(io::Error) -> Error {
    move |error| {
        Error::new(ErrorKind::Storage, format!("cannot change {}: {error}", path.display()))
    }
}

pub fn set(object: &CstObject, key: &str, value: CstInputValue) {
    match object.get(key) {
        Some(field) => field.set_value(value),
        None => drop(object.append(key, value)),
    }
}
