//! Reads the parts of a request that the server goes by.

use std::net::IpAddr;

/// The secret with which the path of a URL begins, and what follows its slash.
pub fn split_path(url: &str) -> (&str, Option<&str>) {
    let path = url.split('?').next().unwrap_or_default().trim_start_matches('/');
    path.split_once('/').map_or((path, None), |(key, rest)| (key, Some(rest)))
}

/// No other name will do, since its owner could point it here. Any port will, as a tunnel may change it.
pub fn is_own_host(host: &str, own: IpAddr) -> bool {
    let name =
        host.rsplit_once(':').filter(|(_, port)| port.parse::<u16>().is_ok()).map_or(host, |split| split.0);
    let address = name.trim_matches(['[', ']']).parse::<IpAddr>();
    name.eq_ignore_ascii_case("localhost") || address.is_ok_and(|ip| ip.is_loopback() || !own.is_loopback())
}
