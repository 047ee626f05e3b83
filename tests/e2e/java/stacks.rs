//! That samples have the right Java stacks.

use super::{Functions, assert_within, numbers, profile, thread_filter, with, with_shapes};
use crate::support::{Scratch, User, installed};

fn a_known_split_is_found(user: User) {
    let Some(scratch) = with(user, "bench/workloads/Split.java") else { return };
    let truth = numbers(&scratch.ok("collect app -a off -p hi -o a.er java shop.Split 70").stdout);
    let (stacks, tolerance) = (scratch.folded("a.er", "totalcpu"), 0.05 * (truth[0] + truth[1]));
    for (method, lambda, truth) in [("fib", 0, truth[0]), ("tally", 1, truth[1])] {
        let (lambda, method) = (format!("shop.Split.lambda$work${lambda}"), format!("shop.Split.{method}"));
        let callers =
            ["java.lang.Thread.run", "shop.Split.work", "shop.Split.spend", "shop.Split$$Lambda.applyAsInt"];
        assert_within(stacks.under(&[&callers[..], &[&lambda, &method]].concat()) as f64, truth, tolerance);
    }
    assert!(stacks.under(&["shop.Split.tally", "java.util.HashMap.put", "java.util.HashMap.putVal"]) > 0);
    let worker = Functions::of(&scratch, &thread_filter(&scratch, "(the one that does all the wörk,"));
    assert!(worker.inclusive("shop.Split.tally(java.lang.String[], long)") > 0.);
    assert_within(worker.share_without_java_stack(), 0., 0.03);
}

#[test]
fn a_known_split_is_found_by_an_ordinary_user() {
    a_known_split_is_found(User::Ordinary);
}

#[test]
fn a_known_split_is_found_without_perf() {
    a_known_split_is_found(User::WithoutPerf);
}

#[test]
fn nearly_every_sample_of_javac_has_a_java_stack() {
    if !installed(&["javac"]) {
        return;
    }
    let scratch = Scratch::new();
    for number in 0..400 {
        let method = |index| {
            format!(
                "static Map<String, Long> m{index}(List<String> words) {{ return words.stream().filter(w -> \
                 C{}.m{index}(List.of(w)).isEmpty()).collect(Collectors.groupingBy(w -> w + {index}, Collectors.counting())); }}\n",
                number / 2
            )
        };
        let methods: String = (0..4).map(method).collect();
        scratch.write(
            &format!("C{number}.java"),
            format!("import java.util.*; import java.util.stream.*; class C{number} {{ {methods} }}"),
        );
    }
    scratch.ok("collect app -a off -p hi -o a.er javac -d classes C*.java");
    let main = Functions::of(&scratch, &thread_filter(&scratch, "(main,"));
    assert!(
        main.inclusive("com.sun.tools.javac.Main.main(java.lang.String[])") > 0.9 * main.inclusive("<Total>")
    );
    assert_within(main.share_without_java_stack(), 0., 0.03);
}

#[test]
fn time_goes_to_the_inlined_method_and_not_to_the_next_safepoint() {
    let Some(scratch) = with_shapes() else { return };
    let stacks = profile(&scratch, "", "mix");
    assert!(
        stacks.seconds(&["Shapes.mix", "Shapes.dear"]) > 0.6 * stacks.seconds(&["Shapes.mix"]),
        "{stacks:?}"
    );
    stacks.assert_about(&["Shapes.main", "Shapes.spend", "Shapes.mix"], 0.8);
    let machine = Functions::of(&scratch, "-viewmode machine");
    assert!(machine.inclusive("Shapes.dear(long)") < 0.2, "it was not inlined");
}

#[test]
fn a_stack_deeper_than_the_kernels_copy_is_whole() {
    let Some(scratch) = with_shapes() else { return };
    scratch.ok("collect app -a off -o a.er java Shapes deep");
    let stacks = scratch.folded("a.er", "totalcpu");
    let whole = stacks.seconds(&[&["Shapes.main"][..], &["Shapes.descend"; 3001], &["Shapes.mix"]].concat());
    assert_within(whole, 1.5, 0.5);
    assert_eq!(stacks.under(&["Shapes.descend"; 3002]), 0);
}

#[test]
fn a_class_that_takes_an_unloaded_ones_place_has_its_own_name() {
    let Some(scratch) = with_shapes() else { return };
    let unloaded = numbers(&scratch.ok("collect app -a off -p hi -o a.er java Shapes reload").stdout);
    assert!(unloaded[0] >= 5.);
    let stacks = scratch.folded("a.er", "totalcpu");
    (1..=6).for_each(|number| stacks.assert_about(&[&format!("Shapes$Job{number}.run"), "Shapes.mix"], 0.1));
}

#[test]
fn a_running_jvm_is_profiled_and_left_as_it_was() {
    let Some(scratch) = with_shapes() else { return };
    let run = scratch.ok("mkfifo out; java -XX:+UnlockDiagnosticVMOptions Shapes collect serve >out & \
         { read line; collect pid -a off -p hi -t 1 -o a.er $!; touch stop; cat; } <out");
    assert_eq!(run.stdout, "false\n");
    let main = Functions::of(&scratch, &thread_filter(&scratch, "(main,"));
    assert!(main.inclusive("Shapes.mix()") > 0.5 * main.inclusive("<Total>"));
    assert!(scratch.ok("display text -gcevents a.er").stdout.starts_with("No garbage"));
}

#[test]
fn a_jvm_that_churns_threads_and_classes_is_unharmed() {
    let Some(scratch) = with(User::Ordinary, "bench/workloads/Churn.java") else { return };
    for options in ["--engine ptrace", "-s all -H sample=4K", "--wall -J -XX:+UseZGC"] {
        let run =
            scratch.ok(&format!("timeout 100 collect app -a off -p hi -O a.er {options} java Churn 700"));
        assert_eq!(run.stdout, "done\n");
        let stacks = scratch.folded("a.er", "totalcpu");
        assert!(stacks.under(&["Churn.contend", "Churn$Job.run", "Churn$Job.descend"]) > 0, "{options}");
    }
}
