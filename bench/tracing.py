"""Heap, I/O and lock tracing, beside heaptrack and gprofng."""

import re
import statistics
from collections.abc import Iterator

from harness import Bench, Row, added

CLEAN = "rm -rf ours.er theirs.er heaptrack.out*"
# Like the peers in these rows, it takes no clock samples.
COLLECT = "collect app -p off -o ours.er"
GPROFNG = "gprofng collect app -p off -o theirs.er"
# Without a limit on its memory, heaptrack can take the machine down.
HEAPTRACK = "prlimit --as=8000000000 heaptrack --raw -o heaptrack.out"
SQLITE = "sqlite3 :memory: '.read query.sql'"
CHURN = "./alloc_churn 1 2000000"


def against(bench: Bench, name: str, command: str, option: str, peer: str, bound: float, env: str = "") -> Row:
    """Our added time as a share of a peer's, until the collector has exited."""
    starts = {"bare": "", "ours": f"{COLLECT} {option}", "peer": peer}
    times = bench.race({key: [f"{env} {start} {command}"] for key, start in starts.items()}, CLEAN)
    ours, theirs = added(times, "ours"), added(times, "peer")
    detail = f"{statistics.median(times['bare']):.3f} s alone, +{ours:.3f} s against +{theirs:.3f} s"
    return Row(name, ours / theirs, "ratio", detail, at_most=bound)


def heap_speed(bench: Bench) -> Iterator[Row]:
    if not bench.has("heaptrack", "sqlite3", "g++", "python3"):
        return
    bench.shell("g++ -E templates.cpp -o templates.ii")
    cc1plus = bench.run("g++ -print-prog-name=cc1plus").strip()
    python = bench.run("python3 -c 'import sys; print(sys.executable)'").strip()
    for name, command, env in [
        ("alloc_churn, 1 thread", CHURN, ""),
        ("alloc_churn, 2 threads", "./alloc_churn 2 1000000", ""),
        ("sqlite3", SQLITE, ""),
        ("cc1plus", f"{cc1plus} -quiet -fpreprocessed -O2 templates.ii -o templates.s", ""),
        ("python3", f"{python} objects.py", "env PYTHONMALLOC=malloc"),
    ]:
        yield against(bench, f"-H on over heaptrack --raw: {name}", command, "-H on", HEAPTRACK, 1 / 3, env)


def sampled_heap(bench: Bench) -> Iterator[Row]:
    if not bench.has("sqlite3"):
        return
    # The kernel takes a while to open a perf event if it has had none for a second.
    commands = {"bare": [SQLITE], "ours": [f"{COLLECT} -H sample {SQLITE}"]}
    for name, prepare, repeats in [("perf in use", f"{COLLECT} true", 4), ("after an idle second", "sleep 1.2", 1)]:
        times = bench.race(commands, f"{CLEAN}; {prepare}; {CLEAN}", rounds=repeats * bench.rounds)
        share = 100 * added(times, "ours") / statistics.median(times["bare"])
        yield Row(f"-H sample, added time: sqlite3, {name}", share, "%", at_most=3)


def io_and_locks(bench: Bench) -> Iterator[Row]:
    if bench.has("gprofng"):
        for workload, option in [("small_io", "-i on"), ("lock_churn", "-s on")]:
            bench.build(f"{workload}.c")
            yield against(
                bench, f"{option} over gprofng: {workload}", f"./{workload}", option, f"{GPROFNG} {option}", 0.1
            )


def data_and_reports(bench: Bench) -> Iterator[Row]:
    if not bench.has("gprofng"):
        return
    bench.shell(f"{CLEAN}; {COLLECT} -H on {CHURN}; {GPROFNG} -a off -H on {CHURN}")
    ours, theirs = bench.size("ours.er"), bench.size("theirs.er")
    detail = f"{ours / 1e6:.1f} MB against {theirs / 1e6:.0f} MB"
    yield Row("heap data, gprofng's over ours: alloc_churn", theirs / ours, "ratio", detail, at_least=15)
    reports = {"ours": ["display text -functions ours.er"], "peer": ["gprofng display text -functions theirs.er"]}
    fast, slow = (statistics.median(seconds) for seconds in bench.race(reports, rounds=2).values())
    detail = f"{fast:.3f} s against {slow:.2f} s"
    yield Row("-functions, gprofng's time over ours: alloc_churn", slow / fast, "ratio", detail, at_least=50)


def collector_memory(bench: Bench) -> Iterator[Row]:
    def megabytes(allocations: int) -> float:
        script = f"./alloc_churn 1 {allocations}; grep VmHWM /proc/$PPID/status"
        status = bench.shell(f"{CLEAN}; {COLLECT} -H on sh -c '{script}'")
        return int(re.findall(r"(\d+) kB", status)[0]) / 1000

    few, many = megabytes(2_000_000), megabytes(20_000_000)
    detail = f"{many:.1f} MB against {few:.1f} MB"
    yield Row("collector's memory, for 10 times the events", many / few, "ratio", detail, at_most=1.2)


def rows(bench: Bench) -> Iterator[Row]:
    bench.build("alloc_churn.c")
    for section in [heap_speed, sampled_heap, io_and_locks, data_and_reports, collector_memory]:
        yield from section(bench)
