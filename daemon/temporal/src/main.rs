//! `agentd-fleet`: jobs on Temporal. A job's truth is its git branch, and Temporal decides who
//! works on it when.

mod activities;
mod attempt;
mod branch;
mod cli;
mod git;
mod payloads;
mod server;
mod site;
mod submit;
mod watch;
mod worker;
mod workflow;
mod workspace;

use std::process::ExitCode;

use agentd_cli::{Exit, terminal::visible};
use agentd_protocol::{Error, ErrorKind};
use anyhow::Result;
use clap::Parser;

use self::cli::{Cli, Command};

#[tokio::main]
async fn main() -> ExitCode {
    let exit = dispatch(Cli::parse()).await.unwrap_or_else(|error| {
        note(&format!("{error:#}"));
        match error.downcast_ref::<Error>() {
            Some(error) if error.is(ErrorKind::InvalidParams) => Exit::Usage,
            _ => Exit::Failed,
        }
    });
    ExitCode::from(exit as u8)
}

async fn dispatch(Cli { command, server }: Cli) -> Result<Exit> {
    match command {
        Command::Worker(arguments) => worker::serve(&server, arguments).await,
        Command::Submit(arguments) => submit::submit(&server, *arguments).await,
        Command::Watch(arguments) => watch::watch(&server, arguments).await,
        Command::Cancel(arguments) => watch::cancel(&server, arguments).await,
    }
}

fn note(message: &str) {
    eprintln!("agentd-fleet: {}", visible(message));
}

fn misuse(problem: impl ToString) -> anyhow::Error {
    Error::new(ErrorKind::InvalidParams, problem).into()
}
