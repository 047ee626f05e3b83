//! Serves the page, and its queries, to whoever has the token. No request names a file.

use std::io::{self, BufRead, BufReader, Read, Write};
use std::net::{Shutdown, SocketAddr, TcpListener, TcpStream};
use std::sync::atomic::{AtomicBool, Ordering};
use std::sync::{Arc, mpsc};
use std::thread;
use std::time::Duration;

use anyhow::{Context, Result};

use super::app::App;
use super::page::{Page, secret};
use super::request::{Head, MAX_HEAD_BYTES};
use crate::messages::warn;

const MAX_QUERY_BYTES: u64 = 4 << 20;
const MAX_CONNECTIONS: usize = 100;
/// How long a connection may be silent.
const PATIENCE: Duration = Duration::from_secs(30);
/// After a failure to accept, which is mostly for want of descriptors.
const RESPITE: Duration = Duration::from_millis(100);

/// A query, and where its reply goes.
type Job = (Vec<u8>, mpsc::Sender<Vec<u8>>);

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

struct Response {
    status: &'static str,
    kind: &'static str,
    body: Vec<u8>,
    location: Option<String>,
}

impl Response {
    fn success(kind: &'static str, body: impl Into<Vec<u8>>) -> Self {
        Self { status: "200 OK", kind, body: body.into(), location: None }
    }

    fn refusal(status: &'static str, reason: &str) -> Self {
        Self { status, ..Self::success("text/plain", reason) }
    }
}

impl Server {
    pub fn bind(address: SocketAddr) -> Result<Self> {
        let listener = TcpListener::bind(address).with_context(|| format!("cannot listen on {address}"))?;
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
        let (site, (jobs, queue)) = (Arc::new(self.site), mpsc::channel::<Job>());
        thread::spawn(move || {
            for connection in self.listener.incoming() {
                match connection {
                    Ok(connection) if Arc::strong_count(&site) <= MAX_CONNECTIONS => {
                        let (site, jobs) = (site.clone(), jobs.clone());
                        // If no thread can be had, the connection is dropped, which refuses it.
                        let _ = thread::Builder::new().spawn(move || site.serve(&connection, &jobs));
                    }
                    Ok(_) => {}
                    Err(_) => thread::sleep(RESPITE),
                }
            }
        });
        app.warm_up()?;
        for (query, reply) in queue {
            let _ = reply.send(app.reply(&query));
        }
        Ok(())
    }
}

impl Site {
    /// Answers the one request of a connection.
    fn serve(&self, connection: &TcpStream, jobs: &mpsc::Sender<Job>) -> io::Result<()> {
        connection.set_read_timeout(Some(PATIENCE))?;
        connection.set_write_timeout(Some(PATIENCE))?;
        // Otherwise the end of a reply may wait 40 ms for an acknowledgement.
        connection.set_nodelay(true)?;
        let mut reader = BufReader::new(connection);
        // A browser opens connections ahead of need. One that it never uses must get no response.
        reader.fill_buf()?;
        let response = match Head::read(&mut reader) {
            Some(head) => self.respond(&head, &mut reader, jobs),
            None => Response::refusal(
                "400 Bad Request",
                &format!("This is no HTTP request with a head of at most {} KiB.", MAX_HEAD_BYTES >> 10),
            ),
        };
        self.write(&response, connection)?;
        // To close with input unread would reset the connection, and lose the response.
        connection.shutdown(Shutdown::Write)?;
        io::copy(&mut reader.take(2 * MAX_QUERY_BYTES), &mut io::sink()).map(drop)
    }

    fn respond(&self, head: &Head, body: impl Read, jobs: &mpsc::Sender<Job>) -> Response {
        if !head.is_for(self.address.ip()) {
            return Response::refusal(
                "403 Forbidden",
                "This server answers only at the address that it printed.",
            );
        }
        let (key, rest) = head.path();
        let is_admitted = is_same_secret(key, &self.token);
        let redeem =
            || is_same_secret(key, &self.ticket) && !self.is_ticket_used.swap(true, Ordering::Relaxed);
        match (&*head.method, rest) {
            ("GET", Some("")) if is_admitted => Response::success("text/html", self.page.html.clone()),
            ("POST", Some("query")) if is_admitted => query(head.length, body, jobs),
            (_, Some(_)) if is_admitted => Response::refusal("404 Not Found", "There is no such page."),
            _ if is_admitted || redeem() => Response {
                location: Some(format!("/{}/", self.token)),
                ..Response::refusal("303 See Other", "")
            },
            _ => Response::refusal("403 Forbidden", "Use the whole URL that `display gui` printed."),
        }
    }

    fn write(
        &self,
        Response { status, kind, body, location }: &Response,
        mut out: impl Write,
    ) -> io::Result<()> {
        let location = location.as_ref().map(|path| format!("Location: {path}\r\n")).unwrap_or_default();
        let head = format!(
            "HTTP/1.1 {status}\r\n\
             Connection: close\r\n\
             Content-Type: {kind}; charset=utf-8\r\n\
             Content-Length: {}\r\n\
             Content-Security-Policy: {}; frame-ancestors 'none'\r\n\
             X-Content-Type-Options: nosniff\r\n\
             Referrer-Policy: no-referrer\r\n\
             Cache-Control: no-store\r\n\
             {location}\r\n",
            body.len(),
            self.page.policy
        );
        out.write_all(head.as_bytes())?;
        out.write_all(body)
    }
}

fn query(length: Option<u64>, mut body: impl Read, jobs: &mpsc::Sender<Job>) -> Response {
    let mut query = match length {
        Some(length @ ..=MAX_QUERY_BYTES) => vec![0; length as usize],
        Some(_) => return Response::refusal("413 Content Too Large", "The query is too long."),
        None => return Response::refusal("411 Length Required", "The query's length is not stated."),
    };
    if body.read_exact(&mut query).is_err() {
        return Response::refusal("400 Bad Request", "The query is cut short.");
    }
    let (sender, reply) = mpsc::channel();
    match jobs.send((query, sender)).ok().and_then(|()| reply.recv().ok()) {
        Some(json) => Response::success("application/json", json),
        None => Response::refusal("503 Service Unavailable", "The server is ending."),
    }
}

/// Takes as long whichever letter differs.
fn is_same_secret(given: &str, secret: &str) -> bool {
    given.len() == secret.len() && given.bytes().zip(secret.bytes()).fold(0, |all, (a, b)| all | a ^ b) == 0
}
