//! `agentctl web`: switching the shared daemon's web UI on and off, and pairing devices with it.

use std::io::{self, IsTerminal, Write};

use agentd_client::{Client, Remote};
use agentd_protocol::{
    Device, Empty, Pairing, RevokeDeviceParams, WebLink, WebParams,
    method::{WebDevices, WebPair, WebRevoke, WebStart, WebStop},
    now_ms,
    socket::Location,
};
use anyhow::{Result, bail};
use clap::{Args, Subcommand};

use crate::{
    Target, Usage, qr,
    session::age,
    table::table,
    terminal::{self, note, print, visible},
    tunnel,
};

const UNREACHABLE: &str = "a phone cannot reach this address. To pair one, put an HTTPS proxy such as \
`tailscale serve` in front of it, and run `agentctl web --stop`, and then `agentctl web --host NAME`";

#[derive(Args)]
pub struct WebArguments {
    #[command(subcommand)]
    command: Option<WebCommand>,
    /// PORT on loopback, or IP:PORT [default: where paired devices expect it, 7433, or any free port]
    #[arg(value_name = "ADDR")]
    address: Option<String>,
    /// A name beside localhost that a browser may use, as behind a proxy, or https://NAME:PORT. The QR code is for the first
    #[arg(long = "host", value_name = "NAME")]
    hosts: Vec<String>,
    /// Switch it off. Its link stops working for good, and paired devices until it is on again
    #[arg(long, conflicts_with_all = ["address", "hosts"])]
    stop: bool,
    /// Print JSON
    #[arg(long, global = true)]
    json: bool,
}

#[derive(Subcommand)]
enum WebCommand {
    /// Print a link that pairs one device, and show it as a QR code
    Pair,
    /// List the paired devices
    Devices,
    /// Unpair a device, and close its connections
    Revoke {
        /// Its id or its name
        #[arg(required_unless_present = "all")]
        device: Option<String>,
        /// Every device
        #[arg(long, conflicts_with = "device")]
        all: bool,
    },
}

pub async fn web(target: &Target, arguments: WebArguments) -> Result<()> {
    let WebArguments { command, address, hosts, stop, json } = arguments;
    if target.standalone {
        bail!(Usage(
            "a --standalone daemon ends with this command; use `agentd serve --web ADDR`".into()
        ));
    }
    if stop && command.is_some() {
        bail!(Usage("--stop takes no command; run `agentctl web --stop` alone".into()));
    }
    if stop {
        switch_off(target).await?;
        return print(if json { "{}" } else { "the web UI is off" });
    }
    let params = WebParams { address, hosts };
    if let (None, Some(remote)) = (&command, &target.remote) {
        return open_tunnel(target, remote, &params, json).await;
    }
    target
        .with(async |client| match command {
            None => show_link(client, &params, json).await,
            Some(WebCommand::Pair) => pair(target, client, &params, json).await,
            Some(WebCommand::Devices) => list(client, json).await,
            Some(WebCommand::Revoke { device, all }) => {
                revoke(client, &RevokeDeviceParams { device, all }, json).await
            }
        })
        .await
}

async fn switch_off(target: &Target) -> Result<()> {
    if let Some(client) = target.running().await? {
        client.call::<WebStop>(&Empty {}).await?;
    } else if target.remote.is_some() || Location::from_env()?.home.join("devices.json").exists() {
        // The next daemon would listen for the paired devices, so one has to be told.
        target.with(async |client| Ok(client.call::<WebStop>(&Empty {}).await?)).await?;
    }
    Ok(())
}

async fn open_tunnel(
    target: &Target,
    remote: &Remote,
    params: &WebParams,
    json: bool,
) -> Result<()> {
    let link = target.with(async |client| switch_on(client, params).await).await?;
    tunnel::keep_open(remote, &link, json).await
}

async fn switch_on(client: &Client, params: &WebParams) -> Result<WebLink> {
    let link = client.call::<WebStart>(params).await?;
    if let Some(warning) = &link.warning {
        note(warning);
    }
    Ok(link)
}

/// Standard output has the link alone, for scripts.
async fn show_link(client: &Client, params: &WebParams, json: bool) -> Result<()> {
    let link = switch_on(client, params).await?;
    if json {
        return print(&terminal::json(&link));
    }
    if io::stderr().is_terminal() {
        match client.call::<WebPair>(&Empty {}).await {
            Ok(pairing) if pairing.reachable => show_code(&pairing)?,
            Ok(_) => note(UNREACHABLE),
            Err(error) => note(&format!("no device can be paired: {}", error.message)),
        }
    }
    print(&link.url)
}

async fn pair(target: &Target, client: &Client, params: &WebParams, json: bool) -> Result<()> {
    switch_on(client, params).await?;
    let pairing = client.call::<WebPair>(&Empty {}).await?;
    // The far side's loopback address would lead to this machine instead.
    if target.remote.is_some() && !pairing.reachable {
        anyhow::bail!(UNREACHABLE);
    }
    if json {
        return print(&terminal::json(&pairing));
    }
    if io::stderr().is_terminal() {
        show_code(&pairing)?;
    }
    if !pairing.reachable {
        note(UNREACHABLE);
    }
    print(&visible(&pairing.url))
}

fn show_code(Pairing { url, code, expires, .. }: &Pairing) -> Result<()> {
    let mut screen = io::stderr().lock();
    for line in qr::lines(url, terminal::wants_colour()).unwrap_or_default() {
        writeln!(screen, "{line}")?;
    }
    let page = url.split_once('#').map_or(&**url, |(page, _)| page);
    let minutes = (expires.saturating_sub(now_ms()) + 30_000) / 60_000;
    let words = format!(
        "Scan this to pair a device, or open {page} on it and type\n{code}. The code works once, for {minutes} minutes, and gives full control."
    );
    Ok(writeln!(screen, "{}", visible(&words))?)
}

async fn list(client: &Client, json: bool) -> Result<()> {
    let devices = client.call::<WebDevices>(&Empty {}).await?.devices;
    if json {
        return print(&terminal::json(&devices));
    }
    if devices.is_empty() {
        return print("no device is paired; `agentctl web pair` shows a code");
    }
    let row =
        |Device { device_id, name, paired, seen }| vec![device_id, name, age(paired), age(seen)];
    table(&["ID", "NAME", "PAIRED", "SEEN"], devices.into_iter().map(row))
}

async fn revoke(client: &Client, params: &RevokeDeviceParams, json: bool) -> Result<()> {
    let devices = client.call::<WebRevoke>(params).await?.devices;
    if json {
        return print(&terminal::json(&devices));
    }
    if devices.is_empty() {
        return print("no device was paired");
    }
    for Device { device_id, name, .. } in devices {
        print(&visible(&format!("revoked {device_id} ({name})")))?;
    }
    Ok(())
}
