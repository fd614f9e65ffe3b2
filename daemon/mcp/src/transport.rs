//! Reaching a server: as a process of ours, or over streamable HTTP.

use std::{collections::BTreeMap, future::ready, io, path::Path, sync::Arc};

use agentd_platform::{LastWords, Service};
use agentd_protocol::{
    json::encode,
    paths::expand_home_in,
    peer::lines::{self, Frame},
    task,
    text::variable,
};
use futures_util::{SinkExt, StreamExt};
use reqwest::header::{HeaderName, HeaderValue};
use rmcp::{
    RoleClient,
    model::ClientJsonRpcMessage,
    transport::{
        IntoTransport, StreamableHttpClientTransport, Transport, auth::AuthClient,
        streamable_http_client::StreamableHttpClientTransportConfig,
    },
};
use tokio::process::Command;
use tokio_util::sync::DropGuard;

use crate::{Entry, Surroundings, login::Login};

const MAX_MESSAGE_BYTES: usize = 32 << 20;
const MAX_LOGGED_LINES: usize = 20;

pub(crate) async fn stdio(
    name: String,
    entry: &Entry,
    surroundings: &Surroundings,
    last_words: LastWords,
) -> Result<(impl Transport<RoleClient, Error = io::Error> + use<>, DropGuard), String> {
    let Surroundings { cwd, env, inherited, processes, .. } = surroundings;
    // An argument need not be a path, so a lone `~` and whatever follows `~/` stay as written.
    let home_prefix = expand_home_in(env.get("HOME").map(Path::new), "~/");
    let home = |text: &str| match text.strip_prefix("~/") {
        Some(below) => format!("{}{}", home_prefix.display(), with_variables(below, entry, env)),
        None => with_variables(text, entry, env),
    };
    let program = home(entry.command.as_deref().unwrap_or_default());
    let mut command = Command::new(&program);
    command
        .args(entry.args.iter().map(|argument| home(argument)))
        .env_clear()
        .envs(inherited.iter());
    command.current_dir(cwd.join(home(&entry.cwd.clone().unwrap_or_default().to_string_lossy())));
    for (name, written) in &entry.env {
        command.env(name, surroundings.resolve(entry, name, written).await?);
    }
    let Service { input, output, errors, life } =
        processes.serve(command).map_err(|error| format!("cannot start {program}: {error}"))?;

    task::spawn(last_words.record(errors));
    let sink = lines::write(input)
        .with(|message: ClientJsonRpcMessage| ready(Ok(Arc::<str>::from(encode(&message)))));
    let mut skipped = 0;
    // A message that is too long may be an answer, which its call would wait for in vain.
    let stream = lines::read(output, MAX_MESSAGE_BYTES)
        .scan((), |(), frame| {
            ready(if let Ok(Frame::Message(line)) = frame { Some(line) } else { None })
        })
        .filter_map(move |line| {
            let message = serde_json::from_slice(&line).ok();
            skipped += usize::from(message.is_none());
            if message.is_none() && skipped <= MAX_LOGGED_LINES {
                tracing::info!(
                    server = name,
                    bytes = line.len(),
                    "skipped a line that is no MCP message"
                );
            }
            ready(message)
        });
    Ok(((sink, stream).into_transport(), life))
}

pub(crate) async fn http(
    entry: &Entry,
    surroundings: &Surroundings,
) -> Result<StreamableHttpClientTransport<AuthClient<reqwest::Client>>, String> {
    let Surroundings { env, proxy, client, .. } = surroundings;
    let login = Login::of(entry, surroundings).await?;
    let mut config = StreamableHttpClientTransportConfig::with_uri(login.url().as_str())
        .max_sse_event_size(MAX_MESSAGE_BYTES)
        .max_json_response_size(MAX_MESSAGE_BYTES);
    for (name, written) in &entry.headers {
        let value = HeaderValue::try_from(surroundings.resolve(entry, name, written).await?).ok();
        let header = HeaderName::try_from(name).ok().zip(value);
        let (name, mut value) = header
            .ok_or(format!("its header {name:?} has a character that HTTP does not allow"))?;
        value.set_sensitive(true);
        config.custom_headers.insert(name, value);
    }
    let http = client.http_within_origin(login.url(), env, proxy.as_deref())?;
    let http = AuthClient::new(http, login.for_requests().await?);
    Ok(StreamableHttpClientTransport::with_client(http, config))
}

/// A variable that is not set, or that the entry sets itself, is left for the program to expand.
fn with_variables(text: &str, entry: &Entry, env: &BTreeMap<String, String>) -> String {
    let mut expanded = String::new();
    let mut rest = text;
    while let Some((before, after)) = rest.split_once("${")
        && let Some((inner, tail)) = after.split_once('}')
    {
        let is_its_own = |name: &str| entry.env.contains_key(name) && !entry.is_claudes;
        match variable(inner, env) {
            Ok(value) if !is_its_own(inner) => expanded.extend([before, value]),
            _ => expanded.extend([before, "${", inner, "}"]),
        }
        rest = tail;
    }
    expanded + rest
}
