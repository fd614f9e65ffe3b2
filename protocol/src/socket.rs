//! Where a user's daemon lives, and the socket that only that user can reach.
//!
//! This is the Unix-specific part of the transport. It knows nothing of what is sent.

use std::{
    env,
    fs::{self, File},
    io,
    os::fd::{AsFd, BorrowedFd, OwnedFd},
    os::unix::{
        ffi::OsStrExt,
        fs::{FileTypeExt, MetadataExt, PermissionsExt},
    },
    path::{Path, PathBuf},
};

use interprocess::{
    local_socket::{ConnectOptions, GenericFilePath, ToFsName},
    os::unix::uds_local_socket::tokio as uds,
};
use serde::{Deserialize, Serialize};
use tokio::net::{UnixListener, UnixStream};

use crate::disk::{PRIVATE_MODE, append_privately, create_private_folder};

/// The longest path that every Unix takes as a socket's address.
const MAX_SOCKET_PATH: usize = 103;

#[derive(Debug, Clone, Serialize, Deserialize)]
pub struct Location {
    pub home: PathBuf,
    /// Pi's agent folder, which is read as a lower layer unless `$AGENTD_HOME` is set.
    pub pi_home: Option<PathBuf>,
    pub socket: PathBuf,
    /// Whether the socket's folder is ours to make in the shared temporary folder.
    in_tmp: bool,
}

impl Location {
    pub fn from_env() -> io::Result<Self> {
        Self::at(None)
    }

    /// `home` comes ahead of `$AGENTD_HOME`.
    pub fn at(home: Option<PathBuf>) -> io::Result<Self> {
        let path_in = |name| env::var_os(name).filter(|v| !v.is_empty()).map(std::path::absolute);
        let (home, pi_home) =
            match (home.map(std::path::absolute).or(path_in("AGENTD_HOME")), env::home_dir()) {
                (Some(home), _) => (home?, None),
                (None, Some(user)) => (user.join(".agentd"), Some(user.join(".pi/agent"))),
                (None, None) => return Err(io::Error::other("no home folder: set AGENTD_HOME")),
            };
        let usual = home.join("agentd.sock");
        let fits = |path: &Path| path.as_os_str().len() <= MAX_SOCKET_PATH;
        let (socket, in_tmp) = match path_in("AGENTD_SOCKET").transpose()? {
            Some(chosen) if fits(&chosen) => (chosen, false),
            Some(_) => {
                let limit = format!("AGENTD_SOCKET is over {MAX_SOCKET_PATH} bytes: shorten it");
                return Err(io::Error::other(limit));
            }
            None if fits(&usual) => (usual, false),
            None => (format!("/tmp/agentd-{}/{:016x}.sock", user(), digest(&home)).into(), true),
        };
        Ok(Self { home, pi_home, socket, in_tmp })
    }

    /// Where a daemon that was started on demand writes its log.
    pub fn log(&self) -> PathBuf {
        self.home.join("daemon.log")
    }

    /// Opens the file that a daemon keeps locked for as long as it lives.
    pub fn daemon_lock(&self) -> io::Result<File> {
        self.beside_socket("lock")
    }

    /// Opens the file that a client locks while it starts the daemon.
    pub fn start_lock(&self) -> io::Result<File> {
        self.beside_socket("start")
    }

    /// Connects, and refuses a daemon of another user, who would be sent our environment.
    pub async fn connect(&self) -> io::Result<UnixStream> {
        let name = self.socket.as_path().to_fs_name::<GenericFilePath>()?;
        let stream = ConnectOptions::new().name(name).connect_tokio_as::<uds::Stream>().await?;
        // The wrapper cannot close one direction alone.
        same_user(stream.into())
    }

    /// Listens in place of a stale socket. The caller holds the daemon lock, so none is live.
    pub fn listen(&self) -> io::Result<Listener> {
        match fs::symlink_metadata(&self.socket) {
            Ok(stale) if stale.file_type().is_socket() => fs::remove_file(&self.socket)?,
            Ok(_) => return Err(io::Error::other("it exists and is not a socket; move it away")),
            Err(_) => {}
        }
        let listener =
            Listener { socket: UnixListener::bind(&self.socket)?, path: self.socket.clone() };
        fs::set_permissions(&self.socket, fs::Permissions::from_mode(PRIVATE_MODE))?;
        Ok(listener)
    }

    /// Goes on with the socket that the daemon had before its restart.
    pub fn listen_on(&self, socket: OwnedFd) -> io::Result<Listener> {
        Ok(Listener { socket: UnixListener::from_std(socket.into())?, path: self.socket.clone() })
    }

    fn beside_socket(&self, suffix: &str) -> io::Result<File> {
        let folder = self.socket.parent().unwrap_or(Path::new("/"));
        create_private_folder(folder)?;
        if self.in_tmp && fs::symlink_metadata(folder)?.uid() != user() {
            let taken = format!("{} is another user's; set AGENTD_SOCKET", folder.display());
            return Err(io::Error::other(taken));
        }
        append_privately(&self.socket.with_added_extension(suffix))
    }
}

/// Removes its socket when dropped.
pub struct Listener {
    socket: UnixListener,
    path: PathBuf,
}

impl Listener {
    /// Fails with `PermissionDenied` for a connection of another user.
    pub async fn accept(&self) -> io::Result<UnixStream> {
        same_user(self.socket.accept().await?.0)
    }
}

impl AsFd for Listener {
    fn as_fd(&self) -> BorrowedFd<'_> {
        self.socket.as_fd()
    }
}

impl Drop for Listener {
    fn drop(&mut self) {
        let _ = fs::remove_file(&self.path);
    }
}

fn same_user(stream: UnixStream) -> io::Result<UnixStream> {
    match stream.peer_cred()?.uid() {
        peer if peer == user() => Ok(stream),
        peer => Err(io::Error::new(
            io::ErrorKind::PermissionDenied,
            format!("the other end of the socket belongs to another user (uid {peer})"),
        )),
    }
}

fn user() -> u32 {
    rustix::process::geteuid().as_raw()
}

/// FNV-1a, which unlike the standard hasher is the same in every release and language.
pub fn digest(path: &Path) -> u64 {
    let bytes = path.components().flat_map(|part| part.as_os_str().as_bytes().iter().chain(b"/"));
    bytes
        .fold(0xcbf2_9ce4_8422_2325, |hash, &b| (hash ^ u64::from(b)).wrapping_mul(0x100_0000_01b3))
}

/// This process's environment, without the variables that JSON cannot carry.
pub fn environment() -> std::collections::BTreeMap<String, String> {
    let text = |value: std::ffi::OsString| value.into_string().ok();
    env::vars_os().filter_map(|(name, value)| Some((text(name)?, text(value)?))).collect()
}
