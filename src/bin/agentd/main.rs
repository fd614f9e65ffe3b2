//! `agentd`: the daemon, and the bridges from stdio to it.

mod bridge;
mod unix;

use std::{num::NonZero, process::ExitCode, time::Duration};

use agentd_adapters::{acp, pi};
use agentd_client::{Client, Remote};
use agentd_protocol::{WebParams, socket::Location, stdio};
use agentd_server::logging;
use anyhow::Result;
use clap::Parser;
use tokio::runtime::{Builder, Runtime};

/// The work is mostly waiting, so more threads would only cost memory.
const MAX_THREADS: usize = 4;
const PIPE_BYTES: usize = 64 * 1024;

/// A headless coding-agent daemon. `agentctl` starts it when it is needed.
#[derive(Parser)]
#[command(version)]
enum Command {
    /// Run the shared daemon in the foreground, on its socket
    Serve {
        /// Also serve the web UI at PORT or IP:PORT, and print its link
        #[arg(long, value_name = "ADDR", conflicts_with = "detached")]
        web: Option<String>,
        /// A name beside localhost that a browser may use for it
        #[arg(long, value_name = "NAME", requires = "web")]
        web_host: Vec<String>,
        /// Leave the terminal and the current folder, and log to daemon.log
        #[arg(long, hide = true)]
        detached: bool,
        /// Go on with the daemon's state, which is on standard input, and wait for the relay with this id
        #[arg(long, hide = true)]
        take_over: Option<i32>,
    },
    /// Speak JSON-RPC on standard input and output, bridged to the shared daemon
    Stdio {
        /// Be a private daemon instead, which ends with its input
        #[arg(long)]
        standalone: bool,
        /// Serve `agentctl --remote` on another machine
        #[arg(long, hide = true, conflicts_with = "standalone")]
        over_ssh: bool,
    },
    /// Speak the Agent Client Protocol there, for an editor
    Acp {
        /// Use a private daemon, which ends with the input
        #[arg(long)]
        standalone: bool,
        /// Use the daemon that `ssh DEST` reaches, and work in FOLDER there
        #[arg(long, value_name = "DEST[:FOLDER]", conflicts_with = "standalone")]
        remote: Option<Remote>,
        /// In place of that, run `agentctl login`. Editors add this to set up a model
        #[arg(long)]
        login: bool,
        #[command(flatten, next_help_heading = "For new sessions")]
        choices: Box<agentd_cli::Choices>,
    },
    /// Speak Pi's RPC there, for a frontend that was written for Pi. `agentd --mode rpc` is the same
    #[command(args_override_self = true)]
    PiRpc {
        /// Use a private daemon, which ends with the input
        #[arg(long)]
        standalone: bool,
        #[command(flatten)]
        flags: Box<pi::Flags>,
    },
    /// Answer one call of the `data_query` tool
    #[command(hide = true)]
    Query { request: String },
    /// Print the text of a PDF, for the `read` tool
    #[command(hide = true)]
    Pdf { path: std::path::PathBuf, lines: usize },
    /// Check a JSON Schema, or a value against it
    #[command(hide = true)]
    Validate,
    /// Turn a page that `web_fetch` has loaded into Markdown
    #[command(hide = true)]
    Markdown,
    /// Be a session's sandbox, and start its commands
    #[command(hide = true)]
    Sandbox,
    /// Try the state of a daemon that restarts, and write it back
    #[command(hide = true)]
    Relay,
}

fn main() -> ExitCode {
    let command = Command::parse_from(pi::respell(std::env::args_os().collect()));
    let answer = match &command {
        Command::Sandbox => {
            return ExitCode::from(u8::from(agentd_server::keep_sandbox().is_err()));
        }
        Command::Query { request } => Some(agentd_server::answer_query(request)),
        Command::Markdown => Some(agentd_server::answer_markdown(std::io::stdin())),
        Command::Pdf { path, lines } => Some(agentd_server::answer_pdf(path, *lines)),
        Command::Validate => {
            Some(agentd_server::answer_validation(std::io::stdin()).map(|()| String::new()))
        }
        _ => None,
    };
    if let Some(answer @ (Ok(text) | Err(text))) = &answer {
        print!("{text}");
        return ExitCode::from(u8::from(answer.is_err()));
    }
    match run(command) {
        Ok(()) => ExitCode::SUCCESS,
        Err(error) => {
            eprintln!("agentd: {}", agentd_cli::far_side::aim_hints(&format!("{error:#}")));
            ExitCode::FAILURE
        }
    }
}

fn run(command: Command) -> Result<()> {
    unix::hide_environment();
    if let Command::Relay = command {
        return agentd_server::relay();
    }
    let location = Location::at(if let Command::PiRpc { flags, .. } = &command {
        flags.home()
    } else {
        None
    })?;
    if matches!(command, Command::Serve { detached: true, take_over: None, .. }) {
        unix::detach()?;
        unix::forget_tracing_variables();
    }
    agentd_server::hold_program(&location.home);
    let runtime = runtime(matches!(command, Command::Serve { .. }))?;
    let outcome = match command {
        Command::Serve { web, web_host: hosts, detached, take_over } => {
            logging::init(detached.then(|| location.log()), false);
            let web = web.map(|address| WebParams { address: Some(address), hosts });
            match take_over {
                Some(relay) => runtime.block_on(agentd_server::take_over(location, relay)),
                None => runtime.block_on(agentd_server::serve(location, web)),
            }
        }
        Command::Stdio { standalone: true, .. } => {
            logging::init(None, true);
            runtime.block_on(async {
                agentd_server::standalone(location, stdio::input(), stdio::output()).await
            })
        }
        Command::Stdio { over_ssh: true, .. } => runtime
            .block_on(bridge::run_over_ssh(&location))
            .map(|status| std::process::exit(status.into())),
        Command::Stdio { .. } => runtime.block_on(bridge::run(&location)),
        Command::Acp { login: true, standalone, remote, .. } => {
            let mut guide =
                std::process::Command::new(std::env::current_exe()?.with_file_name("agentctl"));
            guide.arg("login").args(standalone.then_some("--standalone"));
            guide.args(remote.map(|remote| format!("--remote={remote}")));
            Err(std::os::unix::process::CommandExt::exec(&mut guide).into())
        }
        Command::Acp { remote: Some(remote), choices, .. } => {
            agentd_cli::far_side::choose(remote.destination(), &remote.to_string());
            runtime.block_on(acp::serve_remote(&remote, choices.options()))
        }
        Command::Acp { standalone, choices, .. } => {
            runtime.block_on(adapt(location, standalone, |daemon| {
                acp::serve(daemon, choices.options())
            }))
        }
        Command::PiRpc { standalone, flags } => {
            runtime.block_on(adapt(location, standalone, |daemon| pi::serve(daemon, *flags)))
        }
        Command::Query { .. }
        | Command::Pdf { .. }
        | Command::Validate
        | Command::Markdown
        | Command::Relay
        | Command::Sandbox => {
            unreachable!("it needs no runtime")
        }
    };
    // A thread may be blocked on standard input, which cannot be interrupted.
    runtime.shutdown_background();
    outcome
}

/// With one frontend to serve, passing work between threads would cost more than it saves.
fn runtime(is_shared: bool) -> std::io::Result<Runtime> {
    let mut builder =
        if is_shared { Builder::new_multi_thread() } else { Builder::new_current_thread() };
    if is_shared {
        builder.worker_threads(
            std::thread::available_parallelism().map_or(1, NonZero::get).min(MAX_THREADS),
        );
    }
    builder.thread_keep_alive(Duration::from_secs(1)).enable_all().build()
}

/// A private daemon runs in this process, and the adapter reaches it through a pipe in memory.
async fn adapt<F: Future<Output = Result<()>>>(
    location: Location,
    standalone: bool,
    adapter: impl FnOnce(Client) -> F,
) -> Result<()> {
    if !standalone {
        return adapter(Client::at(location).await?).await;
    }
    logging::init(None, true);
    let ((their_input, our_output), (our_input, their_output)) =
        (tokio::io::duplex(PIPE_BYTES), tokio::io::duplex(PIPE_BYTES));
    let daemon = tokio::spawn(agentd_server::standalone(location, their_input, their_output));
    let outcome = adapter(Client::over(our_input, our_output)).await;
    daemon.await?.and(outcome)
}
