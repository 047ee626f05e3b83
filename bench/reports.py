"""Every view beside the nearest of perf's, and how often `display check` is right."""

import csv
import os
import shlex
import shutil
import statistics
import subprocess
import time
from collections.abc import Iterator

from exchange import BRIEF_ROUNDS, compare
from harness import PROJECT, Bench, Row, ratio

PERF_RECORD = "perf record -q -N --no-bpf-event -F 1000 --call-graph dwarf"
# perf takes minutes over some views of a large program. Stopping it early only flatters it.
PERF_PATIENCE_SECONDS = 10
TIMEOUT_STATUS = 124

FLAT = "report --stdio --children -g none --no-inline"
CALLERS = "report --stdio --children -g caller --no-inline"
BY_KEY = "report --stdio --no-children -g none --no-inline --sort"

# Our commands, each timed alone, under perf's nearest. {name} and {symbol} are a hot function's.
VIEWS = {
    FLAT: ["-functions", "-fsummary", "-fsingle {name} 1", "-pcs", "-psummary"],
    CALLERS: ["-callers-callees", "-csingle {name} 1", "-calltree"],
    "report --stdio --no-children -g callee --no-inline": ["-inverted"],
    f"{BY_KEY} srcline": ["-lines", "-lsummary"],
    "annotate --stdio {symbol}": ["-disasm {name} 1"],
    "annotate --stdio --print-line {symbol}": ["-source {name} 1"],
    f"{BY_KEY} pid": ["-threads", "-processes", "-cpus"],
    f"{BY_KEY} time": ["-seconds", "-samples"],
    f"{BY_KEY} dso": ["-objects"],
    f"{BY_KEY} comm": ["-overview", "-statistics", "-experiment_list"],
    "report --header-only": ["-header"],
}

CHECK_RUN_SECONDS = 2
CHECK_COMPARISONS = 50


def rows(bench: Bench) -> Iterator[Row]:
    if bench.has("perf", "g++"):
        yield from view_rows(bench, "g++", record_compiler(bench))
        yield from view_rows(bench, "large", record_large_program(bench))
        yield from listing_rows(bench)
    for label, interval, turns in [("default rate", "on", 1), ("-p hi", "hi", 1), ("-p hi, 1000 turns", "hi", 1000)]:
        yield from check_rows(bench, label, interval, turns)


def record(bench: Bench, name: str, command: str) -> None:
    bench.run(f"collect app -p hi -O {name}.er {command}")
    bench.run(f"{PERF_RECORD} -o {name}.data {command}")


def record_compiler(bench: Bench) -> str:
    record(bench, "g++", "g++ -O2 -g -c templates.cpp -o /dev/null")
    return "cc1plus"


def build_large_program(bench: Bench) -> int:
    """Builds `display` itself with all its debug information, as `large`, and gives the megabytes of that."""
    target = PROJECT / "target/full-dwarf"
    build = ["cargo", "build", "--quiet", "--locked", "--bin", "display", "--target-dir", str(target)]
    subprocess.run(build, cwd=PROJECT, env={**os.environ, "CARGO_PROFILE_DEV_DEBUG": "2"}, check=True)
    shutil.copy(target / "debug/display", bench.folder / "large")
    sections = [line.split() for line in bench.run("size -A large").splitlines() if line.startswith(".debug_")]
    return sum(int(size) for _, size, _ in sections) >> 20


def record_large_program(bench: Bench) -> str:
    """Records the large program for about as long as the compiler ran."""
    print(f"the large program has {build_large_program(bench)} MB of DWARF")
    views = "-functions -lines -calltree -callers-callees -printmode json -calltree -printmode text " * 50
    record(bench, "large", f"./large text -outfile /dev/null {views} g++.er")
    return "large"


def hot_function(bench: Bench, experiment: str, binary: str) -> tuple[str, str]:
    """The hottest function of a binary that perf can list too: our name for it, and its symbol."""
    report = bench.run(f"display text -printmode csv -limit 200 -fsummary {experiment}")
    blocks: dict[str, dict[str, str]] = {}
    for name, field, value, _ in list(csv.reader(report.splitlines()))[1:]:
        blocks.setdefault(name, {})[field] = value
    for name, fields in blocks.items():
        is_real = fields["Load Object"].endswith(f"/{binary}") and fields["Size"] and not name.startswith("<static>")
        if is_real and (fields["Source File"] == "(unknown)" or os.path.exists(fields["Source File"])):
            return name, fields["Mangled Name"] or name
    raise RuntimeError(f"no function of {binary} is among the hottest")


def view_rows(bench: Bench, name: str, binary: str) -> Iterator[Row]:
    function, symbol = map(shlex.quote, hot_function(bench, f"{name}.er", binary))
    for perf_view, views in VIEWS.items():
        # The compiler comes without its source.
        if name == "g++" and "--print-line" in perf_view:
            continue
        perf = f"perf {perf_view.format(symbol=symbol)} -i {name}.data"
        if "annotate" in perf:
            perf += " --no-demangle"
        ours = {view: [f"display text {view.format(name=function)} {name}.er"] for view in views}
        first, stopped = first_run(bench, perf)
        is_slow = first > 1
        times = bench.race(ours if is_slow else {**ours, "perf": [perf]})
        theirs = first if is_slow else statistics.median(times["perf"])
        for view in views:
            row = f"{view.split()[0][1:]} on {name}, time over perf's"
            yield ratio(row, statistics.median(times[view]), "perf over" if stopped else "perf", theirs, at_most=1 / 3)
    check = {f"check on {name}": f"display check --max-increase 10% {name}.er {name}.er"}
    yield from compare(bench, check, "perf diff", f"perf diff {name}.data {name}.data")


def listing_rows(bench: Bench) -> Iterator[Row]:
    """`display src` beside binutils."""
    bench.build("cpu_split.c")
    large = hot_function(bench, "large.er", "large")
    for binary, names, rounds in [("cpu_split", ("main", "main"), BRIEF_ROUNDS), ("large", large, 1)]:
        function, symbol = map(shlex.quote, names)
        for view, peer in [("-func", "nm -C -S"), (f"-disasm {function} 1", f"objdump -S --disassemble={symbol}")]:
            ours = {f"src {view.split()[0]} on {binary}": f"display src {view} {binary}"}
            yield from compare(bench, ours, peer.split()[0], f"{peer} {binary}", rounds)


def first_run(bench: Bench, perf: str) -> tuple[float, bool]:
    """The seconds that perf takes, and whether it had to be stopped."""
    start = time.perf_counter()
    script = f"timeout {PERF_PATIENCE_SECONDS} {perf} >/dev/null || {{ test $? = {TIMEOUT_STATUS} && echo stopped; }}"
    stopped = bool(bench.shell(script))
    return time.perf_counter() - start, stopped


def check_rows(bench: Bench, label: str, interval: str, turns: int) -> Iterator[Row]:
    """Three equal functions that take `turns` turns each; in the slow runs one does a quarter more."""
    shutil.copy(PROJECT / "tests/e2e/display/fixtures/thirds.c", bench.folder)
    bench.build("thirds.c")
    trial = 100_000_000
    steps = int(trial * CHECK_RUN_SECONDS / min(bench.race({"bare": [f"./thirds {trial} 1 100"]}, rounds=2)["bare"]))

    def run(name: str, percent: int) -> None:
        bench.run(f"collect app -p {interval} -O {name}.er ./thirds {steps} {turns} {percent}")

    def fails(base: str, new: str) -> int:
        return int(
            bench.shell(f"display check --max-increase 10% {base}.er {new}.er >/dev/null; test $? = 1; echo $?")
            == "0\n"
        )

    alarms = catches = 0
    run("even", 100)
    for number in range(CHECK_COMPARISONS):
        base, same = ("even", "odd")[:: -1 if number % 2 else 1]
        run("slow", 125)
        run(same, 100)
        alarms += fails(base, same)
        catches += fails(base, "slow")
    yield Row(f"check, {label}: false alarms", alarms, f"of {CHECK_COMPARISONS}", at_most=1)
    yield Row(f"check, {label}: slowdowns caught", catches, f"of {CHECK_COMPARISONS}", at_least=49)
