//! What filters select.

use std::fmt::Write;

use super::synthetic::*;
use crate::support::Scratch;

/// The milliseconds of `a.er` that pass each filter.
fn passing(scratch: &Scratch, filters: &[impl AsRef<str>]) -> Vec<u64> {
    let reports: Vec<_> =
        filters.iter().map(|filter| format!("filters {}\nfunctions\n", filter.as_ref())).collect();
    scratch.write("script", format!("printmode csv\nmetrics e.totalcpu\nlimit 1\n{}", reports.concat()));
    let output = scratch.ok("display text -script script a.er").stdout;
    let totals = output.lines().filter_map(|line| line.strip_suffix(",<Total>"));
    totals.map(|seconds| (seconds.parse::<f64>().unwrap() * 1000.).round() as u64).collect()
}

#[test]
fn every_property_and_relation_selects_its_events() {
    let cases = [
        ("THRID == 2", 700),
        ("lwpid == 4000 && Pid == 4000", 1300),
        ("CPUID", 700),
        ("EXPID == 1 && EXPGRID == 1 && RANK == 0", 2000),
        ("SAMPLE_MAP == 1", 700),
        ("Seconds == 0 && TSTAMP >= 0x5F5E100", 900),
        ("TSTAMP_LO == TSTAMP_HI && TSTAMP < 010 * 10000000", 80),
        ("false", 0),
        ("THRID IN (2, 3)", 700),
        ("(1, 2) IN (THRID, 2)", 1300),
        ("(2, 3) SOME IN (THRID, 7)", 700),
        ("(THRID, 3) ORDERED IN (1, 2, 3)", 700),
        (r#"FNAME("spin") SOME IN USTACK"#, 1250),
        (r#"FNAME("idle") SOME IN MSTACK"#, 0),
        (r#"LEAF IN FNAME("spin|rec")"#, 950),
        (r#"LEAF IN FNAME("square")"#, 600),
        (r#"FNAME("ns::ov(int)") SOME IN STACK"#, 550),
        (r#"FNAME("ns::ov") SOME IN STACK"#, 650),
        (r#"FNAME("spin|rec") IN USTACK"#, 400),
        (r#"USTACK IN FNAME("main|rec")"#, 300),
        (r#"(FNAME("main"), FNAME("spin")) IN XSTACK"#, 1000),
        (r#"(FNAME("main"), FNAME("spin")) ORDERED IN USTACK"#, 600),
        (r#"(FNAME("rec"), FNAME("rec"), FNAME("sp.n")) ORDERED IN USTACK"#, 400),
        (r#"(FNAME("spin"), FNAME("main")) ORDERED IN USTACK"#, 0),
        ("HSIZE > 5000", 2000),
        ("!(HSIZE > 5000) && THRID == 2", 700),
        ("HAS_PROP(HSIZE) && HSIZE > 5000", 0),
        ("HAS_PROP(NTICK) && HAS_PROP(thrid)", 2000),
        ("1 / 0 == 0 && 1 << 64 == 0", 2000),
    ];
    let (filters, expected): (Vec<_>, Vec<_>) = cases.into_iter().unzip();
    let actual = passing(&pair(), &filters);
    assert_eq!(
        filters.iter().zip(actual).collect::<Vec<_>>(),
        filters.iter().zip(expected).collect::<Vec<_>>()
    );
}

/// Operands and operators at random, with few parentheses.
fn expression(random: &mut Random, operators: usize) -> String {
    const BINARY: [&str; 15] =
        ["*", "+", "-", "<", "<=", ">", ">=", "==", "!=", "&", "^", "|", "&&", "||", "? 5ul :"];
    // C's comparisons give a signed int, which would make `-` and `~` differ; and it has no division by zero.
    const OPERANDS: [&str; 12] = [
        "0ul",
        "1ul",
        "2ul",
        "7ul",
        "-3ul",
        "~1ul",
        "9ul / 2ul",
        "11ul % 4ul",
        "(1ul + 2ul)",
        "(1ul << 1ul + 1ul)",
        "(64ul >> 2ul * 2ul)",
        "!0ul * 2ul",
    ];
    let operand = |random: &mut Random| OPERANDS[random.below(OPERANDS.len() as u64) as usize];
    let mut text = operand(random).to_owned();
    for _ in 0..operators {
        write!(text, " {} {}", BINARY[random.below(BINARY.len() as u64) as usize], operand(random)).unwrap();
    }
    text
}

#[test]
fn operators_bind_as_they_do_in_c() {
    let (scratch, mut random) = (pair(), Random(1));
    let expressions: Vec<_> = (0..400).map(|index| expression(&mut random, 2 + index % 5)).collect();
    let prints: Vec<_> =
        expressions.iter().map(|text| format!("printf(\"%lu\\n\", (unsigned long)({text}));\n")).collect();
    scratch.write("values.c", format!("#include <stdio.h>\nint main(void) {{\n{}}}\n", prints.concat()));
    let values = scratch.ok("gcc -w values.c -o values && ./values").stdout;
    let filters: Vec<_> =
        expressions.iter().zip(values.lines()).map(|(text, value)| format!("({text}) == {value}")).collect();
    let totals = passing(&scratch, &filters);
    assert_eq!(totals.len(), expressions.len());
    for (filter, total) in filters.iter().zip(totals) {
        assert_eq!(total, 2000, "{filter}");
    }
}

#[test]
fn many_chunks_are_each_counted_once() {
    let scratch = folder();
    let mut recorder = Recorder::new(&scratch, "a.er", SHOP);
    for round in 0..100_000 {
        recorder.run(round % 2, &[MAIN_CALLS_SPIN, SPIN], 10 + 10 * u64::from(round % 2));
    }
    recorder.finish();
    assert_eq!(passing(&scratch, &["THRID == 1", "THRID == 2", "1"]), [500_000, 1_000_000, 1_500_000]);
}

#[test]
fn a_crowd_of_experiments_gives_the_sums_and_the_sides_that_a_few_do() {
    let scratch = pair();
    scratch.ok("for n in {10..29}; do cp -r a.er a$n.er; cp -r b.er b$n.er; done");
    let report = |arguments: &str| {
        let stdout = scratch.ok(&format!("display text -printmode json {arguments}")).stdout;
        serde_json::from_str::<serde_json::Value>(&stdout).unwrap()["rows"].as_array().unwrap().clone()
    };
    let milliseconds = |value: &serde_json::Value| (value.as_f64().unwrap() * 1e3).round();
    for filter in ["", "-filters 'THRID == 2'"] {
        let [few, many] =
            ["a.er b.er", "[ab]??.er"].map(|inputs| report(&format!("{filter} -calltree {inputs}")));
        let sides = report(&format!("{filter} -compare on -calltree [ab]??.er"));
        assert_eq!(few.len(), many.len());
        for (few, many) in few.iter().zip(&many) {
            assert_eq!((&few["name"], &few["depth"]), (&many["name"], &many["depth"]));
            assert_eq!(20. * milliseconds(&few["a.totalcpu"]), milliseconds(&many["a.totalcpu"]));
        }
        let ends = ["a.totalcpu@1", "a.totalcpu@40"].map(|side| milliseconds(&sides[0][side]));
        assert_eq!(ends[0] + ends[1], milliseconds(&few[0]["a.totalcpu"]));
    }
}
