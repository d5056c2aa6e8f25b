//! Distinguishes public IP addresses from loopback, private-network and cloud metadata addresses.

use std::{
    net::{IpAddr, Ipv4Addr},
    sync::LazyLock,
};

use ipnet::IpNet;
use url::{Host, Url};

/// The ranges in IANA's special-purpose address registries. For IPv6, only those within the global
/// unicast range are listed, because every address outside it is non-public.
static RESERVED_RANGES: LazyLock<[IpNet; 19]> = LazyLock::new(|| {
    [
        "0.0.0.0/8",
        "10.0.0.0/8",
        "100.64.0.0/10",
        "127.0.0.0/8",
        // Azure's host agent: in a public range, but reachable only from an Azure machine.
        "168.63.129.16/32",
        "169.254.0.0/16",
        "172.16.0.0/12",
        "192.0.0.0/24",
        "192.0.2.0/24",
        "192.88.99.0/24",
        "192.168.0.0/16",
        "198.18.0.0/15",
        "198.51.100.0/24",
        "203.0.113.0/24",
        "224.0.0.0/3",
        "2001::/23",
        "2001:db8::/32",
        "2002::/16",
        "3fff::/20",
    ]
    .map(|range| range.parse().expect("the range is valid CIDR notation"))
});

/// Returns whether `address` belongs to the public internet.
pub fn is_public_address(address: IpAddr) -> bool {
    let address = address.to_canonical();
    if let IpAddr::V6(ipv6_address) = address {
        match ipv6_address.segments() {
            // A NAT64 address embeds an IPv4 address in its last 32 bits.
            [0x64, 0xff9b, 0, 0, 0, 0, ..] => {
                let embedded_address = Ipv4Addr::from_bits(ipv6_address.to_bits() as u32);
                return is_public_address(embedded_address.into());
            }
            // The global unicast range, 2000::/3.
            [0x2000..0x4000, ..] => {}
            _ => return false,
        }
    }
    !RESERVED_RANGES.iter().any(|range| range.contains(&address))
}

/// Returns whether the host of `url` is `localhost` or a loopback address. Makes no DNS query.
pub fn is_loopback_url(url: &Url) -> bool {
    match url.host() {
        Some(Host::Domain(name)) => name == "localhost",
        Some(Host::Ipv4(address)) => address.is_loopback(),
        Some(Host::Ipv6(address)) => address.is_loopback(),
        None => false,
    }
}

/// Returns whether a request to `url` must not use the system's proxy, because it addresses this
/// machine. A proxy would receive its credentials, and connect to the proxy's own machine instead.
pub fn must_bypass_proxy(url: &Url) -> bool {
    let address = match url.host() {
        Some(Host::Domain(name)) => {
            return name.trim_end_matches('.').rsplit('.').next() == Some("localhost");
        }
        Some(Host::Ipv4(address)) => IpAddr::V4(address),
        Some(Host::Ipv6(address)) => address.to_canonical(),
        None => return false,
    };
    address.is_loopback() || address.is_unspecified()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_this_machine_bypasses_the_proxy() {
        let bypasses_proxy = |host| must_bypass_proxy(&format!("http://{host}/").parse().unwrap());
        for host in [
            "localhost",
            "LOCALHOST.",
            "app.localhost",
            "127.1.2.3",
            "0.0.0.0",
            "[::1]",
            "[::ffff:127.0.0.1]",
        ] {
            assert!(bypasses_proxy(host), "{host}");
        }
        for host in ["localhost.example.com", "mylocalhost", "10.0.0.1"] {
            assert!(!bypasses_proxy(host), "{host}");
        }
    }

    #[test]
    fn distinguishes_public_from_non_public_addresses() {
        let non_public_addresses = [
            "0.0.0.0",
            "10.1.2.3",
            "100.100.100.200",
            "127.0.0.2",
            "169.254.169.254",
            "172.31.255.255",
            "192.168.1.1",
            "224.0.0.1",
            "255.255.255.255",
            "::",
            "::1",
            "::10.0.0.1",
            "::ffff:10.0.0.1",
            "64:ff9b::a00:1",
            "2002:a00:1::",
            "fd00:ec2::254",
            "fe80::1",
        ];
        for address in non_public_addresses {
            assert!(!is_public_address(address.parse().unwrap()), "{address}");
        }
        let public_addresses = [
            "1.1.1.1",
            "172.32.0.1",
            "100.128.0.1",
            "::ffff:1.1.1.1",
            "64:ff9b::101:101",
            "2606:4700::1",
        ];
        for address in public_addresses {
            assert!(is_public_address(address.parse().unwrap()), "{address}");
        }
    }
}
