//! `-j` and `-J`, and that a JVM cannot tell that it is being profiled.

use super::{Functions, profile, with, with_shapes};
use crate::support::{Run, Scratch, User, installed};

/// What a run wrote to stderr, less our usual three lines.
fn complaints(run: &Run) -> Vec<&str> {
    run.stderr
        .lines()
        .filter(|line| !["collect: record", "collect: next"].iter().any(|start| line.starts_with(start)))
        .collect()
}

#[test]
fn a_jvm_prints_what_it_prints_alone() {
    let Some(scratch) = with_shapes() else { return };
    let java = "java -Xcheck:jni -XX:+UnlockDiagnosticVMOptions -XX:+PrintFlagsFinal Shapes collect JAVA_TOOL_OPTIONS";
    let stable = |run: &Run| {
        run.stdout.lines().filter(|line| !line.contains("Address")).map(str::to_owned).collect::<Vec<_>>()
    };
    let alone = scratch.ok(java);
    for options in ["", "-s all -H on"] {
        let run = scratch.ok(&format!("collect app -a off -O a.er {options} {java}"));
        assert_eq!((stable(&run), complaints(&run)), (stable(&alone), complaints(&alone)), "{options}");
    }
}

#[test]
fn other_programs_get_nothing_in_their_environment() {
    let scratch = Scratch::new();
    assert_eq!(scratch.ok("env -u _ collect app -o a.er env").stdout, scratch.ok("env -u _ env").stdout);
}

#[test]
fn a_jvm_that_a_script_starts_is_profiled_and_gets_its_options() {
    let Some(scratch) = with_shapes() else { return };
    scratch.write("start", "env -i $(which java) -Dcolour=red Shapes mix colour\n");
    assert_eq!(scratch.ok("collect app -a off -o a.er sh start").stdout, "[-Dcolour=red]\nred\n");
    scratch.folded("a.er", "totalcpu").assert_about(&["Shapes.main", "Shapes.mix"], 0.8);
    let run = scratch.ok("collect app -a off -O a.er -J ' -Dcolour=blue\t-Xss2m' sh start");
    assert_eq!((&*run.stdout, complaints(&run)), ("[-Dcolour=red, -Dcolour=blue, -Xss2m]\nblue\n", vec![]));
    let run = scratch.ok("collect app -a off -O a.er -J '--add-modules java.sql' sh -c 'java Shapes colour'");
    assert_eq!(run.stdout, "[--add-modules=java.sql]\nnull\n");
    let run = scratch.run("collect app -J '-cp .' sh start");
    assert!(run.status == 1 && run.stdout.is_empty() && run.stderr.lines().count() == 1, "{run:?}");
    let run = scratch.ok("collect app -a off -O a.er -J '-cp . -Dcolour=green' java Shapes colour");
    assert_eq!(run.stdout, "[-Dcolour=green]\ngreen\n");
}

#[test]
fn maven_is_profiled() {
    if installed(&["mvn"]) {
        let scratch = Scratch::new();
        scratch.ok("collect app -a off -p hi -o a.er mvn --offline --version");
        assert!(scratch.folded("a.er", "totalcpu").under(&["org.apache.maven.cli.MavenCli.main"]) > 0);
    }
}

#[test]
fn a_jar_or_a_class_file_is_a_program() {
    let Some(scratch) = with(User::Ordinary, "bench/workloads/Split.java") else { return };
    scratch.ok("jar cfe 'my app.jar' shop.Split shop; mkdir out; mv shop out");
    for program in ["'my app.jar'", "out/shop/Split.class"] {
        scratch.ok(&format!("collect app -a off -O a.er {program} 10"));
        assert!(scratch.folded("a.er", "totalcpu").under(&["shop.Split.work", "shop.Split.fib"]) > 0);
    }
}

#[test]
fn a_path_chooses_the_jdk_and_a_wrong_one_is_no_obstacle() {
    let Some(scratch) = with_shapes() else { return };
    scratch.ok(
        "mkdir -p jdk/bin; printf '#!/bin/sh\\necho $JAVA_HOME $*\\n' >jdk/bin/java; chmod +x jdk/bin/java",
    );
    let expected = format!("{} x\n", scratch.path("jdk").canonicalize().unwrap().display());
    for command in ["-j jdk java x", "-j jdk/bin/java java x", "-j jdk/ sh -c 'java x'"] {
        assert_eq!(scratch.ok(&format!("collect app -O a.er {command}")).stdout, expected);
    }
    let run = scratch.ok("collect app -a off -O a.er -j nowhere java Shapes mix");
    assert!(
        matches!(complaints(&run)[..], [line] if line.contains("\"nowhere\" has no bin/java")),
        "{run:?}"
    );
    scratch.folded("a.er", "totalcpu").assert_about(&["Shapes.mix"], 0.8);
}

#[test]
fn with_j_off_a_jvm_is_native_code() {
    let Some(scratch) = with_shapes() else { return };
    assert!(profile(&scratch, "-j off", "mix").seconds(&["<Unnamed JIT code>"]) > 0.6);
    let functions = Functions::of(&scratch, "");
    assert_eq!(functions.column(1, |name| name.starts_with("Shapes.") || name == "<JVM-System>"), 0.);
    let run = scratch.run("collect app -j off -s on,j java Shapes colour");
    assert!(run.status == 1 && run.stdout.is_empty() && run.stderr.lines().count() == 1, "{run:?}");
}

#[test]
fn another_kind_of_jvm_is_named_and_profiled_as_native_code() {
    let scratch = Scratch::new();
    scratch.write("jvm.c", "#include <time.h>\nvoid *interpret(void *_) { while (clock() < 300000) for (volatile int i = 0; i < 999999; i++); return 0; }");
    scratch.write("main.c", "#include <pthread.h>\nvoid *interpret(void *);\nint main() { pthread_t t; pthread_create(&t, 0, interpret, 0); return pthread_join(t, 0); }");
    scratch.ok("cc -shared -fPIC jvm.c -o libjvm.so && cc main.c -pthread $PWD/libjvm.so -o other");
    let run = scratch.ok("collect app -o a.er ./other");
    assert!(
        matches!(complaints(&run)[..], [line] if line.ends_with("as it is not a HotSpot JVM")),
        "{run:?}"
    );
    scratch.folded("a.er", "totalcpu").assert_about(&["interpret"], 0.3);
}
