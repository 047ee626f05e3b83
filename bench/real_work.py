"""Programs that nobody tuned for, as an ordinary user: alone, sampled, and with every hook on.

Each script runs its program after "$@", and prints only what must not depend on that.
"""

import shlex
import shutil
import time
from collections.abc import Iterator
from typing import NamedTuple

from harness import PROJECT, Bench, Row, User

HOOKS = "--wall -H on -i on -s on --snapshot exit"
POSTGRES = "PATH=$PATH:$(ls -d /usr/lib/postgresql/*/bin | tail -1)"

NGINX_CONFIGURATION = """daemon off; worker_processes 2; pid nginx.pid; error_log nginx.log; events {}
http {
  access_log access.log; gzip on; gzip_types *;
  client_body_temp_path t; proxy_temp_path t; fastcgi_temp_path t; uwsgi_temp_path t; scgi_temp_path t;
  server { listen 127.0.0.1:18080; root .; }
}"""
POM = """<project><modelVersion>4.0.0</modelVersion>
<groupId>example</groupId><artifactId>empty</artifactId><version>1</version></project>"""


class Work(NamedTuple):
    name: str
    needs: list[str]
    script: str
    # A function that anyone who knows the program would expect among the callers of most of its time.
    expected: str


WORKS = [
    Work(
        "Redis",
        ["redis-server", "redis-benchmark"],
        """"$@" redis-server --bind 127.0.0.1 --port 16379 --save '' >/dev/null &
        until redis-cli -p 16379 ping &>/dev/null; do sleep 0.05; done
        redis-benchmark -p 16379 -n 40000 -t set,get,lpush,lrange_100 --csv | cut -d, -f1
        redis-cli -p 16379 llen mylist; redis-cli -p 16379 shutdown save; wait $!; rm dump.rdb""",
        "aeMain",
    ),
    Work(
        "PostgreSQL",
        ["pgbench", "pg_isready"],
        f"""{POSTGRES}; export PGHOST=127.0.0.1 PGPORT=15432 PGDATABASE=postgres
        rm -rf db; initdb -A trust -D db >/dev/null
        "$@" postgres -D db -h $PGHOST -k '' 2>db.log &
        until pg_isready -q; do sleep 0.05; done
        pgbench -q -i 2>/dev/null; pgbench -c 4 -t 1000 2>&1 | grep '^number'; kill -INT $!; wait $!""",
        "PostmasterMain",
    ),
    Work(
        "nginx",
        ["nginx", "wrk", "curl"],
        """"$@" nginx -p $PWD -c nginx.conf -e nginx.log &
        until curl -so /dev/null http://127.0.0.1:18080/crowd.c; do sleep 0.05; done
        wrk -t1 -c8 -d2s -H 'Accept-Encoding: gzip' http://127.0.0.1:18080/crowd.c | grep -c 'errors\\|Non-2xx' || true
        curl -s http://127.0.0.1:18080/crowd.c; kill -QUIT $!; wait $!""",
        "ngx_process_events_and_timers",
    ),
    Work("OpenMP Fortran", ["gfortran"], 'gfortran -O2 -g -fopenmp stencil.f90 -o stencil; "$@" ./stencil', "relax"),
    Work("python3", ["/usr/bin/python3"], '"$@" /usr/bin/python3 documents.py', "Py_RunMain"),
    Work(
        "node",
        ["node"],
        """"$@" node --perf-basic-prof -e '
        function churn(n) { return JSON.stringify([...Array(n).keys()].sort()).length }
        let sum = 0; for (let n = 0; n < 4000; n++) sum += churn(n); console.log(sum)'""",
        "churn",
    ),
    Work(
        "Maven",
        ["mvn"],
        '"$@" mvn -B -o -Dmaven.repo.local=$PWD/m2 validate | grep -v "time\\|Finished"',
        "Launcher.main",
    ),
    Work(
        "cargo build",
        ["cargo"],
        """rm -rf built
        "$@" cargo build -q --frozen --manifest-path project/Cargo.toml --target-dir built --bin collect
        cksum built/debug/deps/liberprof_format*.rlib""",
        "start_thread",
    ),
]


def share(stacks: list[tuple[list[str], int]], part: str) -> float:
    """The percentage of the time whose stack has a function with this in its name."""
    held = sum(value for stack, value in stacks if any(part in function for function in stack))
    return 100 * held / sum(value for _, value in stacks)


def run(bench: Bench, work: Work, prefix: str) -> tuple[str, float]:
    start = time.perf_counter()
    # A toolchain in root's home is closed to others.
    user: User = "current" if work.name == "cargo build" else "ordinary"
    output = bench.run(f"bash -ec {shlex.quote(work.script)} - {prefix}", user)
    return output, time.perf_counter() - start


def rows(bench: Bench) -> Iterator[Row]:
    (bench.folder / "nginx.conf").write_text(NGINX_CONFIGURATION)
    (bench.folder / "pom.xml").write_text(POM)
    shutil.copytree(PROJECT, bench.folder / "project", ignore=shutil.ignore_patterns("target", ".git", "node_modules"))
    for work in (work for work in WORKS if bench.has(*work.needs)):
        alone, seconds = run(bench, work, "")
        for label, options in [("every hook", HOOKS), ("sampled", "")]:
            output, recorded = run(bench, work, f"collect app -O run.er {options}")
            detail = f"{recorded:.1f} s against {seconds:.1f} s"
            yield Row(f"{work.name}, {label}: output differs", output != alone, "", detail, at_most=0)
        stacks = bench.folded("run.er")
        detail = ", ".join(f"{row} {share(stacks, row):.1f}%" for row in ["<Truncated", "<Unsampled", "<System time"])
        yield Row(f"{work.name}: time under {work.expected}", share(stacks, work.expected), "%", detail)
        bench.shell("rm -rf run.er")
