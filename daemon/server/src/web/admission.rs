//! Who may use the web UI. Whoever is let in can run any command as the user.

use serde::{Deserialize, Serialize};

use std::net::IpAddr;

use hyper::{Request, StatusCode, header, http::uri::Authority};
use subtle::ConstantTimeEq;

use super::devices::CREDENTIAL_PREFIX;

pub type Refusal = (StatusCode, &'static str);

#[derive(Clone, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct Admission {
    pub token: String,
    is_loopback: bool,
    hosts: Vec<String>,
}

impl Admission {
    pub fn new(bound: IpAddr, hosts: Vec<String>) -> Self {
        // Each has 122 bits from the system's generator.
        let token = [(); 2].map(|()| uuid::Uuid::new_v4().simple().to_string()).concat();
        Self { token, is_loopback: bound.is_loopback(), hosts }
    }

    /// A stranger's page reaches a private address by having its own name resolve there, so a name
    /// has to be listed. The port may be any, as a tunnel has its own.
    pub fn knows(&self, host: &str) -> bool {
        let ip = host.trim_matches(['[', ']']).parse::<IpAddr>();
        let mut names = self.hosts.iter().map(String::as_str).chain(["localhost"]);
        ip.is_ok_and(|ip| ip.is_loopback() || !self.is_loopback)
            || names.any(|name| name.eq_ignore_ascii_case(host))
    }

    /// Every request has to pass this, also one that needs no credential.
    pub fn check_origin<T>(&self, request: &Request<T>) -> Result<(), Refusal> {
        let host = text(request, header::HOST).unwrap_or_default();
        if !host
            .parse::<Authority>()
            .is_ok_and(|authority| self.knows(authority.host()) && !host.contains('@'))
        {
            return Err((
                StatusCode::FORBIDDEN,
                "This host name is not served. Use the link's own, or start with `agentctl web --host NAME`.",
            ));
        }
        // Browsers always send it with a WebSocket. Other programs need not.
        let is_own = |origin: &str| {
            ["http://", "https://"].iter().any(|scheme| {
                origin.strip_prefix(scheme).is_some_and(|rest| rest.eq_ignore_ascii_case(host))
            })
        };
        if !text(request, header::ORIGIN).is_none_or(is_own) {
            return Err((StatusCode::FORBIDDEN, "Another site's page may not connect."));
        }
        Ok(())
    }

    pub fn check_token<T>(&self, request: &Request<T>) -> Result<(), Refusal> {
        let in_query = request
            .uri()
            .query()
            .and_then(|query| query.split('&').find_map(|pair| pair.strip_prefix("token=")));
        let given = in_query.or(bearer(request));
        match given.unwrap_or_default().as_bytes().ct_eq(self.token.as_bytes()).into() {
            true => Ok(()),
            false => Err((
                StatusCode::UNAUTHORIZED,
                "The token is missing or out of date. `agentctl web` prints the link.",
            )),
        }
    }
}

/// It is never in the address, which a proxy may log. A browser can give a WebSocket no header but the
/// list of subprotocols, so it may be in that.
pub fn device_credential<T>(request: &Request<T>) -> Option<&str> {
    let offered = subprotocols(request);
    offered.chain(bearer(request)).find(|word| word.starts_with(CREDENTIAL_PREFIX))
}

pub fn subprotocols<T>(request: &Request<T>) -> impl Iterator<Item = &str> {
    text(request, header::SEC_WEBSOCKET_PROTOCOL).unwrap_or_default().split(',').map(str::trim)
}

fn bearer<T>(request: &Request<T>) -> Option<&str> {
    text(request, header::AUTHORIZATION)?.strip_prefix("Bearer ")
}

fn text<T>(request: &Request<T>, name: header::HeaderName) -> Option<&str> {
    request.headers().get(name).map(|value| value.to_str().unwrap_or_default())
}
