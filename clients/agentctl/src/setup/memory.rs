//! `agentctl memory`.

use agentd_protocol::{method::*, *};
use anyhow::Result;
use clap::{Args, Subcommand};

use crate::{
    Target,
    session::here,
    terminal::{self, print, visible},
};

#[derive(Subcommand)]
pub enum MemoryCommand {
    /// List this project's facts, the latest first
    List(Shown),
    /// List those with any of the words, the best first
    Search {
        #[arg(required = true)]
        words: Vec<String>,
        #[command(flatten)]
        shown: Shown,
    },
    /// Delete a fact for good
    Forget { id: i64 },
    /// Print every fact as JSON, superseded ones too
    Export,
}

#[derive(Args)]
pub struct Shown {
    /// Also those that were superseded
    #[arg(long)]
    all: bool,
    /// Print JSON
    #[arg(long)]
    json: bool,
}

pub async fn memory(target: &Target, command: MemoryCommand) -> Result<()> {
    let cwd = Some(here()?);
    let (query, Shown { all, json }) = match command {
        MemoryCommand::List(shown) => (None, shown),
        MemoryCommand::Search { words, shown } => (Some(words.join(" ")), shown),
        MemoryCommand::Export => (None, Shown { all: true, json: true }),
        MemoryCommand::Forget { id } => {
            let fact = target
                .with(async |client| {
                    Ok(client.call::<MemoryForget>(&ForgetParams { cwd, id }).await?)
                })
                .await?;
            return print(&visible(&format!("forgot {fact}")));
        }
    };
    let fetch = async |client: &agentd_client::Client| {
        let (mut facts, mut next) = (Vec::new(), Some(0));
        while let Some(offset) = next {
            let page = client
                .call::<MemorySearch>(&FactsParams {
                    cwd: cwd.clone(),
                    query: query.clone(),
                    all,
                    offset,
                })
                .await?;
            facts.extend(page.facts);
            next = page.next_offset;
        }
        Ok(facts)
    };
    match target.with(fetch).await? {
        facts if json => print(&terminal::json(&facts)),
        facts if facts.is_empty() => print("Nothing was found."),
        facts => facts.iter().try_for_each(|fact| {
            print(&visible(&format!("{fact}\n  session: {}", fact.session_id)))
        }),
    }
}
