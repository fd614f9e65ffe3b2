//! Starting a daemon: the shared one, exactly once, or a private one.

use std::{
    fs,
    io::{
        self,
        ErrorKind::{ConnectionRefused, NotFound, WouldBlock},
    },
    path::PathBuf,
    process::Stdio,
    time::Duration,
};

use agentd_protocol::{
    disk::{append_privately, create_private_folder},
    socket::Location,
};
use tokio::{
    net::UnixStream,
    process::{Child, Command},
    time::{Instant, sleep},
};

/// Long enough for a daemon that is shutting down to hand over.
const START_TIMEOUT: Duration = Duration::from_secs(20);
const POLL: Duration = Duration::from_millis(2);

/// The `agentd` beside this program, which is of the same release, or else the one on `PATH`.
pub fn agentd_program() -> PathBuf {
    let sibling = std::env::current_exe().ok().map(|this| this.with_file_name("agentd"));
    sibling.filter(|program| program.is_file()).unwrap_or("agentd".into())
}

/// Of several clients that race, the one that takes the start lock spawns, and the others wait.
pub async fn connect_or_start(location: &Location) -> io::Result<UnixStream> {
    let deadline = Instant::now() + START_TIMEOUT;
    let (mut lock, mut daemon) = (None, None::<Child>);
    loop {
        let exited = daemon.as_mut().map(Child::try_wait).transpose()?.flatten();
        if let Some(stream) = connect(location).await? {
            return Ok(stream);
        }
        if exited.is_some() || Instant::now() > deadline {
            return Err(failed_start(location));
        }
        match (&lock, &daemon) {
            (None, _) => {
                let file = location.start_lock().map_err(|error| about(location, error))?;
                lock = file.try_lock().is_ok().then_some(file);
            }
            (Some(_), None) => daemon = Some(spawn(location)?),
            (Some(_), Some(_)) => {}
        }
        sleep(POLL).await;
    }
}

/// `None` if nothing listens, as with the socket of a daemon that was killed.
pub async fn connect(location: &Location) -> io::Result<Option<UnixStream>> {
    loop {
        match location.connect().await {
            Ok(stream) => return Ok(Some(stream)),
            Err(error) if matches!(error.kind(), NotFound | ConnectionRefused) => return Ok(None),
            Err(error) if error.kind() == WouldBlock => sleep(POLL).await,
            Err(error) => return Err(about(location, error)),
        }
    }
}

/// Waits for a daemon that has hung up. Says whether it has ended, and no other has taken its place.
pub async fn until_ended(location: &Location) -> io::Result<bool> {
    let lock = location.daemon_lock()?;
    while lock.try_lock().is_err() {
        if connect(location).await?.is_some() {
            return Ok(false);
        }
        sleep(POLL).await;
    }
    Ok(true)
}

/// The last lines of the shared daemon's log.
pub fn log_tail(location: &Location, count: usize) -> io::Result<Vec<String>> {
    let path = location.log();
    let log = fs::read(&path).map_err(|error| {
        let path = path.display();
        let problem = format!("cannot read {path}, which a daemon started on demand writes");
        io::Error::new(error.kind(), format!("{problem}: {error}"))
    })?;
    let log = String::from_utf8_lossy(&log);
    Ok(log.lines().skip(log.lines().count().saturating_sub(count)).map(Into::into).collect())
}

pub(crate) fn standalone(adjust: impl FnOnce(&mut Command)) -> io::Result<Child> {
    let mut command = Command::new(agentd_program());
    // In its own group, a Ctrl-C at the terminal reaches the frontend alone.
    command.args(["stdio", "--standalone"]).process_group(0);
    adjust(command.stdin(Stdio::piped()).stdout(Stdio::piped()));
    command.spawn().map_err(not_installed)
}

fn spawn(location: &Location) -> io::Result<Child> {
    let log =
        create_private_folder(&location.home).and_then(|()| append_privately(&location.log()));
    let log = log
        .map_err(|e| io::Error::other(format!("cannot write {}: {e}", location.log().display())))?;
    let mut command = Command::new(agentd_program());
    command.envs(location.pi_home.is_none().then_some(("AGENTD_HOME", &location.home)));
    command.args(["serve", "--detached"]).stdin(Stdio::null()).stdout(Stdio::null()).stderr(log);
    command.spawn().map_err(not_installed)
}

fn failed_start(location: &Location) -> io::Error {
    let log = fs::read_to_string(location.log()).unwrap_or_default();
    let last = log.lines().last().unwrap_or("nothing");
    io::Error::other(format!(
        "the daemon did not start. {} ends with: {last}",
        location.log().display()
    ))
}

fn about(location: &Location, error: io::Error) -> io::Error {
    let socket = location.socket.display();
    io::Error::new(
        error.kind(),
        format!("cannot use {socket}: {error}; check AGENTD_HOME and AGENTD_SOCKET"),
    )
}

fn not_installed(error: io::Error) -> io::Error {
    io::Error::new(
        error.kind(),
        format!("cannot run agentd: {error}; install it beside this program"),
    )
}
