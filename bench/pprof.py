"""`display pprof --text` beside google-pprof and jeprof, on profiles that gperftools and jemalloc make."""

import statistics
import subprocess
from collections.abc import Iterator
from pathlib import Path

from harness import PROJECT, Bench, Row
from reports import build_large_program

PROFILER = "env LD_PRELOAD=libprofiler.so.0 CPUPROFILE_FREQUENCY=250"
JEMALLOC = "env LD_PRELOAD=libjemalloc.so.2 MALLOC_CONF=prof:true,prof_final:true,prof_accum:true,lg_prof_sample:16"
PEERS = ["google-pprof", "jeprof"]
# The peers take seconds each time.
MAX_ROUNDS = 3


def rows(bench: Bench) -> Iterator[Row]:
    if not bench.has(*PEERS, "g++"):
        return
    bench.build("cpu_split.c")
    bench.run(f"{PROFILER} CPUPROFILE=small.prof ./cpu_split 1 1000")
    yield race(bench, "a small program", "cpu_split small.prof", PEERS)

    megabytes = build_large_program(bench)
    bench.run("collect app -p hi -O g++.er g++ -O2 -g -c templates.cpp -o /dev/null")
    views = "-functions -lines -calltree -callers-callees -printmode json -calltree -printmode text " * 50
    work = f"./large text -outfile /dev/null {views} g++.er"
    bench.run(f"{PROFILER} CPUPROFILE=large.prof {work}")
    yield race(bench, f"{megabytes} MB of DWARF", "large large.prof", PEERS)
    bench.shell(f"{JEMALLOC} {work} && mv jeprof.*.heap large.heap")
    yield race(bench, "the same, jemalloc's heap", "--alloc_space large large.heap", ["jeprof"])

    sysroot = subprocess.run(["rustc", "--print", "sysroot"], cwd=PROJECT, check=True, capture_output=True, text=True)
    rustc = Path(sysroot.stdout.strip()) / "bin/rustc"
    # The linker would write over the profile, so it is not run.
    bench.run(f"{PROFILER} CPUPROFILE=rustc.prof {rustc} -O -g --emit=obj words.rs")
    yield race(bench, "rustc", f"{rustc} rustc.prof", PEERS)


def race(bench: Bench, name: str, arguments: str, peers: list[str]) -> Row:
    commands = {tool: f"{tool} --text {arguments}" for tool in ["display pprof", *peers]}
    totals = {bench.run(command).splitlines()[0] for command in commands.values()}
    if len(totals) > 1:
        raise RuntimeError(f"{name}: the totals differ: {totals}")
    times = bench.race({tool: [command] for tool, command in commands.items()}, rounds=min(bench.rounds, MAX_ROUNDS))
    medians = {tool: statistics.median(seconds) for tool, seconds in times.items()}
    detail = "; ".join(f"{tool} {seconds * 1e3:.0f} ms" for tool, seconds in medians.items())
    speedup = min(medians[peer] for peer in peers) / medians["display pprof"]
    return Row(f"--text, {name}: faster peer's time over ours", speedup, "x", detail, at_least=10)
