"""`display heap` on ten million objects: a Mono log beside mprof-report, and a native program."""

import json
import re
import shutil
import statistics
from collections.abc import Iterator

from harness import PROJECT, Bench, Row

OBJECTS = 10_000_000
PEER = "mprof-report --reports=heapshot"


def medians(bench: Bench, commands: dict[str, str], rounds: int = 3) -> dict[str, float]:
    times = bench.race({name: [command] for name, command in commands.items()}, rounds=min(rounds, bench.rounds))
    return {name: statistics.median(seconds) for name, seconds in times.items()}


def loading(bench: Bench, name: str, ours: str, peer: str, rounds: int) -> Row:
    fast, slow = medians(bench, {"ours": f"display heap {ours}", "peer": f"{PEER} {peer}"}, rounds).values()
    return Row(
        f"mprof-report's time over ours: {name}", slow / fast, "ratio", f"{fast:.2f} s against {slow:.2f} s", at_least=2
    )


def operations(bench: Bench, kind: str, path: str, previous: int) -> Iterator[Row]:
    """Each operation as the first on its snapshot, but for the reading that `loaded` shows."""
    load = "-referencing Link -up"
    commands = {
        "loaded": "",
        "class, then referenced_by_set": "-class Link -as links -up -referenced_by_set links",
        "retained_by": "-class Link -as links -up -retained_by links",
        "compare with the snapshot before": f"-compare {previous}",
        "retained": "-retained",
        "paths": "-paths",
    }
    times = medians(bench, {name: f"display heap {load} {rest} {path}" for name, rest in commands.items()}, 2)
    loaded = times.pop("loaded")
    yield Row(f"{kind}: objects and references loaded", loaded, "s")
    for name, seconds in times.items():
        yield Row(f"{kind}: {name}", seconds - loaded, "s", at_most=10 if name in ("retained", "paths") else 1)
    for name, words in [("loaded", load), ("retained", "-retained")]:
        report = bench.shell(f"/usr/bin/time -f 'peak %M' display heap {words} {path} 2>&1")
        peak = int(re.findall(r"peak (\d+)", report)[0]) * 1024
        yield Row(f"{kind}: peak memory for each object, {name}", peak / OBJECTS, "bytes", at_most=100)


def snapshots(bench: Bench, path: str) -> list[dict[str, float]]:
    return list(json.loads(bench.run(f"display heap -printmode json -snapshots {path}"))["rows"])


def mono(bench: Bench) -> Iterator[Row]:
    if not bench.has("mono", "mcs", "mprof-report", "unshare"):
        return
    bench.build("Many.cs")
    # The profiler listens on every interface, so it runs only where there is none.
    bench.run(f"unshare -rn mono --profile=log:heapshot,output=many.mlpd Many.exe {OBJECTS}")
    yield loading(bench, "classes", "-classes many.mlpd", "many.mlpd", 7)
    # With references, the peer is too slow for the whole number.
    bench.run(f"unshare -rn mono --profile=log:heapshot,output=fewer.mlpd Many.exe {OBJECTS // 10}")
    yield loading(bench, "references, 1M objects", "-referencing Link -classes fewer.mlpd", "--traces fewer.mlpd", 3)
    yield from operations(bench, "Mono", "many.mlpd", len(snapshots(bench, "many.mlpd")) - 1)


def native(bench: Bench) -> Iterator[Row]:
    shutil.copy(PROJECT / "include/collectorAPI.h", bench.folder)
    bench.build("many_blocks.cpp")
    bench.run(f"collect app -p off --snapshot api -o many.er ./many_blocks {OBJECTS}")
    yield Row("native: the target's pause", snapshots(bench, "many.er")[-1]["pause"], "s")
    yield from operations(bench, "native", "many.er", 1)


def rows(bench: Bench) -> Iterator[Row]:
    if bench.has("/usr/bin/time"):
        yield from mono(bench)
        yield from native(bench)
