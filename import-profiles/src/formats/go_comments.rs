//! The names that Go's text profiles give after each row: `#  0xADDRESS  function+0xOFFSET  file:line`.

use rustc_hash::FxHashMap;

use super::text::hex;
use crate::{Level, Profile};

/// Go lists no name for its runtime's frames at either end of a stack.
const UNLISTED: &str = "runtime.<unlisted>";

fn entry(line: &str) -> Option<(u64, Level)> {
    let mut fields = line.trim().strip_prefix("#\t")?.split('\t').filter(|field| !field.is_empty());
    let (address, (name, _)) = (hex(fields.next()?)?, fields.next()?.rsplit_once("+0x")?);
    let (file, line) = fields.next()?.rsplit_once(':')?;
    Some((address, Level::new(name, Some(file), line.parse().ok()?)))
}

pub fn name_places(profile: &mut Profile, text: &str) {
    // Where an address has several lines, the first is the innermost function's.
    let levels: FxHashMap<u64, Level> = text.rsplit(['\n', '\r']).filter_map(entry).collect();
    for place in profile.places.iter_mut().filter(|_| !levels.is_empty()) {
        // Early releases list the return address itself.
        let level = levels.get(&place.address).or_else(|| levels.get(&place.address.wrapping_add(1)));
        place.levels = vec![level.cloned().unwrap_or_else(|| Level::new(UNLISTED, None, 0))];
    }
}
