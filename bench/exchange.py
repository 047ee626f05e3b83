"""Each import and export beside the fastest other tool that does the same from the same file."""

import shlex
import statistics
from collections.abc import Iterator
from dataclasses import replace

from harness import Bench, Row, ratio

PERF_RECORD = "perf record -q --no-bpf-event -e cpu-clock"
PERF_REPORT = "perf report --stdio --children -g none --no-inline -i"
# speedscope, the Firefox Profiler and the flame graph scripts all start from this text.
PERF_SCRIPT = "perf script --no-inline -i"
COMPILE = "g++ -O2 -g -c templates.cpp -o /dev/null"
QUERY = "sqlite3 :memory: '.read query.sql'"
ROUNDS = 3
BRIEF_ROUNDS = 15
LARGE_BYTES = 100_000_000


def rows(bench: Bench) -> Iterator[Row]:
    # perf keeps copies of binaries in the home folder.
    bench.environment["HOME"] = str(bench.folder)
    if bench.has("perf", "g++", "sqlite3"):
        yield from perf_rows(bench)
    if bench.has("gprofng"):
        yield from gprofng_rows(bench)
    if bench.has("g++", "sqlite3", "go", "dot"):
        yield from export_rows(bench)
    if bench.has("g++", "sqlite3", "inferno-flamegraph"):
        yield from flame_rows(bench)


def compare(bench: Bench, ours: dict[str, str], peer: str, theirs: str, rounds: int = ROUNDS) -> Iterator[Row]:
    """Times each of our commands, by its row's name, against one of a peer's."""
    commands = {
        name: [f"sh -c {shlex.quote(f'exec {command} >/dev/null')}"] for name, command in {**ours, peer: theirs}.items()
    }
    times = {name: statistics.median(seconds) for name, seconds in bench.race(commands, rounds=rounds).items()}
    for name in ours:
        yield ratio(f"{name}, time over the peer's", times[name], peer, times[peer])


def perf_rows(bench: Bench) -> Iterator[Row]:
    bench.build("cpu_split.c")
    recordings = {
        "frame pointers": "-F 20000 -g ./cpu_split 2 2000",
        "DWARF, sqlite3": f"-F 4000 --call-graph dwarf {QUERY}",
        "DWARF, g++": f"-F 1000 --call-graph dwarf {COMPILE}",
    }
    for name, arguments in recordings.items():
        bench.run(f"{PERF_RECORD} -o perf.data {arguments}")
        report = {f"perf.data, {name}": "display text -functions perf.data"}
        yield from compare(bench, report, "perf report", f"{PERF_REPORT} perf.data")
    formats = ["folded", "speedscope", "firefox"]
    exports = {f"perf.data to {format}": f"display export -f {format} perf.data" for format in formats}
    yield from compare(bench, exports, "perf script", f"{PERF_SCRIPT} perf.data")


def gprofng_rows(bench: Bench) -> Iterator[Row]:
    for source in ["cpu_split.c", "alloc_churn.c", "small_io.c", "lock_churn.c"]:
        bench.build(source)
    recordings = {
        "clock": "./cpu_split 2 1000",
        "heap": "-H on ./alloc_churn 2 250000",
        "I/O": "-i on ./small_io 200000",
        "sync": "-s all ./lock_churn 300000",
    }
    for name, arguments in recordings.items():
        bench.run(f"gprofng collect app -O g.er {arguments}")
        report = {f"gprofng experiment, {name}": "display text -functions g.er"}
        yield from compare(bench, report, "gprofng", "gprofng display text -functions g.er")


def export_rows(bench: Bench) -> Iterator[Row]:
    pprof = bench.run("go tool -n pprof").strip()
    for name, command in [("sqlite3", QUERY), ("g++", COMPILE)]:
        bench.run(f"collect app -p hi -O x.er {command}")
        bench.run("display export -f pprof -o x.pb.gz x.er")
        for ours, theirs in [("pprof", "proto"), ("callgrind", "callgrind"), ("dot", "dot"), ("svg", "svg")]:
            export = {f"profile.proto of {name} to {ours}": f"display export -f {ours} x.pb.gz"}
            yield from compare(bench, export, "Go's pprof", f"{pprof} -{theirs} -output /dev/stdout x.pb.gz")


def flame_rows(bench: Bench) -> Iterator[Row]:
    def draw(name: str, file: str, rounds: int) -> Iterator[Row]:
        export = {f"folded stacks of {name} to flamegraph": f"display export -f flamegraph {file}"}
        yield from compare(bench, export, "inferno", f"inferno-flamegraph {file}", rounds)

    for name, command in [("sqlite3", QUERY), ("g++", COMPILE)]:
        bench.run(f"collect app -p hi -O x.er {command}")
        bench.run("display export -f folded -o x.folded x.er")
        yield from draw(name, "x.folded", BRIEF_ROUNDS)
    copies = LARGE_BYTES // bench.size("x.folded")
    bench.shell(f"for n in {{1..{copies}}}; do sed s/^/job$n\\;/ x.folded; done | tee sorted | shuf >shuffled")
    for order in ["sorted", "shuffled"]:
        yield from draw(f"100 MB, {order},", order, ROUNDS)
    # No command can take less than this, which is mostly the relocation of the executable.
    bench.shell("echo 'a;b 1' >least")
    for row in compare(
        bench, {"display --version": "display --version"}, "inferno", "inferno-flamegraph least", BRIEF_ROUNDS
    ):
        yield replace(row, name="display --version, time over inferno's on one stack", at_most=None)
