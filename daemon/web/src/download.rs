//! Follows a URL to its response. It connects only to addresses that the gate has seen.

use std::net::{IpAddr, SocketAddr};

use agentd_agent::{Run, Tool};
use agentd_protocol::ToolCall;
use async_trait::async_trait;
use reqwest::header::{ACCEPT, ACCEPT_ENCODING};
use url::Url;

use crate::{
    addresses::is_this_machine,
    network::{Network, PATIENCE, Response},
    site::{LOOPBACK, Site, fetchable},
};

const MAX_REDIRECTS: usize = 5;
/// Further addresses of a name are not used.
const MAX_ADDRESSES: usize = 16;
const ACCEPTED: &str = "text/markdown, text/html;q=0.9, */*;q=0.8";

/// A step toward a page.
#[derive(Clone)]
pub enum Visit {
    /// Before its name is looked up, as the lookup already tells the name's owner something.
    Host(Site),
    /// What its name has led to.
    Addresses(Site, Vec<IpAddr>),
    /// A proxy will look its name up, and that is no public one.
    LocalName(Site),
}

#[async_trait]
pub trait VisitGate: Send + Sync {
    /// It may wait for the user. The error is for the model.
    async fn admit(
        &self,
        run: &Run,
        tool: &dyn Tool,
        call: &ToolCall,
        visit: Visit,
    ) -> Result<(), String>;
}

/// One call of `web_fetch`, whose own host the gate has admitted.
pub(crate) struct Download<'a> {
    pub network: &'a Network,
    pub gate: &'a dyn VisitGate,
    pub run: &'a Run,
    pub tool: &'a dyn Tool,
    pub call_id: &'a str,
}

/// A site that the call has been let into.
struct Admitted {
    site: Site,
    /// Those that the gate has seen. The name is not looked up again.
    addresses: Vec<IpAddr>,
}

impl Download<'_> {
    /// Also returns the URL that has answered.
    pub async fn get(&self, mut url: Url) -> Result<(Url, Response), String> {
        let mut admitted = Admitted { site: Site::of(&url), addresses: Vec::new() };
        for _ in 0..=MAX_REDIRECTS {
            let site = Site::of(&url);
            if !site.continues(&admitted.site) {
                let admission = self.admit(&url, Visit::Host(site.clone())).await;
                admission.map_err(|why| format!("{} redirects to {site}. {why}", admitted.site))?;
                admitted.addresses.clear();
            }
            admitted.site = site.clone();
            let request = self.client(&url, &mut admitted).await?.get(url.clone());
            let request = request.header(ACCEPT, ACCEPTED).header(ACCEPT_ENCODING, "identity");
            let response = self.network.send(request).await;
            let response = response.map_err(|cause| {
                format!("Cannot fetch from {site}: {cause}. Check the URL, or try later.")
            })?;
            let location = match response.header("location") {
                Some(location) if response.status.is_redirection() => location,
                _ => return Ok((url, response)),
            };
            let next = url.join(location).map_or_else(|_| location.into(), String::from);
            url =
                fetchable(&next).map_err(|why| format!("{site} redirects to a URL that {why}."))?;
        }
        Err(format!(
            "There are over {MAX_REDIRECTS} redirects. The page may need cookies, and none are sent."
        ))
    }

    async fn client(&self, url: &Url, admitted: &mut Admitted) -> Result<reqwest::Client, String> {
        let Network { client, env, proxy, .. } = self.network;
        let site = &admitted.site;
        let own = site.own_addresses();
        let is_here = site.is_below_localhost() || own.iter().copied().any(is_this_machine);
        if !is_here && let Some(proxied) = client.http_by_proxy(url, env, proxy.as_deref())? {
            if site.has_local_name() {
                self.admit(url, Visit::LocalName(site.clone())).await?;
            }
            return Ok(proxied);
        }
        if !own.is_empty() {
            admitted.addresses = own;
        } else if admitted.addresses.is_empty() {
            let addresses = look_up(site).await?;
            self.admit(url, Visit::Addresses(site.clone(), addresses.clone())).await?;
            admitted.addresses = addresses;
        }
        let with_port = |&address| SocketAddr::new(address, site.port);
        client.http_at(url, env, &admitted.addresses.iter().map(with_port).collect::<Vec<_>>())
    }

    /// The gate sees a call for the URL in hand, which after a redirect is not the model's.
    async fn admit(&self, url: &Url, visit: Visit) -> Result<(), String> {
        let call = ToolCall {
            id: self.call_id.into(),
            name: self.tool.name().into(),
            arguments: [("url".into(), url.as_str().into())].into_iter().collect(),
            ..ToolCall::default()
        };
        self.gate.admit(self.run, self.tool, &call, visit).await
    }
}

async fn look_up(site: &Site) -> Result<Vec<IpAddr>, String> {
    // Such names are loopback by definition, though not every resolver knows that.
    if site.is_below_localhost() {
        return Ok(LOOPBACK.into());
    }
    let lookup = tokio::net::lookup_host((site.host.to_string(), site.port));
    let cause = match tokio::time::timeout(PATIENCE, lookup).await {
        Ok(Ok(found)) => return Ok(found.map(|socket| socket.ip()).take(MAX_ADDRESSES).collect()),
        Ok(Err(error)) => error.to_string(),
        Err(_) => format!("it took over {PATIENCE:?}"),
    };
    Err(format!("Cannot look up {site}: {cause}. Check the name."))
}
