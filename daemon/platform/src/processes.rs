//! The processes that commands start. None outlives the daemon's orderly shutdown, or after a
//! crash the next daemon's start, unless it has made itself a daemon with `setsid`.
//!
//! This is the Unix-specific part of running commands. A command is its process group, plus
//! whatever left the group (as `timeout` does) and is known by a mark in its environment.

mod restarts;

use std::{
    collections::HashSet,
    fs::File,
    io,
    os::{
        fd::{AsFd, BorrowedFd},
        unix::net::UnixStream,
    },
    path::PathBuf,
    process::{ExitStatus, Stdio},
    sync::{Arc, LazyLock, Weak},
    time::Duration,
};

use parking_lot::Mutex;
use process_wrap::tokio::{ChildWrapper, CommandWrap, ProcessSession};
use rustix::process::{Pid, Signal, kill_process_group, test_kill_process_group};
use tokio::{io::AsyncReadExt, net::unix::pipe, process::Command, time};
use tokio_util::{
    sync::{CancellationToken, DropGuard},
    task::TaskTracker,
};

pub use self::restarts::{CarriedGroup, CarriedProcesses};
use crate::{
    children,
    inherited::withhold_descriptors,
    journal::{Line, ProcessJournal},
    orphans::{MARK, Process, TERM_GRACE, end},
    sandbox::{Confined, Confinement, Refusal, receive_terminal},
    terminal::{self, Terminal},
};

/// How often a group that outlived its shell is looked at, and its output thrown away.
const LEFTOVER_POLL: Duration = Duration::from_millis(50);
const MAX_LAST_BYTES: usize = 1000;

#[derive(Clone)]
pub struct Processes {
    journal: Arc<ProcessJournal>,
    state: Arc<Mutex<State>>,
    leftovers: TaskTracker,
    shutdown: CancellationToken,
    /// The same two for the programs that we talk to, which also end at a restart.
    services: TaskTracker,
    end_of_services: CancellationToken,
}

#[derive(Default)]
struct State {
    groups: HashSet<Pid>,
    /// The process sessions that commands were started in.
    sessions: HashSet<i32>,
    started: u64,
    leftovers: Vec<Weak<Mutex<Leftover>>>,
}

/// What a command has left running. Each part goes once it has ended.
struct Leftover {
    group: Option<ProcessGroup>,
    output: Option<pipe::Receiver>,
}

/// A command and all that it starts. Dropping it kills its group.
pub struct ProcessGroup {
    leader: Leader,
    id: Pid,
    mark: String,
    processes: Processes,
}

enum Leader {
    Child(Box<dyn ChildWrapper>),
    Confined(Box<Confined>),
    /// A child from before a restart, with its status once it has ended.
    Inherited(Option<ExitStatus>),
}

pub struct Service {
    pub input: pipe::Sender,
    pub output: pipe::Receiver,
    pub errors: pipe::Receiver,
    /// Dropping it ends the program, and all that it started.
    pub life: DropGuard,
}

/// The end of what a program wrote to its standard error.
#[derive(Clone, Default)]
pub struct LastWords(Arc<Mutex<Vec<u8>>>);

impl LastWords {
    pub async fn record(self, mut errors: pipe::Receiver) {
        let mut chunk = vec![0; 16 * 1024];
        while let Ok(length @ 1..) = errors.read(&mut chunk).await {
            let mut kept = self.0.lock();
            kept.extend(&chunk[..length]);
            let excess = kept.len().saturating_sub(MAX_LAST_BYTES);
            kept.drain(..excess);
        }
    }

    pub fn text(&self) -> String {
        String::from_utf8_lossy(&self.0.lock()).trim().into()
    }
}

impl Processes {
    /// `folder` is where daemons note what they have started.
    pub fn new(folder: PathBuf) -> Self {
        Self::with_journal(ProcessJournal::new(folder))
    }

    fn with_journal(journal: ProcessJournal) -> Self {
        Self {
            journal: Arc::new(journal),
            state: Arc::default(),
            leftovers: TaskTracker::new(),
            shutdown: CancellationToken::new(),
            services: TaskTracker::new(),
            end_of_services: CancellationToken::new(),
        }
    }

    /// Ends what daemons that have crashed left running. Blocks until it is gone.
    pub fn end_orphans(&self) {
        self.journal.clear_abandoned(|name, lines| {
            let mark = format!("{name}.");
            let sessions = lines.iter().map(|line| line.session).collect();
            let leaders: HashSet<_> =
                lines.iter().map(|line| (line.leader, line.started)).collect();
            // A process may have cleared its environment, but it is still in its group.
            let is_known = |process: &Process| {
                leaders.contains(&(process.id, process.started)) || process.has_mark(&mark)
            };
            let mut groups: HashSet<_> =
                Process::all_in(&sessions).filter(is_known).map(|process| process.group).collect();
            // The command of a crashed daemon may have started this one.
            groups.remove(&rustix::process::getpgrp().as_raw_pid());
            end(|| {
                Process::all_in(&sessions)
                    .filter(|process| groups.contains(&process.group))
                    .collect()
            });
        });
    }

    /// Ends what finished commands left running in the background.
    pub async fn shut_down(&self) {
        self.shutdown.cancel();
        self.leftovers.close();
        tokio::join!(self.leftovers.wait(), self.end_services(), self.end_marked(self.own_mark()));
        self.journal.close();
    }

    /// Ends the programs that [`Self::serve`] has started.
    pub async fn end_services(&self) {
        self.end_of_services.cancel();
        self.services.close();
        self.services.wait().await;
    }

    /// How many finished commands have left something running.
    pub fn leftover_count(&self) -> usize {
        self.leftovers.len()
    }

    /// For an exit that cannot wait.
    pub fn kill_all(&self) {
        for &id in &self.state.lock().groups {
            let _ = kill_process_group(id, Signal::KILL);
        }
        for process in self.strays(&self.own_mark()) {
            process.signal(Signal::KILL);
        }
    }

    /// Starts a command with no input and no terminal. Its output and errors share the one pipe.
    pub fn spawn(&self, mut command: Command) -> io::Result<(ProcessGroup, pipe::Receiver)> {
        let (reader, writer) = io::pipe()?;
        let output = pipe::Receiver::from_owned_fd(reader.into())?;
        command.stdin(Stdio::null()).stdout(writer.try_clone()?).stderr(writer);
        Ok((self.start(command)?, output))
    }

    /// The same in a sandbox. The command gets only the variables that it lists.
    pub async fn spawn_in(
        &self,
        confinement: &Arc<Confinement>,
        command: Command,
    ) -> io::Result<(ProcessGroup, pipe::Receiver)> {
        let (reader, writer) = io::pipe()?;
        let output = pipe::Receiver::from_owned_fd(reader.into())?;
        Ok((self.start_in(confinement, command, writer.as_fd(), false).await?, output))
    }

    /// Starts a command on a terminal of its own, in a sandbox if there is one.
    pub async fn spawn_on_terminal(
        &self,
        confinement: Option<&Arc<Confinement>>,
        mut command: Command,
    ) -> io::Result<(ProcessGroup, pipe::Receiver, Terminal)> {
        let (group, ours) = match confinement {
            Some(confinement) => {
                let (socket, theirs) = UnixStream::pair()?;
                let group = self.start_in(confinement, command, theirs.as_fd(), true).await?;
                (group, receive_terminal(&socket)?)
            }
            None => {
                let (ours, theirs) = terminal::open()?;
                let mark = self.next_mark();
                terminal::attach(command.env(MARK, &mark).as_std_mut(), theirs)?;
                let child = command.spawn()?;
                let id = child.id().unwrap_or_default() as i32;
                (self.adopt(Leader::Child(Box::new(child)), id, mark, true)?, ours)
            }
        };
        let (terminal, output) = Terminal::new(ours, group.id.as_raw_pid())?;
        Ok((group, output, terminal))
    }

    /// Starts a program to talk to.
    pub fn serve(&self, mut command: Command) -> io::Result<Service> {
        let stdin = io::pipe()?;
        let stdout = io::pipe()?;
        let stderr = io::pipe()?;
        command.stdin(stdin.0).stdout(stdout.1).stderr(stderr.1);
        let mut group = self.start(command)?;
        let unwanted = self.end_of_services.child_token();
        let life = unwanted.clone().drop_guard();
        self.services.spawn(async move {
            unwanted.cancelled().await;
            // Its input is closing, which is how such a program is asked to end.
            let _ = time::timeout(TERM_GRACE, group.wait()).await;
            group.end().await;
        });
        Ok(Service {
            input: pipe::Sender::from_owned_fd(stdin.1.into())?,
            output: pipe::Receiver::from_owned_fd(stdout.0.into())?,
            errors: pipe::Receiver::from_owned_fd(stderr.0.into())?,
            life,
        })
    }

    fn start(&self, mut command: Command) -> io::Result<ProcessGroup> {
        let mark = self.next_mark();
        command.env(MARK, &mark);
        withhold_descriptors(command.as_std_mut());
        // A new session keeps our terminal from the command, but costs a `fork`, which can take as
        // long as the command. With no terminal to keep from it, a new group is enough.
        static HAS_TERMINAL: LazyLock<bool> = LazyLock::new(|| File::open("/dev/tty").is_ok());
        static OWN: LazyLock<Option<Process>> =
            LazyLock::new(|| Process::of(std::process::id() as i32));
        if let Some(own) = OWN.as_ref()
            && !*HAS_TERMINAL
        {
            self.expect_commands_in(own.session);
        }
        let leader = if *HAS_TERMINAL {
            // The bare child, because the wrapper would also wait for the rest of the group.
            CommandWrap::from(command).wrap(ProcessSession).spawn()?.into_inner()
        } else {
            Box::new(command.process_group(0).spawn()?)
        };
        let id = leader.id().unwrap_or_default() as i32;
        self.adopt(Leader::Child(leader), id, mark, *HAS_TERMINAL)
    }

    async fn start_in(
        &self,
        confinement: &Arc<Confinement>,
        mut command: Command,
        output: BorrowedFd<'_>,
        is_terminal: bool,
    ) -> io::Result<ProcessGroup> {
        let mark = self.next_mark();
        command.env(MARK, &mark);
        let entering = |session| self.expect_commands_in(session);
        let confined =
            confinement.start(command.as_std_mut(), output, is_terminal, entering).await?;
        let id = confined.id;
        self.adopt(Leader::Confined(Box::new(confined)), id, mark, is_terminal)
    }

    fn look_after(&self, leftover: Leftover) {
        let leftover = Arc::new(Mutex::new(leftover));
        let mut state = self.state.lock();
        state.leftovers.retain(|known| known.strong_count() > 0);
        state.leftovers.push(Arc::downgrade(&leftover));
        let shutdown = self.shutdown.clone();
        self.leftovers.spawn(async move {
            let mut discarded = vec![0; 64 * 1024];
            while leftover.lock().goes_on(&mut discarded) && !shutdown.is_cancelled() {
                time::sleep(LEFTOVER_POLL).await;
            }
            let group = leftover.lock().group.take();
            if let Some(group) = group {
                group.end().await;
            }
        });
    }

    fn next_mark(&self) -> String {
        let mut state = self.state.lock();
        state.started += 1;
        format!("{}{}.", self.own_mark(), state.started)
    }

    /// Ahead of the first command there, so that its mark finds it after a crash at any moment.
    fn expect_commands_in(&self, session: i32) {
        if self.state.lock().sessions.insert(session) {
            self.journal.add(Line { session, leader: 0, started: 0 });
        }
    }

    fn adopt(
        &self,
        leader: Leader,
        id: i32,
        mark: String,
        leads_session: bool,
    ) -> io::Result<ProcessGroup> {
        let group = Pid::from_raw(id).ok_or_else(|| io::Error::other("the process has no id"))?;
        self.state.lock().groups.insert(group);
        self.note(id, leads_session);
        Ok(ProcessGroup { leader, id: group, mark, processes: self.clone() })
    }

    fn note(&self, leader: i32, leads_session: bool) {
        let process = Process::of(leader);
        if let Some(session) =
            process.as_ref().map(|process| process.session).or(leads_session.then_some(leader))
        {
            self.state.lock().sessions.insert(session);
            self.journal.add(Line {
                session,
                leader,
                started: process.map_or(0, |process| process.started),
            });
        }
    }

    fn own_mark(&self) -> String {
        format!("{}.", self.journal.name)
    }

    async fn end_marked(&self, mark: String) {
        let processes = self.clone();
        let _ = tokio::task::spawn_blocking(move || end(|| processes.strays(&mark))).await;
    }

    /// The marked processes that are in no group of ours.
    fn strays(&self, mark: &str) -> Vec<Process> {
        let (groups, sessions) = {
            let state = self.state.lock();
            (state.groups.clone(), state.sessions.clone())
        };
        let is_ours =
            |process: &Process| Pid::from_raw(process.group).is_some_and(|id| groups.contains(&id));
        Process::all_in(&sessions)
            .filter(|process| !is_ours(process) && process.has_mark(mark))
            .collect()
    }
}

impl ProcessGroup {
    pub async fn wait(&mut self) -> io::Result<ExitStatus> {
        match &mut self.leader {
            Leader::Child(child) => child.wait().await,
            Leader::Confined(confined) => confined.wait().await,
            Leader::Inherited(Some(status)) => Ok(*status),
            Leader::Inherited(status) => Ok(*status.insert(children::wait_for(self.id).await?)),
        }
    }

    /// What its sandbox did not let it do. That is known once it has ended.
    pub fn refusals(&self) -> &[Refusal] {
        match &self.leader {
            Leader::Child(_) | Leader::Inherited(_) => &[],
            Leader::Confined(confined) => &confined.refusals,
        }
    }

    /// Asks every process to end, and kills those that do not.
    pub async fn end(mut self) {
        let processes = self.processes.clone();
        let mark = self.mark.clone();
        let _ = kill_process_group(self.id, Signal::TERM);
        let gone = async {
            let _ = self.wait().await;
            while self.is_alive() {
                time::sleep(Duration::from_millis(10)).await;
            }
        };
        let _ = tokio::join!(time::timeout(TERM_GRACE, gone), processes.end_marked(mark));
    }

    /// Lets what the leader left behind, such as a server, run on until shutdown.
    pub fn leave(self, output: Option<pipe::Receiver>) {
        if self.is_alive() || output.is_some() {
            self.processes.clone().look_after(Leftover { group: Some(self), output });
        }
    }

    fn is_alive(&self) -> bool {
        test_kill_process_group(self.id).is_ok()
    }
}

impl Leftover {
    /// A closed pipe would kill them and a full one would block them. Reading slowly keeps one that
    /// never stops printing from using up a core.
    fn goes_on(&mut self, discarded: &mut [u8]) -> bool {
        self.output.take_if(|pipe| match pipe.try_read(discarded) {
            Ok(length) => length == 0,
            Err(error) => error.kind() != io::ErrorKind::WouldBlock,
        });
        // An empty group's id may soon be someone else's.
        self.group.take_if(|group| !group.is_alive());
        self.group.is_some() || self.output.is_some()
    }
}

impl Drop for ProcessGroup {
    fn drop(&mut self) {
        let _ = kill_process_group(self.id, Signal::KILL);
        self.processes.state.lock().groups.remove(&self.id);
    }
}
