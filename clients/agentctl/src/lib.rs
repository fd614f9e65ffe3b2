//! The command-line frontend. It is a thin client of the public protocol: all state is the daemon's.

mod attach;
mod chat;
mod cli;
mod continuing;
mod daemon;
mod demo;
mod dialogs;
mod follow;
mod inbox;
mod input;
mod job;
mod land;
mod link;
mod notify;
mod phrases;
mod prompt;
mod qr;
mod render;
mod restart;
mod run;
mod session;
mod setup;
mod show;
mod status;
mod target;
mod tunnel;
mod usage;
mod wait;
mod web;
mod worktrees;

use std::{ffi::OsString, process::ExitCode};

use agentd_cli::{Choices, Exit, far_side, flags, table, terminal, word};
use agentd_client::Remote;
use agentd_protocol::ErrorKind;
use anyhow::{Result, bail};
use clap::{CommandFactory, Parser};

use self::{
    cli::{Cli, Command, DaemonCommand},
    target::Target,
    terminal::{note, print},
};

/// A mistake on the command line that the parser cannot see.
#[derive(Debug, thiserror::Error)]
#[error("{0}")]
struct Usage(String);

pub fn main() -> ExitCode {
    let cli = parse();
    let runtime = tokio::runtime::Builder::new_current_thread().enable_all().build();
    let exit = runtime.map_err(Into::into).and_then(|runtime| runtime.block_on(dispatch(cli)));
    ExitCode::from(exit.unwrap_or_else(report) as u8)
}

/// With no command it chats, and so takes the flags of `chat`.
fn parse() -> Cli {
    let mut words: Vec<_> = std::env::args_os().collect();
    Cli::try_parse_from(&words).unwrap_or_else(|error| {
        let is_command = |word: &OsString| Cli::command().find_subcommand(word).is_some();
        if error.kind() != clap::error::ErrorKind::UnknownArgument
            || words[1..].iter().any(is_command)
        {
            error.exit();
        }
        words.insert(1, "chat".into());
        Cli::parse_from(words)
    })
}

async fn dispatch(Cli { command, standalone, mut remote, session_dir }: Cli) -> Result<Exit> {
    let command = command.unwrap_or_else(|| Command::Chat(Box::default()));
    check_remotes(&remote, &command, standalone)?;
    let is_merged = remote.len() > 1 || matches!(&command, Command::Inbox(inbox) if inbox.local);
    let only = if is_merged { None } else { remote.pop().map(work_on) };
    let target = &Target { standalone, remote: only, session_dir, is_quiet: false };
    match command {
        Command::Chat(arguments) => return chat::chat(target, *arguments).await,
        Command::Run(arguments) => return run::run(target, *arguments).await,
        Command::Continue(arguments) => return continuing::continue_runs(target, *arguments).await,
        Command::Wait(arguments) => return wait::wait(target, arguments).await,
        Command::Attach(arguments) => return attach::attach(target, arguments).await,
        Command::Demo(arguments) => return demo::demo(arguments).await,
        Command::Session(arguments) => return session::session(target, arguments).await,
        Command::Setup(command) => return setup::setup(target, *command).await,
        Command::Job(arguments) => return job::job(target, *arguments).await,
        Command::Land(arguments) => return land::land(target, *arguments).await,
        Command::Review(arguments) => return session::review::review(target, arguments).await,
        Command::Notify { json } => return notify::notify(target, json).await,
        Command::Inbox(arguments) => return inbox::inbox(target, &remote, arguments).await,
        Command::Worktrees(arguments) => worktrees::worktrees(target, arguments).await,
        Command::Diff(arguments) => session::diff(target, arguments).await,
        Command::Activity { json } => job::activity(target, json).await,
        Command::Usage(arguments) => usage::usage(target, arguments).await,
        Command::Status(arguments) => status::status(target, arguments).await,
        Command::Web(arguments) => web::web(target, arguments).await,
        Command::Daemon(DaemonCommand::Start) => daemon::start(target).await,
        Command::Daemon(DaemonCommand::Stop { yes }) => daemon::stop(target, yes).await,
        Command::Daemon(DaemonCommand::Restart { json }) => restart::restart(target, json).await,
        Command::Daemon(DaemonCommand::Logs { lines }) => daemon::logs(target, lines).await,
        Command::Completions { shell } => completions(shell),
        Command::Call { method, params } => call(target, &method, &params).await,
    }
    .map(|()| Exit::Done)
}

fn check_remotes(remotes: &[Remote], command: &Command, standalone: bool) -> Result<()> {
    // The parser keeps only the flags after the command if there are some on both sides of it.
    let flags = std::env::args_os().take_while(|word| word != "--");
    let given = flags
        .filter(|word| word == "--remote" || word.as_encoded_bytes().starts_with(b"--remote="));
    let problem = match command {
        _ if remotes.is_empty() => return Ok(()),
        _ if given.count() > remotes.len() => "put every --remote on the same side of the command",
        _ if standalone => "a --standalone daemon runs on this machine; leave it or --remote out",
        Command::Demo(_) => "the demo runs on this machine; use `ssh -t DEST agentctl demo`",
        Command::Inbox(_) => return Ok(()),
        _ if remotes.len() > 1 => "only `inbox` takes several machines; give one --remote",
        _ => return Ok(()),
    };
    bail!(Usage(problem.into()))
}

/// Makes it the machine of this whole process. Only then may `ssh` ask, as several would share one terminal.
fn work_on(mut remote: Remote) -> Remote {
    far_side::choose(remote.destination(), &remote.to_string());
    remote.interactive = Some(note);
    remote
}

fn completions(shell: clap_complete::Shell) -> Result<()> {
    let mut script = Vec::new();
    clap_complete::generate(shell, &mut Cli::command(), "agentctl", &mut script);
    print(String::from_utf8_lossy(&script).trim_end())
}

async fn call(target: &Target, method: &str, params: &str) -> Result<()> {
    let params = serde_json::from_str(params).map_err(|error| {
        Usage(format!("the params are not JSON ({error}); put them in single quotes"))
    })?;
    let result = target.with(async |client| Ok(client.call_raw(method, &params).await?)).await?;
    print(&terminal::json(&result))
}

fn report(error: anyhow::Error) -> Exit {
    // The reader of our output has seen enough, as `head` does.
    if error
        .downcast_ref::<std::io::Error>()
        .is_some_and(|e| e.kind() == std::io::ErrorKind::BrokenPipe)
    {
        return Exit::Failed;
    }
    note(&format!("{error:#}"));
    let refused = error.downcast_ref::<agentd_protocol::Error>();
    let is_misuse = |e: &agentd_protocol::Error| {
        e.is(ErrorKind::InvalidParams) || e.is(ErrorKind::MethodNotFound)
    };
    if refused.is_some_and(|refusal| refusal.is(ErrorKind::Aborted)) {
        return Exit::Interrupted;
    }
    if error.is::<Usage>() || refused.is_some_and(is_misuse) { Exit::Usage } else { Exit::Failed }
}
