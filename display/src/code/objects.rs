//! Finds the very build of each load object that was recorded.

use std::io::ErrorKind;
use std::path::Path;

use erprof_format::{Experiment, Identity};
use erprof_symbols::{Binary, Error};

use crate::load::Object;

/// Opens the archived copy of an object, or else the first of `elsewhere` that is the same build.
/// Failing that, says why not.
pub fn open(
    object: &Object,
    runs: &[Experiment],
    elsewhere: impl IntoIterator<Item = impl AsRef<Path>>,
) -> Result<Binary, String> {
    let record = &object.record;
    if record.identity == Identity::Unreadable {
        return Err("it could not be read during the recording".into());
    }
    let original = Path::new(&record.path);
    let is_recorded_build =
        |binary: &Binary| Identity::of(binary.build_id(), binary.metadata()) == record.identity;
    // A copy has a time stamp of its own, so only a build id can vouch for it.
    let is_true_copy =
        |copy: &Binary| !matches!(record.identity, Identity::BuildId(_)) || is_recorded_build(copy);
    let mut copies = object.runs.iter().map(|&run| runs[run as usize].archived_object(record));
    if let Some(copy) = copies.find_map(|copy| Binary::open(&copy, original).ok().filter(is_true_copy)) {
        return Ok(copy);
    }
    let mut reason = "no longer exists".to_owned();
    for path in elsewhere {
        match Binary::open(path.as_ref(), original) {
            Ok(binary) if is_recorded_build(&binary) => return Ok(binary),
            Ok(_) => reason = "has changed since the recording".into(),
            Err(Error::Io(cause)) if cause.kind() == ErrorKind::NotFound => {}
            Err(cause) => reason = format!("cannot be read ({cause})"),
        }
    }
    Err(format!("it is not in the archive, and {reason}"))
}
