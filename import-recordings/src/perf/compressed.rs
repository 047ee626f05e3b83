//! The limit on what `perf record -z` may have packed into a file.
//!
//! perf empties its buffers in rounds, and the reader holds a whole round in memory to sort it.

use anyhow::{Result, anyhow, ensure};
use zstd_safe::{DCtx, InBuffer, OutBuffer};

/// A round is at most what the buffers of all processors hold: by default, 512 KB for each.
const MAX_ROUND_BYTES: usize = 256 << 20;

/// Counts the bytes of one round. All compressed records of a file are a single stream.
pub struct Round {
    stream: DCtx<'static>,
    discarded: Vec<u8>,
    bytes: usize,
}

impl Round {
    pub fn new() -> Self {
        Self { stream: DCtx::create(), discarded: Vec::with_capacity(DCtx::out_size()), bytes: 0 }
    }

    pub fn add(&mut self, compressed: &[u8]) -> Result<()> {
        let mut input = InBuffer::around(compressed);
        loop {
            let mut output = OutBuffer::around(&mut self.discarded);
            let outcome = self.stream.decompress_stream(&mut output, &mut input);
            outcome.map_err(|_| anyhow!("its compressed records are damaged"))?;
            self.bytes += output.pos();
            ensure!(
                self.bytes <= MAX_ROUND_BYTES,
                "one round of its records decompresses to more than the limit of {} MiB",
                MAX_ROUND_BYTES >> 20
            );
            if output.pos() < output.capacity() && input.pos() == compressed.len() {
                return Ok(());
            }
        }
    }

    pub fn finish(&mut self) {
        self.bytes = 0;
    }
}
