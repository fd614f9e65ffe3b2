//! `agentctl web`: switching the shared daemon's web UI on and off.

use agentd_protocol::{
    Empty, WebParams,
    method::{WebStart, WebStop},
};
use anyhow::{Result, bail};
use clap::Args;

use crate::{
    Target, Usage,
    terminal::{note, print},
};

#[derive(Args)]
pub struct WebArguments {
    /// PORT on loopback, or IP:PORT [default: 7433, or else any free port]
    #[arg(value_name = "ADDR")]
    pub address: Option<String>,
    /// A name beside localhost that a browser may use, as behind a proxy
    #[arg(long = "host", value_name = "NAME")]
    pub hosts: Vec<String>,
    /// Switch it off. Its link stops working for good
    #[arg(long, conflicts_with_all = ["address", "hosts"])]
    pub stop: bool,
}

pub async fn web(
    target: &Target,
    WebArguments { address, hosts, stop }: WebArguments,
) -> Result<()> {
    if target.standalone {
        bail!(Usage(
            "a --standalone daemon ends with this command; use `agentd serve --web ADDR`".into()
        ));
    }
    if stop {
        if let Some(client) = target.running().await? {
            client.call::<WebStop>(&Empty {}).await?;
        }
        return print("the web UI is off");
    }
    let link = target
        .with(async |client| Ok(client.call::<WebStart>(&WebParams { address, hosts }).await?))
        .await?;
    link.warning.as_deref().inspect(|warning| note(warning));
    if let Some(remote) = &target.remote {
        return crate::tunnel::keep_open(remote, &link).await;
    }
    print(&link.url)
}
