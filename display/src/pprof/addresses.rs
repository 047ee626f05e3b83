//! The modes that need no profile: `--symbols` and `--test`.

use std::io::{Read, Write, stdin};

use anyhow::{Context, Result, ensure};
use erprof_import_profiles::{self as profiles, Import, MAX_BYTES, dump};

use super::model::{Decoded, Model};
use super::options::Options;
use crate::load::Input;
use crate::messages::printable;

/// The real function at each address of a process that had the memory `map`.
fn names(
    map: &str,
    addresses: &[u64],
    options: &Options,
    reading: &profiles::Options,
) -> Result<Vec<Option<String>>> {
    let (decoded, experiment) = Decoded::new(Import::of_addresses(map, addresses, reading)?)?;
    let input = Input { path: experiment.path().to_owned(), experiments: vec![experiment] };
    let model = Model::new(vec![(input, vec![Some(decoded)])], options, reading, false)?;
    let name = |&site: &usize| {
        let body = &model.analysis.code().functions[model.sites.all()[site].levels.first()?.function].body;
        Some(if options.no_strip_temp { &body.name } else { &body.short_name }.clone())
    };
    Ok(model.decoded.iter().flatten().flat_map(|decoded| &decoded.sites).map(name).collect())
}

/// A line of the standard input that holds a `0x` number is an address; the others are the map.
pub fn symbols(options: &Options, reading: &profiles::Options, out: &mut impl Write) -> Result<()> {
    let mut bytes = Vec::new();
    stdin().take(MAX_BYTES + 1).read_to_end(&mut bytes)?;
    ensure!(bytes.len() as u64 <= MAX_BYTES, "the input is larger than the limit of {} MiB", MAX_BYTES >> 20);
    let (mut map, mut addresses) = (String::new(), Vec::new());
    for line in encoding_rs::UTF_8.decode(&bytes).0.lines() {
        let mut words = line.split(|c: char| c.is_whitespace() || ",:[]()".contains(c));
        match words.find_map(|word| u64::from_str_radix(word.to_lowercase().strip_prefix("0x")?, 16).ok()) {
            Some(address) => addresses.push(address),
            None => map.extend([line, "\n"]),
        }
    }
    for name in names(&map, &addresses, options, reading)? {
        writeln!(out, "{}", printable(name.as_deref().unwrap_or("??")))?;
    }
    Ok(())
}

/// Takes a stack through a profile and back, and finds a function of the C library by its address here.
pub fn self_test(options: &Options, out: &mut impl Write) -> Result<()> {
    let stack = vec![0xffff_ffff, 0xffff_ffff, 0x7fff_ffff_ffff];
    let profile = profiles::decode(&dump::encode_stacks(1000, [(3, stack.clone())].into_iter()))?;
    let addresses = profile
        .samples
        .iter()
        .flat_map(|sample| &sample.stack)
        .map(|&place| profile.places[place as usize].address);
    ensure!(addresses.eq(stack), "FAIL: a stack did not survive encoding");
    writeln!(out, "Address arithmetic: ok")?;
    let map = std::fs::read_to_string("/proc/self/maps").context("cannot read this process's memory map")?;
    let address = libc::getppid as *const () as u64;
    let found =
        names(&map, &[address], options, &profiles::Options::default())?.pop().flatten().unwrap_or_default();
    ensure!(found.contains("getppid"), "FAIL: the address of getppid was named `{found}`");
    Ok(writeln!(out, "Symbols through a memory map: ok\nPASS")?)
}
