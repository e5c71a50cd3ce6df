#!/usr/bin/env python3
"""Measures the load generators beside their peers, against one nginx on loopback.

Usage: benches/load.py [requests] [documents] [pacing] [memory]; with none, all four.
It needs a release build, nginx and two cores, and compares with whichever of wrk, k6 and esrally
are on PATH. Rally's workers leave their parent, so counting their CPU takes root.
"""

import contextlib
import json
import os
import re
import shutil
import socket
import statistics
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable, Iterator
from pathlib import Path
from typing import Any

PROGRAM = os.environ.get("NNTP_BENCH", str(Path(__file__).resolve().parent.parent / "target/release/nntp-bench"))
SERVER_CORE, GENERATOR_CORE = sorted(os.sched_getaffinity(0))[:2]
ROUNDS = 5
# What Rally and `elastic` ask of a cluster. The documents are read and thrown away.
NGINX = """daemon off; master_process off; pid nginx.pid; events { worker_connections 4096; }
http { access_log off; keepalive_requests 1000000000; client_max_body_size 0; TEMP server { listen 127.0.0.1:PORT;
  default_type application/json; add_header X-Elastic-Product Elasticsearch always;
  location = /hello { return 200 'hello'; }
  location = / { return 200 '{"name":"n","cluster_name":"c","version":{"number":"8.15.0","build_hash":"0","build_flavor":"default"}}'; }
  location ~ _bulk$ { return 200 '{"took":1,"errors":false,"items":[]}'; }
  location / { return 200 '{"nodes":{},"status":"green","cluster_name":"c","_all":{}}'; } } }"""


def pinned(core: int) -> Callable[[], None]:
    return lambda: os.sched_setaffinity(0, {core})


@contextlib.contextmanager
def nginx() -> Iterator[str]:
    with socket.create_server(("127.0.0.1", 0)) as free:
        port = free.getsockname()[1]
    temp = "".join(f"{kind}_temp_path temp;" for kind in ["client_body", "proxy", "fastcgi", "uwsgi", "scgi"])
    Path("nginx.conf").write_text(NGINX.replace("PORT", str(port)).replace("TEMP", temp))
    server = subprocess.Popen(["nginx", "-e", "stderr", "-p", ".", "-c", "nginx.conf"], preexec_fn=pinned(SERVER_CORE))
    try:
        time.sleep(0.5)
        yield f"127.0.0.1:{port}"
    finally:
        server.kill()


def run(*command: str) -> tuple[str, float, float]:
    """Returns its output, its CPU seconds, and its peak memory in MiB."""
    child = subprocess.Popen(command, stdout=subprocess.PIPE, stderr=subprocess.STDOUT, text=True, preexec_fn=pinned(GENERATOR_CORE))
    assert child.stdout
    output = child.stdout.read()
    _, status, usage = os.wait4(child.pid, 0)
    assert status == 0, output
    return output, usage.ru_utime + usage.ru_stime, usage.ru_maxrss / 1024


def ours(*arguments: str) -> tuple[dict[str, Any], float, float]:
    """Returns the artifact's load record in place of the output."""
    shutil.rmtree("out", ignore_errors=True)
    _, cpu_s, memory = run(PROGRAM, *arguments, "-D" if arguments[0] == "elastic" else "--results-dir", "out")
    return json.loads(next(Path("out").glob("*.json")).read_text())["legs"][0]["load"], cpu_s, memory


def number(pattern: str, text: str) -> float:
    found = re.search(pattern, text)
    assert found, text
    return float(found[1])


def compare(unit: str, sides: dict[str, Callable[[], float]], rounds: int) -> None:
    """Alternates the sides. The first is ours, and the others are named after their programs."""
    figures: dict[str, list[float]] = {name: [] for name in sides if name == "nntp-bench" or shutil.which(name)}
    for _ in range(rounds):
        for name, values in figures.items():
            values.append(sides[name]())
    own = statistics.median(figures["nntp-bench"])
    for name, values in figures.items():
        median = statistics.median(values)
        print(f"{name:<11}{median:>10,.0f} {unit} per CPU-second ({min(values):,.0f} to {max(values):,.0f}); ours is {own / median:.2f} times that")


def requests(address: str) -> None:
    url = f"http://{address}/hello"
    Path("k6.js").write_text(f"import http from 'k6/http'; export default function () {{ http.get('{url}'); }}")

    def own() -> float:
        load, cpu_s, _ = ours("http", url, "-r", "64", "-n", "0", "--threads", "1", "--duration", "3s")
        return float(load["counts"]["succeeded"] / cpu_s)

    def peer(pattern: str, *command: str) -> float:
        output, cpu_s, _ = run(*command)
        return number(pattern, output) / cpu_s

    sides = {
        "nntp-bench": own,
        "wrk": lambda: peer(r"(\d+) requests in", "wrk", "-t1", "-c64", "-d3s", url),
        "k6": lambda: peer(r"http_reqs\.*: (\d+)", "k6", "run", "-q", "--no-usage-report", "--address=", "-u64", "-d3s", "k6.js"),
    }
    compare("requests", sides, ROUNDS)


def write_job(name: str, operation: str, rate: float = 0, **parameters: object) -> None:
    dropped = ["spaces", "xss", "relatedContent", "headings", "links"]
    job = {"job_id": "j", "driver": "makelogs", "rate_limit": rate, "operations": [{"name": operation}]}
    Path(name).write_text(json.dumps({"jobs": [job | {"parameters": {"days": "-10,-8", "delete_fields": dropped} | parameters}]}))


def rally_cpu_s(address: str, count: int) -> float:
    """In a PID namespace of its own, whose first process reaps every worker."""
    corpus = {"source-file": "documents.json", "document-count": 1_000_000, "target-index": "logs"}
    bulk = {"operation-type": "bulk", "bulk-size": 1000, "ingest-percentage": count / 10_000}
    Path("track.json").write_text(json.dumps({"version": 2, "corpora": [{"name": "c", "documents": [corpus]}], "schedule": [{"operation": bulk}]}))
    race = f"esrally race --offline --pipeline=benchmark-only --track-path=track.json --target-hosts={address} --on-error=abort"
    return run("unshare", "--pid", "--fork", "--mount-proc", "sh", "-c", f"RALLY_HOME=$PWD {race} && sleep 2 && true")[1]


def documents(address: str) -> None:
    write_job("index.json", "index")
    if shutil.which("esrally"):
        write_job("generate.json", "generate", rate=100, json_output_file="documents.json")
        ours("elastic", "-f", "generate.json", "-h", address, "-d", "10s")
        rally_cpu_s(address, 10_000)

    def own() -> float:
        load, cpu_s, _ = ours("elastic", "-f", "index.json", "-h", address, "-d", "3s")
        return float(load["documents"]["accepted"] / cpu_s)

    # The difference leaves out Rally's start-up. Ours stays in.
    compare("documents", {"nntp-bench": own, "esrally": lambda: 990_000 / (rally_cpu_s(address, 1_000_000) - rally_cpu_s(address, 10_000))}, 3)


def pacing(address: str) -> None:
    for rate, workers in [(1, 1), (100, 1), (1000, 4), (10_000, 16), (50_000, 64)]:
        load = ours("http", f"{address}/hello", "-r", str(workers), "-n", str(rate / workers), "--threads", "1", "--duration", "5s")[0]
        late = load["send_delay"]
        print(f"{rate:>6}/s: off by {100 * (load['success_rate'] / rate - 1):+.3f}%; median send {late['p50_ms'] * 1000:.0f} µs late, p99 {late['p99_ms'] * 1000:.0f} µs")


def memory(address: str) -> None:
    write_job("small.json", "index", batch_size=10)
    for seconds in [4, 40]:
        load, _, peak = ours("elastic", "-f", "small.json", "-h", address, "-d", f"{seconds}s", "-i", "1")
        print(f"{seconds:>3} s, {load['counts']['succeeded']:,} detail records: {peak:.1f} MiB")


with tempfile.TemporaryDirectory() as scratch, contextlib.chdir(scratch), nginx() as listening:
    for measure in [requests, documents, pacing, memory]:
        if measure.__name__ in sys.argv[1:] or not sys.argv[1:]:
            measure(listening)
