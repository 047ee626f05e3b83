//! Serves the page, and its queries, to whoever has the token. No request names a file.

use std::io::{Cursor, Read};
use std::net::{SocketAddr, TcpListener, TcpStream};
use std::os::fd::OwnedFd;
use std::sync::atomic::{AtomicBool, Ordering};
use std::sync::{Arc, mpsc};
use std::thread;

use anyhow::{Context, Result, anyhow};
use tiny_http::{Header, Method, Request};

use super::app::App;
use super::page::{Page, secret};
use super::request::{is_own_host, split_path};
use crate::messages::warn;

const MAX_QUERY_BYTES: usize = 4 << 20;

type Response = tiny_http::Response<Cursor<Vec<u8>>>;

/// A query, and where its reply goes; or why no more will come.
type Job = std::io::Result<(Vec<u8>, mpsc::Sender<Vec<u8>>)>;

pub struct Server {
    listener: TcpListener,
    site: Site,
}

struct Site {
    address: SocketAddr,
    token: String,
    /// Leads to the token once. The browser gets it in a command line, which other users can read.
    ticket: String,
    is_ticket_used: AtomicBool,
    page: Page,
}

impl Server {
    pub fn bind(address: SocketAddr) -> Result<Self> {
        let listener = TcpListener::bind(address).with_context(|| format!("cannot listen on {address}"))?;
        // Connections inherit this. Without it, the end of a reply may wait 40 ms for an acknowledgement.
        TcpStream::from(OwnedFd::from(listener.try_clone()?)).set_nodelay(true)?;
        if !address.ip().is_loopback() {
            warn(&format!(
                "listening on {}: the profile and its sources cross the network unencrypted",
                address.ip()
            ));
        }
        let (address, page) = (listener.local_addr()?, Page::new(None)?);
        let site = Site { address, token: secret()?, ticket: secret()?, is_ticket_used: false.into(), page };
        Ok(Self { listener, site })
    }

    pub fn url(&self) -> String {
        format!("http://{}/{}/", self.site.address, self.site.token)
    }

    /// A URL that leads to the page, but only once.
    pub fn ticket_url(&self) -> String {
        format!("http://{}/{}/", self.site.address, self.site.ticket)
    }

    /// Answers on this thread. Each request is read and written on its own, so none holds up the rest.
    pub fn run(self, mut app: App) -> Result<()> {
        let http = tiny_http::Server::from_listener(self.listener, None).map_err(|error| anyhow!(error))?;
        let (site, (jobs, queue)) = (Arc::new(self.site), mpsc::channel::<Job>());
        thread::spawn(move || {
            loop {
                let (site, jobs) = (site.clone(), jobs.clone());
                let mut request = match http.recv() {
                    Ok(request) => request,
                    Err(error) => return jobs.send(Err(error)),
                };
                // If no thread can be had, the request is dropped, which refuses it.
                let _ = thread::Builder::new().spawn(move || {
                    let response = site.respond(&mut request, &jobs);
                    request.respond(response)
                });
            }
        });
        app.warm_up()?;
        for job in queue {
            let (query, reply) = job.context("cannot accept connections")?;
            let _ = reply.send(app.reply(&query));
        }
        Ok(())
    }
}

impl Site {
    fn respond(&self, request: &mut Request, jobs: &mpsc::Sender<Job>) -> Response {
        let mut hosts = request.headers().iter().filter(|header| header.field.equiv("Host"));
        if !hosts.next().is_some_and(|host| is_own_host(host.value.as_str(), self.address.ip())) {
            return self.refusal(403, "This server answers only at the address that it printed.");
        }
        let url = request.url().to_owned();
        let (key, rest) = split_path(&url);
        let is_admitted = is_same_secret(key, &self.token);
        let redeem =
            || is_same_secret(key, &self.ticket) && !self.is_ticket_used.swap(true, Ordering::Relaxed);
        match (request.method(), rest) {
            (Method::Get, Some("")) if is_admitted => self.response(200, "text/html", self.page.html.clone()),
            (Method::Post, Some("query")) if is_admitted => self.query(request, jobs),
            (_, Some(_)) if is_admitted => self.refusal(404, "There is no such page."),
            _ if is_admitted || redeem() => {
                self.refusal(303, "").with_header(header("Location", &format!("/{}/", self.token)))
            }
            _ => self.refusal(403, "Use the whole URL that `display gui` printed."),
        }
    }

    fn query(&self, request: &mut Request, jobs: &mpsc::Sender<Job>) -> Response {
        let mut query = Vec::new();
        let read = request.as_reader().take(MAX_QUERY_BYTES as u64 + 1).read_to_end(&mut query);
        if !read.is_ok_and(|length| length <= MAX_QUERY_BYTES) {
            return self.refusal(413, "The query is too long.");
        }
        let (sender, reply) = mpsc::channel();
        match jobs.send(Ok((query, sender))).ok().and_then(|()| reply.recv().ok()) {
            Some(json) => self.response(200, "application/json", json),
            None => self.refusal(503, "The server is ending."),
        }
    }

    fn refusal(&self, status: u16, reason: &str) -> Response {
        self.response(status, "text/plain", reason)
    }

    fn response(&self, status: u16, kind: &str, body: impl Into<Vec<u8>>) -> Response {
        let headers = [
            header("Content-Type", &format!("{kind}; charset=utf-8")),
            header("Content-Security-Policy", &format!("{}; frame-ancestors 'none'", self.page.policy)),
            header("X-Content-Type-Options", "nosniff"),
            header("Referrer-Policy", "no-referrer"),
            header("Cache-Control", "no-store"),
        ];
        let response = Response::from_data(body).with_status_code(status).with_chunked_threshold(usize::MAX);
        headers.into_iter().fold(response, Response::with_header)
    }
}

fn header(name: &str, value: &str) -> Header {
    Header::from_bytes(name, value).expect("our own headers are plain text")
}

/// Takes as long whichever letter differs.
fn is_same_secret(given: &str, secret: &str) -> bool {
    given.len() == secret.len() && given.bytes().zip(secret.bytes()).fold(0, |all, (a, b)| all | a ^ b) == 0
}
