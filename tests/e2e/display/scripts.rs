//! Scripts and groups, as people save them.

use super::synthetic::pair;

fn as_saved(text: &str) -> [Vec<u8>; 7] {
    let utf16 = [0xfeff].into_iter().chain(text.encode_utf16()).flat_map(u16::to_le_bytes).collect();
    [
        text.replace('\n', "\r\n").into(),
        format!("\u{feff}{text}").into(),
        text.replace(' ', "\t").into(),
        text.replace('\n', " \n\n  ").into(),
        text.replace('\n', "\r").into(),
        text.trim_end().into(),
        utf16,
    ]
}

#[test]
fn a_script_gives_the_same_reports_however_it_was_saved() {
    let script = "metrics e.%totalcpu:name\nname short\nfilters THRID == 1 \\\n&& TSTAMP > 5\ncsingle rec\nprintmode csv\nthreads\n";
    let scratch = pair();
    let reports = |text: &[u8]| {
        scratch.write("script", text);
        scratch.ok("display text -script script a.er").stdout
    };
    let clean = reports(script.as_bytes());
    assert!(clean.contains("Stack Fragment") && clean.contains("1.29,100.0,<Total>"), "{clean}");
    let spaced = script.replace('\n', " \n");
    for saved in as_saved(&script.replace(" \\\n", " "))
        .into_iter()
        .chain([spaced.into(), script.to_uppercase().into()])
    {
        assert_eq!(reports(&saved), clean, "{}", String::from_utf8_lossy(&saved));
    }
}

#[test]
fn a_group_gives_the_same_sum_however_it_was_saved() {
    let scratch = pair();
    scratch.ok("mkdir elsewhere");
    let sum = scratch.ok("display text -functions a.er b.er").stdout;
    for saved in as_saved("#Analyzer Experiment Group\na.er/\n# a comment\nb.er\n") {
        scratch.write("g.erg", &saved);
        assert_eq!(scratch.ok("display text -functions g.erg").stdout, sum);
        assert_eq!(scratch.ok("cd elsewhere; display text -functions ../g.erg").stdout, sum);
    }
}

#[test]
fn scripts_that_multiply_are_refused() {
    let scratch = pair();
    (0..30).for_each(|level| scratch.write(&level.to_string(), format!("script {}\n", level + 1).repeat(2)));
    scratch.write("30", "");
    scratch.ok("display text -script 20 a.er");
    let run = scratch.run("timeout 60 display text -script 0 a.er");
    assert!(run.status == 2 && run.stderr.contains("the limit of 10000 others"), "{run:?}");
}

#[test]
fn an_endless_line_on_the_standard_input_is_refused() {
    let scratch = pair();
    for tool in ["text", "pprof --interactive"] {
        let run = scratch.run(&format!("ulimit -v 2000000; timeout 60 display {tool} a.er </dev/zero"));
        assert!([1, 2].contains(&run.status) && run.stderr.ends_with("the limit of 64 MiB\n"), "{run:?}");
    }
}

#[test]
fn every_tool_has_help_and_a_version() {
    let scratch = pair();
    for tool in ["", "text", "src", "check", "export"] {
        assert!(
            scratch.ok(&format!("display {tool} --help")).stdout.contains(&format!("Usage: display {tool}"))
        );
        assert!(scratch.ok(&format!("display {tool} --version")).stdout.contains(env!("CARGO_PKG_VERSION")));
    }
}
