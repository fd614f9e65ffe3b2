//! Joins stdio to the shared daemon. After one greeting of its own it only copies bytes.

use agentd_client::{connect_or_start, version_warning};
use agentd_protocol::{
    DaemonInfo, InitializeParams, PROTOCOL_VERSION,
    socket::{Location, environment},
    stdio,
};
use anyhow::{Context, Result, bail};
use serde_json::{Value, json};
use tokio::io::{self, AsyncBufReadExt, AsyncWriteExt, BufReader};

pub async fn run(location: &Location) -> Result<()> {
    let (reader, mut writer) = connect_or_start(location).await?.into_split();
    let mut reader = BufReader::with_capacity(64 * 1024, reader);

    // Sessions made through the bridge get its folder and environment, and not the daemon's.
    let params = InitializeParams {
        protocol_version: Some(PROTOCOL_VERSION),
        cwd: std::env::current_dir().ok().filter(|cwd| cwd.to_str().is_some()),
        env: Some(environment()),
        session_dir: None,
    };
    let greeting = json!({ "jsonrpc": "2.0", "id": 0, "method": "initialize", "params": params });
    writer.write_all(format!("{greeting}\n").as_bytes()).await?;
    let mut reply = String::new();
    reader.read_line(&mut reply).await?;
    let mut reply: Value = serde_json::from_str(&reply).context("the daemon did not answer")?;
    if let Some(problem) = reply["error"]["message"].as_str() {
        bail!("{problem}");
    }
    let daemon: DaemonInfo = serde_json::from_value(reply["result"].take())?;
    if let Some(warning) = version_warning(&daemon) {
        eprintln!("agentd: {warning}");
    }

    // At the end of the input the daemon sends what it owes, and then closes its side.
    let mut input_ended = false;
    let upward = async {
        input_ended = io::copy(&mut stdio::input(), &mut writer).await.is_ok();
        drop(writer);
        std::future::pending().await
    };
    let mut stdout = stdio::output();
    tokio::select! {
        copied = io::copy_buf(&mut reader, &mut stdout) => copied?,
        never = upward => never,
    };
    if !input_ended {
        bail!("the daemon closed the connection; `agentctl daemon logs` may say why");
    }
    Ok(())
}
