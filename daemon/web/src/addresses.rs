//! Tells the addresses of the public internet from all others.

use std::net::{IpAddr, Ipv4Addr, Ipv6Addr};

const LOOPBACK: &str = "a loopback address, on this machine";
const PRIVATE: &str = "a private address, in your own network";
const LINK_LOCAL: &str = "a link-local address, where a cloud machine's credentials are served";
const RESERVED: &str = "a reserved address, outside the public internet";

/// What kind of address it is, in words, unless it is a public one.
pub fn private_range(address: IpAddr) -> Option<&'static str> {
    match address.to_canonical() {
        IpAddr::V4(address) => of_v4(address),
        IpAddr::V6(address) => of_v6(address),
    }
}

/// A connection to the unspecified address ends on this machine too.
pub(crate) fn is_this_machine(address: IpAddr) -> bool {
    let address = address.to_canonical();
    address.is_loopback() || address.is_unspecified()
}

fn of_v4(address: Ipv4Addr) -> Option<&'static str> {
    match address.octets() {
        [127, ..] | [0, 0, 0, 0] => Some(LOOPBACK),
        [169, 254, ..] => Some(LINK_LOCAL),
        [10, ..] | [172, 16..=31, ..] | [192, 168, ..] | [100, 64..=127, ..] => Some(PRIVATE),
        // Azure's machines reach their host at this public-looking address.
        [168, 63, 129, 16] => Some(PRIVATE),
        [0 | 224.., ..] | [192, 0, 0, _] | [198, 18 | 19, ..] => Some(RESERVED),
        _ if address.is_documentation() => Some(RESERVED),
        _ => None,
    }
}

fn of_v6(address: Ipv6Addr) -> Option<&'static str> {
    let embedded =
        |high: u16, low: u16| of_v4(Ipv4Addr::from(u32::from(high) << 16 | u32::from(low)));
    match address.segments() {
        [0, 0, 0, 0, 0, 0, 0, 0 | 1] => Some(LOOPBACK),
        // NAT64 and 6to4 lead to the IPv4 address inside them.
        [0x64, 0xff9b, 0, 0, 0, 0, high, low] | [0x2002, high, low, ..] => embedded(high, low),
        [0xfe80..=0xfebf, ..] => Some(LINK_LOCAL),
        [0xfc00..=0xfdff | 0xfec0..=0xfeff, ..] => Some(PRIVATE),
        [0x2001, 0 | 0xdb8, ..] => Some(RESERVED),
        [0x2000..=0x3fff, ..] => None,
        _ => Some(RESERVED),
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn each_range_is_told_in_every_spelling_and_up_to_its_edges() {
        for (range, addresses) in [
            (Some(LOOPBACK), "127.0.0.1 127.255.0.9 0.0.0.0 ::1 :: ::ffff:127.0.0.1"),
            (
                Some(LINK_LOCAL),
                "169.254.169.254 fe80::1 ::ffff:a9fe:a9fe 64:ff9b::a9fe:a9fe 2002:a9fe:a9fe::",
            ),
            (
                Some(PRIVATE),
                "10.0.0.1 172.16.0.0 172.31.255.255 192.168.1.1 100.100.100.200 168.63.129.16 fd00:ec2::254",
            ),
            (
                Some(RESERVED),
                "0.1.2.3 192.0.0.192 198.18.0.1 203.0.113.1 224.0.0.1 255.255.255.255 ff02::1 ::7f00:1 64:ff9b:1::1 2001::1",
            ),
            (
                None,
                "1.1.1.1 172.15.255.255 172.32.0.0 100.63.0.1 100.128.0.1 223.1.1.1 2606:4700::1 64:ff9b::101:101",
            ),
        ] {
            for address in addresses.split(' ') {
                assert_eq!(private_range(address.parse().unwrap()), range, "{address}");
            }
        }
    }
}
