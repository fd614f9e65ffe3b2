//! A child process whose output is collected, and which does not outlive its test.

use std::{
    fs,
    io::{Read, Write},
    process::{Child, Command},
    sync::{Arc, Mutex},
    thread::{self, JoinHandle},
};

pub use rustix::process::{Pid, Signal};

use rustix::{
    fs::{Mode, OFlags},
    pty,
};

use super::eventually;

pub struct Process {
    child: Child,
    /// Standard output, and standard error.
    output: [Arc<Mutex<Vec<u8>>>; 2],
    readers: Vec<JoinHandle<()>>,
}

#[derive(Debug)]
pub struct Finished {
    pub code: Option<i32>,
    pub stdout: String,
    pub stderr: String,
}

impl Process {
    pub fn spawn(command: &mut Command) -> Self {
        let mut child = command.spawn().unwrap();
        let (stdout, stderr) = (child.stdout.take(), child.stderr.take());
        let mut process = Self { child, output: Default::default(), readers: Vec::new() };
        stdout.into_iter().for_each(|pipe| process.collect(0, pipe));
        stderr.into_iter().for_each(|pipe| process.collect(1, pipe));
        process
    }

    pub fn collect(&mut self, stream: usize, mut pipe: impl Read + Send + 'static) {
        let output = self.output[stream].clone();
        self.readers.push(thread::spawn(move || {
            let mut chunk = [0; 8192];
            while let Ok(length @ 1..) = pipe.read(&mut chunk) {
                output.lock().unwrap().extend(&chunk[..length]);
            }
        }));
    }

    pub fn pid(&self) -> Pid {
        Pid::from_child(&self.child)
    }

    pub fn signal(&self, signal: Signal) {
        rustix::process::kill_process(self.pid(), signal).unwrap();
    }

    /// Ends it with no warning, as a crash would.
    pub fn crash(mut self) {
        self.child.kill().unwrap();
        self.child.wait().unwrap();
    }

    pub fn feed(&mut self, input: impl AsRef<[u8]>) {
        self.child.stdin.as_mut().unwrap().write_all(input.as_ref()).unwrap();
    }

    #[track_caller]
    pub fn wait_for(&self, text: &str) {
        eventually(&format!("the process prints {text:?}"), || {
            (self.text(0) + &self.text(1)).contains(text)
        });
    }

    #[track_caller]
    pub fn finish(mut self) -> Finished {
        drop(self.child.stdin.take());
        Finished { code: self.exit_code(), stdout: self.text(0), stderr: self.text(1) }
    }

    /// Waits for its end, and for all that it has printed.
    #[track_caller]
    pub fn exit_code(&mut self) -> Option<i32> {
        eventually("the process ends", || self.child.try_wait().unwrap().is_some());
        self.readers.drain(..).for_each(|reader| reader.join().unwrap());
        self.child.wait().unwrap().code()
    }

    /// The most memory that it has had, in MiB, without its own code.
    pub fn peak_memory(&self) -> u64 {
        self.memory("VmHWM") - self.memory("RssFile")
    }

    /// A figure of its `/proc` status, in MiB. Linux only.
    pub fn memory(&self, name: &str) -> u64 {
        let status = fs::read_to_string(format!("/proc/{}/status", self.child.id())).unwrap();
        let line = status.lines().find(|line| line.starts_with(name)).unwrap();
        line.split_whitespace().nth(1).unwrap().parse::<u64>().unwrap() / 1024
    }

    /// Its standard output so far.
    pub fn printed(&self) -> String {
        self.text(0)
    }

    /// The same from this byte on.
    pub fn printed_from(&self, start: usize) -> Vec<u8> {
        self.output[0].lock().unwrap()[start..].into()
    }

    /// Its standard error so far.
    pub fn said(&self) -> String {
        self.text(1)
    }

    fn text(&self, stream: usize) -> String {
        String::from_utf8_lossy(&self.output[stream].lock().unwrap()).into()
    }
}

impl Drop for Process {
    fn drop(&mut self) {
        if self.child.try_wait().unwrap().is_none() {
            self.signal(Signal::TERM);
            let _ = self.child.wait();
        }
        // What a chat has drawn is printed as its terminal shows it.
        if thread::panicking() && !self.text(0).contains("\x1b[?2004h") {
            eprintln!("--- stdout\n{:.3000}\n--- stderr\n{:.3000}", self.text(0), self.text(1));
        }
    }
}

/// A zombie does not count: in a container nobody may collect it.
#[cfg(target_os = "linux")]
pub fn is_running(pid: &str) -> bool {
    let stat = fs::read_to_string(format!("/proc/{}/stat", pid.trim()));
    stat.is_ok_and(|stat| !stat.contains(") Z "))
}

#[cfg(target_os = "macos")]
pub fn is_running(pid: &str) -> bool {
    let state = Command::new("/bin/ps").args(["-o", "state=", "-p", pid.trim()]).output().unwrap();
    state.status.success() && !state.stdout.starts_with(b"Z")
}

/// Runs a command on a pseudo-terminal, and returns the keyboard too.
pub fn on_terminal(command: Command) -> (Process, fs::File) {
    on_terminal_of(command, 80, 24)
}

pub fn on_terminal_of(mut command: Command, columns: u16, rows: u16) -> (Process, fs::File) {
    let flags = OFlags::RDWR | OFlags::NOCTTY | OFlags::CLOEXEC;
    let master = rustix::fs::open("/dev/ptmx", flags, Mode::empty()).unwrap();
    pty::grantpt(&master).unwrap();
    pty::unlockpt(&master).unwrap();
    let name = pty::ptsname(&master, Vec::new()).unwrap().into_string().unwrap();
    let side = || fs::File::options().read(true).write(true).open(&name).unwrap();
    command.stdin(side()).stdout(side()).stderr(side());
    set_size(&master, columns, rows);
    let mut process = Process::spawn(&mut command);
    process.collect(0, fs::File::from(master.try_clone().unwrap()));
    (process, master.into())
}

pub fn set_size(terminal: impl std::os::fd::AsFd, ws_col: u16, ws_row: u16) {
    let size = rustix::termios::Winsize { ws_row, ws_col, ws_xpixel: 0, ws_ypixel: 0 };
    rustix::termios::tcsetwinsize(terminal, size).unwrap();
}

/// As a container does. It binds this thread, which is the test's own, and what that starts.
#[cfg(target_os = "linux")]
pub fn block_landlock() {
    block(libc::SYS_landlock_create_ruleset, vec![]);
}

/// As a kernel before 5.19 does, or a supervisor around ours.
#[cfg(target_os = "linux")]
pub fn block_supervisor() {
    use seccompiler::{SeccompCmpArgLen, SeccompCmpOp, SeccompCondition, SeccompRule};
    let flag = libc::SECCOMP_FILTER_FLAG_NEW_LISTENER;
    let has_flag =
        SeccompCondition::new(1, SeccompCmpArgLen::Dword, SeccompCmpOp::MaskedEq(flag), flag);
    block(libc::SYS_seccomp, vec![SeccompRule::new(vec![has_flag.unwrap()]).unwrap()]);
}

#[cfg(target_os = "linux")]
fn block(call: libc::c_long, rules: Vec<seccompiler::SeccompRule>) {
    use seccompiler::{BpfProgram, SeccompAction, SeccompFilter};
    let filter = SeccompFilter::new(
        [(call, rules)].into(),
        SeccompAction::Allow,
        SeccompAction::Errno(libc::ENOSYS as u32),
        std::env::consts::ARCH.try_into().unwrap(),
    );
    seccompiler::apply_filter(&BpfProgram::try_from(filter.unwrap()).unwrap()).unwrap();
}
