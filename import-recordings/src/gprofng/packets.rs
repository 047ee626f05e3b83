//! gprofng's binary files: blocks that threads filled with packets.

use anyhow::{Context, Result, bail, ensure};

use crate::bytes::{u16_at, u32_at, u64_at};

pub const BLOCK_BYTES: usize = 64 << 10;
const HEADER_BYTES: usize = 4;

/// Shows `visit` the kind and the bytes of each packet.
pub fn each<'a>(file: &'a [u8], mut visit: impl FnMut(u16, &'a [u8]) -> Option<()>) -> Result<()> {
    ensure!(file.len().is_multiple_of(BLOCK_BYTES), "it is cut short");
    for (start, block) in (0usize..).step_by(BLOCK_BYTES).zip(file.chunks(BLOCK_BYTES)) {
        let mut offset = 0;
        while let Some((size @ 1.., kind)) = u16_at(block, offset).zip(u16_at(block, offset + 2)) {
            let packet =
                block.get(offset..offset + usize::from(size)).filter(|packet| packet.len() >= HEADER_BYTES);
            let visited = packet.and_then(|packet| visit(kind, packet));
            visited.with_context(|| format!("it is damaged at byte {}", start + offset))?;
            offset += usize::from(size);
        }
    }
    Ok(())
}

/// The packets of one file of events.
#[derive(Debug, Default)]
pub struct Layout {
    pub file: String,
    pub kind: u16,
    /// Name, offset and type.
    pub fields: Vec<(String, u16, String)>,
}

#[derive(Clone, Copy)]
pub struct Field {
    offset: usize,
    width: usize,
}

impl Field {
    /// A narrow value is extended with its sign.
    pub fn of(self, packet: &[u8]) -> u64 {
        let narrow =
            || u32_at(packet, self.offset).map(|value| i64::from(value.cast_signed()).cast_unsigned());
        if self.width == 4 { narrow() } else { u64_at(packet, self.offset) }.unwrap_or(0)
    }

    pub fn text(self, packet: &[u8]) -> String {
        crate::bytes::text(packet.get(self.offset..).unwrap_or_default())
    }
}

impl Layout {
    pub fn fields<const N: usize>(&self, names: [&str; N]) -> Result<[Field; N]> {
        let mut fields = [Field { offset: 0, width: 0 }; N];
        for (field, name) in fields.iter_mut().zip(names) {
            let Some((_, offset, kind)) = self.fields.iter().find(|(own, ..)| own == name) else {
                bail!("log.xml does not say where its packets hold {name}");
            };
            *field = Field { offset: (*offset).into(), width: width(kind) };
        }
        Ok(fields)
    }

    /// Its packets, in order of time.
    pub fn sorted<'a>(&self, file: &'a [u8]) -> Result<Vec<(u64, &'a [u8])>> {
        let [time] = self.fields(["TSTAMP"])?;
        let least =
            self.fields.iter().map(|(_, offset, kind)| usize::from(*offset) + width(kind)).max().unwrap_or(0);
        let mut packets = Vec::new();
        each(file, |kind, packet| match kind {
            // These fill the end of a block.
            0 | u16::MAX => Some(()),
            _ => {
                (kind == self.kind && packet.len() >= least).then(|| packets.push((time.of(packet), packet)))
            }
        })?;
        packets.sort_by_key(|&(time, _)| time);
        Ok(packets)
    }
}

fn width(kind: &str) -> usize {
    match kind {
        "INT32" | "UINT32" => 4,
        "INT64" | "UINT64" => 8,
        _ => 0,
    }
}
