//! Which URLs can be fetched, and the host and port that one leads to.

use std::{
    fmt,
    net::{IpAddr, Ipv4Addr, Ipv6Addr},
};

use url::{Host, Url};

pub(crate) const LOCALHOST: &str = "localhost";
pub(crate) const LOOPBACK: [IpAddr; 2] =
    [IpAddr::V4(Ipv4Addr::LOCALHOST), IpAddr::V6(Ipv6Addr::LOCALHOST)];
const MAX_URL_BYTES: usize = 8192;
/// No public name ends in one of these.
const LOCAL_ENDINGS: [&str; 6] =
    [".local", ".localdomain", ".internal", ".lan", ".corp", ".home.arpa"];

/// Each host has one spelling here, however its URL wrote it.
#[derive(Clone, PartialEq)]
pub struct Site {
    pub(crate) host: Host,
    pub(crate) port: u16,
    /// Whether the port is its scheme's own.
    has_usual_port: bool,
}

/// The error continues a sentence that starts with the URL.
pub(crate) fn fetchable(text: &str) -> Result<Url, String> {
    if text.len() > MAX_URL_BYTES {
        return Err(format!("is over {MAX_URL_BYTES} bytes"));
    }
    // The parser drops these, and so would join what was checked in pieces.
    if text.contains(char::is_control) {
        return Err("has a control character in it".into());
    }
    let mut url = Url::parse(text)
        .map_err(|error| format!("is not one like https://example.com/page: {error}"))?;
    if !matches!(url.scheme(), "http" | "https") {
        return Err("must start with http:// or https://".into());
    }
    if !url.username().is_empty() || url.password().is_some() {
        return Err("has a login in it, and none is ever sent".into());
    }
    url.set_fragment(None);
    Ok(url)
}

/// Without a name's final dot, and with an IPv4 address as such.
pub(crate) fn canonical(host: Host) -> Host {
    match host {
        Host::Domain(name) => Host::Domain(name.trim_end_matches('.').into()),
        Host::Ipv6(address) => address.to_ipv4_mapped().map_or(Host::Ipv6(address), Host::Ipv4),
        Host::Ipv4(address) => Host::Ipv4(address),
    }
}

impl Site {
    pub fn parse(url: &str) -> Result<Self, String> {
        fetchable(url).map(|url| Self::of(&url))
    }

    /// For a URL that is [`fetchable`], and so has a host and a port.
    pub(crate) fn of(url: &Url) -> Self {
        Self {
            host: canonical(url.host().unwrap_or(Host::Domain("")).to_owned()),
            port: url.port_or_known_default().unwrap_or_default(),
            has_usual_port: url.port().is_none(),
        }
    }

    /// The addresses that its host spells out. Any other name has to be looked up.
    pub fn own_addresses(&self) -> Vec<IpAddr> {
        match &self.host {
            Host::Domain(name) if name == LOCALHOST => LOOPBACK.into(),
            Host::Domain(_) => Vec::new(),
            Host::Ipv4(address) => vec![(*address).into()],
            Host::Ipv6(address) => vec![(*address).into()],
        }
    }

    pub(crate) fn is_below_localhost(&self) -> bool {
        matches!(&self.host, Host::Domain(name) if name.ends_with(".localhost"))
    }

    /// Whether its name can only be one of a private network.
    pub(crate) fn has_local_name(&self) -> bool {
        let Host::Domain(name) = &self.host else { return false };
        !name.contains('.') || LOCAL_ENDINGS.iter().any(|ending| name.ends_with(ending))
    }

    /// Whether it is the same, or the same by HTTPS.
    pub(crate) fn continues(&self, earlier: &Self) -> bool {
        self.host == earlier.host
            && (self.port == earlier.port || (earlier.port, self.port) == (80, 443))
    }
}

impl fmt::Display for Site {
    fn fmt(&self, out: &mut fmt::Formatter) -> fmt::Result {
        if self.has_usual_port {
            write!(out, "{}", self.host)
        } else {
            write!(out, "{}:{}", self.host, self.port)
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_host_has_one_spelling() {
        for (url, site) in [
            ("HTTPS://Example.COM.:443/a", "example.com"),
            ("http://example.com:443", "example.com:443"),
            ("http://bücher.example", "xn--bcher-kva.example"),
            ("http://0x7f.1/", "127.0.0.1"),
            ("http://2852039166/", "169.254.169.254"),
            ("http://[::ffff:10.0.0.1]:81", "10.0.0.1:81"),
            ("http://a.example\\@b.example", "a.example"),
        ] {
            assert_eq!(Site::parse(url).unwrap().to_string(), site);
        }
    }
}
