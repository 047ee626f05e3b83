"""The other ways to record, and the views of traces, each on a small and a large input beside its peer."""

import statistics
from collections.abc import Iterator

from harness import Bench, Row, added, ratio
from sampling import CLEAN, GXX, PERF_REPORT

PERF_RECORD = "perf record -q -N --no-bpf-event --call-graph dwarf -o perf.data"
REPORT = "display text -functions a.er"
# By default it follows frame pointers, which gives wrong stacks in code without them.
LEAK_SANITIZER = "env LD_PRELOAD=liblsan.so.0 LSAN_OPTIONS=exitcode=0:fast_unwind_on_malloc=0"
ROUNDS = 3

TRACE_VIEWS = {
    "-H on": ["allocs", "leaks", "heap", "heapstat", "heapsize"],
    "-i on": ["ioactivity", "iodetail", "iocallstack", "iostat"],
    "-s all": ["locks"],
}


def adding(bench: Bench, name: str, bare: str, ours: list[str], peer: str, theirs: list[str]) -> Row:
    """The time that we add to a command, over what a peer adds."""
    times = bench.race({"bare": [bare], "ours": ours, peer: theirs}, CLEAN, rounds=ROUNDS)
    return ratio(name, added(times, "ours"), peer, added(times, peer))


def sampling(bench: Bench) -> Iterator[Row]:
    """Recording and a first report."""
    bench.build("faults.c")
    faults = ("-p off -h page-faults,50", "-e page-faults -c 50")
    waits = ("--wall", "-e cpu-clock/freq=100/ -e context-switches/period=1/")
    for name, (ours, theirs), command in [
        ("-h, 10,000 faults", faults, "./faults 10000"),
        ("-h, a million faults", faults, "./faults 1000000"),
        ("--wall, 10 MB through a pipe", waits, "sh -c 'head -c 10M /dev/zero | cat >/dev/null'"),
        ("--wall, 2 GB through a pipe", waits, "sh -c 'head -c 2G /dev/zero | cat >/dev/null'"),
    ]:
        recorded = [f"collect app -o a.er {ours} {command}", REPORT]
        yield adding(bench, name, command, recorded, "perf", [f"{PERF_RECORD} {theirs} {command}", PERF_REPORT])


def attaching(bench: Bench) -> Iterator[Row]:
    bench.build("cpu_split.c")

    def during(threads: int, command: str) -> str:
        return f"bash -ec './cpu_split {threads} 9000 & trap \"kill $!\" EXIT; sleep 0.1; {command}'"

    for threads in [1, 100]:
        ours = [during(threads, "collect pid -p hi -t 1 -o a.er $!"), REPORT]
        theirs = [during(threads, f"{PERF_RECORD} -F 1000 -p $! sleep 1"), PERF_REPORT]
        yield adding(bench, f"collect pid, threads: {threads}", during(threads, "sleep 1"), ours, "perf", theirs)


def archiving(bench: Bench) -> Iterator[Row]:
    for name, command in [("true", "/bin/true"), ("g++", f"/usr/bin/{GXX}")]:
        bench.shell(f"collect app -a off -O a0.er {command}; gprofng collect app -a off -O g0.er {command}")
        commands = {"ours": ["collect archive -a on a.er"], "gprofng": ["gprofng archive -a on g.er"]}
        times = bench.race(commands, f"{CLEAN}; cp -r a0.er a.er; cp -r g0.er g.er")
        ours, theirs = map(statistics.median, times.values())
        yield ratio(f"collect archive, {name}", ours, "gprofng", theirs)


def starting_to_trace(bench: Bench) -> Iterator[Row]:
    for option in TRACE_VIEWS:
        ours = [f"collect app -p off {option} -o a.er /bin/true"]
        theirs = [f"gprofng collect app -p off {option} -o g.er /bin/true"]
        yield adding(bench, f"{option}, true", "/bin/true", ours, "gprofng", theirs)


def leak_checking(bench: Bench) -> Iterator[Row]:
    for count in [1000, 500_000]:
        command = f"./alloc_churn 1 {count}"
        ours = [f"collect app -p off --snapshot exit -o a.er {command}", "display text -leaks a.er"]
        theirs = [f"{LEAK_SANITIZER} {command}"]
        yield adding(bench, f"--snapshot exit and leaks, {count:,} blocks", command, ours, "LeakSanitizer", theirs)


def view_row(bench: Bench, view: str, size: str) -> Row:
    nearest = "functions" if view in ("heapsize", "locks") else view
    commands = {"ours": [f"display text -{view} a.er"], "gprofng": [f"gprofng display text -{nearest} g.er"]}
    ours, theirs = map(statistics.median, bench.race(commands, rounds=ROUNDS).values())
    return ratio(f"{size}, the worst view: {view}", ours, "gprofng", theirs)


def trace_views(bench: Bench) -> Iterator[Row]:
    programs = {"-H on": "./alloc_churn 1", "-i on": "./small_io", "-s all": "./lock_churn"}
    for option, views in TRACE_VIEWS.items():
        for count in [1000, 200_000]:
            command = f"{programs[option]} {count}"
            bench.shell(f"{CLEAN}; collect app -p off {option} -o a.er {command}")
            bench.run(f"gprofng collect app -p off {option} -o g.er {command}")
            yield max((view_row(bench, view, f"{count:,} calls") for view in views), key=lambda row: row.value)


def rows(bench: Bench) -> Iterator[Row]:
    for source in ["alloc_churn.c", "small_io.c", "lock_churn.c"]:
        bench.build(source)
    if bench.has("perf"):
        yield from sampling(bench)
        yield from attaching(bench)
    if bench.has("gprofng", "g++"):
        for part in [archiving, starting_to_trace, leak_checking, trace_views]:
            yield from part(bench)
