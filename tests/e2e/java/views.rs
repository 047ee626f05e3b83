//! View modes, sources, garbage collections and comparisons.

use super::{Functions, assert_within, profile, rows, with_shapes};

#[test]
fn each_view_mode_shows_its_frames_and_the_same_total() {
    let Some(scratch) = with_shapes() else { return };
    scratch.build("tests/e2e/java/programs/shapes.c");
    let stacks = profile(&scratch, "", "native collect");
    let native = ["Shapes.main", "Shapes.outwards", "Java_Shapes_outwards"];
    stacks.assert_about(&[&native[..], &["crunch"]].concat(), 0.3);
    stacks.assert_about(&[&native[..], &["Shapes.inwards", "Shapes.mix"]].concat(), 0.3);
    assert!(
        stacks
            .0
            .iter()
            .all(|(stack, _)| !stack.iter().any(|name| name == "Shapes.main") || stack[0] == "Shapes.main")
    );

    let modes =
        ["user", "expert", "machine"].map(|mode| Functions::of(&scratch, &format!("-viewmode {mode}")));
    let shown =
        |is_wanted: &dyn Fn(&str) -> bool| modes.each_ref().map(|mode| mode.column(1, is_wanted) > 0.);
    assert_eq!(shown(&|name| name == "<JVM-System>"), [true, false, false]);
    assert_eq!(shown(&|name| name.starts_with("CompileBroker::")), [false, true, true]);
    assert_eq!(shown(&|name| name == "jni_CallStaticVoidMethod"), [false, true, true]);
    assert_eq!(shown(&|name| name == "Interpreter"), [false, false, true]);
    assert_eq!(shown(&|name| name == "Shapes.inwards()"), [true, true, false]);
    let interpreted =
        |stack| Functions::of(&scratch, &format!("-filters 'FNAME(\"Interpreter\") SOME IN {stack}'"));
    assert_eq!(["USTACK", "MSTACK"].map(|stack| interpreted(stack).inclusive("crunch") > 0.), [false, true]);
    assert_eq!(shown(&|name| name == "Shapes.mix()" || name == "crunch"), [true; 3]);
    assert_eq!(modes.each_ref().map(|mode| mode.inclusive("<Total>")), [modes[0].inclusive("<Total>"); 3]);
}

#[test]
fn source_shows_the_hot_line_of_interpreted_and_of_compiled_code() {
    let Some(scratch) = with_shapes() else { return };
    scratch.ok("mkdir -p app/src/main/java; mv Shapes.java app/src/main/java");
    for options in ["-J -Xint", ""] {
        profile(&scratch, options, "mix");
        let listing = scratch.ok("display text -metrics i.totalcpu -source dear a.er").stdout;
        let hot: Vec<_> = listing.lines().filter(|line| line.starts_with("##")).collect();
        assert!(hot.len() == 1 && hot[0].ends_with("// the hot line"), "{listing}");
        assert!(listing.contains("static long dear(long x)") && !listing.contains("cheap"), "{listing}");
    }
    scratch.ok("collect archive -a usedsrc a.er; rm -r app");
    assert!(scratch.ok("display text -source Shapes.java a.er").stdout.contains("<Function: Shapes.mix()>"));
    assert!(
        scratch
            .ok("display text -limit 2 -lines a.er")
            .stdout
            .contains("Shapes.dear(long), line 24 in \"Shapes.java\"")
    );
}

#[test]
fn gcevents_has_every_pause_that_the_jvm_logs() {
    let Some(scratch) = with_shapes() else { return };
    let log = scratch
        .ok("collect app -a off -o a.er java -XX:+UseSerialGC -Xmn8m -Xlog:gc Shapes allocate collect")
        .stdout;
    let logged: Vec<f64> = (log.lines().filter(|line| line.contains(" Pause ")))
        .map(|line| line.rsplit(' ').next().unwrap().trim_end_matches("ms").parse().unwrap())
        .collect();
    let events = rows(&scratch, "-gcevents a.er");
    let sum = |column: usize| events.iter().map(|row| row[column].parse::<f64>().unwrap()).sum::<f64>();
    assert!(logged.len() > 20 && sum(5) == logged.len() as f64, "{log}{events:?}");
    // The JVM's two timers begin and end at slightly different steps of a pause.
    let total: f64 = logged.iter().sum();
    assert_within(sum(4), total, 0.5 * total + 10.);
    assert!(events.last().unwrap()[6].contains("full") || events.last().unwrap()[6] == "MSC", "{events:?}");
}

#[test]
fn methods_and_lambdas_pair_across_runs() {
    let Some(scratch) = with_shapes() else { return };
    scratch.ok(
        "collect app -a off -o a.er java Shapes mix; collect app -a off -o b.er java Shapes contend mix mix",
    );
    let functions = rows(&scratch, "-compare on -metrics i.totalcpu:name -functions a.er b.er");
    for name in ["Shapes.mix()", "Shapes$$Lambda.run()"] {
        let found: Vec<_> = functions.iter().filter(|row| row.last().unwrap() == name).collect();
        assert_eq!(found.len(), 1, "{functions:?}");
        assert_within(found[0][1].parse::<f64>().unwrap() / found[0][0].parse::<f64>().unwrap(), 2., 0.4);
    }
    let is_its_row = |line: &str| line.contains("Shapes.dear(long)") && !line.contains("Responsible");
    let check = scratch.run("display check --max-increase 20% a.er b.er");
    assert!(check.status == 1 && check.stdout.lines().any(is_its_row), "{check:?}");
}
