//! Changes to our JSON files. Comments and layout stay, and a file is replaced whole or not at all.

use std::{
    fs, io,
    os::unix::fs::PermissionsExt,
    path::{Path, PathBuf},
    time::{Duration, Instant},
};

use agentd_protocol::{Changed, Error, ErrorKind, disk};
use jsonc_parser::cst::{CstInputValue, CstObject, CstRootNode};

use crate::{layers::MAX_BYTES, text::read_text};

const LOCK_PATIENCE: Duration = Duration::from_secs(12);
/// A lock this old was left by a crash.
const LOCK_STALE: Duration = Duration::from_secs(10);

/// A folder `FILE.lock`, which Pi heeds too.
struct Lock(PathBuf);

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
    let object = if is_whole { root.object_value_or_create() } else { None };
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
