"""What costly bodies of under 1 MB take of a gateway that may use 2 GB: CPU, memory, and the loop.

CPU and memory are summed over the gateway and the processes that it starts. The loop's longest
pause is the slowest of the calls to /health that are made meanwhile. Needs Linux.
"""

import re
import sys
import threading
import time
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from tempfile import TemporaryDirectory

import httpx
import psutil

from benchmarks.harness import heading, row
from drmap import Client
from tests.support.costly_bodies import BODIES, fit_basemaps
from tests.support.processes import Server, Service

_CAP_BYTES = 2 << 30


def family(gateway: Server) -> list[psutil.Process]:
    return [psutil.Process(gateway.popen.pid), *gateway.family()]


def cpu_seconds(gateway: Server) -> float:
    return sum(sum(process.cpu_times()[:4]) for process in family(gateway))


def peak_megabytes(gateway: Server, *, reset: bool = False) -> float:
    total = 0
    for process in family(gateway):
        if reset:
            Path(f"/proc/{process.pid}/clear_refs").write_text("5")
        status = Path(f"/proc/{process.pid}/status").read_text()
        total += int(re.findall(r"VmHWM:\s*(\d+)", status)[0])
    return total / 1000


def longest_pause(url: str, done: threading.Event) -> float:
    longest = 0.0
    with httpx.Client(base_url=url, trust_env=False) as http:
        while not done.wait(0.04 if longest else 0):
            start = time.perf_counter()
            http.get("/health", timeout=600)
            longest = max(longest, time.perf_counter() - start)
    return longest


def measure(gateway: Server, http: httpx.Client, request: httpx.Request) -> list[object]:
    size, done = len(request.read()), threading.Event()
    cpu, memory = cpu_seconds(gateway), peak_megabytes(gateway, reset=True)
    with ThreadPoolExecutor(1) as pool:
        pause, start = pool.submit(longest_pause, gateway.url, done), time.perf_counter()
        try:
            status = http.send(request).status_code
        finally:
            done.set()
        seconds = time.perf_counter() - start
    costs = cpu_seconds(gateway) - cpu, round(peak_megabytes(gateway) - memory)
    return [size // 1000, status, seconds, *costs, round(1000 * pause.result())]


def main(wanted: str = "") -> None:
    with (
        TemporaryDirectory() as folder,
        Service(Path(folder), DRMAP_LOG_LEVEL="error") as service,
        Server("api", DRMAP_REDIS_URL=service.redis_url, DRMAP_LOG_LEVEL="error") as gateway,
        Client(gateway.url) as client,
        httpx.Client(base_url=gateway.url, timeout=600, trust_env=False) as http,
    ):
        for process in family(gateway):
            process.rlimit(psutil.RLIMIT_DATA, (_CAP_BYTES, _CAP_BYTES))
        ids = fit_basemaps(client)
        heading("Body", "KB", "Status", "Answered, s", "CPU, s", "Memory, MB", "Longest pause, ms")
        for name, (path, make, _) in BODIES.items():
            if re.search(wanted, name):
                row(name, *measure(gateway, http, http.build_request("POST", path, **make(ids))))


if __name__ == "__main__":
    main(*sys.argv[1:])
