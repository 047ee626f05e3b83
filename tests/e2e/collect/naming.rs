//! Naming experiments, and refusing bad input with nothing lost.

use super::{Job, assert_refused, build, recording};
use crate::support::{Scratch, installed};

#[test]
fn numbered_names_go_on_from_the_highest() {
    let scratch = Scratch::new();
    scratch.ok("collect app true && collect app true && mkdir test.7.er && collect app true");
    assert!(
        scratch
            .ok("collect app -o r.1.er true && collect app -o r.1.er/ true")
            .stderr
            .contains("r.1.er is in use")
    );
    assert_eq!(scratch.ok("echo *.er").stdout, "r.1.er r.2.er test.1.er test.2.er test.7.er test.8.er\n");
}

#[test]
fn collectors_that_start_together_get_a_name_each() {
    let scratch = Scratch::new();
    assert_eq!(
        scratch.ok("for i in {1..8}; do collect app true & done; wait; ls -d *.er | wc -l").stdout,
        "8\n"
    );
}

#[test]
fn only_a_finished_experiment_is_replaced_and_only_once_the_target_has_started() {
    let scratch = Scratch::new();
    scratch.ok("collect app -C first -o a.er true; mkdir empty.er data.er; touch data.er/precious file.er; ln -s a.er link.er");
    scratch.ok("echo '#!/no/such/shell' >broken; chmod +x broken");
    for name in ["a", "empty", "data", "file", "link"] {
        assert_refused(&scratch, &format!("collect app -o {name}.er touch ran"), "already exists");
    }
    for name in ["empty", "data", "file", "link"] {
        assert_refused(&scratch, &format!("collect app -O {name}.er/ touch ran"), "-O");
    }
    assert_refused(&scratch, "collect app -O a.er ./broken", "interpreter");
    assert_refused(&scratch, "collect app -o b.er ./broken", "interpreter");
    assert!(
        scratch.path("data.er/precious").exists()
            && !scratch.path("ran").exists()
            && !scratch.path("b.er").exists()
    );
    assert_eq!(recording(&scratch, "a.er").header.comments, ["first"]);

    let mut job = Job::start(
        &scratch,
        "collect app -C second -C third -O a.er sh -c 'until [ -e a.er/main.log ] && grep -q third a.er/main.log; do sleep 0.05; done; echo; read line'",
    );
    job.read_line();
    assert_refused(&scratch, "collect app -O a.er true", "still being recorded");
    job.finish();
    assert_eq!(recording(&scratch, "a.er").header.comments, ["second", "third"]);
}

#[test]
fn bad_options_are_refused_before_anything_starts() {
    let scratch = Scratch::new();
    for (options, cause) in [
        ("-p 0", "use off, on, lo, hi"),
        ("-p -1", "use off, on, lo, hi"),
        ("-p on -p hi", "multiple times"),
        ("-o name", "must end in .er"),
        ("-o no/such.er", "cannot create"),
        ("-o a.er -O b.er", "cannot be used with"),
        ("-t 5-2", "earlier"),
        ("-t soon", "START-END"),
        ("-S x", "use off, on"),
        ("-l KILL", "use another"),
        ("-y FOO", "name or number"),
        ("-y USR1,x", "SIGNAL,r"),
        ("-l USR1 -y 10", "different"),
        ("-F maybe", "=REGEX"),
        ("-F '=('", "regular expression"),
        ("-a some", "usedldobjects"),
        ("-h nonsense", "unknown counter"),
        ("-h page-faults,0", "invalid period"),
        ("--engine steam", "ptrace"),
        ("--wall -p off", "--wall"),
        ("-Z", "unexpected"),
    ] {
        assert_refused(&scratch, &format!("collect app {options} touch ran"), cause);
    }
    scratch.ok("touch plain; mkdir folder");
    for (program, cause) in [
        ("nope", "not on PATH"),
        ("plain", "./"),
        ("./plain", "Permission denied"),
        ("./folder", "directory"),
        ("-p hi", "name a program"),
    ] {
        assert_refused(&scratch, &format!("collect app {program}"), cause);
    }
    assert_eq!(scratch.ok("ls").stdout, "folder\nplain\n");
}

#[test]
fn a_dry_run_creates_nothing_and_options_end_at_the_program() {
    let scratch = Scratch::new();
    let run = scratch.ok("collect app -n -p hi touch 'a b' -o x");
    assert!(run.stderr.contains("touch 'a b' -o x") && run.stderr.contains("every 0.997 ms"), "{run:?}");
    assert_eq!(scratch.ok("ls").stdout, "");
    let run = scratch.ok("collect app -v echo -n --help -h");
    assert!(run.stdout == "--help -h" && run.stderr.contains(env!("CARGO_PKG_VERSION")), "{run:?}");
    for asking in
        ["collect", "collect --help", "collect app", "collect app --help", "erprof collect pid --help"]
    {
        assert!(scratch.ok(asking).stdout.contains("Usage:"), "{asking}");
    }
    assert!(scratch.ok("collect app --version").stdout.contains(env!("CARGO_PKG_VERSION")));
}

#[test]
fn the_ranks_of_an_mpi_job_make_one_experiment() {
    if !installed(&["mpirun", "mpicc"]) {
        return;
    }
    let scratch = Scratch::new();
    build(&scratch, "ranks.c");
    let mpirun =
        "mpirun --oversubscribe --mca btl self,vader --mca oob_tcp_if_include lo -n 4 collect app -p hi";
    scratch.ok(&format!("{mpirun} -o run.er ./ranks"));
    assert_ne!(scratch.run(&format!("{mpirun} -o run.er ./ranks")).status, 0);
    scratch.folded("run.er", "totalcpu").assert_about(&["main", "rank_work"], 1.);
    let third = scratch
        .ok("display text -printmode csv -filters RANK==2 -metrics i.totalcpu -functions run.er")
        .stdout;
    let seconds: f64 = third
        .lines()
        .find(|line| line.contains("rank_work"))
        .unwrap()
        .split(',')
        .next()
        .unwrap()
        .parse()
        .unwrap();
    assert!((seconds - 0.3).abs() < 0.075, "{third}");
    scratch.ok(&format!("{mpirun} -O run.er true && {mpirun} true"));
    assert_eq!(scratch.ok("ls *.er/*.log | wc -l; echo *.er").stdout, "8\nrun.er test.1.er\n");
    assert_eq!(scratch.folded("run.er", "totalcpu").under(&["rank_work"]), 0);
}

#[test]
fn slurm_steps_are_told_apart() {
    let scratch = Scratch::new();
    let step = |step| {
        format!(
            "for rank in 0 1 2; do SLURM_JOB_ID=9 SLURM_STEP_ID={step} SLURM_PROCID=$rank collect app true & done; wait"
        )
    };
    scratch.ok(&format!("{}; {}; SLURM_JOB_ID=9 SLURM_PROCID=0 collect app true", step(0), step(1)));
    let logs =
        scratch.ok("echo */*.log").stdout.replace("test.", "").replace(".er/", ":").replace(".log", "");
    assert_eq!(logs, "1:rank-0 1:rank-1 1:rank-2 2:rank-0 2:rank-1 2:rank-2 3:main\n");
}
