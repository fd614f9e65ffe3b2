//! The web UI's listener: its page, and the protocol on a WebSocket. It is off until it is asked for.

mod admission;
mod socket;

use std::{
    convert::Infallible,
    io,
    net::{IpAddr, Ipv4Addr, SocketAddr},
    pin::Pin,
    sync::Arc,
    time::Duration,
};

use agentd_protocol::{Error, ErrorKind, InitializeParams, WebLink, WebParams, peer::lines::Frame};
use futures_util::{Sink, future::BoxFuture, stream::BoxStream};
use http_body_util::Full;
use hyper::{
    Method, Request, Response, StatusCode,
    body::{Bytes, Incoming},
    header,
    server::conn::http1,
    service::service_fn,
};
use hyper_util::rt::{TokioIo, TokioTimer};
use indexmap::IndexMap;
use parking_lot::Mutex;
use tokio::{
    net::{TcpListener, TcpStream},
    task::AbortHandle,
};
use tokio_util::{sync::CancellationToken, task::TaskTracker};
use tracing::{info, warn};

use self::admission::Admission;

const PAGE: &str = include_str!("../../../../clients/web/dist/index.html");
const SCRIPT: &[u8] = include_bytes!("../../../../clients/web/dist/app.js");
const STYLES: &[u8] = include_bytes!("../../../../clients/web/dist/app.css");

const LOOPBACK: IpAddr = IpAddr::V4(Ipv4Addr::LOCALHOST);
/// A port that stays the same lets a tunnel be set up once.
const USUAL_PORT: u16 = 7433;
/// Of connections that are no WebSocket yet. Past it the oldest is dropped, so that idle ones cannot lock the user out.
const MAX_UNPROVEN: usize = 128;
const REQUEST_PATIENCE: Duration = Duration::from_secs(10);
const MAX_REQUEST_BYTES: usize = 64 * 1024;
const HEADERS: [(&str, &str); 5] = [
    (
        "content-security-policy",
        "default-src 'none'; script-src 'self'; style-src 'self'; img-src data: blob:; connect-src 'self'; \
         base-uri 'none'; form-action 'none'; frame-ancestors 'none'",
    ),
    // The address holds the token.
    ("referrer-policy", "no-referrer"),
    ("cache-control", "no-store"),
    ("x-content-type-options", "nosniff"),
    ("cross-origin-opener-policy", "same-origin"),
];

#[derive(Default)]
pub struct Web(tokio::sync::Mutex<Option<(Arc<Site>, tokio::task::JoinHandle<()>)>>);

/// What the listener needs of the daemon.
pub struct WebHost {
    pub connections: TaskTracker,
    pub max_connections: usize,
    pub hang_up: CancellationToken,
    pub serve: Box<dyn Fn(Browser) -> BoxFuture<'static, ()> + Send + Sync>,
}

/// A WebSocket that has been let in.
pub struct Browser {
    pub defaults: InitializeParams,
    pub frames: BoxStream<'static, io::Result<Frame>>,
    pub sink: Pin<Box<dyn Sink<Arc<str>, Error = io::Error> + Send>>,
    pub stop: CancellationToken,
}

struct Site {
    host: WebHost,
    address: SocketAddr,
    admission: Admission,
    /// The folder and the environment of whoever last asked for the link. A browser has neither.
    defaults: Mutex<InitializeParams>,
    stop: CancellationToken,
}

type Answer = Response<Full<Bytes>>;

impl Web {
    pub async fn start(
        &self,
        host: WebHost,
        params: WebParams,
        defaults: InitializeParams,
    ) -> Result<WebLink, Error> {
        let wanted = params.address.as_deref().map(parse).transpose()?;
        let mut current = self.0.lock().await;
        if let Some((site, _)) = &*current {
            let is_same = wanted.is_none_or(|wanted| {
                wanted.ip() == site.address.ip()
                    && [0, site.address.port()].contains(&wanted.port())
            });
            if !is_same || !params.hosts.iter().all(|name| site.admission.knows(name)) {
                let problem = format!(
                    "the web UI is on already, at {}; `agentctl web --stop` ends it",
                    site.address
                );
                return Err(Error::new(ErrorKind::Busy, problem));
            }
            *site.defaults.lock() = defaults;
            return Ok(site.link());
        }
        let (listener, address) = listen(wanted).await?;
        info!(%address, "web UI on");
        let admission = Admission::new(address.ip(), params.hosts);
        let stop = host.hang_up.child_token();
        let site =
            Arc::new(Site { host, address, admission, defaults: Mutex::new(defaults), stop });
        let (site, _) = current.insert((site.clone(), tokio::spawn(site.accept(listener))));
        Ok(site.link())
    }

    /// Returns once the port is free.
    pub async fn stop(&self) {
        if let Some((site, accepting)) = self.0.lock().await.take() {
            site.stop.cancel();
            let _ = accepting.await;
        }
    }
}

impl Site {
    fn link(&self) -> WebLink {
        let (ip, port) = (self.address.ip(), self.address.port());
        let shown = SocketAddr::new(if ip.is_unspecified() { LOOPBACK } else { ip }, port);
        let exposed = format!(
            "{} can be reached from other machines, and the token and all work cross the network unencrypted; prefer an SSH tunnel",
            self.address
        );
        WebLink {
            url: format!("http://{shown}/?token={}", self.admission.token),
            warning: (!ip.is_loopback()).then_some(exposed),
        }
    }

    async fn accept(self: Arc<Self>, listener: TcpListener) {
        let mut unproven = IndexMap::<_, AbortHandle>::new();
        while let Some(accepted) = self.stop.run_until_cancelled(listener.accept()).await {
            let Ok((stream, _)) =
                accepted.inspect_err(|error| warn!("cannot accept a browser: {error}"))
            else {
                tokio::time::sleep(Duration::from_millis(250)).await;
                continue;
            };
            unproven.retain(|_, task| !task.is_finished());
            if unproven.len() == MAX_UNPROVEN
                && let Some((_, oldest)) = unproven.shift_remove_index(0)
            {
                oldest.abort();
            }
            let task = tokio::spawn(self.clone().serve(stream)).abort_handle();
            unproven.insert(task.id(), task);
        }
        for task in unproven.values() {
            task.abort();
        }
    }

    async fn serve(self: Arc<Self>, stream: TcpStream) {
        let _ = stream.set_nodelay(true);
        let service = service_fn(|request| {
            let mut answer = self.answer(request);
            answer.headers_mut().extend(HEADERS.map(|(name, value)| {
                (header::HeaderName::from_static(name), header::HeaderValue::from_static(value))
            }));
            std::future::ready(Ok::<_, Infallible>(answer))
        });
        let mut server = http1::Builder::new();
        server
            .timer(TokioTimer::new())
            .header_read_timeout(REQUEST_PATIENCE)
            .max_buf_size(MAX_REQUEST_BYTES);
        let _ = server.serve_connection(TokioIo::new(stream), service).with_upgrades().await;
    }

    fn answer(self: &Arc<Self>, request: Request<Incoming>) -> Answer {
        if let Err((status, why)) = self.admission.check(&request) {
            return refusal(status, why);
        }
        match request.uri().path() {
            _ if ![Method::GET, Method::HEAD].contains(request.method()) => refusal(
                StatusCode::METHOD_NOT_ALLOWED,
                "Only GET is served. The protocol is on a WebSocket at /rpc.",
            ),
            "/" => content(
                "text/html; charset=utf-8",
                PAGE.replace("__TOKEN__", &self.admission.token),
            ),
            "/app.js" => content("text/javascript; charset=utf-8", SCRIPT),
            "/app.css" => content("text/css; charset=utf-8", STYLES),
            "/rpc" => socket::upgrade(self.clone(), request),
            _ => refusal(StatusCode::NOT_FOUND, "There is no such page."),
        }
    }
}

/// A port alone is on loopback.
fn parse(address: &str) -> Result<SocketAddr, Error> {
    let port = address.trim_start_matches("localhost").trim_start_matches(':').parse();
    let problem =
        format!("{address:?} is no address; give PORT or IP:PORT, such as 127.0.0.1:{USUAL_PORT}");
    port.map(|port| SocketAddr::new(LOOPBACK, port))
        .or_else(|_| address.parse())
        .map_err(|_| Error::new(ErrorKind::InvalidParams, problem))
}

async fn listen(wanted: Option<SocketAddr>) -> Result<(TcpListener, SocketAddr), Error> {
    let candidates = wanted.map_or_else(
        || [USUAL_PORT, 0].map(|port| SocketAddr::new(LOOPBACK, port)).into(),
        |wanted| vec![wanted],
    );
    let bound = TcpListener::bind(&candidates[..])
        .await
        .and_then(|listener| listener.local_addr().map(|address| (listener, address)));
    bound.map_err(|error| {
        Error::new(
            ErrorKind::Failed,
            format!("cannot listen on {}: {error}; choose another address", candidates[0]),
        )
    })
}

fn content(kind: &'static str, body: impl Into<Bytes>) -> Answer {
    let mut answer = Response::new(Full::new(body.into()));
    answer.headers_mut().insert(header::CONTENT_TYPE, header::HeaderValue::from_static(kind));
    answer
}

fn refusal(status: StatusCode, why: &'static str) -> Answer {
    let mut answer = content("text/plain; charset=utf-8", why);
    *answer.status_mut() = status;
    answer
}
