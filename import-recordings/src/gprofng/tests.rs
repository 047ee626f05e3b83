//! A small experiment written by hand, whole and damaged.

use std::collections::{BTreeMap, HashMap};

use erprof_format::{Blocks, EventKind, Frame, Recording};
use proptest::prelude::*;

use super::packets::BLOCK_BYTES;
use super::stacks::CUT;
use super::*;
use crate::damage::{damaged, seeded, words};

const FILES: [&str; 7] =
    ["log.xml", "map.xml", "data.frameinfo", "profile", "heaptrace", "iotrace", "overview"];
const START: u64 = 5_000_000_000;

fn layout(file: &str, kind: u16, own: &[&str]) -> String {
    let names = ["LWPID", "CPUID", "TSTAMP", "FRINFO"].iter().chain(own);
    let field = |(index, name)| format!("<field name=\"{name}\" offset=\"{}\" type=\"INT64\"/>\n", 8 * index);
    format!(
        "<profdata fname=\"{file}\"/>\n<profpckt kind=\"{kind}\">\n{}",
        (1..).zip(names).map(field).collect::<String>()
    )
}

fn packet(kind: u64, more: u64, body: &[u64]) -> Vec<u8> {
    words(&[&[more << 32 | kind << 16 | (8 + 8 * body.len() as u64)], body].concat())
}

fn event(kind: u64, time: u64, stack: u64, own: &[u64]) -> Vec<u8> {
    packet(kind, 0, &[&[7, 0, START + time, stack], own].concat())
}

/// Stack `id`, whose last word is a link if it `is_linked`.
fn stack(id: u64, is_linked: bool, addresses: &[u64]) -> Vec<u8> {
    let record = (1 | u64::from(is_linked) << 31) << 32 | (16 + 8 * addresses.len() as u64);
    packet(11, 16, &[&[id, record, 100 + id], addresses].concat())
}

/// A file without its padding.
fn contents(file: &str) -> Vec<u8> {
    let segment = |time, address, name| {
        format!(
            r#"<event kind="map" object="segment" tstamp="0.{time:09}" vaddr="{address:#x}" size="4096" foffset="+0x0" modes="0x005" name="/{name}"/>"#
        )
    };
    let heap = |time, kind, bytes, address| event(5, time, 1, &[kind, bytes, address, 0]);
    match file {
        "log.xml" => [
            "<experiment version=\"12.4\">\n<process pid=\"7\"></process>\n<process>a &lt;b</process>\n",
            "<event kind=\"run\" tstamp=\"5.000000000\" time=\"9\"/>\n<event kind=\"exit\" tstamp=\"1.000000000\"/>\n",
            "<profile name=\"profile\" ptimer=\"10000\">\n",
            &layout("profile", 8, &["NTICK"]),
            &layout("heaptrace", 5, &["HTYPE", "HSIZE", "HVADDR", "HOVADDR"]),
            &layout("iotrace", 19, &["IOTYPE", "IOFD", "IONBYTE", "IORQST", "IOOFD", "IOFNAME"]),
        ]
        .concat()
        .into(),
        "map.xml" => {
            let unmap = r#"<event kind="unmap" tstamp="0.000000020" vaddr="0x2000"/>"#.into();
            [segment(0, 0x1000, "main"), segment(5, 0x2000, "first"), unmap, segment(90, 0x2000, "second")].join("\n").into()
        }
        "data.frameinfo" => {
            [stack(1, false, &[0x1010]), stack(2, true, &[0x2010, 101]), stack(3, false, &[0x1010, CUT]), stack(4, true, &[0x9000, 999])].concat()
        }
        "profile" => [(10, 2, 1), (30, 2, 2), (40, 3, 4), (50, 4, 8)].map(|(time, stack, ticks)| event(8, time, stack, &[ticks])).concat(),
        // Out of order: a block that is freed at once, one that stays, and a mapping that loses its middle.
        "heaptrace" => [heap(2, 1, 0, 16), heap(1, 0, 5, 16), heap(3, 0, 7, 16), heap(4, 3, 300, 1000), heap(5, 4, 100, 1100)].concat(),
        "iotrace" => [event(19, 9, 1, &[2, 3, 0, START, 0, b'f'.into()]), event(19, 19, 1, &[0, 3, 50, START, 0, 0])].concat(),
        _ => [0, 1].map(|seconds| words(&std::array::from_fn::<_, 63, _>(|index| if index == 9 { seconds } else { 0 }))).concat(),
    }
}

fn padded(file: &str) -> Vec<u8> {
    let mut bytes = contents(file);
    bytes.resize(if file == "overview" { bytes.len() } else { BLOCK_BYTES }, 0);
    bytes
}

fn load(changed: Option<(&str, Vec<u8>)>) -> Result<Recording> {
    let files: HashMap<_, _> = FILES.map(|file| (file, padded(file))).into_iter().chain(changed).collect();
    let read = |path: &Path| files.get(&*path.to_string_lossy()).map(Vec::as_slice).context("it is missing");
    Ok(convert("x.er".as_ref(), &[], &read, &|_| Err(anyhow!("it is gone")))?.recordings()?.remove(0))
}

/// The first amount of a stream by stack, innermost frame first.
fn totals(recording: &Recording, kind: EventKind) -> BTreeMap<String, u64> {
    let stream = recording.streams.iter().position(|own| *own == kind).unwrap();
    let name = |frame| match frame {
        Frame::Named { symbol, .. } => &*recording.symbols[symbol.index()].name,
        Frame::Marker(marker) => marker.name(),
        _ => panic!("no file can be read"),
    };
    let totals = recording.totals().unwrap();
    totals[stream]
        .iter()
        .map(|total| (recording.frames_of(total.stack).map(name).collect(), total.sums[0]))
        .collect()
}

#[test]
fn stacks_follow_their_links_and_the_mappings_of_their_time() {
    let recording = load(None).unwrap();
    let expected = [
        ("<first><main>", 1),
        ("<second><main>", 2),
        ("<main><Truncated-stack>", 4),
        ("<Unknown><Truncated-stack>", 8),
    ];
    assert_eq!(
        totals(&recording, EventKind::Cpu),
        expected.map(|(stack, ticks)| (stack.into(), ticks * 10_000_000)).into()
    );
    assert_eq!(recording.header.command.join(" "), "a <b");
    assert!(
        recording
            .notices
            .iter()
            .any(|notice| notice.contains("add up to 0.150 s") && notice.contains("show 1.000 s"))
    );
}

#[test]
fn the_heap_is_replayed_in_order_of_time() {
    let recording = load(None).unwrap();
    let bytes = |blocks| totals(&recording, EventKind::Heap { blocks, sampled: false })["<main>"];
    assert_eq!(
        [Blocks::Allocated, Blocks::Temporary, Blocks::Leaked, Blocks::AtPeak].map(bytes),
        [312, 5, 207, 307]
    );
}

#[test]
fn links_that_form_a_cycle_end_the_stack() {
    let mut frames = stack(2, true, &[0x1010, 102]);
    frames.resize(BLOCK_BYTES, 0);
    let stacks = totals(&load(Some(("data.frameinfo", frames))).unwrap(), EventKind::Cpu);
    assert!(stacks.keys().any(|stack| stack.ends_with("<main><main><Truncated-stack>")));
}

proptest! {
    #![proptest_config(seeded())]

    #[test]
    fn damage_is_survived_or_blamed_on_a_file(
        (file, bytes) in proptest::sample::select(&FILES).prop_flat_map(|file| (Just(file), damaged(padded(file), contents(file).len())))
    ) {
        match load(Some((file, bytes))) {
            Ok(recording) => prop_assert!(matches!(recording.state, erprof_format::State::Finished(_))),
            Err(error) => prop_assert!(file == "log.xml" || error.to_string() == file, "{error:#}"),
        }
    }
}
