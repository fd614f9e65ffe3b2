//! The first line of a session file.

use std::{
    fs::File,
    io::{BufRead, BufReader, Read},
    path::{Path, PathBuf},
};

use agentd_protocol::{Object, json::repair_surrogates};
use serde::{Deserialize, Serialize};

use crate::Error;

pub(crate) const VERSION: u32 = 3;
/// How far into a file the header must have ended.
const MAX_HEADER_BYTES: u64 = 64 * 1024;

#[derive(Debug, Clone, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct Header {
    r#type: Marker,
    #[serde(default = "unversioned")]
    pub(crate) version: u32,
    pub id: String,
    #[serde(default)]
    pub timestamp: String,
    #[serde(default)]
    pub cwd: PathBuf,
    /// The file that this one was copied from.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub parent_session: Option<PathBuf>,
    /// The id of the session that started this one as a subagent.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub subagent_of: Option<String>,
    #[serde(flatten)]
    other: Object,
}

#[derive(Debug, Clone, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
enum Marker {
    Session,
}

impl Header {
    pub fn new(cwd: PathBuf) -> Self {
        let id = uuid::Uuid::now_v7().to_string();
        Self {
            r#type: Marker::Session,
            version: VERSION,
            id,
            timestamp: crate::timestamp(),
            cwd,
            parent_session: None,
            subagent_of: None,
            other: Object::new(),
        }
    }

    /// Reads the header and nothing after it.
    pub fn of_file(path: &Path) -> Result<Self, Error> {
        let (mut file, mut start) =
            (BufReader::with_capacity(1024, open_regular(path, false)?), Vec::new());
        if !is_wide(&mut file) {
            return Ok(Self::read(&mut file, path)?.0);
        }
        file.take(2 * MAX_HEADER_BYTES).read_to_end(&mut start).map_err(Error::io("read", path))?;
        Ok(Self::read(&mut agentd_protocol::text::decode(&start).as_bytes(), path)?.0)
    }

    /// Also returns how many bytes it took.
    pub(crate) fn read(reader: &mut impl BufRead, path: &Path) -> Result<(Self, u64), Error> {
        let mut reader = reader.take(MAX_HEADER_BYTES);
        let mut bytes = Vec::new();
        let refuse =
            |problem: &str| Error::NotASession { path: path.into(), problem: problem.into() };
        loop {
            if reader.read_until(b'\n', &mut bytes).map_err(Error::io("read", path))? == 0 {
                return Err(refuse("it is empty"));
            }
            let line = bytes.strip_prefix("\u{feff}".as_bytes()).unwrap_or(&bytes).trim_ascii();
            if !line.is_empty() {
                let header = serde_json::from_slice(&repair_surrogates(line));
                let header = header.map_err(|_| refuse("its first line is no session header"))?;
                return Ok((header, bytes.len() as u64));
            }
        }
    }

    /// A header that does not say counts as new.
    pub fn started(&self) -> std::time::SystemTime {
        let time = self.timestamp.parse().unwrap_or_else(|_| jiff::Timestamp::now());
        std::time::UNIX_EPOCH + time.as_duration().unsigned_abs()
    }

    pub(crate) fn file_name(&self) -> String {
        format!("{}_{}.jsonl", self.timestamp.replace([':', '.'], "-"), self.id)
    }
}

/// Whether it is UTF-16, as PowerShell writes files.
pub(crate) fn is_wide(reader: &mut impl BufRead) -> bool {
    matches!(reader.fill_buf(), Ok([0xff, 0xfe, ..] | [0xfe, 0xff, ..]))
}

/// Looks before it opens, because opening a named pipe would wait forever.
pub(crate) fn open_regular(path: &Path, append: bool) -> Result<File, Error> {
    match path.metadata() {
        Ok(found) if found.is_file() => {
            File::options().read(true).append(append).open(path).map_err(Error::io("open", path))
        }
        Ok(_) => {
            Err(Error::NotASession { path: path.into(), problem: "not a regular file".into() })
        }
        Err(error) if error.kind() == std::io::ErrorKind::NotFound => {
            Err(Error::NotFound(format!("{} does not exist; check the path", path.display())))
        }
        Err(error) => Err(Error::io("open", path)(error)),
    }
}

fn unversioned() -> u32 {
    1
}
