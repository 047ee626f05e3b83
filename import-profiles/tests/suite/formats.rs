//! One small file of each format, with values worked out from the format's definition.

use erprof_import_profiles::{Profile, decode, dump, proto};
use prost::Message;

const MAP: &str = "00400000-00500000 r-xp 00001000 08:01 77    /opt/my app/server\n\
    00500000-00600000 rw-p 00000000 00:00 0\n";

const JEMALLOC: &str = "heap_v2/524288\n  t*: 29: 3248 [0: 0]\n  t3: 29: 3248 [0: 0] my worker\n\
    @ 0x400011 0x400021\n  t*: 29: 3248 [0: 0]\n  t3: 29: 3248 [0: 0]\n\nMAPPED_LIBRARIES:\n\
    build=/b\n00400000-00500000: $build/server (@1000) abcd\n";
const CONTENTION: &str = "--- contention:\ncycles/second=2000000000\nsampling period = 10\n\
    4000 2 @ 0x11 0x21\n#\t0x10\tmain.lock+0x10\t/m.go:3\n";
const JAVA_CONTENTION: &str = "--- contentionz 1 ---\nformat = java\nresolution = microseconds\n\
    sampling period = 100\n  7 2 @ 0x1 0x2 0x3\n\n 0x1 a.B.run (B.java:12)\n 0x2 poll (/usr/lib/libc.so)\n 0x3 GC\n";
const GOROUTINES: &str = "goroutine profile: total 3\n2 @ 0x11 0x21\n# labels: {}\n\n1 @ 0x31\n";
const THREADS: &str = "--- threadz 1 ---\n\n--- Thread 7f (name: a/b/12) stack: ---\n  PC: 0x10 0x10 0x21\n\
    --- Thread 8f (name: c/13) stack: ---\n  [same as previous thread]\n--- Memory map: ---\n";
const FOLDED: &str = "main;say hello;a::b<int> 3\nmain 1\n";

fn cpu(width: usize, is_big_endian: bool) -> Vec<u8> {
    let words: [u64; 15] = [0, 3, 0, 10_000, 0, 5, 2, 0x400010, 0x400021, 1, 1, 0x700000, 0, 1, 0];
    let bytes = |word: u64| match is_big_endian {
        true => word.to_be_bytes()[8 - width..].to_vec(),
        false => word.to_le_bytes()[..width].to_vec(),
    };
    words.into_iter().flat_map(bytes).chain(MAP.bytes()).collect()
}

fn heap(tag: &str, allocated: &str) -> String {
    format!(
        "heap profile: 29: 3248 [{allocated}]{tag}\n 29: 3248 [{allocated}] @ 0x400011\n\nMAPPED_LIBRARIES:\n{MAP}"
    )
}

fn message() -> proto::Profile {
    let strings = [
        "",
        "cpu",
        "milliseconds",
        "my/metric",
        "main",
        "inner",
        "alloc",
        "m.go",
        "thread",
        "worker",
        "all.*",
    ];
    let function = |id, name| proto::Function { id, name, filename: 7, ..Default::default() };
    let location = |id, functions: &[u64]| proto::Location {
        id,
        line: functions.iter().map(|&function_id| proto::Line { function_id, line: 4 }).collect(),
        ..Default::default()
    };
    let label = vec![proto::Label { key: 8, str: 9, ..Default::default() }];
    proto::Profile {
        sample_type: vec![proto::ValueType { r#type: 1, unit: 2 }, proto::ValueType { r#type: 3, unit: 0 }],
        sample: vec![proto::Sample { location_id: vec![900, 70, 900], value: vec![3, -4], label }],
        location: vec![location(900, &[20, 10]), location(70, &[30])],
        function: vec![function(10, 4), function(20, 5), function(30, 6)],
        string_table: strings.map(Vec::from).into(),
        drop_frames: 10,
        default_sample_type: 1,
        ..Default::default()
    }
}

fn symbolized(table: &str, addresses: [u64; 2]) -> Vec<u8> {
    let words = [0, 3, 0, 1, 0, 2, 2, addresses[0], addresses[1]];
    let start = format!("--- symbol\nbinary=server\n{table}---\n--- profile\n");
    start.bytes().chain(words.into_iter().flat_map(u64::to_le_bytes)).collect()
}

/// One of each.
pub fn examples() -> Vec<Vec<u8>> {
    let texts = [
        JEMALLOC,
        CONTENTION,
        JAVA_CONTENTION,
        GOROUTINES,
        THREADS,
        FOLDED,
        &heap(" @ heap_v2/9", "30: 4000"),
    ];
    let binaries =
        [cpu(8, false), cpu(4, true), message().encode_to_vec(), symbolized("0x10 a--b\n", [0x10, 0x21])];
    texts.map(Vec::from).into_iter().chain(binaries).collect()
}

/// Each sample as `root;...;leaf measure=value...`, in whole numbers.
fn rows(bytes: impl AsRef<[u8]>) -> Vec<String> {
    let profile = decode(bytes.as_ref()).unwrap();
    let place = |&place: &u32| {
        let place = &profile.places[place as usize];
        let names: Vec<_> = place.levels.iter().map(|level| &*level.function.name).collect();
        if names.is_empty() { format!("{:x}", place.address) } else { names.join(">") }
    };
    let row = |sample: &erprof_import_profiles::Sample| {
        let stack: Vec<_> = sample.stack.iter().rev().map(place).collect();
        let values = profile.measures.iter().zip(&sample.values);
        values.fold(stack.join(";"), |row, (measure, &value)| {
            format!("{row} {}={}", measure.name, value as i64)
        })
    };
    profile.samples.iter().map(row).collect()
}

fn failure(bytes: impl AsRef<[u8]>) -> String {
    format!("{:#}", decode(bytes.as_ref()).unwrap_err())
}

#[test]
fn a_cpu_profile_reads_the_same_in_every_word_size_and_byte_order() {
    for (width, is_big_endian) in [(8, false), (8, true), (4, false), (4, true)] {
        let bytes = cpu(width, is_big_endian);
        assert_eq!(
            rows(&bytes),
            ["400020;400010 samples=5 totalcpu=50000000", "700000 samples=1 totalcpu=10000000"]
        );
        let profile = decode(&bytes).unwrap();
        let [mapping] = &profile.mappings[..] else { panic!("{:?}", profile.mappings) };
        assert_eq!(
            (&*mapping.path, mapping.file_offset(0x400010), mapping.inode),
            ("/opt/my app/server", 0x1010, 77)
        );
        assert_eq!(
            profile.places.iter().map(|place| place.mapping).collect::<Vec<_>>(),
            [Some(0), Some(0), None]
        );
    }
}

#[test]
fn a_heap_is_unsampled_as_its_tag_says() {
    let in_use = |tag| rows(heap(tag, "0: 0")).remove(0);
    assert_eq!(in_use(" @ heapprofile"), "400010 heapleakcnt=29 heapleakbytes=3248");
    assert_eq!(in_use(" @ heap_v2/524288"), "400010 heapleakcnt=135767 heapleakbytes=15205976");
    assert_eq!(in_use(" @ heap/448"), "400010 heapleakcnt=58 heapleakbytes=6496");
    assert_eq!(in_use(" @ growthz"), "400010 heapgrowthcnt=29 heapgrowthbytes=3248");
    assert_eq!(in_use(""), in_use(" @ heapprofile"));
    assert!(rows(heap("", "29: 3248"))[0].contains("heapleakbytes=3801088 "));
    let go = "heap profile: 0: 0 [29: 3248] @ heap/1048576\n0: 0 [29: 3248] @ 0x11\n\n# runtime.MemStats\n";
    assert_eq!(rows(go), ["10 heapleakcnt=0 heapleakbytes=0 heapalloccnt=135767 heapallocbytes=15205976"]);
}

#[test]
fn jemalloc_names_its_threads() {
    assert_eq!(rows(JEMALLOC), ["400020;400010 heapleakcnt=135767 heapleakbytes=15205976"]);
    let Profile { threads, samples, mappings, .. } = decode(JEMALLOC.as_bytes()).unwrap();
    assert_eq!((threads[0].number, &*threads[0].name), (3, "my worker"));
    assert_eq!(samples[0].shares, [(0, samples[0].values.clone())]);
    assert_eq!(
        (&*mappings[0].path, mappings[0].offset, &mappings[0].build_id[..]),
        ("/b/server", 0x1000, &[0xab, 0xcd][..])
    );
}

#[test]
fn waits_are_in_nanoseconds() {
    assert_eq!(rows(CONTENTION), ["runtime.<unlisted>;main.lock syncn=20 sync=20000"]);
    assert_eq!(rows("--- contention\n2800 @ 0x11\n"), ["10 sync=1000"]);
    assert_eq!(rows(JAVA_CONTENTION), ["GC;poll;a.B.run syncn=200 sync=700000"]);
}

#[test]
fn threads_and_folded_stacks_are_counted() {
    assert_eq!(rows(GOROUTINES), ["20;10 goroutine=2", "30 goroutine=1"]);
    assert_eq!(rows(THREADS), ["20;10 thread=2"]);
    assert_eq!(rows(FOLDED), ["main;say hello;a::b<int> samples=3", "main samples=1"]);
}

#[test]
fn folded_stacks_lose_no_value() {
    assert_eq!(rows("%a;b 10\n# taken at 12\n#c;d 3\n"), ["%a;b samples=10", "#c;d samples=3"]);
    assert_eq!(rows("a;b 0.4\na 2\n"), ["a;b millisamples=400", "a millisamples=2000"]);
    assert!(failure("a;b 1 2\na 3 4\n").contains("two values each"));
}

#[test]
fn a_small_proto_cannot_ask_for_much_memory() {
    assert!(failure([0x12, 0].repeat(10_000_001)).contains("limit of 10000000 records"));
    let mut nested = message();
    nested.location[0].line = vec![nested.location[0].line[0]; 10_000];
    nested.sample[0].location_id = vec![900; 9_000];
    assert!(failure(nested.encode_to_vec()).contains("limit of 32 inlined functions"));
}

#[test]
fn a_proto_keeps_its_inlines_units_signs_and_threads_and_drops_what_it_says() {
    assert_eq!(rows(message().encode_to_vec()), ["main>inner totalcpu=3000000 my_metric=-4"]);
    let profile = decode(&message().encode_to_vec()).unwrap();
    assert_eq!((profile.preferred, &*profile.threads[0].name), (0, "worker"));
}

#[test]
fn a_dump_is_named_whichever_addresses_its_writer_moved() {
    let named = ["main;leaf>operator--(int) samples=2"];
    let table = |leaf: u64| format!("0x{leaf:x} leaf--operator--(int)\n0x20 main\n");
    assert_eq!(rows(symbolized(&table(0x10), [0x10, 0x21])), named, "pprof, from a server");
    assert_eq!(rows(symbolized(&table(0x10), [0x10, 0x20])), named, "pprof, from a file");
    assert_eq!(rows(symbolized(&table(0x0f), [0x10, 0x21])), named, "jeprof");
    let Profile { places, .. } = decode(&symbolized(&table(0x10), [0x10, 0x21])).unwrap();
    let table = places.into_iter().map(|place| (place.address, place.levels)).collect();
    let body = dump::encode_stacks(1, [(2, vec![0x10, 0x20])].into_iter());
    assert_eq!(rows(dump::encode("server", &table, None, &body)), named, "erprof");
}

#[test]
fn text_reads_the_same_however_it_was_saved() {
    let dump = format!("--- symbol\n0x400010 a\n---\n--- heap\n{JEMALLOC}");
    for clean in [
        JEMALLOC,
        CONTENTION,
        JAVA_CONTENTION,
        GOROUTINES,
        THREADS,
        FOLDED,
        &heap(" @ heapprofile", "0: 0"),
        &dump,
    ] {
        let variants = [
            clean.replace('\n', "\r\n"),
            clean.replace('\n', "\r"),
            format!("\n{}", clean.replace('\n', " \n\n")),
            format!("\u{feff}{clean}"),
            clean.trim_end().to_owned(),
        ];
        for variant in variants {
            assert_eq!(decode(variant.as_bytes()).unwrap(), decode(clean.as_bytes()).unwrap(), "{variant:?}");
        }
    }
    assert_eq!(
        decode(format!("\u{feff}\n%warn slow\n\n%note\n{FOLDED}").as_bytes()).unwrap().notices,
        ["slow"]
    );
}

#[test]
fn a_file_that_is_cut_says_so() {
    let heap = heap(" @ heapprofile", "0: 0");
    let stacks = [
        (cpu(8, false), 16..15 * 8),
        // Without its last string and the two fields after it, this is still a whole message.
        (message().encode_to_vec(), 3..message().encoded_len() - 11),
        (heap.clone().into(), 14..heap.find(" @ 0x").unwrap() + 2),
        (JEMALLOC.into(), JEMALLOC.find('@').unwrap()..JEMALLOC.rfind("t*").unwrap() + 17),
    ];
    let dump = dump::encode("server", &Default::default(), None, &cpu(8, false)[..15 * 8]);
    for (bytes, lengths) in stacks.into_iter().chain([(dump.clone(), dump.len() - 13 * 8..dump.len())]) {
        for length in lengths {
            let message = failure(&bytes[..length]);
            assert!(
                message.contains("truncated"),
                "{length} of {:?}: {message}",
                String::from_utf8_lossy(&bytes)
            );
        }
    }
}

#[test]
fn what_is_no_profile_is_told_what_it_is() {
    assert!(failure("").contains("empty"));
    assert!(
        failure("<!DOCTYPE html>\n<title>502 Bad Gateway</title>")
            .contains("HTML page, not a profile (\"502 Bad Gateway\")")
    );
    assert!(failure("busy, retry in 30\n").contains("any format"));
    assert!(failure("version 2\nsome words\n").contains("any format"));
    assert!(failure("a;b 1\na;c one\n").contains("line 2 is not a folded stack"));
    assert!(failure(heap(" @ mystery", "0: 0")).contains("unknown kind"));
}
