//! The two lists of functions that perf's recordings rely on: the kernel's, and a JIT compiler's.

use rangemap::RangeMap;

fn hexadecimal(word: &str) -> Option<u64> {
    u64::from_str_radix(word.trim_start_matches("0x"), 16).ok()
}

/// From `perf-PID.map`, whose lines give a start, a size and a name. A later line overrides an earlier.
pub fn jit_functions(map: &str) -> RangeMap<u64, String> {
    let function = |line: &str| {
        let (start, rest) = line.split_once(' ')?;
        let ((size, name), start) = (rest.split_once(' ')?, hexadecimal(start)?);
        let end = start.checked_add(hexadecimal(size)?).filter(|&end| end > start)?;
        Some((start..end, name.to_owned()))
    };
    map.lines().filter_map(function).collect()
}

/// Where a symbol of the kernel lay during the recording. The kernel moves at each boot.
#[derive(Clone)]
pub struct Landmark {
    pub name: String,
    pub address: u64,
}

#[derive(Default)]
pub struct Kernel {
    listing: String,
    /// The recorded address of each symbol, and where its line begins, in order.
    symbols: Vec<(u64, usize)>,
}

/// The address, type and name on a line of `kallsyms`.
fn fields(line: &str) -> Option<(u64, char, &str)> {
    let (address, rest) = line.split_once(' ')?;
    let name = rest.get(2..)?.split(['\t', '\n']).next()?;
    Some((hexadecimal(address)?, rest.chars().next()?, name))
}

impl Kernel {
    /// `None` if the addresses are hidden, as they are from ordinary users.
    pub fn parse(listing: String, landmark: &Landmark) -> Option<Self> {
        let (now, ..) = listing.lines().filter_map(fields).find(|&(.., name)| name == landmark.name)?;
        let shift =
            landmark.address.wrapping_sub(Some(now).filter(|&now| now != 0 && landmark.address != 0)?);
        let (mut symbols, mut start) = (Vec::new(), 0);
        for line in listing.split_inclusive('\n') {
            // After another boot, modules lie elsewhere, each by its own amount.
            let address = fields(line).filter(|_| shift == 0 || !line.contains('\t'));
            symbols.extend(address.map(|(address, ..)| (address.wrapping_add(shift), start)));
            start += line.len();
        }
        symbols.sort_unstable();
        Some(Self { listing, symbols })
    }

    /// Of several names for one function, the last that is listed, as in perf.
    pub fn function_at(&self, address: u64) -> Option<&str> {
        let (below, above) =
            self.symbols.split_at(self.symbols.partition_point(|&(start, _)| start <= address));
        let &(start, _) = below.last().filter(|_| !above.is_empty())?;
        let aliases = below.iter().rev().take_while(|symbol| symbol.0 == start);
        let mut aliases = aliases.filter_map(|&(_, line)| fields(&self.listing[line..]));
        aliases.find(|(_, kind, _)| matches!(kind, 't' | 'T' | 'w' | 'W')).map(|(.., name)| name)
    }
}
