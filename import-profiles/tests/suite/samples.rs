//! The test files of the pprof project, each beside its decoding `NAME.string`. They are not ours to
//! ship, so they are sought in `$ERPROF_SHARED/samples/pprof`, by default in `../shared`.

use std::collections::HashMap;
use std::fs;
use std::io::Write;
use std::path::{Path, PathBuf};

use erprof_format::Unit;
use erprof_import_profiles::{Import, Measure, Options, Place, Profile};

/// As a decoding spells a location, less its number and its columns.
fn spelled(profile: &Profile, place: &Place) -> String {
    let Some(level) = place.levels.first() else {
        return format!(
            "{:#x} {}",
            place.address,
            profile.mapping_of(place).map_or("", |mapping| &mapping.path)
        );
    };
    format!(
        "0x0 {} {}:{}",
        level.function.name,
        level.function.file.as_deref().unwrap_or_default(),
        level.line
    )
}

fn numbered(section: &str) -> HashMap<&str, &str> {
    section.lines().filter_map(|line| line.trim().split_once(": ")).collect()
}

fn check(input: &Path, decoding: &str) {
    let profile = Import::of_file(input, &Options::default()).unwrap().profile;
    let (_, rest) = decoding.split_once("Samples:\n").unwrap();
    let (types, rest) = rest.split_once('\n').unwrap();
    let (rows, rest) = rest.split_once("Locations\n").unwrap();
    let (locations, mappings) = rest.split_once("Mappings\n").unwrap();
    let (locations, mappings) = (numbered(locations), numbered(mappings));
    let location = |number| match locations[number].split_once(" M=") {
        Some((address, mapping)) => {
            format!("{address} {}", mappings[mapping].split(' ').nth(1).unwrap_or_default())
        }
        None => locations[number].trim_end_matches(":0 s=0").to_owned(),
    };
    let column = |kind: &str| {
        let (name, unit) = kind.split_once('/').unwrap();
        let (unit, factor) = match unit {
            "nanoseconds" => (Unit::Nanoseconds, 1.),
            "microseconds" => (Unit::Nanoseconds, 1e3),
            "bytes" => (Unit::Bytes, 1.),
            _ => (Unit::Count, 1.),
        };
        let name = Measure::new(name, unit).name;
        let is_it = |measure: &Measure| measure.name.replace("growth", "leak") == name;
        (profile.measures.iter().position(is_it).unwrap(), factor)
    };
    let columns: Vec<_> = types.split(' ').map(column).collect();
    let rows: Vec<_> = rows.lines().filter(|row| !row.contains('[')).collect();
    assert_eq!(profile.samples.len(), rows.len(), "{input:?}");
    for (sample, row) in profile.samples.iter().zip(rows) {
        let (values, stack) = row.split_once(':').unwrap();
        let values: Vec<f64> = values.split_whitespace().map(|value| value.parse().unwrap()).collect();
        let ours: Vec<_> = columns.iter().map(|&(column, factor)| sample.values[column] / factor).collect();
        assert_eq!(ours, values, "{input:?}: {row}");
        let ours: Vec<_> =
            sample.stack.iter().map(|&place| spelled(&profile, &profile.places[place as usize])).collect();
        assert_eq!(ours, stack.split_whitespace().map(location).collect::<Vec<_>>(), "{input:?}: {row}");
    }
}

#[test]
fn every_sample_decodes_to_its_expected_rows() {
    let beside = || Path::new(env!("CARGO_MANIFEST_DIR")).join("../../shared");
    let folder = std::env::var_os("ERPROF_SHARED").map_or_else(beside, PathBuf::from).join("samples/pprof");
    let Ok(entries) = fs::read_dir(&folder) else {
        // Writes past the harness, which hides `eprintln!`.
        return writeln!(std::io::stderr(), "skipped: pprof's samples: {folder:?} is absent").unwrap();
    };
    let paths = entries.map(|entry| entry.unwrap().path());
    let decodings: Vec<_> =
        paths.filter(|path| path.extension().is_some_and(|end| end == "string")).collect();
    assert!(!decodings.is_empty());
    for decoding in decodings {
        check(&decoding.with_extension(""), &fs::read_to_string(decoding).unwrap());
    }
}
