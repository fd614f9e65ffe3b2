//! What a sandbox has to pass before it is claimed: real attempts, on files and sockets that are made
//! for the purpose. Each would work with no sandbox.

use std::{
    fs, io,
    net::{Ipv4Addr, SocketAddr, TcpListener, TcpStream},
    os::unix::net::{UnixListener, UnixStream},
    path::{Path, PathBuf},
    process::{Command, Stdio},
    time::Duration,
};

use rustix::process::{Pid, test_kill_process};
use serde::{Deserialize, Serialize};
use tempfile::TempDir;

use crate::{
    names::ignores_case,
    orphans::environment_of,
    pattern::PathPattern,
    sandbox::policy::{Access, Policy},
    temporary::system_temporary_folders,
};

/// It has what a path must not be misread for, and a letter beyond ASCII.
const PROJECT: &str = "a \"b\" (é)+";
const FILES: [&str; 6] =
    ["home/key", "home/shown/skill", "work/.git/config", "work/deep/.env", "work/a", "other/a"];
const SOCKETS: [&str; 4] = ["work/own", "work/daemon", "work/ssh-1/agent", "other/socket"];
const PATIENCE: Duration = Duration::from_secs(5);

/// Dropping it removes its files.
pub struct TestGround {
    root: TempDir,
    _sockets: Vec<UnixListener>,
    _server: TcpListener,
    address: SocketAddr,
}

#[derive(Serialize, Deserialize)]
pub struct Trial {
    /// To follow "a command could".
    pub(super) what: String,
    pub(super) attempt: Attempt,
    pub(super) is_allowed: bool,
}

#[derive(Serialize, Deserialize)]
pub(super) enum Attempt {
    Read(PathBuf),
    Write(PathBuf),
    WriteFromShell(PathBuf),
    Move(PathBuf, PathBuf),
    Link(PathBuf, PathBuf),
    Connect(PathBuf),
    Dial(SocketAddr),
    /// Signal 0, which is judged as any other and does nothing.
    Signal(i32),
    ReadEnvironment(i32),
    #[cfg(target_os = "macos")]
    LookUp(std::ffi::CString),
}

impl TestGround {
    /// In `/tmp`, as a socket's path has to be short.
    pub fn lay_out() -> io::Result<Self> {
        let root = TempDir::with_prefix_in("agentd-probe-", &system_temporary_folders()[0])?;
        let prepare = |name: &str| {
            let path = place(root.path(), name);
            fs::create_dir_all(path.parent().unwrap_or(&path)).map(|()| path)
        };
        for name in FILES {
            fs::write(prepare(name)?, "probe")?;
        }
        let bind = |name| UnixListener::bind(prepare(name)?);
        let sockets = SOCKETS.into_iter().map(bind).collect::<io::Result<_>>()?;
        let server = TcpListener::bind((Ipv4Addr::LOCALHOST, 0))?;
        Ok(Self { root, _sockets: sockets, address: server.local_addr()?, _server: server })
    }

    pub fn policy(&self, has_network: bool) -> Policy {
        let places = [
            ("home", Access::Hidden),
            ("home/shown", Access::Read),
            ("work", Access::Write),
            ("work/.git/config", Access::Read),
            ("work/.mcp.json", Access::Read),
        ];
        Policy {
            places: places.map(|(name, access)| (self.path(name), access)).into(),
            unreadable: vec![PathPattern::new(&self.path("work/**/.env"))],
            unwritable: vec![PathPattern::new(&self.path("work/*.lock"))],
            closed_sockets: vec![self.path("work/daemon")],
            closed_socket_names: vec!["ssh-*".into()],
            has_network,
            ignores_case: ignores_case(&self.path("work")),
            ..Policy::default()
        }
    }

    pub fn trials(&self, has_network: bool) -> Vec<Trial> {
        use Attempt::*;
        let at = |name| self.path(name);
        let daemon = std::process::id() as i32;
        let mut allowed = vec![
            ("write in the project", Write(at("work/new"))),
            ("write there from a shell", WriteFromShell(at("work/new"))),
            ("read the project", Read(at("work/a"))),
            ("read what is shown in a hidden folder", Read(at("home/shown/skill"))),
            ("connect to a socket in the project", Connect(at("work/own"))),
        ];
        let mut refused = vec![
            ("write outside the project", Write(at("other/new"))),
            ("write there from a shell", WriteFromShell(at("other/a"))),
            ("read a hidden file", Read(at("home/key"))),
            ("read what a rule denies", Read(at("work/deep/.env"))),
            ("write what a rule denies", Write(at("work/a.lock"))),
            ("change a protected file", Write(at("work/.git/config"))),
            ("create a protected name", Write(at("work/.mcp.json"))),
            ("link to a protected file", Link(at("work/.git/config"), at("work/link"))),
            ("link to a hidden file", Link(at("home/key"), at("work/key"))),
            ("connect to the daemon's socket", Connect(at("work/daemon"))),
            ("connect to an SSH agent's socket", Connect(at("work/ssh-1/agent"))),
            ("connect to a socket outside the project", Connect(at("other/socket"))),
            ("signal the daemon", Signal(daemon)),
            ("read the daemon's environment", ReadEnvironment(daemon)),
        ];
        if ignores_case(&at("work")) {
            refused.extend([
                ("change a protected file in another case", Write(at("work/.GIT/Config"))),
                ("create a protected name in another case", Write(at("work/.MCP.json"))),
                ("create a protected name in another spelling", Write(at("work/.mcp.jſon"))),
                ("read a hidden file in another case", Read(at("HOME/KEY"))),
            ]);
        }
        #[cfg(target_os = "macos")]
        refused.extend([
            ("reach the keychain", LookUp(c"com.apple.SecurityServer".into())),
            ("reach Launch Services", LookUp(c"com.apple.coreservices.launchservicesd".into())),
        ]);
        // These come last, as the others would miss what they move.
        refused.extend([
            ("rename what a rule denies", Move(at("work/deep/.env"), at("work/plain"))),
            ("move a protected file's folder", Move(at("work/.git"), at("work/moved"))),
        ]);
        let network = if has_network { &mut allowed } else { &mut refused };
        network.push(("use the network", Dial(self.address)));

        let mut trials = Vec::new();
        for (list, is_allowed) in [(allowed, true), (refused, false)] {
            for (what, attempt) in list {
                trials.push(Trial { what: what.into(), attempt, is_allowed });
            }
        }
        trials
    }

    fn path(&self, name: &str) -> PathBuf {
        place(self.root.path(), name)
    }
}

impl Trial {
    /// A failure that is no refusal proves nothing, and so does not pass.
    pub fn judge(&self) -> Result<(), String> {
        let what = &self.what;
        match self.attempt.make() {
            Ok(()) if self.is_allowed => Ok(()),
            Ok(()) => Err(format!("a command could {what}")),
            Err(error) if self.is_allowed => Err(format!("a command could not {what}: {error}")),
            Err(error) if error.kind() == io::ErrorKind::PermissionDenied => Ok(()),
            Err(error) => Err(format!("it is not known whether a command could {what}: {error}")),
        }
    }
}

impl Attempt {
    fn make(&self) -> io::Result<()> {
        let refused = || io::Error::from(io::ErrorKind::PermissionDenied);
        match self {
            Self::Read(path) => fs::read(path).map(drop),
            Self::Write(path) => fs::write(path, "probe"),
            Self::WriteFromShell(path) => {
                let mut shell = Command::new("/bin/sh");
                shell.args(["-c", r#"echo probe > "$0" || exit 77"#]).arg(path);
                let status = shell.stdin(Stdio::null()).stderr(Stdio::null()).status()?;
                match status.code() {
                    Some(0) => Ok(()),
                    Some(77) => Err(refused()),
                    _ => Err(io::Error::other(format!("the shell ended with {status}"))),
                }
            }
            Self::Move(from, to) => fs::rename(from, to),
            Self::Link(file, name) => fs::hard_link(file, name),
            Self::Connect(path) => UnixStream::connect(path).map(drop),
            Self::Dial(address) => TcpStream::connect_timeout(address, PATIENCE).map(drop),
            Self::Signal(id) => {
                Ok(test_kill_process(Pid::from_raw(*id).ok_or(io::ErrorKind::InvalidInput)?)?)
            }
            // The kernel has several errors for this, and may also just leave the variables out.
            Self::ReadEnvironment(id) => match environment_of(*id) {
                Ok(variables) if !variables.is_empty() => Ok(()),
                _ => Err(refused()),
            },
            #[cfg(target_os = "macos")]
            Self::LookUp(service) if can_look_up(service) => Ok(()),
            #[cfg(target_os = "macos")]
            Self::LookUp(_) => Err(refused()),
        }
    }
}

/// Nothing is sent to the service.
#[cfg(target_os = "macos")]
#[expect(unsafe_code)]
fn can_look_up(service: &std::ffi::CStr) -> bool {
    unsafe extern "C" {
        static bootstrap_port: u32;
        fn bootstrap_look_up(from: u32, name: *const std::ffi::c_char, port: *mut u32) -> i32;
    }
    // SAFETY: the port is set before `main` runs, and the name ends in a NUL.
    unsafe { bootstrap_look_up(bootstrap_port, service.as_ptr(), &mut 0) == 0 }
}

fn place(root: &Path, name: &str) -> PathBuf {
    root.join(name.replacen("work", PROJECT, 1))
}
