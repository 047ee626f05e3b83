"""Each kind of input at its usual size and at ten times that: what grows, and how fast."""

import re
import time
from collections.abc import Iterator
from typing import NamedTuple

from harness import Bench, Row

# Ten times the work may take a little over ten times as long, since less of it fits the caches.
LINEAR = 13
FLAT = 1.5
FILTER = "-filters 'TSTAMP > 1000 && THRID < 99'"
COPIES_IN_50_MB = 62


class Cost(NamedTuple):
    seconds: float
    megabytes: float


def report(bench: Bench, arguments: str, cores: str = "") -> Cost:
    """The best of three runs of `display text`."""
    command = f"{cores} /usr/bin/time -f %M -o memory display text -outfile /dev/null {arguments}"
    seconds = min(bench.race({"ours": [command]}, rounds=3)["ours"])
    return Cost(seconds, int((bench.folder / "memory").read_text()) / 1e3)


def record(bench: Bench, name: str, options: str, command: str) -> Cost:
    """The memory is the collector's alone, at its peak before the end."""
    start = time.perf_counter()
    status = bench.run(f"collect app -O {name} {options} sh -c '{command}; grep VmHWM /proc/$PPID/status'")
    return Cost(time.perf_counter() - start, int(re.findall(r"(\d+) kB", status)[0]) / 1e3)


def growth(name: str, costs: list[Cost], time_bound: float | None, memory_bound: float | None) -> Iterator[Row]:
    usual, large = costs
    if time_bound:
        detail = f"{large.seconds:.3f} s against {usual.seconds:.3f} s"
        yield Row(f"{name}: time", large.seconds / usual.seconds, "x", detail, at_most=time_bound)
    if memory_bound:
        detail = f"{large.megabytes:.0f} MB against {usual.megabytes:.0f} MB"
        yield Row(f"{name}: memory", large.megabytes / usual.megabytes, "x", detail, at_most=memory_bound)


def events(bench: Bench, label: str, most: int, options: str, program: str) -> Iterator[Row]:
    names = {"usual.er": most // 10, "large.er": most}
    costs = [record(bench, name, options, f"{program} {count}") for name, count in names.items()]
    yield from growth(f"{label}, collect", costs, LINEAR, FLAT)
    yield from growth(f"{label}, report", [report(bench, f"-functions {name}") for name in names], FLAT, FLAT)
    filtered = [report(bench, f"{FILTER} -functions {name}", "taskset -c 0") for name in names]
    yield from growth(f"{label}, filtered report", filtered, LINEAR, FLAT)
    yield Row(f"{label}, filtered on one core", most / filtered[1].seconds / 1e6, "M/s", at_least=20)


def crowds(bench: Bench) -> Iterator[Row]:
    for kind in ["processes", "threads"]:
        for label, options in [("sampled", ""), ("traced", "-H on -i on -s on")]:
            names = {"usual.er": 1000, "large.er": 10_000}
            costs = [record(bench, name, options, f"./crowd {kind} {count}") for name, count in names.items()]
            yield from growth(f"10,000 {kind}, {label}", costs, LINEAR, LINEAR)
        leaks = sum(value for stack, value in bench.folded("large.er", "heapleakcnt") if "work" in stack)
        yield Row(f"10,000 {kind}: blocks missed", abs(10_000 - leaks), "", at_most=0)
        reports = [report(bench, f"-functions -threads -processes {name}") for name in names]
        yield from growth(f"10,000 {kind}, report", reports, LINEAR, LINEAR)


def sums(bench: Bench) -> Iterator[Row]:
    bench.run("collect app -O one.er -p hi -H on ./alloc_churn 1 20000")
    bench.shell("for n in {1000..1999}; do cp -rl one.er $n.er; done")
    lists = [" ".join(f"{1000 + number}.er" for number in range(count)) for count in [100, 1000]]
    yield from growth(
        "1,000 experiments summed", [report(bench, f"-functions {names}") for names in lists], LINEAR, LINEAR
    )


def binaries(bench: Bench) -> Iterator[Row]:
    bench.build("large_part.c")
    names = {"usual": COPIES_IN_50_MB, "large": 10 * COPIES_IN_50_MB}
    for name, copies in names.items():
        bench.shell(f"echo 'int main() {{}}' | cc {'large_part.o ' * copies} -x c - -o {name}")
    label = f"a binary of {bench.size('large') / 1e6:.0f} MB"
    yield from growth(
        f"{label}, collect", [record(bench, f"{name}.er", "-p hi", f"./{name}") for name in names], LINEAR, LINEAR
    )
    for view in ["functions", "lines"]:
        yield from growth(f"{label}, {view}", [report(bench, f"-{view} {name}.er") for name in names], LINEAR, LINEAR)


def rows(bench: Bench) -> Iterator[Row]:
    if not bench.has("/usr/bin/time"):
        return
    for source in ["alloc_churn.c", "crowd.c", "faults.c"]:
        bench.build(source)
    yield from events(bench, "100M heap events", 100_000_000, "-p off -H on", "./alloc_churn 1")
    yield from events(bench, "10M samples", 10_000_000, "-p off -h page-faults,1", "./faults")
    for part in [crowds, sums, binaries]:
        yield from part(bench)
