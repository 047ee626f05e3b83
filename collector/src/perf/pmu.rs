//! The events that the processor's own PMU publishes in sysfs.

use std::fs;
use std::path::Path;

use super::event::Code;

pub const DEVICES: &str = "/sys/bus/event_source/devices";

fn names_in(folder: &Path) -> Vec<String> {
    let entries = fs::read_dir(folder).into_iter().flatten().flatten();
    let mut names: Vec<String> = entries.filter_map(|entry| entry.file_name().into_string().ok()).collect();
    names.sort();
    names
}

/// Each event by name. On a processor with two kinds of core, names are `PMU/EVENT`.
pub fn events(devices: &Path) -> Vec<(String, Code)> {
    let mut events = Vec::new();
    for pmu in names_in(devices).iter().filter(|pmu| pmu.starts_with("cpu")) {
        let folder = devices.join(pmu);
        // Files with a dot in their name only give another's unit or scale.
        for event in names_in(&folder.join("events")).into_iter().filter(|name| !name.contains('.')) {
            if let Some(code) = encode(&folder, &event) {
                events.push((if pmu == "cpu" { event } else { format!("{pmu}/{event}") }, code));
            }
        }
    }
    events
}

/// An event is terms such as `event=0x3c,umask=0x1,any`; each term's format, such as
/// `config:0-7,32-35`, says which bits take its value.
fn encode(pmu: &Path, event: &str) -> Option<Code> {
    let read = |name: &str| fs::read_to_string(pmu.join(name)).ok();
    let mut code = Code::new(read("type")?.trim().parse().ok()?, 0);
    for term in read(&format!("events/{event}"))?.trim().split(',') {
        let (name, value) = term.split_once('=').unwrap_or((term, "1"));
        let value =
            value.strip_prefix("0x").map_or(value.parse(), |hex| u64::from_str_radix(hex, 16)).ok()?;
        let format = read(&format!("format/{name}"))?;
        let (word, bits) = format.split_once(':')?;
        let word = ["config", "config1", "config2"].iter().position(|&known| known == word)?;
        for (from, to) in (0..u64::BITS).zip(crate::procfs::number_list(bits)?) {
            code.config[word] |= (value >> from & 1).checked_shl(to)?;
        }
    }
    Some(code)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn terms_are_spread_over_the_bits_that_their_formats_name() {
        let devices = tempfile::tempdir().unwrap();
        for (name, text) in [
            ("type", "4\n"),
            ("format/event", "config:0-7,32-35\n"),
            ("format/edge", "config:18\n"),
            ("format/ldlat", "config1:0-15\n"),
            ("events/loads", "event=0x1c2,edge,ldlat=3\n"),
            ("events/loads.unit", "Joules\n"),
        ] {
            let path = devices.path().join("cpu").join(name);
            fs::create_dir_all(path.parent().unwrap()).unwrap();
            fs::write(path, text).unwrap();
        }
        assert_eq!(
            events(devices.path()),
            [("loads".to_owned(), Code { kind: 4, config: [0x1_0004_00c2, 3, 0] })]
        );
    }
}
