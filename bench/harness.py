"""Runs commands side by side in a scratch folder, and compares their figures with targets."""

import shlex
import shutil
import statistics
import subprocess
import time
from dataclasses import dataclass
from os import environ, geteuid
from pathlib import Path
from typing import Literal

PROJECT = Path(__file__).resolve().parent.parent
NOBODY = 65534

User = Literal["current", "ordinary", "without perf"]


@dataclass(frozen=True)
class Row:
    """One measured figure. A row without a bound is only shown."""

    name: str
    value: float
    unit: str
    detail: str = ""
    at_most: float | None = None
    at_least: float | None = None

    def is_missed(self) -> bool:
        too_high = self.at_most is not None and self.value > self.at_most
        return too_high or (self.at_least is not None and self.value < self.at_least)

    def __str__(self) -> str:
        bounds = [("<=", self.at_most), (">=", self.at_least)]
        target = " ".join(f"{sign} {bound:.3g}" for sign, bound in bounds if bound is not None)
        verdict = "MISS" if self.is_missed() else "ok" if target else ""
        return f"{self.name:<58} {self.value:>9.3f} {self.unit:<6} {target:<9} {verdict:<4} {self.detail}"


class Bench:
    """A scratch folder that holds the workloads, with the release executables on the PATH."""

    def __init__(self, folder: Path, rounds: int) -> None:
        self.folder = folder
        self.rounds = rounds
        folder.chmod(0o777)
        (folder / "bin").mkdir()
        for name in ["collect", "display", "erprof"]:
            shutil.copy(PROJECT / "target/release" / name, folder / "bin")
        for source in (PROJECT / "bench/workloads").iterdir():
            shutil.copy(source, folder)
        self.environment = {**environ, "PATH": f"{folder}/bin:{environ['PATH']}"}
        self.build("without_perf.c")

    def has(self, *programs: str) -> bool:
        """Whether all are installed; if not, says that their rows are skipped."""
        absent = [program for program in programs if not shutil.which(program)]
        if absent:
            print(f"skipped: rows that need {', '.join(absent)}")
        return not absent

    def build(self, source: str) -> None:
        """Runs the `// build:` line of a workload."""
        lines = (self.folder / source).read_text().splitlines()
        self.shell(next(line.removeprefix("// build: ") for line in lines if line.startswith("// build: ")))

    def run(self, command: str, user: User = "current") -> str:
        """Runs a command, without a shell, and gives its stdout. It must succeed."""
        words = shlex.split(command)
        if user == "without perf":
            words.insert(0, "./without_perf")
        if user != "current" and geteuid() == 0:
            words = ["setpriv", f"--reuid={NOBODY}", f"--regid={NOBODY}", "--clear-groups", *words]
        done = subprocess.run(
            words, cwd=self.folder, env=self.environment, stdin=subprocess.DEVNULL, capture_output=True, check=False
        )
        if done.returncode != 0:
            raise RuntimeError(f"{command}: status {done.returncode}\n{done.stderr.decode(errors='replace')}")
        return done.stdout.decode(errors="replace")

    def shell(self, script: str, user: User = "current") -> str:
        return self.run(f"bash -c {shlex.quote(script)}", user)

    def race(
        self, commands: dict[str, list[str]], prepare: str = "", user: User = "current", rounds: int = 0
    ) -> dict[str, list[float]]:
        """The seconds that each list of commands took in each round.

        The contestants take turns, so that the machine's drift strikes all alike. `prepare` is a
        shell script that runs, untimed, before each of them. A first round warms the caches.
        """
        times: dict[str, list[float]] = {name: [] for name in commands}
        for number in range(1 + (rounds or self.rounds)):
            for name in list(commands)[:: 1 if number % 2 else -1]:
                if prepare:
                    self.shell(prepare)
                start = time.perf_counter()
                for command in commands[name]:
                    self.run(command, user)
                times[name].append(time.perf_counter() - start)
        return {name: seconds[1:] for name, seconds in times.items()}

    def size(self, name: str) -> int:
        """The bytes in a file or an experiment, archives aside."""
        path = self.folder / name
        files = [path] if path.is_file() else [file for file in path.rglob("*") if file.is_file()]
        return sum(file.stat().st_size for file in files if not str(file.relative_to(path)).startswith("archive"))

    def folded(self, experiment: str, metric: str = "totalcpu") -> list[tuple[list[str], int]]:
        """Each stack, outermost function first, with its value."""
        lines = self.run(f"display export -f folded -m {metric} {experiment}").splitlines()
        return [(stack.split(";"), int(value)) for stack, _, value in (line.rpartition(" ") for line in lines)]


def ratio(name: str, ours: float, peer: str, theirs: float, at_most: float = 0.5) -> Row:
    """Our seconds over a peer's."""
    return Row(name, ours / theirs, "x", f"{ours * 1e3:.1f} ms; {peer} {theirs * 1e3:.1f} ms", at_most=at_most)


def added(times: dict[str, list[float]], name: str, bare: str = "bare") -> float:
    """The seconds that a contestant adds: the median of its differences from the same round's bare run."""
    return statistics.median(ours - alone for ours, alone in zip(times[name], times[bare], strict=True))
