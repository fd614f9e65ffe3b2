//! The client's connections and credentials, for servers that are not a model's.

use std::net::SocketAddr;

use agentd_logins::Web;
use reqwest::Url;

use crate::{Client, Env, network::Route};

impl Client {
    /// For another kind of server, with the same proxies and certificates as a provider.
    pub fn http(
        &self,
        url: &Url,
        env: &Env,
        proxy: Option<&str>,
    ) -> Result<reqwest::Client, String> {
        self.connections.pools.client(&Route::to(url, env, proxy))
    }

    /// The same, unless the URL is one that no proxy is used for.
    pub fn http_by_proxy(
        &self,
        url: &Url,
        env: &Env,
        proxy: Option<&str>,
    ) -> Result<Option<reqwest::Client>, String> {
        Route::to(url, env, proxy)
            .by_proxy(url)
            .map(|route| self.connections.pools.client(&route))
            .transpose()
    }

    /// For a server at one of these addresses, whatever its name would now lead to.
    pub fn http_at(
        &self,
        url: &Url,
        env: &Env,
        addresses: &[SocketAddr],
    ) -> Result<reqwest::Client, String> {
        Route::to(url, env, None).pinned_client(addresses)
    }

    /// A header or a variable that is written as a key is. If it is a secret, it is masked from now on.
    pub async fn resolve(&self, name: &str, written: &str, env: &Env) -> Result<String, String> {
        self.connections
            .printed
            .resolve(name, written, env)
            .await
            .map_err(|problem| format!("its {name} {problem}"))
    }

    /// For a server whose redirects within its own origin are to be followed.
    pub fn http_within_origin(
        &self,
        url: &Url,
        env: &Env,
        proxy: Option<&str>,
    ) -> Result<reqwest::Client, String> {
        let mut route = Route::to(url, env, proxy);
        route.follows_own_redirects = true;
        self.connections.pools.client(&route)
    }

    /// For the servers that give out tokens.
    pub fn web(&self, env: &Env, proxy: Option<&str>) -> Web {
        self.connections.web(env, proxy)
    }
}
