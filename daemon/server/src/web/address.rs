//! Where the web UI listens, and the address at which another machine finds it.

use std::net::{IpAddr, Ipv4Addr, SocketAddr, UdpSocket};

use agentd_protocol::{Error, ErrorKind};
use reqwest::Url;
use tokio::net::TcpListener;

pub const LOOPBACK: IpAddr = IpAddr::V4(Ipv4Addr::LOCALHOST);
/// A port that stays the same lets a tunnel be set up once.
const USUAL_PORT: u16 = 7433;

/// A port alone is on loopback.
pub fn parse(address: &str) -> Result<SocketAddr, Error> {
    let port = address.trim_start_matches("localhost").trim_start_matches(':').parse();
    let problem =
        format!("{address:?} is no address; give PORT or IP:PORT, such as 127.0.0.1:{USUAL_PORT}");
    port.map(|port| SocketAddr::new(LOOPBACK, port))
        .or_else(|_| address.parse())
        .map_err(|_| Error::new(ErrorKind::InvalidParams, problem))
}

pub async fn listen(wanted: Option<SocketAddr>) -> Result<(TcpListener, SocketAddr), Error> {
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

/// The name in a `--host`, which may have a scheme and a port too.
pub fn name_in(host: &str) -> Result<String, Error> {
    let name = as_url(host).and_then(|url| Some(url.host_str()?.into()));
    name.ok_or_else(|| {
        let problem = format!("{host:?} is no host; give NAME, or https://NAME:PORT");
        Error::new(ErrorKind::InvalidParams, problem)
    })
}

/// For a browser on this machine.
pub fn local(bound: SocketAddr) -> String {
    let ip = if bound.ip().is_unspecified() { LOOPBACK } else { bound.ip() };
    format!("http://{}", SocketAddr::new(ip, bound.port()))
}

/// The origin for a browser on another machine, if there is one. Only a proxy can bring a name to
/// loopback, and a proxy is taken to speak HTTPS unless the host says otherwise.
pub fn remote(bound: SocketAddr, hosts: &[String]) -> Option<String> {
    if let Some(host) = hosts.first() {
        let mut url = as_url(host)?;
        if !host.contains("://") && !bound.ip().is_loopback() {
            url.set_scheme("http").ok()?;
            url.set_port(url.port().or(Some(bound.port()))).ok()?;
        }
        return Some(url.origin().ascii_serialization());
    }
    let ip = if bound.ip().is_unspecified() { own_address()? } else { bound.ip() };
    if ip.is_loopback() {
        return None;
    }
    Some(format!("http://{}", SocketAddr::new(ip, bound.port())))
}

fn as_url(host: &str) -> Option<Url> {
    let whole = if host.contains("://") { host.into() } else { format!("https://{host}") };
    let url = Url::parse(&whole).ok()?;
    let is_origin = url.as_str() == url.origin().ascii_serialization() + "/";
    (is_origin && matches!(url.scheme(), "http" | "https")).then_some(url)
}

/// That of the default route. Connecting a UDP socket chooses the route, and sends nothing.
fn own_address() -> Option<IpAddr> {
    const FOR_DOCUMENTATION: Ipv4Addr = Ipv4Addr::new(192, 0, 2, 1);
    let socket = UdpSocket::bind((Ipv4Addr::UNSPECIFIED, 0)).ok()?;
    socket.connect((FOR_DOCUMENTATION, 9)).ok()?;
    Some(socket.local_addr().ok()?.ip())
}
