//! The way to a server: through which proxy, and trusting which certificates.
//!
//! Both come from the session's environment, as one daemon serves shells with different ones.

use std::{collections::HashMap, net::SocketAddr, time::Duration};

use agentd_protocol::{VERSION, text::root_cause};
use hyper_util::client::proxy::matcher::Matcher;
use parking_lot::Mutex;
use reqwest::{
    Certificate, NoProxy, Proxy, Url,
    dns::{Addrs, Name, Resolve, Resolving},
    redirect,
};

use crate::Env;

const CONNECT_TIMEOUT: Duration = Duration::from_secs(30);
const MAX_ROUTES: usize = 32;
const MAX_REDIRECTS: usize = 5;
/// Each names a PEM file, whose certificates are trusted beside the system's.
const CERTIFICATE_VARIABLES: [&str; 2] = ["SSL_CERT_FILE", "NODE_EXTRA_CA_CERTS"];

#[derive(Clone, Default, PartialEq, Eq, Hash)]
pub(crate) struct Route {
    proxy: Option<String>,
    /// The hosts that are reached directly all the same.
    no_proxy: Option<String>,
    /// `None` where no TLS is spoken, so that the system's certificates are never loaded.
    certificates: Option<Vec<(&'static str, String)>>,
    /// Whether redirects within one origin are followed.
    pub follows_own_redirects: bool,
}

/// One pool of connections for each route.
#[derive(Default)]
pub(crate) struct Pools(Mutex<HashMap<Route, reqwest::Client>>);

/// A resolver that looks nothing up.
struct Pinned(Vec<SocketAddr>);

impl Route {
    /// Loopback is never reached through a proxy.
    pub fn to(url: &Url, env: &Env, configured: Option<&str>) -> Self {
        let is_local = matches!(url.host_str(), Some("localhost" | "127.0.0.1" | "[::1]"));
        let named =
            variable(env, &format!("{}_proxy", url.scheme())).or(variable(env, "all_proxy"));
        let proxy = if is_local { None } else { named.or(configured) };
        let speaks_tls = url.scheme() == "https" || proxy.is_some_and(|p| p.starts_with("https"));
        let files = CERTIFICATE_VARIABLES
            .iter()
            .filter_map(|&name| Some((name, variable(env, name)?.into())));
        Self {
            proxy: proxy.map(Into::into),
            no_proxy: proxy.and(variable(env, "no_proxy")).map(Into::into),
            certificates: speaks_tls.then(|| files.collect()),
            follows_own_redirects: false,
        }
    }

    /// The same with no exceptions, if it takes this URL through a proxy.
    pub fn by_proxy(self, url: &Url) -> Option<Self> {
        self.proxy.as_ref()?;
        // Only the exceptions are in question. A proxy that is no good is reported when it is used.
        let exceptions = self.no_proxy.clone().unwrap_or_default();
        let matcher = Matcher::builder().all("http://proxy").no(exceptions).build();
        let is_excepted = url.as_str().parse().is_ok_and(|uri| matcher.intercept(&uri).is_none());
        if is_excepted { None } else { Some(Self { no_proxy: None, ..self }) }
    }

    /// A client with no proxy, for which every name has these addresses and no others.
    pub fn pinned_client(self, addresses: &[SocketAddr]) -> Result<reqwest::Client, String> {
        built(Self { proxy: None, ..self }.builder()?.dns_resolver(Pinned(addresses.into())))
    }

    /// What to look at when a connection fails.
    pub fn advice(&self, cause: &str) -> &'static str {
        match &self.proxy {
            _ if cause.contains("certificate") => {
                "If it has a private CA, name that in SSL_CERT_FILE"
            }
            Some(_) => "Check the proxy, or list the host in NO_PROXY",
            None => "Check that it is running",
        }
    }

    fn builder(&self) -> Result<reqwest::ClientBuilder, String> {
        let mut builder = reqwest::Client::builder()
            .user_agent(format!("agentd/{VERSION}"))
            .connect_timeout(CONNECT_TIMEOUT)
            // A redirect could carry a key in a custom header to another host.
            .redirect(redirect::Policy::none())
            .no_proxy();
        if self.follows_own_redirects {
            builder = builder.redirect(redirect::Policy::custom(within_origin));
        }
        if let Some(address) = &self.proxy {
            let is_http =
                address.split_once("://").is_none_or(|(scheme, _)| scheme.starts_with("http"));
            let proxy = if is_http { Proxy::all(address).ok() } else { None };
            let proxy = proxy.ok_or(
                "the proxy is not one like http://proxy.example.com:3128; check HTTPS_PROXY",
            )?;
            builder = builder
                .proxy(proxy.no_proxy(self.no_proxy.as_deref().and_then(NoProxy::from_string)));
        }
        let Some(files) = &self.certificates else { return Ok(builder.tls_certs_only([])) };
        #[cfg(target_os = "linux")]
        if openssl_probe::has_ssl_cert_env_vars() {
            builder = builder.tls_certs_merge(system_certificates());
        }
        for (name, path) in files {
            let pem = std::fs::read(path)
                .map_err(|error| format!("cannot read {name} ({path}): {error}"))?;
            let found = Certificate::from_pem_bundle(&pem).ok().filter(|found| !found.is_empty());
            builder = builder
                .tls_certs_merge(found.ok_or(format!("{name} ({path}) holds no PEM certificate"))?);
        }
        Ok(builder)
    }
}

impl Resolve for Pinned {
    fn resolve(&self, _: Name) -> Resolving {
        let addresses: Addrs = Box::new(self.0.clone().into_iter());
        Box::pin(std::future::ready(Ok(addresses)))
    }
}

impl Pools {
    pub fn client(&self, route: &Route) -> Result<reqwest::Client, String> {
        let mut pools = self.0.lock();
        if let Some(client) = pools.get(route) {
            return Ok(client.clone());
        }
        if pools.len() == MAX_ROUTES {
            pools.clear();
        }
        let client = built(route.builder()?)?;
        pools.insert(route.clone(), client.clone());
        Ok(client)
    }
}

pub(crate) fn proxy_passwords(env: &Env, configured: Option<&str>) -> Vec<String> {
    let named = ["https_proxy", "http_proxy", "all_proxy"].map(|name| variable(env, name));
    let addresses = named.into_iter().chain([configured]).flatten();
    addresses.filter_map(|address| Some(Url::parse(address).ok()?.password()?.to_owned())).collect()
}

/// The TLS library leaves these out if the daemon was itself started with `SSL_CERT_FILE`.
#[cfg(target_os = "linux")]
fn system_certificates() -> impl Iterator<Item = Certificate> {
    let load = |folder| rustls_native_certs::load_certs_from_paths(None, Some(folder)).certs;
    let found = openssl_probe::candidate_cert_dirs().flat_map(load);
    // The library passes over a bad one of the system's, but refuses a bad one that it is given.
    let usable = found.filter(|der| rustls::RootCertStore::empty().add(der.clone()).is_ok());
    usable.filter_map(|der| Certificate::from_der(&der).ok())
}

/// Only 307 and 308 keep a request's method and body.
fn within_origin(attempt: redirect::Attempt) -> redirect::Action {
    let is_same = attempt.previous().iter().all(|url| url.origin() == attempt.url().origin());
    let keeps_request = matches!(attempt.status().as_u16(), 307 | 308);
    if is_same && keeps_request && attempt.previous().len() <= MAX_REDIRECTS {
        attempt.follow()
    } else {
        attempt.stop()
    }
}

fn built(builder: reqwest::ClientBuilder) -> Result<reqwest::Client, String> {
    builder.build().map_err(|error| format!("cannot set up TLS: {}", root_cause(&error)))
}

fn variable<'a>(env: &'a Env, name: &str) -> Option<&'a str> {
    let set =
        |name: &str| env.get(name).map(|value| value.trim()).filter(|value| !value.is_empty());
    set(name).or_else(|| set(&name.to_uppercase()))
}
