//! The supervisor: a thread of the keeper's, to which the kernel hands the commands' calls that
//! change files or connect to something.
//!
//! It does what mounts and Landlock cannot. It keeps a name from being created, makes exceptions
//! within a writable folder, tells sockets apart, and knows what a command was refused.

mod caller;
mod calls;
mod checkouts;
mod files;
mod seccomp;
mod sockets;
mod tracking;

use std::{
    fs, io,
    path::PathBuf,
    sync::{Arc, mpsc},
    thread,
    time::Duration,
};

use parking_lot::Mutex;
use rustix::{fs::Mode, io::Errno, process::umask};

use self::{
    caller::{Caller, has_signal},
    calls::Call,
    checkouts::Checkouts,
    seccomp::{Action, Answer, Listener, Notification},
};
use super::{Policy, Refusal};

const FIRST_PAUSE: Duration = Duration::from_micros(200);
const LONGEST_PAUSE: Duration = Duration::from_millis(10);
/// The kernel's own error for a call that a signal's handler interrupts, or has made again.
const RESTART: i32 = 512;

/// Held while the process's mask is changed, and while a command inherits it.
pub static UMASK: Mutex<()> = Mutex::new(());

/// Is told which thread was refused what.
pub type Report = Arc<dyn Fn(i32, Refusal) + Send + Sync>;

/// The files and folders that commands have made, until someone takes them out.
pub type Made = Arc<Mutex<Vec<String>>>;

pub struct Terms {
    pub policy: Policy,
    pub has_namespaces: bool,
    pub uses_landlock: bool,
    pub made: Made,
}

struct Supervisor {
    policy: Policy,
    /// The kernel lets commands write there themselves.
    open_places: Vec<PathBuf>,
    /// Whether the kernel would refuse all that the supervisor refuses of files.
    is_backed: bool,
    umask: Mode,
    report: Report,
    made: Made,
    checkouts: Checkouts,
}

type Attempt = Box<dyn FnMut() -> Option<Answer> + Send>;

enum Work {
    Now(Answer),
    /// It may have to wait for another process, and is tried until it has an answer.
    Waiting(Attempt),
}

/// It needs Linux 5.19, no other supervisor above us, and leave to read a child's memory.
pub fn is_available() -> bool {
    let ptrace_scope = fs::read_to_string("/proc/sys/kernel/yama/ptrace_scope").unwrap_or_default();
    let probe = || rustix::thread::set_no_new_privs(true).is_ok() && Listener::install(&[]).is_ok();
    !matches!(ptrace_scope.trim(), "2" | "3") && thread::spawn(probe).join().unwrap_or(false)
}

/// Supervises all that this thread starts from now on. `narrow` runs on this thread once the
/// supervisor has its own, and so binds only the commands.
pub fn start(
    terms: Terms,
    report: Report,
    narrow: impl FnOnce() -> io::Result<()>,
) -> io::Result<()> {
    let rules = calls::rules(&terms);
    let usual = umask(Mode::empty());
    umask(usual);
    let open_places = terms.policy.open_places().into_iter().map(Into::into).collect();
    let is_backed = terms.uses_landlock && !terms.policy.needs_reads_judged(terms.has_namespaces);
    let supervisor = Supervisor {
        policy: terms.policy,
        open_places,
        is_backed,
        made: terms.made,
        umask: usual,
        report,
        checkouts: Checkouts::default(),
    };
    // The thread has to exist before the filter does, or it would wait for itself.
    let (sender, listener) = mpsc::channel();
    thread::Builder::new()
        .spawn(move || listener.recv().map(|it| supervisor.serve(Arc::new(it))))?;
    narrow()?;
    sender.send(Listener::install(&rules)?).map_err(|_| io::Error::other("the supervisor is gone"))
}

/// What a filter can do with no supervisor.
pub fn filter_only(closes_network: bool) -> io::Result<()> {
    if !closes_network {
        return Ok(());
    }
    let mut rules = calls::unavailable();
    rules.push(calls::network_sockets(Action::Fail(Errno::ACCESS)));
    seccomp::filter(&rules)
}

impl Supervisor {
    fn serve(&self, listener: Arc<Listener>) {
        loop {
            let notification = match listener.receive() {
                Ok(notification) => notification,
                Err(Errno::INTR | Errno::NOENT) => continue,
                Err(_) => return,
            };
            match self.decide(&notification) {
                Ok(Work::Now(answer)) => listener.answer(&notification, answer),
                Ok(Work::Waiting(mut attempt)) => {
                    if let Some(answer) = attempt() {
                        listener.answer(&notification, answer);
                        continue;
                    }
                    let answering = listener.clone();
                    let answer = move || keep_trying(&answering, &notification, attempt);
                    if thread::Builder::new().spawn(answer).is_err() {
                        listener.answer(&notification, Answer::Done(Err(Errno::AGAIN)));
                    }
                }
                Err(error) => listener.answer(&notification, Answer::Done(Err(error))),
            }
        }
    }

    fn decide(&self, notification: &Notification) -> Result<Work, Errno> {
        let call = Call::of(notification).ok_or(Errno::NOSYS)?;
        // A program may have closed its memory, as those that hold keys do.
        let caller = &match (Caller::of(notification.thread), &call) {
            (Err(_), Call::Open { .. }) if self.is_backed => {
                return Ok(Work::Now(Answer::Continue));
            }
            (Err(error), _) => {
                (self.report)(notification.thread, Refusal::Unseen);
                return Err(error);
            }
            (Ok(caller), _) => caller,
        };
        match call {
            Call::Open { name, flags, mode } => self.open(caller, name, flags, mode),
            Call::MakeFolder { name, mode } => self.make_folder(caller, name, mode),
            Call::MakeNode { name, mode } => self.make_node(caller, name, mode),
            Call::MakeSymlink { target, name } => self.make_symlink(caller, target, name),
            Call::Remove { name, flags } => self.remove(caller, name, flags),
            Call::Rename { from, to, flags } => self.rename(caller, from, to, flags),
            Call::Link { from, to, follows } => self.link(caller, from, to, follows),
            Call::Truncate { name, length } => self.truncate(caller, name, length),
            Call::ChangeRights { name, follows } => self.change_rights(caller, name, follows),
            Call::ChangeTimes { name, follows } => self.change_times(caller, name, follows),
            Call::Connect { socket, address, length } => {
                self.connect(caller, socket, address, length)
            }
            Call::NetworkSocket => self.refuse(caller, Refusal::Network),
        }
    }

    fn refuse(&self, caller: &Caller, refusal: Refusal) -> Result<Work, Errno> {
        (self.report)(caller.thread, refusal);
        Err(Errno::ACCESS)
    }
}

/// A call that the supervisor has received is not interrupted by the kernel, so that is done here.
fn keep_trying(listener: &Listener, call: &Notification, mut attempt: Attempt) {
    let mut pause = FIRST_PAUSE;
    loop {
        thread::sleep(pause);
        pause = LONGEST_PAUSE.min(pause * 2);
        if !listener.is_waiting(call) {
            return;
        }
        let interrupted = || {
            has_signal(call.thread).then(|| Answer::Done(Err(Errno::from_raw_os_error(RESTART))))
        };
        if let Some(answer) = attempt().or_else(interrupted) {
            return listener.answer(call, answer);
        }
    }
}
