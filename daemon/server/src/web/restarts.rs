//! The web UI through a restart of the daemon: its port, its link and its open pages all stay.

use std::{io, sync::Arc};

use agentd_protocol::{InitializeParams, carried::Descriptor};
use futures_util::{FutureExt, future::BoxFuture};
use serde::{Deserialize, Serialize};
use serde_json::Value;
use tokio::net::{TcpListener, TcpStream};

use super::{
    Serve, Serving, Site, Web, WebHost,
    admission::Admission,
    codes::Codes,
    socket::{self, CarriedBrowser, Visitor},
};

#[derive(Serialize, Deserialize)]
pub struct CarriedWeb {
    listener: Descriptor,
    hosts: Vec<String>,
    admission: Admission,
    defaults: InitializeParams,
    codes: Codes,
    browsers: Vec<CarriedBrowser>,
}

impl Web {
    /// Whoever connects from now on waits for the next process.
    pub async fn stop_accepting(&self) {
        if let Some(serving) = &*self.current.lock().await {
            serving.accepting.abort();
        }
    }

    /// Once its connections have ended.
    pub async fn carry(&self) -> Option<CarriedWeb> {
        let current = self.current.lock().await;
        let Serving { site, listener, .. } = current.as_ref()?;
        Some(CarriedWeb {
            listener: Descriptor::keep(&**listener).ok()?,
            hosts: site.hosts.clone(),
            admission: site.admission.clone(),
            defaults: site.defaults.lock().clone(),
            codes: site.codes.lock().clone(),
            browsers: std::mem::take(&mut *site.carried.lock()),
        })
    }

    /// `reconnect` makes a connection of what [`Serve`] has returned. Each future serves one page.
    pub async fn take_up(
        &self,
        host: WebHost,
        carried: CarriedWeb,
        reconnect: impl AsyncFn(Value) -> Option<Serve>,
    ) -> io::Result<Vec<BoxFuture<'static, ()>>> {
        let CarriedWeb { listener, hosts, admission, defaults, codes, browsers } = carried;
        let listener = TcpListener::from_std(listener.take()?.into())?;
        let address = listener.local_addr()?;
        let serving = self.serve_on(listener, address, host, hosts, admission, defaults);
        let site = serving.site.clone();
        *site.codes.lock() = codes;
        *self.current.lock().await = Some(serving);
        let mut pages = Vec::new();
        for CarriedBrowser { socket, device, unread, connection } in browsers {
            let socket = TcpStream::from_std(socket.take()?.into())?;
            let visitor = visitor(&site, device).await;
            if let Some(connection) = reconnect(connection).await {
                pages
                    .push(socket::serve(site.clone(), socket, unread, visitor, connection).boxed());
            }
        }
        Ok(pages)
    }
}

async fn visitor(site: &Arc<Site>, device: Option<String>) -> Visitor {
    let Some(id) = &device else { return Visitor { device, stop: site.stop.clone() } };
    let mut connected = site.connected.lock().await;
    let stop = connected.entry(id.clone()).or_insert_with(|| site.stop.child_token()).clone();
    Visitor { device, stop }
}
