//! A WebSocket as a connection like any other: one message to a frame.

use std::{
    collections::VecDeque,
    io,
    os::fd::AsFd,
    pin::pin,
    sync::{
        Arc,
        atomic::{AtomicUsize, Ordering::Relaxed},
    },
    time::Duration,
};

use agentd_protocol::{
    carried::Descriptor,
    peer::lines::{Frame, MAX_FRAME_BYTES},
};
use futures_util::{SinkExt, StreamExt, future::ready, stream};
use hyper::{Request, StatusCode, body::Incoming, header};
use hyper_util::rt::TokioIo;
use serde::{Deserialize, Serialize};
use serde_json::Value;
use tokio::{net::TcpStream, time::timeout};
use tokio_tungstenite::{
    WebSocketStream,
    tungstenite::{
        Error, Message,
        handshake::server::create_response_with_body,
        protocol::{Role, WebSocketConfig},
    },
};
use tokio_util::{io::InspectReader, sync::CancellationToken};

use super::{
    Browser, Serve, Site,
    admission::subprotocols,
    answers::{Answer, refusal},
};

/// A browser that offers subprotocols insists that one is chosen, and this one is not its credential.
const SUBPROTOCOL: &str = "agentd";

/// At a restart, for the frames that are half read or half written.
const PARTING_PATIENCE: Duration = Duration::from_secs(1);

/// Who has been let in.
pub(super) struct Visitor {
    /// Its id, unless it has come with the link.
    pub device: Option<String>,
    /// Ends the connection.
    pub stop: CancellationToken,
}

#[derive(Serialize, Deserialize)]
pub(super) struct CarriedBrowser {
    pub socket: Descriptor,
    pub device: Option<String>,
    /// Messages that the connection has not been given yet.
    pub unread: VecDeque<String>,
    pub connection: Value,
}

pub(super) fn upgrade(site: Arc<Site>, request: Request<Incoming>, visitor: Visitor) -> Answer {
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
        // A browser sends nothing until it has the answer, so the server has read no frame yet.
        if let Ok(upgraded) = hyper::upgrade::on(request).await
            && let Ok(parts) = upgraded.downcast::<TokioIo<TcpStream>>()
        {
            let defaults = site.defaults.lock().clone();
            let connection = (site.host.connect)(defaults);
            serve(site, parts.io.into_inner(), VecDeque::new(), visitor, connection).await;
        }
    });
    answer
}

/// A restart takes it along if it is between two frames in both directions. Otherwise it drops, and the
/// page connects again.
pub(super) async fn serve(
    site: Arc<Site>,
    mut socket: TcpStream,
    mut unread: VecDeque<String>,
    Visitor { device, stop }: Visitor,
    connection: Serve,
) {
    let limit = Some(MAX_FRAME_BYTES);
    let config = WebSocketConfig::default()
        .max_message_size(limit)
        .max_frame_size(limit)
        .read_buffer_size(8 * 1024);
    // The bytes that the library has read, and that belong to no message which it has given us.
    let buffered = AtomicUsize::new(0);
    let Ok(kept) = socket.as_fd().try_clone_to_owned() else { return };
    let (reader, writer) = socket.split();
    let reader = InspectReader::new(reader, |bytes| _ = buffered.fetch_add(bytes.len(), Relaxed));
    let stream = tokio::io::join(reader, writer);
    let (sink, messages) =
        WebSocketStream::from_raw_socket(stream, Role::Server, Some(config)).await.split();
    let mut messages = messages.inspect(|message| {
        if let Ok(message) = message {
            buffered.fetch_sub(shortest_frame_for(message), Relaxed);
        }
    });
    let mut sink = pin!(
        sink.sink_map_err(io::Error::other)
            .with(|frame: Arc<str>| ready(Ok(Message::text(&*frame))))
    );
    let inherited = std::iter::from_fn(|| unread.pop_front()).map(|text| Ok(Message::text(text)));
    let frames = stream::iter(inherited).chain(&mut messages).filter_map(|it| ready(frame_of(it)));
    let browser = Browser { frames: frames.boxed(), sink: sink.as_mut(), stop };
    let Some(connection) = connection(browser).await else { return };

    let parting = async {
        while buffered.load(Relaxed) > 0 {
            if let Some(Ok(Frame::Message(frame))) = frame_of(Ok(messages.next().await?.ok()?)) {
                unread.push_back(String::from_utf8(frame.into()).ok()?);
            }
        }
        sink.flush().await.ok()
    };
    if let Ok(Some(())) = timeout(PARTING_PATIENCE, parting).await
        && let Ok(socket) = Descriptor::keep(&kept)
    {
        site.carried.lock().push(CarriedBrowser { socket, device, unread, connection });
    }
}

fn frame_of(message: Result<Message, Error>) -> Option<io::Result<Frame>> {
    match message {
        Ok(message @ (Message::Text(_) | Message::Binary(_))) => {
            Some(Ok(Frame::Message(message.into_data())))
        }
        Ok(_) => None,
        Err(Error::Capacity(_)) => Some(Ok(Frame::TooLarge(MAX_FRAME_BYTES))),
        Err(error) => Some(Err(io::Error::other(error))),
    }
}

/// In bytes, from a client. A message that has come in several frames leaves some unaccounted for.
fn shortest_frame_for(message: &Message) -> usize {
    let head = match message.len() {
        0..126 => 6,
        126..65_536 => 8,
        _ => 14,
    };
    head + message.len()
}
