//! `display export`.

use super::synthetic::*;

#[test]
fn folded_stacks_are_merged_and_sorted() {
    let folded = pair().ok("display export -f folded a.er").stdout;
    let expected = "\
<System time> 50000000
apply;ns::ov 400000000
apply;ns::ov;spin 250000000
main;rec 100000000
main;rec;rec 200000000
main;rec;rec;spin 400000000
main;spin;square 600000000
";
    assert_eq!(folded, expected);
}

#[test]
fn no_name_breaks_a_folded_line() {
    let scratch = folder();
    let mut recorder = Recorder::new(&scratch, "x.er", SHOP);
    recorder.run(0, &[FORMULA_NAME, ESCAPE_NAME], 10);
    recorder.finish();
    let folded = scratch.ok("display export -f folded x.er").stdout;
    assert_eq!(folded, format!("{FORMULA};a:b\\u{{1b}}[2J\\nc 10000000\n"));
}

#[test]
fn output_never_replaces_an_input() {
    let scratch = pair();
    scratch.write("g.erg", "#analyzer experiment group\na.er\n");
    scratch.ok("ln -s a.er/main.log link; ln -s g.erg other");
    let before = scratch.ok("display export -f folded g.erg").stdout;
    for output in ["a.er/main.log", "a.er/new.log", "link", "g.erg", "other", "b.er/experiment"] {
        let run = scratch.run(&format!("display export -f folded -o {output} g.erg"));
        assert_eq!(run.status, 2);
        assert!(run.stderr.contains("an input") || run.stderr.contains("in an experiment"), "{run:?}");
    }
    assert_eq!(scratch.ok("display export -f folded -o out g.erg && cat out").stdout, before);
}
