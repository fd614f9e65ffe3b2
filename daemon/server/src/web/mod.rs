//! The web UI's listener: its page, and the protocol on a WebSocket. It is off until it is asked for,
//! and comes back with the next daemon only for paired devices.

mod address;
mod admission;
mod answers;
mod app;
mod codes;
mod devices;
mod restarts;
mod socket;

use std::{
    collections::HashMap, convert::Infallible, io, net::SocketAddr, path::Path, pin::Pin,
    sync::Arc, time::Duration,
};

use agentd_protocol::{
    DeviceList, Error, ErrorKind, InitializeParams, Pairing, RevokeDeviceParams, WebLink,
    WebParams, peer::lines::Frame, task,
};
use futures_util::{Sink, future::BoxFuture, stream::BoxStream};
use hyper::{
    Method, Request, StatusCode, body::Incoming, server::conn::http1, service::service_fn,
};
use hyper_util::rt::{TokioIo, TokioTimer};
use indexmap::IndexMap;
use parking_lot::Mutex;
use serde_json::Value;
use tokio::{
    net::{TcpListener, TcpStream},
    task::AbortHandle,
};
use tokio_util::{sync::CancellationToken, task::TaskTracker};
use tracing::{info, warn};

pub use self::restarts::CarriedWeb;
use self::{
    admission::{Admission, Refusal},
    answers::{Answer, refusal},
    codes::Codes,
    devices::{DeviceStore, Listener},
    socket::{CarriedBrowser, Visitor},
};

/// Of connections that are no WebSocket yet. Past it the oldest is dropped, so that idle ones cannot lock the user out.
const MAX_UNPROVEN: usize = 128;
const REQUEST_PATIENCE: Duration = Duration::from_secs(10);
const MAX_REQUEST_BYTES: usize = 64 * 1024;

pub struct Web {
    current: tokio::sync::Mutex<Option<Serving>>,
    devices: DeviceStore,
}

/// What the listener needs of the daemon.
pub struct WebHost {
    pub connections: TaskTracker,
    pub max_connections: usize,
    pub hang_up: CancellationToken,
    /// Is told the page's address for other machines when the listener starts, and `None` when it stops.
    pub announce: Box<dyn Fn(Option<String>) + Send + Sync>,
    /// Makes a new connection, with these defaults.
    pub connect: Box<dyn Fn(InitializeParams) -> Serve + Send + Sync>,
}

/// Serves one connection. At a restart it returns what the next process needs of that.
pub type Serve = Box<dyn for<'a> FnOnce(Browser<'a>) -> BoxFuture<'a, Option<Value>> + Send>;

/// A WebSocket that has been let in.
pub struct Browser<'a> {
    pub frames: BoxStream<'a, io::Result<Frame>>,
    pub sink: Pin<&'a mut (dyn Sink<Arc<str>, Error = io::Error> + Send)>,
    pub stop: CancellationToken,
}

struct Serving {
    site: Arc<Site>,
    listener: Arc<TcpListener>,
    accepting: tokio::task::JoinHandle<()>,
}

struct Site {
    host: WebHost,
    address: SocketAddr,
    /// As they were given.
    hosts: Vec<String>,
    admission: Admission,
    /// The folder and the environment of whoever last asked for the link. A browser has neither.
    defaults: Mutex<InitializeParams>,
    devices: DeviceStore,
    codes: Mutex<Codes>,
    /// What ends each device's connections, by its id.
    connected: tokio::sync::Mutex<HashMap<String, CancellationToken>>,
    /// Where its connections put themselves down for a restart.
    carried: Mutex<Vec<CarriedBrowser>>,
    stop: CancellationToken,
}

impl Web {
    pub fn new(home: &Path) -> Self {
        Self { current: tokio::sync::Mutex::default(), devices: DeviceStore::new(home) }
    }

    /// With no address and no host, it listens where the paired devices expect it.
    pub async fn start(
        &self,
        host: WebHost,
        mut params: WebParams,
        defaults: InitializeParams,
    ) -> Result<WebLink, Error> {
        let mut current = self.current.lock().await;
        let site = match &*current {
            Some(Serving { site, .. }) => {
                site.ensure_serves(&params)?;
                *site.defaults.lock() = defaults;
                site.clone()
            }
            None => {
                if params.address.is_none()
                    && params.hosts.is_empty()
                    && let Ok(Some(known)) = self.devices.listener().await
                {
                    params = WebParams { address: Some(known.address), hosts: known.hosts };
                }
                current.insert(self.listen(host, params, defaults).await?).site.clone()
            }
        };
        // The link works without the devices' file.
        if let Err(error) = self.devices.remember(site.listener()).await {
            warn!("{error}");
        }
        Ok(site.link())
    }

    /// Listens again for the paired devices, unless it is on or was switched off. Its sessions get the
    /// daemon's environment, as a frontend's is never stored.
    pub async fn resume(&self, host: WebHost) -> Result<(), Error> {
        let mut current = self.current.lock().await;
        if current.is_none()
            && let Some(Listener { address, hosts, cwd, is_on: true }) =
                self.devices.listener().await?
        {
            let params = WebParams { address: Some(address), hosts };
            let defaults = InitializeParams { cwd, ..InitializeParams::default() };
            *current = Some(self.listen(host, params, defaults).await?);
        }
        Ok(())
    }

    /// Returns once the port is free. Devices stay paired, but no daemon listens for them until the next `start`.
    pub async fn stop(&self) -> Result<(), Error> {
        let mut current = self.current.lock().await;
        if let Some(Serving { site, accepting, .. }) = current.take() {
            site.stop.cancel();
            (site.host.announce)(None);
            let _ = accepting.await;
        }
        // A file that cannot be read brings no listener back either.
        if let Ok(Some(known)) = self.devices.listener().await {
            self.devices.remember(Listener { is_on: false, ..known }).await?;
        }
        Ok(())
    }

    pub async fn pair(&self) -> Result<Pairing, Error> {
        let Some(Serving { site, .. }) = &*self.current.lock().await else {
            let problem = "the web UI is off; `agentctl web` switches it on";
            return Err(Error::new(ErrorKind::NotFound, problem));
        };
        // A fault in the file is better found here than on the phone.
        self.devices.list().await?;
        let (code, expires) = site.codes.lock().issue();
        let remote = site.remote_page();
        let reachable = remote.is_some();
        let page = remote.unwrap_or_else(|| address::local(site.address) + app::PATH);
        // A browser sends no server the fragment, so no proxy logs the code.
        Ok(Pairing { url: format!("{page}#pair={code}"), code, expires, reachable })
    }

    pub async fn devices(&self) -> Result<DeviceList, Error> {
        Ok(DeviceList { devices: self.devices.list().await? })
    }

    pub async fn revoke(&self, params: RevokeDeviceParams) -> Result<DeviceList, Error> {
        let devices = self.devices.revoke(params).await?;
        if let Some(Serving { site, .. }) = &*self.current.lock().await {
            // The device may have asked for a code to come back with.
            site.codes.lock().void_all();
            let mut connected = site.connected.lock().await;
            for device in &devices {
                if let Some(connections) = connected.remove(&device.device_id) {
                    connections.cancel();
                }
            }
        }
        Ok(DeviceList { devices })
    }

    async fn listen(
        &self,
        host: WebHost,
        WebParams { address, hosts }: WebParams,
        defaults: InitializeParams,
    ) -> Result<Serving, Error> {
        let wanted = address.as_deref().map(address::parse).transpose()?;
        let names = hosts.iter().map(|host| address::name_in(host)).collect::<Result<_, _>>()?;
        let (listener, address) = address::listen(wanted).await?;
        info!(%address, "web UI on");
        let admission = Admission::new(address.ip(), names);
        Ok(self.serve_on(listener, address, host, hosts, admission, defaults))
    }

    fn serve_on(
        &self,
        listener: TcpListener,
        address: SocketAddr,
        host: WebHost,
        hosts: Vec<String>,
        admission: Admission,
        defaults: InitializeParams,
    ) -> Serving {
        let site = Arc::new(Site {
            stop: host.hang_up.child_token(),
            host,
            address,
            hosts,
            admission,
            defaults: Mutex::new(defaults),
            devices: self.devices.clone(),
            codes: Mutex::default(),
            connected: tokio::sync::Mutex::default(),
            carried: Mutex::default(),
        });
        (site.host.announce)(site.remote_page());
        let listener = Arc::new(listener);
        Serving { accepting: task::spawn(site.clone().accept(listener.clone())), listener, site }
    }
}

impl Site {
    fn ensure_serves(&self, params: &WebParams) -> Result<(), Error> {
        let wanted = params.address.as_deref().map(address::parse).transpose()?;
        let mut is_same = wanted.is_none_or(|wanted| {
            wanted.ip() == self.address.ip() && [0, self.address.port()].contains(&wanted.port())
        });
        for host in &params.hosts {
            is_same &= self.admission.knows(&address::name_in(host)?);
        }
        if is_same {
            return Ok(());
        }
        let problem =
            format!("the web UI is on already, at {}; `agentctl web --stop` ends it", self.address);
        Err(Error::new(ErrorKind::Busy, problem))
    }

    fn link(&self) -> WebLink {
        let exposed = format!(
            "{} can be reached from other machines, and the token and all work cross the network unencrypted; prefer an SSH tunnel",
            self.address
        );
        WebLink {
            url: format!("{}/?token={}", address::local(self.address), self.admission.token),
            warning: (!self.address.ip().is_loopback()).then_some(exposed),
        }
    }

    /// Where a paired device on another machine finds the page.
    fn remote_page(&self) -> Option<String> {
        Some(address::remote(self.address, &self.hosts)? + app::PATH)
    }

    fn listener(&self) -> Listener {
        Listener {
            address: self.address.to_string(),
            hosts: self.hosts.clone(),
            cwd: self.defaults.lock().cwd.clone(),
            is_on: true,
        }
    }

    async fn accept(self: Arc<Self>, listener: Arc<TcpListener>) {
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
            let task = task::spawn(self.clone().serve(stream)).abort_handle();
            unproven.insert(task.id(), task);
        }
        for task in unproven.values() {
            task.abort();
        }
    }

    async fn serve(self: Arc<Self>, stream: TcpStream) {
        let _ = stream.set_nodelay(true);
        let service = service_fn(|request| {
            let site = self.clone();
            async move {
                let answer = site.answer(request).await;
                let answer = answer.unwrap_or_else(|(status, why)| refusal(status, why));
                Ok::<_, Infallible>(answers::guarded(answer))
            }
        });
        let mut server = http1::Builder::new();
        server
            .timer(TokioTimer::new())
            .header_read_timeout(REQUEST_PATIENCE)
            .max_buf_size(MAX_REQUEST_BYTES);
        let _ = server.serve_connection(TokioIo::new(stream), service).with_upgrades().await;
    }

    async fn answer(self: Arc<Self>, request: Request<Incoming>) -> Result<Answer, Refusal> {
        self.admission.check_origin(&request)?;
        let path = request.uri().path().to_owned();
        if let Some(name) = path.strip_prefix(app::PATH) {
            return Ok(app::answer(&self, name, request).await);
        }
        // A device's credential opens the socket alone, as the page here holds the link's token.
        if path == "/rpc"
            && let Some(credential) = admission::device_credential(&request)
        {
            let visitor = app::admit(&self, credential).await?;
            return Ok(socket::upgrade(self, request, visitor));
        }
        self.admission.check_token(&request)?;
        if ![Method::GET, Method::HEAD].contains(request.method()) {
            return Err((
                StatusCode::METHOD_NOT_ALLOWED,
                "Only GET is served. The protocol is on a WebSocket at /rpc.",
            ));
        }
        if path == "/rpc" {
            let visitor = Visitor { device: None, stop: self.stop.clone() };
            return Ok(socket::upgrade(self, request, visitor));
        }
        let query = format!("?token={}", self.admission.token);
        Ok(answers::file(path.trim_start_matches('/'), &query))
    }
}
