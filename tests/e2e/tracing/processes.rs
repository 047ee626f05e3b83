//! Descendants, programs that cannot be traced, and what tracing must leave alone.

use std::os::unix::fs::PermissionsExt;

use super::{EVERYTHING, Traced, scratch_with};
use crate::support::{Scratch, User, skip};

#[test]
fn every_way_to_start_a_process_is_followed() {
    let traced = Traced::program("starts.c", EVERYTHING);
    traced.assert_no_notice();
    assert_eq!(traced.leaked(&["main", "in_child"]), [11, 11_000]);
    let alone = Traced::record(traced.scratch, "collect app -O run.er -F off -H on ./starts");
    alone.assert_no_notice();
    assert_eq!(alone.leaked(&["in_child"]), [0, 0]);
}

#[test]
fn tracing_works_without_perf() {
    let scratch = Scratch::of(User::WithoutPerf).unwrap();
    scratch.build("tests/targets/fork_threads.c");
    let traced = Traced::record(scratch, &format!("collect app -O run.er -p hi {EVERYTHING} ./fork_threads"));
    assert_eq!(traced.allocated(&["main", "child_allocs"]), [4000, 512000]);
    assert_eq!(traced.rows("-experiment_list").len(), 41);
}

#[test]
fn a_static_descendant_gets_a_notice_unless_it_is_left_out() {
    let scratch = Scratch::new();
    scratch.build("tests/targets/static_exe.c");
    let traced = Traced::record(scratch, "collect app -O run.er -i on sh -c './static_exe; true'");
    traced.assert_notice("calls of \"./static_exe\" could not be traced: it is statically linked");
    Traced::record(traced.scratch, "collect app -O run.er -F off -i on sh -c './static_exe; true'")
        .assert_no_notice();
}

#[test]
fn notices_of_descendants_wait_for_the_end_and_are_few() {
    let scratch = Scratch::new();
    scratch.build("tests/targets/static_exe.c");
    let script = "for name in a b c d e; do cp static_exe $name; ./$name; sleep 0.1; done; echo last >&2";
    let traced = Traced::record(scratch, &format!("collect app -O run.er -H on sh -c '{script}'"));
    traced.assert_notice("calls of more programs could not be traced: it is statically linked");
    assert_eq!(traced.run.stderr.matches("could not").count(), 4, "{:?}", traced.run);
    let (during, after) = traced.run.stderr.split_once("last\n").unwrap();
    assert!(!during.contains("could") && after.contains("-functions -leaks run.er"), "{:?}", traced.run);
}

#[test]
fn a_program_for_another_loader_starts_without_the_library() {
    let scratch = Scratch::new();
    // It is only the loader's name that tells, so glibc's can play musl's.
    scratch.write(
        "env.c",
        "char *getenv(); int puts(); int main() { puts(getenv(\"LD_PRELOAD\") ? \"preloaded\" : \"ok\"); }",
    );
    scratch.ok(
        "ln -s /lib64/ld-linux-x86-64.so.2 ld-musl.so && cc env.c -o other -Wl,--dynamic-linker=./ld-musl.so",
    );
    let traced = Traced::record(scratch, "collect app -O run.er -H on sh -c './other; true'");
    traced.assert_notice("not built for 64-bit glibc");
    Traced::record(traced.scratch, "collect app -O run.er -H on ./other")
        .assert_notice("not built for 64-bit glibc");
}

#[test]
fn a_change_of_user_gets_a_notice_and_harms_nothing() {
    let Some(scratch) = Scratch::of(User::Root) else { return };
    scratch.ok("cp /bin/echo setuid && chown 65534 setuid && chmod u+s setuid");
    let traced = Traced::record(scratch, "collect app -O run.er -H on ./setuid ok");
    traced.assert_notice("it is setuid");
    let command = "setpriv --reuid=65534 --regid=65534 --clear-groups --inh-caps=-all /bin/echo ok";
    let traced = Traced::record(traced.scratch, &format!("collect app -O run.er -H on {command}"));
    traced.assert_notice("could not be traced: it ran as another user");
    assert!(!traced.run.stderr.contains("ld.so"), "{:?}", traced.run);
}

#[test]
fn the_library_and_the_buffers_are_private() {
    let scratch = Scratch::new();
    let script = r#"IFS=, read pid fd rest <<<$ERPROF_TRACE; stat -L -c %a $LD_PRELOAD /proc/$pid/fd/$fd; echo $LD_PRELOAD"#;
    let place = |home: &str| {
        let run = scratch
            .ok(&format!("HOME={home} XDG_CACHE_HOME= collect app -O run.er -H on bash -c '{script}'"));
        assert!(scratch.folded("run.er", "heapalloccnt").total() > 100);
        run.stdout.strip_prefix("600\n600\n").unwrap().trim().to_owned()
    };
    // The scratch folder is open to all, so a file under it could be replaced.
    assert!(place("$PWD").starts_with("/proc/") && place("/nonexistent").starts_with("/proc/"));
    scratch.ok("mkdir -m 700 home 'with blank'");
    std::fs::set_permissions(scratch.path(""), std::fs::Permissions::from_mode(0o1777)).unwrap();
    assert!(place("\"$PWD/with blank\"").starts_with("/proc/"));
    let cached = place("$PWD/home");
    if cached.starts_with("/proc/") {
        return skip("the temporary folder is no place for a cache");
    }
    let contents = std::fs::read(&cached).unwrap();
    scratch.ok(&format!("echo damaged > {cached}"));
    assert_eq!(std::fs::read(place("$PWD/home")).unwrap(), contents);

    let needed = scratch.ok(&format!("readelf -d {cached} | grep -o 'library: .*'")).stdout;
    assert!(needed.lines().all(|line| line.contains("[libc.so") || line.contains("[ld-linux")), "{needed}");
    let imports = scratch.ok(&format!("nm -Du {cached}")).stdout;
    assert!(!imports.contains("__tls_get_addr") && !imports.contains("pthread_create"), "{imports}");
}

#[test]
fn without_tracing_the_environment_is_untouched() {
    let scratch = Scratch::new();
    let variables = |start: &str| scratch.ok(&format!("{start} env | grep -v ^_= | sort")).stdout;
    assert_eq!(variables("collect app -H off -i off -s off"), variables(""));
}

#[test]
fn descendants_that_outlive_the_target_run_on() {
    let scratch = Scratch::new();
    scratch.build("bench/workloads/alloc_churn.c");
    // The pipe stays open until the last of them has ended.
    let script =
        "for n in 1 2 3 4; do /bin/true & done; (head -1 ended; ./alloc_churn 2 100000 >/dev/null && env) &";
    scratch.ok("mkfifo ended");
    for _ in 0..5 {
        let run = scratch.ok(&format!("collect app -O run.er {EVERYTHING} sh -c '{script}' && echo >ended"));
        assert!(
            run.stdout.contains("PATH=") && !run.stdout.contains("PRELOAD") && !run.stdout.contains("ERPROF")
        );
        assert!(!run.stderr.contains("ld.so") && !run.stderr.contains("trace"), "{run:?}");
    }
}

#[test]
fn a_killed_collector_leaves_the_target_running_and_a_truthful_experiment() {
    let scratch = Scratch::new();
    scratch.build("bench/workloads/alloc_churn.c");
    // It is stopped first, so that the target is waiting for room when it dies.
    let script =
        "./alloc_churn 1 1000; until display text -leaks run.er 2>&1 | grep -q leak,; do sleep 0.1; done
                  kill -STOP $PPID; (sleep 0.3; kill -KILL $PPID) & ./alloc_churn 2 500000; echo ok";
    let traced =
        Traced::record(scratch, &format!("collect app -O run.er -F =alloc_churn -H on sh -c '{script}'"));
    assert_eq!((traced.allocated(&["allocate"])[0], traced.leaked(&["leak"])), (1000, [100, 100_000]));
    let warnings = traced.display("-leaks").stderr;
    assert!(
        warnings.contains("interrupted") && warnings.contains("only for processes that had ended"),
        "{warnings}"
    );
}

#[test]
fn samples_pass_through_the_library_when_it_is_only_in_memory() {
    let scratch = Scratch::new();
    scratch.build("bench/workloads/alloc_churn.c");
    for engine in ["perf", "ptrace"] {
        let options = format!("-O run.er -p hi --engine {engine} -H on");
        scratch.ok(&format!("HOME=/nonexistent collect app {options} ./alloc_churn 1 2000000"));
        let time = scratch.folded("run.er", "totalcpu");
        assert!(time.under(&["<Unnamed JIT code>"]) == 0 && time.under(&["allocate"]) > 0, "{time:?}");
    }
}

#[test]
fn a_target_keeps_the_address_space_that_its_limit_allows() {
    for script in [
        "collect app -O run.er -H on bash -c 'ulimit -v 200000; exec ./confined'",
        "collect app -O run.er -H on ./confined itself",
        "ulimit -v 200000; collect app -O run.er -H on ./confined",
        "ulimit -f 4000; collect app -O run.er -a off -H on ./confined",
    ] {
        let traced = Traced::record(scratch_with("confined.c", ""), script);
        traced.assert_no_notice();
        assert_eq!(traced.allocated(&["fill"]), [200_034, 2 * (1_000_000 + (170 << 20))], "{script}");
    }
}

#[test]
fn a_target_that_overwrites_its_buffers_cannot_stop_the_collector() {
    let scratch = scratch_with("scribble.c", "");
    let mut noticed = false;
    for seed in 0..6 {
        let run = scratch.run(&format!("timeout 60 collect app -O run.er -H on ./scribble {seed}"));
        assert_eq!((run.status, &*run.stdout), (0, "ok\n"), "{run:?}");
        noticed |= scratch.ok("display text -header run.er").stderr.contains("wrote over its trace buffers");
    }
    assert!(noticed);
}

#[test]
fn an_address_sanitizer_build_runs_and_is_traced() {
    let scratch = scratch_with("handoff.c", "");
    if scratch.run("cc -O1 -g -fsanitize=address -fno-builtin handoff.c -o handoff && ./handoff").status != 0
    {
        return skip("AddressSanitizer does not work here");
    }
    let traced = Traced::record(scratch, &format!("collect app -O run.er {EVERYTHING} env -i ./handoff"));
    assert_eq!((traced.run.status, traced.allocated(&["trade"])[0]), (0, 675_000));
}

#[test]
fn the_collector_api_pauses_tracing_at_once() {
    let traced = Traced::program("phases.c", "-H on");
    let (allocated, leaked) = (traced.metric("heapallocbytes"), traced.metric("heapleakbytes"));
    let bytes = ["before", "paused", "resumed", "ended"]
        .map(|phase| [allocated.under(&[phase]), leaked.under(&[phase])]);
    assert_eq!(bytes, [[10, 0], [0, 0], [30, 30], [0, 0]]);
    let untraced = Traced::record(traced.scratch, "collect app -O run.er ./phases");
    let points = untraced.display("-sample_detail").stdout;
    assert!(
        points.contains("from C") && points.contains("from Fortran") && !points.contains("junk"),
        "{points}"
    );
}

#[test]
fn bad_values_and_views_without_data_are_refused() {
    let scratch = Scratch::new();
    for option in
        ["-H yes", "-H sample=0", "-H sample=9999G", "-i 1", "-s -1", "-s 1.5", "-s on,x", "-H on -H on"]
    {
        let run = scratch.run(&format!("collect app {option} touch ran"));
        assert!(
            run.status != 0 && run.stderr.contains(&option[..2]) && !scratch.path("ran").exists(),
            "{run:?}"
        );
    }
    scratch.ok("collect app -o run.er true");
    for (view, option) in [("leaks", "-H on"), ("heapstat", "-H on"), ("iostat", "-i on"), ("locks", "-s on")]
    {
        let run = scratch.run(&format!("display text -{view} run.er"));
        assert!(run.status != 0 && run.stderr.contains(option), "{run:?}");
    }
}

#[test]
fn calls_that_pass_the_hooks_by_are_followed_or_named() {
    let traced = Traced::program("bypasses.c", "-H on -i on");
    assert_eq!(traced.allocated(&["after_exec"]), [1, 77]);
    assert_eq!(traced.under(["ioreadcnt", "ioreadbytes"], &["peek_then_read"]), [2, 50]);
    traced.assert_notice("RTLD_DEEPBIND");
    traced.assert_notice("putc_unlocked");
}

#[test]
fn check_refuses_a_run_that_traced_less_or_nothing() {
    let scratch = Scratch::new();
    scratch.build("bench/workloads/alloc_churn.c");
    scratch.ok("cc -static -pthread alloc_churn.c -o static; collect app -o base.er -H on ./alloc_churn 1 100
                collect app -o static.er -H on ./static 1 900; collect app -o paused.er -H on -y USR1 ./alloc_churn 1 900");
    for (arguments, cause) in [
        ("heapalloccnt base.er static.er", "lacks traced calls"),
        ("heapalloccnt base.er paused.er", "paused from start to end"),
        ("e.heapalloccnt base.er base.er", "judge `i.heapalloccnt`"),
    ] {
        let run = scratch.run(&format!("display check --max-increase 0 -m {arguments}"));
        assert!(run.status == 2 && run.stderr.lines().last().unwrap().contains(cause), "{run:?}");
    }
}

#[test]
fn a_warning_comes_with_the_metrics_that_it_bears_on() {
    let script = "collect app -O run.er -i on --snapshot exit ./bypasses";
    let traced = Traced::record(scratch_with("bypasses.c", ""), script);
    let warns = |command: &str| {
        let stderr = traced.scratch.ok(&format!("display {command} run.er")).stderr;
        ["putc_unlocked", "RTLD_DEEPBIND"].map(|warning| stderr.contains(warning))
    };
    for command in ["text -metrics e.totalcpu -functions -threads -calltree", "export -f folded -m totalcpu"]
    {
        assert_eq!(warns(command), [false, false], "{command}");
    }
    for command in ["text -leaks", "text -heapstat", "heap -classes", "export -f folded -m heapalloccnt"] {
        assert_eq!(warns(command), [false, true], "{command}");
    }
    for view in ["functions", "threads", "overview", "fsummary", "iostat", "ioactivity"] {
        assert_eq!(warns(&format!("text -{view}")), [true, true], "{view}");
    }
    assert_eq!(warns("html -o -"), [true, true]);
    assert!(traced.display("-header").stdout.contains("putc_unlocked"));
}
