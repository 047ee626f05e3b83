//! HTTP requests, within limits, with failures that name their cause.

use std::io::Read;
use std::net::IpAddr;
use std::sync::Arc;
use std::time::Duration;

use anyhow::{Error, Result, anyhow};
use ureq::http::{Response, StatusCode, Uri};
use ureq::tls::{RootCerts, TlsConfig};
use ureq::{Agent, Body, Proxy, ResponseExt};

use crate::formats::excerpt;

const MAX_REDIRECTS: u32 = 5;
const CONNECT_TIMEOUT: Duration = Duration::from_secs(10);
const QUOTED_BYTES: u64 = 1024;

/// A server's refusal.
#[derive(Debug)]
pub struct Refusal {
    pub status: StatusCode,
    reason: String,
}

impl std::fmt::Display for Refusal {
    fn fmt(&self, formatter: &mut std::fmt::Formatter) -> std::fmt::Result {
        write!(formatter, "the server answered HTTP {}{}", self.status, self.reason)
    }
}

impl std::error::Error for Refusal {}

pub struct Answer {
    /// Where the redirects ended.
    pub url: Uri,
    pub body: Vec<u8>,
}

pub struct Client {
    agent: Agent,
    timeout: Duration,
}

impl Client {
    /// For the server of `url`. Each request may take `timeout`, and none leaves HTTPS for plain HTTP.
    pub fn new(url: &Uri, timeout: Duration) -> Self {
        let host = url.host().unwrap_or_default().trim_matches(['[', ']']);
        let is_local = host == "localhost" || host.parse().is_ok_and(|address: IpAddr| address.is_loopback());
        #[expect(deprecated, reason = "its successor, aws-lc, is minutes of C to build for a rare use")]
        let tls = TlsConfig::builder()
            .root_certs(RootCerts::PlatformVerifier)
            .unversioned_rustls_crypto_provider(Arc::new(rustls::crypto::ring::default_provider()));
        let config = Agent::config_builder()
            .tls_config(tls.build())
            .https_only(url.scheme_str() == Some("https"))
            .proxy(Proxy::try_from_env().filter(|_| !is_local))
            .http_status_as_error(false)
            .max_redirects(MAX_REDIRECTS)
            // The small servers that programs embed often close a connection without saying so.
            .max_idle_connections(0)
            .timeout_connect(Some(CONNECT_TIMEOUT))
            .timeout_global(Some(timeout))
            .user_agent(concat!("erprof/", env!("CARGO_PKG_VERSION")));
        Self { agent: config.build().new_agent(), timeout }
    }

    pub fn get(&self, url: &str) -> Result<Answer> {
        self.read(self.agent.get(url).call())
    }

    pub fn post_form(&self, url: &Uri, form: &str) -> Result<Answer> {
        self.read(self.agent.post(url).content_type("application/x-www-form-urlencoded").send(form))
    }

    fn read(&self, response: Result<Response<Body>, ureq::Error>) -> Result<Answer> {
        let response = response.map_err(|cause| self.explain(cause))?;
        let (status, url) = (response.status(), response.get_uri().clone());
        let body = response.into_body();
        if !status.is_success() {
            let mut start = Vec::new();
            let _ = body.into_reader().take(QUOTED_BYTES).read_to_end(&mut start);
            let start = String::from_utf8_lossy(&start);
            let is_worth_quoting = start.trim_start().starts_with(char::is_alphanumeric);
            let reason = if is_worth_quoting { format!(": {}", excerpt(&start)) } else { String::new() };
            return Err(Refusal { status, reason }.into());
        }
        let length = body.content_length().unwrap_or(0);
        let body = crate::read_all(body.into_reader(), length).map_err(|error| {
            error.downcast::<std::io::Error>().map_or_else(|other| other, |cause| self.explain(cause.into()))
        })?;
        Ok(Answer { url, body })
    }

    fn explain(&self, cause: ureq::Error) -> Error {
        match cause {
            ureq::Error::Timeout(ureq::Timeout::Connect) => anyhow!("timed out while connecting"),
            ureq::Error::Timeout(_) => anyhow!("timed out after {:.0} s", self.timeout.as_secs_f64()),
            ureq::Error::TooManyRedirects => {
                anyhow!("it takes more than the limit of {MAX_REDIRECTS} redirects")
            }
            ureq::Error::Io(cause) if cause.kind() == std::io::ErrorKind::UnexpectedEof => {
                anyhow!("the answer is truncated: the server closed the connection early")
            }
            ureq::Error::Io(cause) => cause.into(),
            other => other.into(),
        }
    }
}
