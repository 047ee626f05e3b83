//! The one place that knows how records become bytes.

use bincode::config::{self, Config};
use serde::Serialize;
use serde::de::DeserializeOwned;

/// Without a limit, a few bad bytes can ask for a terabyte.
pub(crate) const MAX_RECORD_BYTES: usize = 16 << 20;

fn config() -> impl Config {
    config::standard().with_limit::<MAX_RECORD_BYTES>()
}

pub(crate) fn encode(record: &impl Serialize, out: &mut Vec<u8>) {
    bincode::serde::encode_into_std_write(record, out, config()).expect("plain data encodes into memory");
}

/// Takes one record off the front of `bytes`.
pub(crate) fn decode<T: DeserializeOwned>(bytes: &mut &[u8]) -> Option<T> {
    let (record, length) = bincode::serde::decode_from_slice(bytes, config()).ok()?;
    *bytes = &bytes[length..];
    Some(record)
}
