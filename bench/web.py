"""How soon the browser application answers on a large profile, and how large a report is."""

import json
import socket
import statistics
import subprocess
import time
from collections import defaultdict
from collections.abc import Iterator
from contextlib import closing, contextmanager
from typing import Any

from exchange import compare
from harness import PROJECT, Bench, Row, ratio

# Resolves with the milliseconds from the next event of a kind to the frame that shows its result.
STOPWATCH = """globalThis.lap = new Promise((done) => addEventListener(%s, ({timeStamp}) =>
    helpers.settle().then(() => done(performance.now() - timeStamp)), {once: true})); 0"""


class Browser:
    """Chromium, through its DevTools pipe."""

    def __init__(self, bench: Bench) -> None:
        command = [PROJECT / "tests/e2e/web/chromium.sh", bench.folder / "chromium"]
        self.process = subprocess.Popen(command, stdin=subprocess.PIPE, stdout=subprocess.PIPE, bufsize=0)
        self.unread = b""
        self.session: dict[str, str] = {}
        target = self.call("Target.createTarget", url="about:blank")["targetId"]
        self.session = self.call("Target.attachToTarget", targetId=target, flatten=True)
        self.call("Page.enable")
        self.call("Emulation.setDeviceMetricsOverride", width=1280, height=800, deviceScaleFactor=1, mobile=False)
        self.call("Page.addScriptToEvaluateOnNewDocument", source=(PROJECT / "tests/e2e/web/helpers.js").read_text())

    def call(self, method: str, **parameters: object) -> Any:
        assert self.process.stdin and self.process.stdout
        self.process.stdin.write(json.dumps({"id": 1, "method": method, "params": parameters, **self.session}).encode())
        self.process.stdin.write(b"\0")
        while True:
            while b"\0" not in self.unread:
                if not (more := self.process.stdout.read(1 << 16)):
                    raise RuntimeError(f"the browser ended during {method}")
                self.unread += more
            message, _, self.unread = self.unread.partition(b"\0")
            if "id" in (reply := json.loads(message)):
                return reply["result"]

    def evaluate(self, expression: str) -> Any:
        reply = self.call("Runtime.evaluate", expression=expression, awaitPromise=True, returnByValue=True)
        if "exceptionDetails" in reply:
            raise RuntimeError(f"{expression}: {reply['result']}")
        return reply["result"].get("value")

    def visit(self, url: str) -> None:
        self.call("Page.navigate", url=url)
        self.evaluate("helpers.settle()")

    def locate(self, selector: str, across: float, down: float, text: str = "") -> tuple[float, float]:
        x, y = self.evaluate(f"helpers.locate(...{json.dumps([selector, text, [across, down]])})")
        return x, y

    def drag(self, start: tuple[float, float], end: tuple[float, float]) -> float:
        """The milliseconds from the button's release to the result."""
        self.evaluate(STOPWATCH % '"pointerup"')
        for kind, (x, y) in [("mousePressed", start), ("mouseMoved", end), ("mouseReleased", end)]:
            self.call("Input.dispatchMouseEvent", type=kind, x=x, y=y, button="left", clickCount=1)
        return float(self.evaluate("lap"))

    def click(self, point: tuple[float, float]) -> float:
        return self.drag(point, point)

    def search(self, text: str) -> float:
        self.evaluate("document.getElementById('search').select();" + STOPWATCH % '"input"')
        self.call("Input.insertText", text=text)
        return float(self.evaluate("lap"))

    def close(self) -> None:
        self.process.communicate()


def rows(bench: Bench) -> Iterator[Row]:
    if bench.has("g++"):
        for label, rate in [("", "on"), (", -p hi", "hi")]:
            bench.run(f"collect app -p {rate} -O g++.er g++ -O2 -g -c templates.cpp -o /dev/null")
            seconds = statistics.median(bench.race({"html": ["display html g++.er"]}, rounds=3)["html"])
            size = bench.size("report.html") / 1e6
            yield Row(f"report of g++{label}: size", size, "MB", f"written in {seconds:.2f} s", at_most=3)
    bench.build("many_stacks.c")
    bench.run("collect app -p off -H on -O many.er ./many_stacks")
    if bench.has("g++", "go", "dot"):
        yield from report_rows(bench)
    if bench.has("chromium"):
        yield from interaction_rows(bench)
    if bench.has("g++", "go", "chromium"):
        yield from opening_rows(bench)


def report_rows(bench: Bench) -> Iterator[Row]:
    """No peer writes every screen to a file. Go's pprof draws one of them, the call graph of one metric."""
    pprof = bench.run("go tool -n pprof").strip()
    for name, experiment in [("g++", "g++.er"), ("100,000 stacks", "many.er")]:
        bench.run(f"display export -f pprof -o x.pb.gz {experiment}")
        report = {f"profile.proto of {name} to html": "display html -o - x.pb.gz"}
        yield from compare(bench, report, "Go's pprof", f"{pprof} -svg -output /dev/stdout x.pb.gz")


def opening_rows(bench: Bench) -> Iterator[Row]:
    """From a server's start until its flame graph is drawn."""
    pprof = bench.run("go tool -n pprof").strip()
    with socket.create_server(("127.0.0.1", 0)) as spare:
        address = f"127.0.0.1:{spare.getsockname()[1]}"
    servers = {
        "display gui --no-browser x.pb.gz": ("#screen=flame", ".flame .sheet"),
        f"{pprof} -no_browser -http={address} x.pb.gz": ("/ui/flamegraph", "#chart svg g, #stack-chart .boxbg"),
    }
    with closing(Browser(bench)) as browser:
        for name, experiment in [("g++", "g++.er"), ("100,000 stacks", "many.er")]:
            bench.run(f"display export -f pprof -o x.pb.gz {experiment}")
            rounds = [
                [open_page(bench, browser, command, *page) for command, page in servers.items()] for _ in range(3)
            ]
            ours, theirs = map(statistics.median, zip(*rounds, strict=True))
            yield ratio(f"gui on {name}, time over the peer's", ours, "Go's pprof", theirs)


def open_page(bench: Bench, browser: Browser, command: str, path: str, drawn: str) -> float:
    browser.call("Page.navigate", url="about:blank")
    start = time.perf_counter()
    with serving(bench, command) as url:
        # pprof prints its address before it listens.
        while browser.call("Page.navigate", url=url + path).get("errorText"):
            pass
        while not browser.evaluate(f"!!document.querySelector({json.dumps(drawn)})"):
            time.sleep(0.005)
        if "display" in command:
            browser.evaluate("helpers.settle()")
        return time.perf_counter() - start


@contextmanager
def serving(bench: Bench, command: str) -> Iterator[str]:
    """Runs a server, and gives the first URL that it prints."""
    with subprocess.Popen(
        command.split(),
        cwd=bench.folder,
        env=bench.environment,
        stdout=subprocess.PIPE,
        stderr=subprocess.STDOUT,
        text=True,
    ) as server:
        try:
            assert server.stdout
            yield next(word for line in server.stdout for word in line.split() if word.startswith("http://"))
        finally:
            server.terminate()


def interaction_rows(bench: Bench) -> Iterator[Row]:
    """Each allocation is one timed event with its stack, as a sample is, and a million take seconds to record."""
    stacks = bench.folded("many.er", "heapalloccnt")
    print(f"the profile has {sum(value for _, value in stacks):,} events on {len(stacks):,} stacks")
    laps: dict[str, list[float]] = defaultdict(list)
    with closing(Browser(bench)) as browser:
        for _ in range(bench.rounds):
            for name, milliseconds in session(bench, browser):
                laps[name].append(milliseconds)
    for name, times in laps.items():
        bound = 1000 if name.startswith("first screen") else 100
        yield Row(name, statistics.median(times), "ms", f"slowest {max(times):.0f} ms", at_most=bound)


def session(bench: Bench, browser: Browser) -> Iterator[tuple[str, float]]:
    """Starts a server, and asks it nothing twice, so that no answer comes from a cache."""
    browser.call("Page.navigate", url="about:blank")
    start = time.perf_counter()
    with serving(bench, "display gui --no-browser many.er") as url:
        browser.visit(url)
        yield "first screen, from the command's start", (time.perf_counter() - start) * 1e3
        screens = ["overview", "flame", "flame&inverted=1", "functions", "tree", "callers", "graph", "source"]
        for number, screen in enumerate(screens):
            browser.visit(f"{url}#screen={screen}")
            name = screen.replace("flame&inverted=1", "inverted flame")
            ends = [browser.locate(".overlay", share + number / 100, 0.1) for share in (0.1, 0.8)]
            yield f"range selection: {name}", browser.drag(*ends)
            if number < 3:
                x, top = browser.locate(".flame .sheet", 0.01, 0)
                yield f"zoom: {name}", browser.click((x, top + 19 * (1.5 if "inverted" in name else 8.5)))
            if number < 4:
                yield f"search: {name}", browser.search(f"e_{number}")
