//! Whatever is done to a file, it is refused or makes an experiment that can be read.

use std::io::Write;

use erprof_import_profiles::{Import, Options};
use proptest::prelude::*;
use proptest::sample::{Index, select};
use proptest::test_runner::RngSeed;

use crate::formats::examples;

const ODD_BYTES: &[&[u8]] = &[
    b"",
    b"\0",
    b"\xff\xff\xff\xff\xff\xff\xff\xff",
    b"\n",
    b"-",
    b"0",
    b"9223372036854775807",
    b"@",
    b"\x7f",
    b"\xc3",
];

proptest! {
    #![proptest_config(ProptestConfig { cases: 3000, rng_seed: RngSeed::Fixed(1), failure_persistence: None, ..ProptestConfig::default() })]

    #[test]
    fn a_cut_or_altered_file_never_panics(
        mut bytes in select(examples()),
        edits in prop::collection::vec((any::<Index>(), 0..9usize, select(ODD_BYTES)), 0..4),
        cut in prop::option::weighted(0.2, any::<Index>()),
    ) {
        for (place, length, replacement) in edits {
            let start = place.index(bytes.len() + 1);
            bytes.splice(start..bytes.len().min(start + length), replacement.iter().copied());
        }
        bytes.truncate(cut.map_or(usize::MAX, |cut| cut.index(bytes.len() + 1)));
        let mut file = tempfile::NamedTempFile::new().unwrap();
        file.write_all(&bytes).unwrap();
        // Numbers that were blown up make a million events, which only takes time.
        let is_modest = |import: &Import| import.profile.samples.iter().flat_map(|sample| &sample.values).all(|&value| value < 1e10);
        if let Ok(import) = Import::of_file(file.path(), &Options::default()) {
            let experiment = if is_modest(&import) { import.experiment().unwrap() } else { import.catalog().unwrap().0 };
            let recording = experiment.recordings().unwrap().remove(0);
            prop_assert!(matches!(recording.state, erprof_format::State::Finished(_)));
        }
    }
}
