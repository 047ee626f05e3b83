"""Clock sampling: whether it is true, what it costs, and how that compares with perf and gprofng."""

import shutil
import statistics
from collections.abc import Iterator
from os import cpu_count, geteuid

from harness import PROJECT, Bench, Row, User, added

SQLITE = "sqlite3 :memory: '.read query.sql'"
GXX = "g++ -O2 -g -c templates.cpp -o /dev/null"
# Without --no-bpf-event perf idles for a second, which would flatter us.
PERF_RECORD = "perf record -q -N --no-bpf-event -F 1000 --call-graph dwarf -o perf.data"
PERF_REPORT = "perf report -f -i perf.data --stdio --children -g none --no-inline"
CLEAN = "rm -rf a.er g.er perf.data perf.data.old"
UNPRIVILEGED: list[User] = ["ordinary", "without perf"]


def share(bench: Bench, *functions: str) -> float:
    """The percentage of a.er's CPU time whose stack holds any of the functions."""
    stacks = bench.folded("a.er")
    held = sum(value for stack, value in stacks if any(function in stack for function in functions))
    return 100 * held / sum(value for _, value in stacks)


def record(bench: Bench, arguments: str, user: User) -> str:
    bench.shell(CLEAN)
    return bench.run(f"collect app -o a.er {arguments}", user)


def truth(bench: Bench) -> Iterator[Row]:
    root: list[User] = ["current"] if geteuid() == 0 else []
    for user in root + UNPRIVILEGED:
        for rate in ["on", "hi"]:
            name = f"cpu_split, -p {rate}, {user.replace('current', 'root')}"
            used = float(record(bench, f"-p {rate} ./cpu_split 2 1500", user).split()[1])
            total = sum(value for _, value in bench.folded("a.er")) / 1e9
            yield Row(f"{name}: error of the total", 100 * abs(total / used - 1), "%", at_most=2)
            worst = max(abs(share(bench, part) - 100 / n) for part, n in [("half", 2), ("third", 3), ("sixth", 6)])
            yield Row(f"{name}: worst share off by", worst, "points", at_most=2)
    for user in UNPRIVILEGED:
        record(bench, "./small_io", user)
        yield Row(f"small_io, {user}: produce and consume", share(bench, "produce", "consume"), "%", at_least=80)
    record(bench, f"-p hi ./cpu_split {2 * (cpu_count() or 1)} 1000", "ordinary")
    losses = bench.run("display text -header a.er").count("were lost")
    yield Row("1 kHz, every core busy: notices of lost records", losses, "", at_most=0)


def whole_stacks(bench: Bench) -> Iterator[Row]:
    programs = {"sqlite3": SQLITE, "g++": GXX, "python3": "/usr/bin/python3 documents.py"}
    if bench.has("rustc", "go"):
        shutil.copy(PROJECT / "tests/programs/goroutines.go", bench.folder)
        bench.build("words.rs")
        bench.build("goroutines.go")
        programs |= {"Rust": "./words", "Go": "./goroutines"}
    for name, command in programs.items():
        record(bench, f"-p hi {command}", "ordinary")
        stackless = share(bench, "<System time>", "<Unsampled>")
        whole = 100 - 100 * share(bench, "<Truncated-stack>", "<Unknown>") / (100 - stackless)
        yield Row(f"{name}: whole stacks", whole, "%", f"{stackless:.1f}% of the time has no sample", at_least=99)


def against_perf(bench: Bench) -> Iterator[Row]:
    for name, command in [("sqlite3", SQLITE), ("g++", GXX)]:
        ours = [f"collect app -p hi -o a.er {command}", "display text -functions a.er"]
        theirs = [f"{PERF_RECORD} {command}", PERF_REPORT]
        times = bench.race({"bare": [command], "ours": ours, "perf": theirs}, CLEAN)
        detail = f"{added(times, 'ours') * 1e3:.0f} ms against {added(times, 'perf') * 1e3:.0f} ms"
        ratio = added(times, "ours") / added(times, "perf")
        yield Row(f"{name}, 1 kHz: added by recording and report, over perf's", ratio, "x", detail, at_most=1 / 3)
        bench.shell(f"{CLEAN}; {ours[0]}; {theirs[0]}")
        sizes = bench.size("perf.data"), bench.size("a.er")
        detail = f"{sizes[1] / 1e3:.0f} kB against {sizes[0] / 1e6:.1f} MB"
        yield Row(f"{name}, 1 kHz: perf's data over ours", sizes[0] / sizes[1], "x", detail, at_least=50)


def against_gprofng(bench: Bench) -> Iterator[Row]:
    commands = {"ours": ["collect app -o a.er true"], "gprofng": ["gprofng collect app -o g.er /bin/true"]}
    times = bench.race(commands, CLEAN, rounds=10 * bench.rounds)
    ours, theirs = (statistics.median(times[name]) for name in commands)
    detail = f"{ours * 1e3:.1f} ms against {theirs * 1e3:.1f} ms"
    yield Row("collect app true, over gprofng's", ours / theirs, "x", detail, at_most=0.5)


def memory(bench: Bench) -> Iterator[Row]:
    # The collector's tables only grow, so its size at the end is its peak.
    status = record(bench, f"-p hi sh -c '{GXX}; cat /proc/$PPID/status'", "ordinary")
    kilobytes = next(int(line.split()[1]) for line in status.splitlines() if line.startswith("RssAnon"))
    yield Row("g++, 1 kHz: the collector's memory, mappings aside", kilobytes / 1e3, "MB", at_most=100)


def overhead(bench: Bench) -> Iterator[Row]:
    # The kernel takes a while to open a perf event if it has had none for a second, so that is timed apart.
    warm_up = "collect app -a off -O g.er true 2>/dev/null"
    waiting = bench.race({"cold": ["collect app -o a.er true"]}, f"{CLEAN}; sleep 1.5")["cold"]
    yield Row("collect app true, after an idle second", statistics.median(waiting) * 1e3, "ms")
    workloads = [("sqlite3", SQLITE, 4), ("g++", GXX, 1), ("200 threads", "./many_threads", 2)]
    for name, command, repeats in workloads:
        engines = {engine: [f"collect app --engine {engine} -o a.er {command}"] for engine in ["perf", "ptrace"]}
        times = bench.race({"bare": [command], **engines}, f"{CLEAN}; {warm_up}", "ordinary", repeats * bench.rounds)
        bare = statistics.median(times["bare"])
        for engine, bound in [("perf", 1), ("ptrace", 2)]:
            spread = statistics.stdev(times["bare"]) * 1e3
            detail = f"{added(times, engine) * 1e3:.1f} ms on {bare:.2f} s, which varies by {spread:.0f} ms"
            yield Row(f"{name}, default rate: added by {engine}", 100 * added(times, engine) / bare, "%", detail, bound)


def rows(bench: Bench) -> Iterator[Row]:
    for source in ["cpu_split.c", "small_io.c", "many_threads.c"]:
        bench.build(source)
    yield from truth(bench)
    if bench.has("gprofng"):
        yield from against_gprofng(bench)
    if bench.has("sqlite3", "g++", "perf"):
        for part in [whole_stacks, against_perf, memory, overhead]:
            yield from part(bench)
