//! gprofng's XML files, which are lines of elements padded with NULs, and not documents.

use std::str::FromStr;

use anyhow::{Context, Result, ensure};
use quick_xml::Reader;
use quick_xml::escape::unescape;
use quick_xml::events::Event;

use super::packets::BLOCK_BYTES;

/// The element that a line begins with.
pub struct Element {
    pub name: String,
    attributes: Vec<(String, String)>,
    pub text: String,
}

/// gprofng escapes only some of its text.
fn decoded(text: &str) -> String {
    unescape(text).map_or_else(|_| text.to_owned(), Into::into)
}

impl Element {
    fn parse(line: &str) -> Option<Self> {
        let mut reader = Reader::from_str(line.trim_start());
        let (Event::Start(tag) | Event::Empty(tag)) = reader.read_event().ok()? else { return None };
        let attributes = tag.attributes().map_while(Result::ok);
        let rest = line.trim_start().get(reader.buffer_position() as usize..)?;
        Some(Self {
            name: tag.name().0.to_owned(),
            attributes: attributes
                .map(|attribute| (attribute.key.0.to_owned(), decoded(&attribute.value)))
                .collect(),
            text: decoded(rest.rsplit_once("</").map_or(rest, |(text, _)| text)),
        })
    }

    pub fn get(&self, key: &str) -> Option<&str> {
        self.attributes.iter().find(|(own, _)| own == key).map(|(_, value)| value.as_str())
    }

    fn read<T>(&self, key: &str, parse: impl Fn(&str) -> Option<T>) -> Result<T> {
        self.get(key)
            .and_then(parse)
            .with_context(|| format!("it is damaged: a <{}> has no valid `{key}`", self.name))
    }

    pub fn value<T: FromStr>(&self, key: &str) -> Result<T> {
        self.read(key, |value| value.parse().ok())
    }

    pub fn hexadecimal(&self, key: &str) -> Result<u64> {
        self.read(key, |value| u64::from_str_radix(value.split_once("0x")?.1, 16).ok())
    }

    /// Its time stamp, in nanoseconds.
    pub fn time(&self) -> Result<u64> {
        self.read("tstamp", |value| {
            let (seconds, nanoseconds) = value.split_once('.')?;
            seconds.parse::<u64>().ok()?.checked_mul(1_000_000_000)?.checked_add(nanoseconds.parse().ok()?)
        })
    }
}

/// A command line may run over several lines, so those that begin with no element are passed over.
pub fn elements(bytes: &[u8]) -> Result<Vec<Element>> {
    ensure!(!bytes.is_empty(), "it is empty");
    ensure!(bytes.len().is_multiple_of(BLOCK_BYTES) || bytes.contains(&0), "it is cut short");
    let lines = bytes.split(|&byte| matches!(byte, 0 | b'\n')).filter(|line| !line.is_empty());
    Ok(lines.filter_map(|line| Element::parse(&String::from_utf8_lossy(line))).collect())
}
