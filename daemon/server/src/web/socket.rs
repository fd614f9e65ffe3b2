//! A WebSocket as a connection like any other: one message to a frame.

use std::{io, sync::Arc};

use agentd_protocol::peer::lines::{Frame, MAX_FRAME_BYTES};
use futures_util::{SinkExt, StreamExt, future::ready};
use hyper::{Request, StatusCode, body::Incoming, header, upgrade::Upgraded};
use hyper_util::rt::TokioIo;
use tokio_tungstenite::{
    WebSocketStream,
    tungstenite::{
        Error, Message,
        handshake::server::create_response_with_body,
        protocol::{Role, WebSocketConfig},
    },
};
use tokio_util::sync::CancellationToken;

use super::{
    Browser, Site,
    admission::subprotocols,
    answers::{Answer, refusal},
};

/// A browser that offers subprotocols insists that one is chosen, and this one is not its credential.
const SUBPROTOCOL: &str = "agentd";

/// The connection ends with `stop`.
pub(super) fn upgrade(
    site: Arc<Site>,
    request: Request<Incoming>,
    stop: CancellationToken,
) -> Answer {
    let Ok(mut answer): Result<Answer, _> = create_response_with_body(&request, Default::default)
    else {
        return refusal(StatusCode::UPGRADE_REQUIRED, "Connect with a WebSocket.");
    };
    if subprotocols(&request).any(|offered| offered == SUBPROTOCOL) {
        let chosen = header::HeaderValue::from_static(SUBPROTOCOL);
        answer.headers_mut().insert(header::SEC_WEBSOCKET_PROTOCOL, chosen);
    }
    let connections = site.host.connections.clone();
    if connections.len() >= site.host.max_connections {
        return refusal(
            StatusCode::SERVICE_UNAVAILABLE,
            "Too many frontends are connected. Close some.",
        );
    }
    connections.spawn(async move {
        if let Ok(upgraded) = hyper::upgrade::on(request).await {
            serve(&site, upgraded, stop).await;
        }
    });
    answer
}

async fn serve(site: &Site, stream: Upgraded, stop: CancellationToken) {
    let limit = Some(MAX_FRAME_BYTES);
    let config = WebSocketConfig::default()
        .max_message_size(limit)
        .max_frame_size(limit)
        .read_buffer_size(8 * 1024);
    let (sink, messages) =
        WebSocketStream::from_raw_socket(TokioIo::new(stream), Role::Server, Some(config))
            .await
            .split();
    let frames = messages.filter_map(|message| {
        ready(match message {
            Ok(message @ (Message::Text(_) | Message::Binary(_))) => {
                Some(Ok(Frame::Message(message.into_data())))
            }
            Ok(_) => None,
            Err(Error::Capacity(_)) => Some(Ok(Frame::TooLarge(MAX_FRAME_BYTES))),
            Err(error) => Some(Err(io::Error::other(error))),
        })
    });
    let sink = sink
        .sink_map_err(io::Error::other)
        .with(|frame: Arc<str>| ready(Ok(Message::text(&*frame))));
    let defaults = site.defaults.lock().clone();
    let browser = Browser { defaults, frames: frames.boxed(), sink: Box::pin(sink), stop };
    (site.host.serve)(browser).await;
}
