//! Profiles from a running program, by the protocol of gperftools' and Go's servers.

mod client;
mod keep;

use std::collections::BTreeSet;
use std::path::Path;
use std::time::Duration;

use anyhow::{Context, Error, Result, ensure};
use ureq::http::Uri;

use self::client::{Client, Refusal};
use crate::formats::symbolized::{self, Table};
use crate::formats::{self, excerpt};
use crate::locate::Origin;
use crate::{Import, Kind, Options, Profile};

const DEFAULT_SECONDS: u64 = 30;
const MAX_SECONDS: u64 = 7 * 24 * 3600;
/// How much longer than its profiling a server may take to answer.
const PATIENCE: Duration = Duration::from_secs(60);
const DEFAULT_SERVICE: &str = "profile";
/// The services that profile for a number of seconds.
const TIMED_SERVICES: [&str; 2] = [DEFAULT_SERVICE, "pmuprofile"];
/// Where Go's `net/http/pprof` serves.
const GO_PREFIX: &str = "/debug";
/// What the names of profiles end in, and those of hosts do not.
const FILE_ENDINGS: [&str; 10] =
    [".prof", ".pprof", ".heap", ".gz", ".pb", ".er", ".data", ".folded", ".txt", ".raw"];

/// A profile that a server will make.
#[derive(Clone, Debug)]
pub struct Remote {
    url: Uri,
}

impl Remote {
    /// Reads a URL or `HOST:PORT[/PATH]`. Nothing else is one, so a mistyped file name reaches no host.
    pub fn parse(text: &str) -> Option<Self> {
        if text.starts_with("http://") || text.starts_with("https://") {
            return text.parse().ok().map(|url| Self { url });
        }
        let (host, port) = text.split(['/', '?']).next()?.rsplit_once(':')?;
        let is_name = host.starts_with(|c: char| c.is_ascii_alphanumeric())
            && host.chars().all(|c| c.is_ascii_alphanumeric() || ".-_".contains(c))
            && !FILE_ENDINGS.iter().any(|ending| host.ends_with(ending));
        let is_port = !port.starts_with(['0', '+']) && port.parse::<u16>().is_ok();
        (is_port && (is_name || host.starts_with('['))).then(|| Self::parse(&format!("http://{text}")))?
    }

    /// Its URL, without any password.
    pub fn name(&self) -> String {
        without_credentials(&self.url.to_string())
    }

    /// The part of the path before `/pprof`, and the service after it, if any.
    fn prefix_and_service(&self) -> (&str, Option<&str>) {
        let path = self.url.path().trim_end_matches('/');
        let index = || (path.strip_suffix("/pprof").unwrap_or(path), None);
        path.rsplit_once("/pprof/").map_or_else(index, |(prefix, service)| (prefix, Some(service)))
    }

    /// Fetches it and keeps a copy. Unless a program is given, the server names the addresses too.
    /// `tell` is told what goes on.
    pub fn fetch(&self, options: &Options, tell: impl Fn(&str)) -> Result<Import> {
        self.try_fetch(options, tell).with_context(|| format!("cannot fetch {}", self.name()))
    }

    /// The seconds for which the server will profile, and the query that asks it to.
    fn seconds_and_query(&self, is_timed: bool, options: &Options) -> Result<(u64, String)> {
        let given = self.url.query().unwrap_or_default();
        let asked = given.split('&').find_map(|pair| pair.strip_prefix("seconds=")?.parse().ok());
        let added = (is_timed && asked.is_none()).then(|| options.seconds.unwrap_or(DEFAULT_SECONDS));
        let seconds = asked.or(added).unwrap_or(0);
        ensure!(seconds <= MAX_SECONDS, "{seconds} seconds is more than the limit of a week");
        let query = match (given, added) {
            ("", None) => String::new(),
            (_, None) => format!("?{given}"),
            ("", Some(_)) => format!("?seconds={seconds}"),
            (_, Some(_)) => format!("?{given}&seconds={seconds}"),
        };
        Ok((seconds, query))
    }

    /// The profile, and the URL of the `/pprof` that it came from. `page` is a service with its query.
    fn download(&self, client: &Client, page: Option<&str>) -> Result<(Vec<u8>, String)> {
        let authority = self.url.authority().map_or("", |authority| authority.as_str());
        let site = format!("{}://{authority}", self.url.scheme_str().unwrap_or("http"));
        let (prefix, service) = self.prefix_and_service();
        let served = |prefix: &str, page: &str| {
            let pages = format!("{site}{prefix}/pprof");
            Ok((client.get(&format!("{pages}/{page}"))?.body, pages))
        };
        let literal = || Ok((client.get(&self.url.to_string())?.body, format!("{site}/pprof")));
        let is_absent = |error: &Error| {
            error.downcast_ref().is_some_and(|refusal: &Refusal| refusal.status.is_client_error())
        };
        let Some(page) = page else { return literal() };
        served(prefix, page).or_else(|error| {
            let other: Result<_> = match (prefix, service) {
                _ if !is_absent(&error) => return Err(error),
                ("", _) => served(GO_PREFIX, page),
                (_, None) => literal(),
                _ => return Err(error),
            };
            other.map_err(|other| if is_absent(&other) { error } else { other })
        })
    }

    fn try_fetch(&self, options: &Options, tell: impl Fn(&str)) -> Result<Import> {
        let service = match self.prefix_and_service() {
            (path, None) if FILE_ENDINGS.iter().any(|ending| path.ends_with(ending)) => None,
            (_, service) => Some(service.unwrap_or(DEFAULT_SERVICE)),
        };
        let is_timed = service.is_some_and(|service| TIMED_SERVICES.contains(&service));
        let (seconds, query) = self.seconds_and_query(is_timed, options)?;
        let lasting = match (seconds, options.seconds) {
            (0, None) => String::new(),
            (0, Some(_)) => " at once: --seconds is for CPU profiles, and others take ?seconds=N".into(),
            _ => format!(" for {seconds} seconds"),
        };
        tell(&format!("Fetching a profile from {}{lasting}", self.name()));
        let client = |wait: Duration| Client::new(&self.url, options.timeout.unwrap_or(wait + PATIENCE));
        let page = service.map(|service| format!("{service}{query}"));
        let (download, pages) =
            self.download(&client(Duration::from_secs(seconds).mul_f64(1.01)), page.as_deref())?;
        let bytes = formats::inflate(download.clone())?;
        let mut profile = decode_answer(&bytes)?;

        let client = client(Duration::ZERO);
        let needs_names =
            options.program.is_none() && profile.places.iter().all(|place| place.levels.is_empty());
        if needs_names {
            profile.program = program_name(&client, &pages);
        }
        let given = options.program.as_ref().map(|program| program.to_string_lossy());
        let program = given.as_deref().or(profile.program_name()).unwrap_or_default();
        let host = self.url.host().unwrap_or_default();
        match keep::save(&download, program, host, service.filter(|_| !is_timed), options) {
            Ok(path) => tell(&format!("Wrote profile to {}", path.display())),
            Err(cause) => profile.notices.push(format!("the download is not kept: {cause:#}")),
        }
        if needs_names && !profile.places.is_empty() {
            name_places(&client, &pages, &mut profile).with_context(|| {
                format!(
                    "no symbols came from {}/symbol (name the program to use its own)",
                    without_credentials(&pages)
                )
            })?;
        }
        // The mapped paths are another machine's, so they serve only beside a program.
        let origin = (options.program.is_some() || options.wants_code).then(Origin::default);
        Import::new(Path::new(&self.name()), profile, bytes, origin, options)
    }
}

/// A server may send its excuse with a status of success, and that may even end in a number.
fn decode_answer(bytes: &[u8]) -> Result<Profile> {
    let decoded = crate::decode(bytes).and_then(|profile| {
        ensure!(profile.kind != Kind::Folded || bytes.contains(&b';'), "it is not a profile");
        Ok(profile)
    });
    match str::from_utf8(bytes) {
        Ok(text) if text.starts_with(|c: char| c.is_alphanumeric() || c == '{') => {
            decoded.with_context(|| format!("the server answered {}", excerpt(text)))
        }
        _ => decoded,
    }
}

fn without_credentials(url: &str) -> String {
    let (scheme, rest) = url.split_once("://").unwrap_or_default();
    let site_end = rest.find('/').unwrap_or(rest.len());
    format!("{scheme}://{}", &rest[rest[..site_end].rfind('@').map_or(0, |at| at + 1)..])
}

fn program_name(client: &Client, pages: &str) -> Option<String> {
    let arguments = client.get(&format!("{pages}/cmdline")).ok()?.body;
    let first = arguments.split(|byte| b"\0\r\n".contains(byte)).next()?;
    (1..=4096).contains(&first.len()).then(|| String::from_utf8_lossy(first).into_owned())
}

fn name_places(client: &Client, pages: &str, profile: &mut Profile) -> Result<()> {
    let greeting = client.get(&format!("{pages}/symbol"))?;
    let text = String::from_utf8_lossy(&greeting.body);
    let count = text
        .trim()
        .strip_prefix("num_symbols:")
        .with_context(|| format!("the server answered {}", excerpt(&text)))?;
    ensure!(count.trim() != "0", "the server's program is stripped");
    let addresses: BTreeSet<u64> = profile.places.iter().map(|place| place.address).collect();
    let form: Vec<_> = addresses.iter().map(|address| format!("0x{address:016x}")).collect();
    // A POST follows no redirect, so it goes to where the GET ended.
    let answer = client.post_form(&greeting.url, &form.join("+"))?;
    let table: Table = String::from_utf8_lossy(&answer.body).lines().filter_map(symbolized::entry).collect();
    for place in &mut profile.places {
        place.levels = table.get(&place.address).cloned().unwrap_or_default();
    }
    profile.notices.extend(table.is_empty().then(|| "the server named none of its addresses".to_owned()));
    Ok(())
}

#[cfg(test)]
mod tests {
    use super::Remote;

    #[test]
    fn only_a_url_or_a_host_with_a_port_is_a_server() {
        for file in [
            "cpu.prof",
            "localhost",
            "out/cpu:80",
            "cpu.prof:1",
            "./a:80",
            "run-12:05",
            "a:b",
            "a:99999",
            ":80",
        ] {
            assert!(Remote::parse(file).is_none(), "{file}");
        }
        let servers = [
            ("localhost:6060", "", None),
            ("[::1]:80/pprof/heap", "", Some("heap")),
            ("db-1.test:80/app/pprof/", "/app", None),
            ("https://db.test/debug/pprof/profile?seconds=2", "/debug", Some("profile")),
        ];
        for (text, prefix, service) in servers {
            assert_eq!(Remote::parse(text).unwrap().prefix_and_service(), (prefix, service), "{text}");
        }
    }

    #[test]
    fn a_password_is_never_shown() {
        assert_eq!(Remote::parse("http://me:secret@db.test:80/a@b").unwrap().name(), "http://db.test:80/a@b");
    }
}
