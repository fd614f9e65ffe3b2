//! The hosts that a permission rule is about.

use std::net::IpAddr;

use url::Host;

use crate::{
    addresses::is_this_machine,
    site::{LOCALHOST, Site, canonical},
};

const FORMS: &str = "it names a host, as in docs.rs, *.example.com, localhost:3000 or *";

/// `HOST`, `*.DOMAIN` or `*`, with `:PORT` or for every port.
#[derive(Clone)]
pub struct HostPattern {
    hosts: Hosts,
    port: Option<u16>,
}

#[derive(Clone)]
enum Hosts {
    All,
    /// The names with this ending, which starts with a dot.
    Below(String),
    One(Host),
}

impl HostPattern {
    pub fn parse(text: &str) -> Result<Self, &'static str> {
        let (host, port) = match text.rsplit_once(':') {
            Some((host, port)) if !text.ends_with(']') => {
                (host, Some(port.parse().map_err(|_| FORMS)?))
            }
            _ => (text, None),
        };
        let parse = |host: &str| match Host::parse(host) {
            Ok(parsed) if !host.contains('*') => Ok(canonical(parsed)),
            _ => Err(FORMS),
        };
        let hosts = match host.strip_prefix("*.") {
            _ if host == "*" => Hosts::All,
            Some(domain) => match parse(domain)? {
                Host::Domain(domain) => Hosts::Below(format!(".{domain}")),
                Host::Ipv4(_) | Host::Ipv6(_) => return Err(FORMS),
            },
            None => Hosts::One(parse(host)?),
        };
        Ok(Self { hosts, port })
    }

    /// Whether it has no `*`.
    pub fn is_exact(&self) -> bool {
        matches!(self.hosts, Hosts::One(_))
    }

    pub fn covers(&self, site: &Site) -> bool {
        let has_host = match &self.hosts {
            Hosts::All => true,
            Hosts::Below(ending) => {
                matches!(&site.host, Host::Domain(name) if name.ends_with(ending))
            }
            Hosts::One(host) => *host == site.host,
        };
        has_host && self.has_port_of(site)
            || site.own_addresses().into_iter().any(|address| self.names_address(site, address))
    }

    /// Whether it spells out this address of the site. `localhost` stands for all of this machine's own.
    pub fn names_address(&self, site: &Site, address: IpAddr) -> bool {
        let is_named = match &self.hosts {
            Hosts::One(Host::Domain(name)) => name == LOCALHOST && is_this_machine(address),
            Hosts::One(Host::Ipv4(own)) => address.to_canonical() == *own,
            Hosts::One(Host::Ipv6(own)) => address == *own,
            Hosts::All | Hosts::Below(_) => false,
        };
        is_named && self.has_port_of(site)
    }

    fn has_port_of(&self, site: &Site) -> bool {
        self.port.is_none_or(|port| port == site.port)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_pattern_covers_its_hosts_and_no_look_alike() {
        for (pattern, covered, others) in [
            ("Docs.RS", "docs.rs docs.rs.:81", "a.docs.rs docs.rs.example"),
            ("*.example.com", "a.example.com a.b.example.com", "example.com badexample.com"),
            (
                "localhost:3000",
                "localhost:3000 127.0.0.2:3000 [::1]:3000 0.0.0.0:3000",
                "localhost 10.0.0.1:3000",
            ),
            ("10.0.0.1", "10.0.0.1:81 [::ffff:a00:1]", "10.0.0.10"),
            ("[fd00::1]", "[fd00::1]:81", "[fd00::2]"),
            ("*:80", "a.example 10.0.0.1", "a.example:81"),
        ] {
            let covers = |host| {
                HostPattern::parse(pattern)
                    .unwrap()
                    .covers(&Site::parse(&format!("http://{host}")).unwrap())
            };
            assert!(covered.split(' ').all(covers) && !others.split(' ').any(covers), "{pattern}");
        }
        for wrong in
            ["https://docs.rs", "docs.rs/serde", "domain:docs.rs", "doc*.rs", "10.0.*", "*.1"]
        {
            assert!(HostPattern::parse(wrong).is_err(), "{wrong}");
        }
    }
}
