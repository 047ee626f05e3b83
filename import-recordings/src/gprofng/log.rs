//! `log.xml`: what was run, what happened to it, and how its packets are laid out.

use anyhow::{Context, Result, bail, ensure};
use erprof_format::Host;

use super::packets::Layout;
use super::xml::{Element, elements};

const VERSION: &str = "12.";
/// gprofng's complaint that its timer was changed, which it makes of nearly every run.
const TIMER_WARNING: &str = "207";
const TIMER_ERROR: &str = "9";

#[derive(Default)]
pub struct Log {
    pub collector: String,
    pub host: Host,
    pub pid: u32,
    pub directory: String,
    pub command: String,
    /// The size of an address on a stack.
    pub word_bytes: usize,
    /// On the clock that stamps packets. The other times here count from it.
    pub start: u64,
    pub start_unix_seconds: u64,
    /// When it exited, or called exec.
    pub end: Option<u64>,
    pub sample_labels: Vec<String>,
    /// Each time with whether recording stopped or went on.
    pub pauses: Vec<(u64, bool)>,
    pub clock_interval_ns: u64,
    pub has_lost_its_timer: bool,
    pub complaints: Vec<String>,
    /// One for each file of events.
    pub layouts: Vec<Layout>,
}

impl Log {
    pub fn parse(bytes: &[u8]) -> Result<Self> {
        let elements = elements(bytes)?;
        let version =
            elements.iter().find(|element| element.name == "experiment").and_then(|root| root.get("version"));
        let version = version.context("gprofng did not write it")?;
        ensure!(version.starts_with(VERSION), "it has format {version}, and only {VERSION}x can be read");
        let mut log = Self { word_bytes: 8, ..Self::default() };
        elements.iter().try_for_each(|element| log.add(element))?;
        if log.start == 0 {
            let said = log.complaints.first().map(|complaint| format!(" ({complaint})")).unwrap_or_default();
            bail!("the collector never started in the target{said}");
        }
        Ok(log)
    }

    fn add(&mut self, element: &Element) -> Result<()> {
        let text = |key| element.get(key).unwrap_or_default().to_owned();
        match (element.name.as_str(), self.layouts.last_mut()) {
            ("collector", _) => self.collector = element.text.clone(),
            ("system", _) if element.get("hostname").is_some() => {
                let page_size = element.value("pagesz")?;
                self.host = Host {
                    name: text("hostname"),
                    os: text("os"),
                    architecture: text("arch"),
                    cpus: 0,
                    page_size,
                };
            }
            ("cpu", _) => self.host.cpus = self.host.cpus.saturating_add(1),
            ("process", _) if element.get("pid").is_some() => self.pid = element.value("pid")?,
            ("process", _) if element.get("cwd").is_some() => self.directory = text("cwd"),
            ("process", _) if element.get("wsize") == Some("32") => self.word_bytes = 4,
            ("process", _) if !element.text.is_empty() => self.command = element.text.clone(),
            ("profile", _) if element.get("ptimer").is_some() => {
                self.clock_interval_ns = u64::from(element.value::<u32>("ptimer")?) * 1000;
            }
            ("profdata", _) => self.layouts.push(Layout { file: text("fname"), ..Layout::default() }),
            ("profpckt", Some(layout)) => layout.kind = element.value("kind")?,
            ("field", Some(layout)) => {
                layout.fields.push((text("name"), element.value("offset")?, text("type")))
            }
            ("event", _) => self.add_event(element)?,
            _ => {}
        }
        Ok(())
    }

    fn add_event(&mut self, event: &Element) -> Result<()> {
        match (event.get("kind").unwrap_or_default(), event.get("id").unwrap_or_default()) {
            ("run", _) if self.start == 0 => {
                (self.start, self.start_unix_seconds) = (event.time()?, event.value("time")?)
            }
            ("exit" | "exec_start", _) => self.end = Some(event.time()?),
            ("sample", _) => self.sample_labels.push(event.get("label").unwrap_or_default().to_owned()),
            (kind @ ("pause" | "resume"), _) => self.pauses.push((event.time()?, kind == "pause")),
            ("cwarn", TIMER_WARNING) => self.has_lost_its_timer = true,
            ("cerror", TIMER_ERROR) => self.complaints.push("gprofng could not start its clock".into()),
            ("cerror", id) => {
                self.complaints.push(format!("gprofng reported its error {id}: {}", event.text))
            }
            _ => {}
        }
        Ok(())
    }
}
