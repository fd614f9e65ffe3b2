//! Reading the user's files as people really save them. Nothing here writes.

mod context_files;
mod settings;

use std::{
    fs::File,
    io::{self, Read},
    path::Path,
};

use agentd_protocol::{Error, ErrorKind, json::merge};
use serde::de::DeserializeOwned;
use serde_json::{Value, json};

pub use self::{context_files::context_files, settings::Settings};
use crate::Daemon;

const MAX_CONFIG_BYTES: u64 = 4 << 20;

/// The file of this name in our home, laid over the one in Pi's. Either may be missing.
pub fn load<T: DeserializeOwned>(daemon: &Daemon, name: &str) -> Result<T, Error> {
    let broken = |path: &Path, problem: String| {
        Error::new(
            ErrorKind::Config,
            format!("{}: {problem}. Fix the file and try again", path.display()),
        )
    };
    let decode = |value: &Value| serde_path_to_error::deserialize(value).map_err(|e| e.to_string());
    let mut merged = json!({});
    let mut loaded = None;
    for path in daemon.homes().rev().map(|home| home.join(name)).filter(|path| path.exists()) {
        merge(&mut merged, read_json(&path).map_err(|problem| broken(&path, problem))?);
        loaded = Some(decode(&merged).map_err(|problem| broken(&path, problem))?);
    }
    loaded.map_or_else(|| decode(&merged).map_err(|problem| broken(name.as_ref(), problem)), Ok)
}

/// A project's own settings are not read, and someone who wrote permissions there must hear so.
pub fn unread_project_settings(daemon: &Daemon, cwd: &Path) -> Option<String> {
    let folder = cwd.join(".agentd");
    let (theirs, ours) = (folder.join("settings.json"), daemon.location.home.join("settings.json"));
    (theirs.exists() && theirs.canonicalize().ok() != ours.canonicalize().ok())
        .then(|| format!("{} is not read; settings belong in {}", theirs.display(), ours.display()))
}

fn read_json(path: &Path) -> Result<Value, String> {
    let (text, is_whole) = read_text(path, MAX_CONFIG_BYTES).map_err(|error| error.to_string())?;
    if !is_whole {
        return Err(format!("it is over {} MiB", MAX_CONFIG_BYTES >> 20));
    }
    match jsonc_parser::parse_to_serde_value(&text, &Default::default()) {
        Ok(Value::Null) => Ok(json!({})),
        Ok(object @ Value::Object(_)) => Ok(object),
        Ok(_) => Err("it must hold one JSON object".into()),
        Err(error) => Err(error.to_string()),
    }
}

/// Up to `limit` bytes as text with LF endings, and whether that was the whole file.
fn read_text(path: &Path, limit: u64) -> io::Result<(String, bool)> {
    let metadata = path.metadata()?;
    if !metadata.is_file() {
        return Err(io::Error::other("it is not a regular file"));
    }
    let mut bytes = Vec::new();
    File::open(path)?.take(limit).read_to_end(&mut bytes)?;
    let (text, ..) = encoding_rs::UTF_8.decode(&bytes);
    Ok((text.replace("\r\n", "\n"), metadata.len() <= limit))
}
