//! Reads what the server needs to know of an HTTP request.

use std::io::BufRead;
use std::net::IpAddr;

/// A browser sends the cookies of every other server on this host too.
pub const MAX_HEAD_BYTES: u64 = 64 << 10;
const MAX_HEADERS: usize = 100;

/// All of a request that comes before its body.
pub struct Head {
    pub method: String,
    url: String,
    host: String,
    /// That of the body, if it is stated.
    pub length: Option<u64>,
}

impl Head {
    /// Gives nothing for one that is malformed, cut short or too long.
    pub fn read(reader: impl BufRead) -> Option<Self> {
        let (mut reader, mut bytes) = (reader.take(MAX_HEAD_BYTES), Vec::new());
        while reader.read_until(b'\n', &mut bytes).ok()? > "\r\n".len() {}
        let mut headers = [httparse::EMPTY_HEADER; MAX_HEADERS];
        let mut request = httparse::Request::new(&mut headers);
        request.parse(&bytes).ok().filter(httparse::Status::is_complete)?;
        let header = |name: &str| {
            let found = request.headers.iter().find(|header| header.name.eq_ignore_ascii_case(name));
            str::from_utf8(found?.value).ok()
        };
        Some(Self {
            method: request.method?.into(),
            url: request.path?.into(),
            host: header("Host").unwrap_or_default().into(),
            length: header("Content-Length").and_then(|length| length.parse().ok()),
        })
    }

    /// The secret with which its path begins, and what follows the next slash.
    pub fn path(&self) -> (&str, Option<&str>) {
        let path = self.url.split('?').next().unwrap_or_default().trim_start_matches('/');
        path.split_once('/').map_or((path, None), |(key, rest)| (key, Some(rest)))
    }

    /// Whether it is for the server at this address. No name but `localhost` will do, since its owner
    /// could point it here. Any port will, as a tunnel may change it.
    pub fn is_for(&self, own: IpAddr) -> bool {
        let with_port = self.host.rsplit_once(':').filter(|(_, port)| port.parse::<u16>().is_ok());
        let name = with_port.map_or(&*self.host, |(name, _)| name);
        let address = name.trim_matches(['[', ']']).parse::<IpAddr>();
        name.eq_ignore_ascii_case("localhost")
            || address.is_ok_and(|ip| ip.is_loopback() || !own.is_loopback())
    }
}
