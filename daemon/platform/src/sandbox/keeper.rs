//! The keeper: the process that confines itself once, and then starts each of a session's commands.
//!
//! It ends once the daemon has let go of it and the last of its children has ended.

use std::{
    collections::HashMap,
    fs::File,
    io::{self, BufRead, BufReader, Write},
    os::{
        fd::{AsFd, OwnedFd},
        unix::{net::UnixStream, process::CommandExt},
    },
    process::Command,
    sync::Arc,
    thread,
    time::Duration,
};

use parking_lot::{Condvar, Mutex};
use rustix::{
    io::Errno,
    process::{self, Pid, Signal, WaitId, WaitIdOptions, WaitOptions},
};
use serde::de::DeserializeOwned;

use super::{
    descriptors,
    messages::{Refusal, Report, Request, Witness, line},
    system::{self, Setup},
    terminals::TerminalOpener,
};
use crate::{orphans::Process, terminal};

/// Of one command, the latest.
const MAX_REFUSALS: usize = 32;
const STOPPED_POLL: Duration = Duration::from_millis(20);

/// The commands that are running, by the id of their first process.
#[derive(Default)]
struct Commands {
    state: Mutex<State>,
    changed: Condvar,
    made: Arc<Mutex<Vec<String>>>,
}

#[derive(Default)]
struct State {
    running: HashMap<i32, Running>,
    started: u64,
    is_released: bool,
}

struct Running {
    socket: UnixStream,
    refusals: Vec<Refusal>,
}

/// Makes this process a keeper. It must have no other thread yet.
pub fn keep_sandbox() -> io::Result<()> {
    let mut daemon = UnixStream::from(io::stdin().as_fd().try_clone_to_owned()?);
    let nothing = File::open("/dev/null")?;
    let commands = Arc::new(Commands::default());
    let confined = confine(read(&daemon)?, commands.clone());
    let answer = confined.as_ref().map(|_| std::process::id()).map_err(|error| error.to_string());
    daemon.write_all(&line(&answer)?)?;
    let terminals = confined?;

    let reaping = commands.clone();
    let reaper = thread::spawn(move || reaping.reap());
    while let Some([output, socket]) = descriptors::receive(&daemon) {
        let _ = commands.start(socket.into(), output, &nothing, &terminals);
    }
    commands.state.lock().is_released = true;
    commands.changed.notify_one();
    reaper.join().map_err(|_| io::Error::other("the keeper hit a bug"))
}

fn confine(setup: Setup, commands: Arc<Commands>) -> io::Result<TerminalOpener> {
    // Commands are not to find the daemon's terminal.
    process::setsid()?;
    let made = commands.made.clone();
    let report = Arc::new(move |process, refusal| commands.note(process, refusal));
    system::confine(setup, Witness { report, made })
}

impl Commands {
    fn start(
        &self,
        mut socket: UnixStream,
        output: OwnedFd,
        nothing: &File,
        terminals: &TerminalOpener,
    ) -> io::Result<()> {
        let Request { program, arguments, env, cwd, is_terminal } = read(&socket)?;
        let mut command = Command::new(program);
        command.args(arguments).env_clear().envs(env).current_dir(cwd);
        if is_terminal {
            match terminals.open(output.into()) {
                Ok(theirs) => terminal::attach(&mut command, theirs)?,
                Err(error) => return report_failure(&mut socket, &error),
            }
        } else {
            command.process_group(0);
            command.stdin(nothing.try_clone()?).stdout(output.try_clone()?).stderr(output);
        }
        // Until it is listed, nobody may collect its status.
        let mut state = self.state.lock();
        let id = match system::spawn(&mut command) {
            Ok(child) => child.id() as i32,
            Err(error) => return report_failure(&mut socket, &error),
        };
        if socket.write_all(&line(&Report::Started { id })?).is_err()
            && let Some(group) = Pid::from_raw(id)
        {
            let _ = process::kill_process_group(group, Signal::KILL);
        }
        state.running.insert(id, Running { socket, refusals: Vec::new() });
        state.started += 1;
        self.changed.notify_one();
        Ok(())
    }

    fn reap(&self) {
        loop {
            let started = self.state.lock().started;
            let waited =
                process::waitid(WaitId::All, WaitIdOptions::EXITED | WaitIdOptions::NOWAIT);
            // On macOS it also returns for a child that is only stopped, and would do so at once again.
            if matches!(&waited, Ok(Some(status)) if status.stopped()) {
                thread::sleep(STOPPED_POLL);
            }
            let mut state = self.state.lock();
            if matches!(waited, Err(Errno::CHILD)) && state.started == started {
                if state.is_released {
                    return;
                }
                self.changed.wait(&mut state);
            }
            while let Ok(Some((id, status))) = process::wait(WaitOptions::NOHANG) {
                if let Some(Running { mut socket, refusals }) =
                    state.running.remove(&id.as_raw_pid())
                {
                    let made = std::mem::take(&mut *self.made.lock());
                    let report = Report::Ended { status: status.as_raw(), refusals, made };
                    let _ = line(&report).and_then(|report| socket.write_all(&report));
                }
            }
        }
    }

    /// Puts a refusal down to the command that the process belongs to, if that still runs.
    fn note(&self, process: i32, refusal: Refusal) {
        let own = std::process::id() as i32;
        let line = std::iter::successors(Process::of(process), |child| {
            if child.parent == own { None } else { Process::of(child.parent) }
        });
        let Some(topmost) = line.last() else { return };
        let mut state = self.state.lock();
        if let Some(Running { refusals, .. }) = state.running.get_mut(&topmost.group) {
            refusals.retain(|known| *known != refusal);
            if refusals.len() == MAX_REFUSALS {
                refusals.remove(0);
            }
            refusals.push(refusal);
        }
    }
}

fn report_failure(socket: &mut UnixStream, error: &io::Error) -> io::Result<()> {
    socket.write_all(&line(&Report::NotStarted { error: error.to_string() })?)
}

/// Nothing follows a line until it is answered, so the buffer takes no more than that.
fn read<T: DeserializeOwned>(socket: &UnixStream) -> io::Result<T> {
    let mut text = String::new();
    BufReader::new(socket).read_line(&mut text)?;
    Ok(serde_json::from_str(&text)?)
}
