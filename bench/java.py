"""Java: whether its stacks are true, what they cost beside JDK Flight Recorder, and that a JVM survives.

It uses the JDK on the PATH, and compiles that JDK's own sources: `lib/src.zip`, or `$JAVA_SRC_ZIP`.
"""

import csv
import re
import shutil
import statistics
import zipfile
from collections.abc import Iterator
from os import environ
from pathlib import Path

from harness import Bench, Row, User, added

USERS: list[User] = ["ordinary", "without perf"]
MODULE = "jdk.compiler"
JAVAC = f"-nowarn -proc:none --patch-module {MODULE}={MODULE} -d classes @sources"
RECORDER = "-J-XX:StartFlightRecording=settings=profile,filename=a.jfr"
CLEAN = "rm -rf a.er a.jfr classes"
LACKING = ["<JVM-System>", "<no Java callstack recorded>", "<Unnamed JIT code>", "<Truncated-stack>"]
CHURNS = 20


def inclusive_seconds(bench: Bench, thread: str) -> dict[str, float]:
    """For each function of a.er, in the thread whose name begins so."""
    found = re.search(rf"Thread (\d+) \({thread}", bench.run("display text -threads a.er"))
    if not found:
        raise RuntimeError(f"no thread is named {thread}")
    report = f"display text -printmode csv -filters THRID=={found[1]} -metrics i.totalcpu:name -functions a.er"
    return {name: float(seconds) for seconds, name in list(csv.reader(bench.run(report).splitlines()))[1:]}


def lacking(name: str, seconds: dict[str, float]) -> Row:
    unsampled = seconds.get("<System time>", 0) + seconds.get("<Unsampled>", 0)
    share = 100 * sum(seconds.get(row, 0) for row in LACKING) / (seconds["<Total>"] - unsampled)
    detail = f"{100 * unsampled / seconds['<Total>']:.1f}% of the thread's time has no sample"
    return Row(f"{name}: no whole Java stack", share, "%", detail, at_most=3)


def split(bench: Bench) -> Iterator[Row]:
    bench.build("Split.java")
    for user in USERS:
        bench.shell(CLEAN)
        truth = [int(time) / 1e9 for time in bench.run("collect app -o a.er java shop.Split 100", user).split()]
        seconds = inclusive_seconds(bench, "the one")
        measured = [seconds["shop.Split.fib(int)"], seconds["shop.Split.tally(java.lang.String[], long)"]]
        worst = max(abs(ours / true - 1) for ours, true in zip(measured, truth, strict=True))
        yield Row(f"Split, {user}: worst method off by", 100 * worst, "%", at_most=5)
        yield lacking(f"Split, {user}", seconds)


def unpack_sources(bench: Bench) -> bool:
    home = Path(shutil.which("javac") or "").resolve().parent.parent
    archive = Path(environ.get("JAVA_SRC_ZIP", home / "lib/src.zip"))
    if not archive.exists():
        print("skipped: rows that need the JDK's src.zip")
        return False
    with zipfile.ZipFile(archive) as sources:
        names = [name for name in sources.namelist() if name.startswith(f"{MODULE}/") and name.endswith(".java")]
        sources.extractall(bench.folder, names)
    (bench.folder / "sources").write_text("\n".join(names))
    return True


def javac(bench: Bench) -> Iterator[Row]:
    ours = f"collect app -o a.er javac {JAVAC}"
    for user in USERS:
        bench.shell(CLEAN)
        bench.run(ours, user)
        yield lacking(f"javac, {user}", inclusive_seconds(bench, "main,"))
    commands = {"bare": [f"javac {JAVAC}"], "erprof": [ours], "Flight Recorder": [f"javac {RECORDER} {JAVAC}"]}
    times = bench.race(commands, CLEAN, "ordinary")
    bare, spread = statistics.median(times["bare"]), statistics.stdev(times["bare"])
    for name, bound in [("erprof", 2), ("Flight Recorder", None)]:
        detail = f"{added(times, name) * 1e3:.0f} ms on {bare:.2f} s, which varies by {spread * 1e3:.0f} ms"
        yield Row(f"javac, default rate: added by {name}", 100 * added(times, name) / bare, "%", detail, bound)


def churn(bench: Bench) -> Iterator[Row]:
    bench.build("Churn.java")
    variants = ["", "--engine ptrace", "-s on -H sample", "--wall"]
    command = "timeout 60 collect app -p hi -a off -O a.er {} java Churn 700 || true"
    bench.shell(CLEAN)
    outputs = [bench.shell(command.format(variants[run % len(variants)]), "ordinary") for run in range(CHURNS)]
    yield Row(f"Churn at 1 kHz: crashes and hangs in {CHURNS} runs", CHURNS - outputs.count("done\n"), "", at_most=0)


def rows(bench: Bench) -> Iterator[Row]:
    if bench.has("java", "javac"):
        yield from split(bench)
        yield from churn(bench)
        if unpack_sources(bench):
            yield from javac(bench)
