//! The command line and the layouts, on stacks of known values.

use super::{CPU, Text, assert_refused, install_script, shop};
use crate::support::{Scratch, installed};

const STACKS: &str = "main;parse;read 30\nmain;parse 10\nmain;walk;walk;read 20\nmain;walk;walk;walk 40\n";
const WAITS: &str = "--- symbol\n0x10 lock_a\n0x20 lock_b\n0x30 main\n0x40 Mutex::Unlock()\n---\n\
    --- contention\ncycles/second = 1000\n9000 1 @ 0x41 0x11 0x31\n1000 9 @ 0x41 0x21 0x31\n";

fn stacks() -> Scratch {
    let scratch = Scratch::new();
    scratch.write("stacks", STACKS);
    scratch
}

#[test]
fn text_has_pprof_s_layout_however_its_options_are_spelled() {
    let scratch = stacks();
    let expected = "Total: 100 samples
      50  50.0%  50.0%       50  50.0% read
      40  40.0%  90.0%       60  60.0% walk
      10  10.0% 100.0%       40  40.0% parse
       0   0.0% 100.0%      100 100.0% main
";
    scratch.ok("for name in pprof google-pprof jeprof gprofng; do ln -s .bin/erprof $name; done");
    let commands = [
        "display pprof stacks",
        "./pprof --text --functions stacks",
        "./google-pprof stacks -tex -cum --nocum",
        "./jeprof --TEXT --debug-syms-by-id --nodecount 1 -- stacks",
        "./gprofng display pprof <(gzip < stacks)",
    ];
    for command in commands {
        assert_eq!(scratch.ok(command).stdout, expected, "{command}");
    }
    let by_cumulative = scratch.ok("display pprof --cum stacks | awk 'NR > 1 { print $6 }'").stdout;
    assert_eq!(by_cumulative, "main\nwalk\nread\nparse\n");
    assert!(scratch.ok("./jeprof --help").stdout.contains("--inuse_space"));
    assert!(scratch.ok("./jeprof -version").stdout.contains(env!("CARGO_PKG_VERSION")));
    assert!(scratch.ok("./jeprof --test").stdout.ends_with("PASS\n"));
    for options in ["--text --dot", "--lines --files", "--inuse_space --alloc_space"] {
        assert_refused(&scratch, &format!("./pprof {options} stacks"), "cannot be used with");
    }
    assert_eq!(scratch.run("./pprof --nonsense stacks").status, 1);
}

#[test]
fn stacks_and_frames_are_pruned_alike_in_pprof_and_in_text() {
    let scratch = stacks();
    let cases = [
        ("-focus read", "main;parse;read 30\nmain;walk;walk;read 20\n"),
        ("-focus read -ignore '^w'", "main;parse;read 30\n"),
        ("-exclude 'read|main'", "parse 40\nwalk;walk 20\nwalk;walk;walk 40\n"),
        ("-retain 'parse|read' -exclude parse", "read 50\n"),
        ("-exclude read -focus read", ""),
    ];
    for (options, left) in cases {
        assert_eq!(
            scratch.ok(&format!("display pprof --collapsed {options} stacks")).stdout,
            left,
            "{options}"
        );
        if !left.is_empty() {
            scratch.write("left", left);
            let tree = |arguments: &str| {
                scratch.ok(&format!("display text {arguments} -functions -calltree")).stdout
            };
            assert_eq!(tree(&format!("stacks {options}")), tree("left"), "{options}");
        }
    }
    let focused = scratch.ok("display pprof --focus=parse stacks").stdout;
    assert!(focused.starts_with("Total: 100 samples\n      30  75.0%"), "{focused}");
    let cleared = scratch.ok("display text -focus parse -focus '' -functions stacks").stdout;
    assert_eq!(cleared, scratch.ok("display text -functions stacks").stdout);
    assert_refused(&scratch, "display text -focus '(' -functions stacks", "not a regular expression");
    assert_refused(&scratch, "display pprof --exclude '(' stacks", "not a regular expression");
}

#[test]
fn a_base_is_subtracted_stack_by_stack() {
    let scratch = stacks();
    scratch.write("base", "main;parse;read 45\nmain;gone 5\n");
    let difference = Text::of(&scratch, "display pprof --base=base stacks");
    assert_eq!(
        (&*difference.total, difference.flat("read"), difference.flat("gone")),
        ("50 samples", 5., -5.)
    );
    let growth = Text::of(&scratch, "display pprof --base=base --drop_negative stacks");
    assert_eq!((&*growth.total, growth.flat("read"), growth.rows.get("gone")), ("70 samples", 20., None));
    let marked = scratch.ok("display pprof --dot --heapcheck --base=base stacks").stdout;
    let node = |name| marked.lines().find(|line| line.contains(&format!("label=\"{name}\\n"))).unwrap();
    assert!(node("gone").contains("peripheries=3") && node("walk").contains("fillcolor=gray"), "{marked}");
}

#[test]
fn a_mean_delay_is_the_delay_over_the_count() {
    let scratch = Scratch::new();
    scratch.write("waits", WAITS);
    let means = Text::of(&scratch, "display pprof --mean_delay waits");
    assert_eq!((means.flat("lock_a"), means.cumulative("main")), (9., 1.));
    assert_eq!(Text::of(&scratch, "display pprof --total_delay waits").total, "10.000 seconds");
    assert_eq!(Text::of(&scratch, "display pprof --contentions waits").flat("lock_b"), 9.);
    assert!(scratch.ok("display pprof --mean_delay --dot waits").stdout.contains("of 1.000000 (100.0%)"));
}

#[test]
fn graphs_obey_their_limits() {
    let scratch = stacks();
    let count = |options: &str, what: &str| {
        scratch.ok(&format!("display pprof --dot {options} stacks")).stdout.matches(what).count()
    };
    assert_eq!((count("", "shape=box"), count("", " -> ")), (4, 5));
    assert_eq!(count("--nodecount=2", "shape=box"), 2);
    assert_eq!(count("--nodefraction=.5", "shape=box"), 2);
    assert_eq!(count("--edgefraction=.25", " -> "), 4);
    assert_eq!(count("--maxdegree=1", " -> "), 3);
    assert_refused(&scratch, "display pprof --svg --focus=absent stacks", "No nodes to print");
}

#[test]
fn pictures_come_from_graphviz_except_svg() {
    let scratch = stacks();
    assert!(scratch.ok("PATH=.bin display pprof --svg stacks").stdout.contains("<svg"));
    assert_refused(&scratch, "PATH=.bin display pprof --pdf stacks", "install the package graphviz");
    install_script(&scratch, "fake/browser", "cp \"$1\" shown");
    scratch.ok("TMPDIR=. BROWSER=fake/browser display pprof --web stacks && grep -q '<svg' shown");
    if !installed(&["dot"]) {
        return;
    }
    for (option, magic) in [("ps", "%!PS"), ("pdf", "%PDF"), ("gif", "GIF8")] {
        assert!(scratch.ok(&format!("display pprof --{option} stacks")).stdout.starts_with(magic));
    }
    scratch.ok("ln -s $(command -v dot) fake/");
    assert_refused(&scratch, "TMPDIR=. PATH=.bin:fake display pprof --gv stacks", "install the package gv");
    install_script(&scratch, "fake/gv", "echo $1; head -c 4 $3");
    install_script(&scratch, "fake/evince", "head -c 4 $1");
    assert_eq!(scratch.ok("PATH=fake:$PATH display pprof --gv --scale=-2 stacks").stdout, "--scale=-2\n%!PS");
    assert_eq!(scratch.ok("PATH=fake:$PATH display pprof --evince stacks").stdout, "%PDF");
}

#[test]
fn the_prompt_takes_pprof_s_commands() {
    let scratch = stacks();
    scratch.write(
        "commands",
        "top1\r\n\nnonsense\ntop 1 --cum read -walk\ncallgrind stacks\ncallgrind costs\nquit\ntop\n",
    );
    let run = scratch.ok("display pprof --interactive --exclude=main stacks < commands");
    let expected = "Total: 100 samples
      50  50.0%  50.0%       50  50.0% read
Total: 100 samples
After focusing on 'read': 50 samples of 100 (50.0%)
After ignoring 'walk': 30 samples of 100 (30.0%)
       0   0.0%   0.0%       30 100.0% parse
Total: 100 samples
Total: 100 samples
";
    assert_eq!(run.stdout, expected);
    assert!(
        ["(pprof) ", "unknown command `nonsense`", "it is an input"]
            .iter()
            .all(|text| run.stderr.contains(text)),
        "{run:?}"
    );
    scratch
        .ok("grep -q '^events: Hits' costs && display pprof --callgrind --exclude=main stacks | cmp - costs");
}

#[test]
fn lines_files_and_instructions_add_up_to_their_function() {
    let Some(scratch) = shop() else { return };
    scratch.ok(&format!("{CPU} ./shop"));
    let functions = Text::of(&scratch, "display pprof cpu.prof");
    let own = functions.flat("burn") + functions.flat("square (inline)");
    let flat_where = |option, wanted: &dyn Fn(&str) -> bool| {
        let Text { rows, .. } = Text::of(&scratch, &format!("display pprof {option} --focus=burn cpu.prof"));
        rows.iter().filter(|(name, _)| wanted(name)).map(|(_, (flat, _))| flat).sum::<f64>()
    };
    assert_eq!(
        flat_where("--lines", &|name| name.starts_with("square (inline) /")
            && name.ends_with("/shop.cpp:17")),
        functions.flat("square (inline)")
    );
    assert_eq!(flat_where("--files", &|name| name.ends_with("/shop.cpp")), own);
    let sum =
        |command: &str| scratch.ok(&format!("{command} | awk '{{ sum += $1 }} END {{ print sum }}'")).stdout;
    assert_eq!(
        sum(
            "display pprof --disasm=burn cpu.prof | grep -E '^.{17} +[0-9a-f]+: [a-z]' | grep -vE '^.{14} *[0-9]{1,2}: '"
        ),
        format!("{own}\n")
    );
    assert_eq!(
        sum("display pprof --list=square cpu.prof | grep ' 17: '"),
        format!("{}\n", functions.flat("square (inline)"))
    );
    let recursive = scratch.ok("display pprof --list=descend cpu.prof").stdout;
    assert!(
        recursive.contains(&format!(" {} Total samples", functions.cumulative("descend"))),
        "{recursive}"
    );
    install_script(&scratch, "browser", "cp \"$1\" page");
    scratch.ok("echo weblist burn | TMPDIR=. BROWSER=./browser display pprof --interactive cpu.prof");
    scratch.ok("grep -q 'i &lt; 1000000.*</summary><pre>' page");
    assert_refused(&scratch, "display pprof --list=absent cpu.prof", "no function");
}
