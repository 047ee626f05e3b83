//! Code that other runtimes generate.

use crate::support::{Folded, Scratch, User, installed, skip};

/// Records a command that prints the path of its map, and has the experiment outlive that.
fn record(scratch: &Scratch, command: &str) -> Folded {
    scratch.ok(&format!("path=$(collect app -a off -p hi -O a.er {command}) && rm -f $path jit-*.dump"));
    scratch.folded("a.er", "totalcpu")
}

fn generator(user: User) -> Option<Scratch> {
    let scratch = Scratch::of(user)?;
    scratch.copy("include/collectorAPI.h");
    scratch.build("tests/e2e/java/programs/generator.c");
    Some(scratch)
}

#[test]
fn generated_code_has_the_name_that_it_had_when_it_ran() {
    for scratch in [User::Ordinary, User::WithoutPerf].into_iter().filter_map(generator) {
        for how in ["map", "late", "rewritten", "fork", "dump", "api"] {
            let stacks = record(&scratch, &format!("./generator {how}"));
            stacks.assert_about(&["_start", "main", "first", "burn"], 0.2);
            stacks.assert_about(&["_start", "main", "second", "burn"], 0.4);
        }
    }
}

#[test]
fn what_an_earlier_process_or_program_left_in_the_map_names_nothing() {
    let Some(scratch) = generator(User::Ordinary) else { return };
    let stale =
        "map=/tmp/perf-$$.map; echo 10000000 99 stale >$map; touch -d yesterday $map; exec ./generator";
    let stacks = record(&scratch, &format!("sh -c '{stale} late'"));
    assert_eq!(stacks.under(&["stale"]), 0);
    stacks.assert_about(&["first"], 0.2);
    record(&scratch, "./generator exec").assert_about(&["main", "<Unnamed JIT code>", "burn"], 0.6);
}

#[test]
fn code_without_names_gets_a_hint() {
    let Some(scratch) = generator(User::Ordinary) else { return };
    for (way, hints) in [("exec", 1), ("api", 0)] {
        let run = scratch.ok(&format!("path=$(collect app -O run.er ./generator {way}) && rm -f $path"));
        assert_eq!(run.stderr.matches("write a perf map").count(), hints, "{run:?}");
    }
}

#[test]
fn another_users_map_names_nothing() {
    let Some(scratch) = generator(User::Root) else { return };
    record(&scratch, "./generator foreign").assert_about(&["main", "<Unnamed JIT code>", "burn"], 0.6);
}

#[test]
fn a_program_that_imports_the_api_names_its_code() {
    let Some(scratch) = generator(User::Ordinary) else { return };
    let imports = "#include <stdio.h>\n#include <string.h>\n#include <unistd.h>\n#pragma weak collector_func_load\n\
        #pragma weak collector_func_unload\nvoid collector_func_unload(void *);\n\
        void collector_func_load(const char *, char *, char *, void *, int, int, void *);\n";
    scratch.write("collectorAPI.h", imports);
    scratch.build("tests/e2e/java/programs/generator.c");
    record(&scratch, "./generator api").assert_about(&["main", "second", "burn"], 0.4);
}

#[test]
fn node_names_its_functions_in_a_map_or_a_dump() {
    if !installed(&["node"]) {
        return;
    }
    let scratch = Scratch::new();
    let program = "function fib(n) { return n < 2 ? n : fib(n - 1) + fib(n - 2) }\n\
        function outer() { for (const start = process.cpuUsage(); process.cpuUsage(start).user < 6e5;) fib(27) }\n\
        outer(); console.log(`/tmp/perf-${process.pid}.map`)";
    scratch.write("f.js", program);
    let file = scratch.path("f.js").canonicalize().unwrap();
    let [outer, fib] =
        [("outer", "2:15"), ("fib", "1:13")].map(|(name, at)| format!("JS:{name} {}:{at}", file.display()));
    for option in ["--perf-basic-prof", "--perf-prof"] {
        let stacks = record(&scratch, &format!("node {option} --interpreted-frames-native-stack f.js"));
        stacks.assert_about(&["_start", &outer, &fib], 0.6);
    }
}

#[test]
fn python_names_its_functions() {
    let scratch = Scratch::new();
    if scratch.run("python3 -c 'import sys; sys.activate_stack_trampoline'").status != 0 {
        return skip("needs Python 3.12");
    }
    let program = "import os, time\ndef fib(n: int) -> int: return n if n < 2 else fib(n - 1) + fib(n - 2)\n\
        def outer() -> None:\n  end = time.process_time() + 0.6\n  while time.process_time() < end: fib(20)\n\
        outer()\nprint(f'/tmp/perf-{os.getpid()}.map')";
    let stacks = record(&scratch, &format!("python3 -X perf -c \"{program}\""));
    stacks.assert_about(&["_start", "py::outer:<string>", "py::fib:<string>", "py::fib:<string>"], 0.6);
}
