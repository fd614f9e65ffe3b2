//! Reaching Temporal, with the settings that its other clients take.

use std::time::Duration;

use anyhow::{Context, Result, anyhow};
use temporalio_client::{Client, ClientOptions, Connection};
use tokio::time::timeout;

use crate::{cli::Server, misuse};

/// The SDK retries a call for longer than anyone would wait at a terminal.
const PATIENCE: Duration = Duration::from_secs(15);

impl Server {
    pub async fn connect(&self) -> Result<Client> {
        let loaded = ClientOptions::load_from_config(Default::default());
        let (mut connection, mut client) =
            loaded.map_err(|error| misuse(format!("Temporal's settings are wrong: {error}")))?;
        if let Some(address) = &self.address {
            let scheme = if connection.tls_options.is_some() { "https" } else { "http" };
            let url = if address.contains("://") {
                address.clone()
            } else {
                format!("{scheme}://{address}")
            };
            connection.target = url.parse().map_err(|_| misuse("--address takes HOST:PORT"))?;
        }
        client.namespace = self.namespace.clone().unwrap_or(client.namespace);
        let target = &connection.target;
        let address = format!(
            "{}:{}",
            target.host_str().unwrap_or_default(),
            target.port_or_known_default().unwrap_or(0)
        );
        let connection = with_timeout(Connection::connect(connection))
            .await
            .and_then(|connected| Ok(connected?));
        let connection = connection.map_err(|error| {
            let next = "Start it, or check --address and the TEMPORAL_* variables";
            anyhow!("cannot reach Temporal at {address}: {}. {next}", error.root_cause())
        })?;
        Ok(Client::new(connection, client)?)
    }
}

pub async fn with_timeout<T>(call: impl Future<Output = T>) -> Result<T> {
    timeout(PATIENCE, call)
        .await
        .ok()
        .with_context(|| format!("Temporal gave no answer in {} s", PATIENCE.as_secs()))
}
