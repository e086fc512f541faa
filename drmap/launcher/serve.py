"""Start the parts, say when they are ready, and stop them in reverse order."""

import os
import signal
import socket
import threading
import time
from collections import deque
from contextlib import ExitStack
from pathlib import Path

import click
import httpx

from drcore.errors import DrmapError
from drmap.launcher.embedded_redis import embedded_redis
from drmap.launcher.process import PYTHON, ManagedProcess
from drmap_backend.common.addresses import is_loopback
from drmap_backend.storage.outages import REDIS_FOLDER_VARIABLE

_POLL_SECONDS = 0.2
_MOST_DEATHS = 10
_DYING_SECONDS = 60
_LOOPBACK = {"0.0.0.0": "127.0.0.1", "::": "::1"}


def run(host: str, port: int, data_dir: Path, workers: int) -> None:
    _check_port(host, port)
    stopping = threading.Event()
    for number in (signal.SIGINT, signal.SIGTERM, signal.SIGHUP):
        if number != signal.SIGHUP or signal.getsignal(number) != signal.SIG_IGN:  # As by nohup.
            signal.signal(number, lambda *_: stopping.set())
    with ExitStack() as stack:
        env = {**os.environ, "_DRMAP_OWN_SESSION": "1"}
        parts: list[ManagedProcess] = []
        if not env.get("DRMAP_REDIS_URL"):
            redis, env["DRMAP_REDIS_URL"] = stack.enter_context(embedded_redis(data_dir, stopping))
            if stopping.is_set():
                return
            parts.append(redis)
            env[REDIS_FOLDER_VARIABLE] = str(data_dir.resolve())
            click.echo(f"drmap keeps its data in {data_dir}")
        for name, arguments, stop_signal in [
            # On SIGQUIT Celery puts running jobs back in the queue instead of finishing them.
            ("the worker", ["worker", f"--workers={workers}"], signal.SIGQUIT),
            ("the gateway", ["api", f"--host={host}", f"--port={port}"], signal.SIGTERM),
        ]:
            command = [*PYTHON, "-m", "drmap", *arguments]
            parts.append(ManagedProcess(name, command, env=env, stop_signal=stop_signal))
            stack.callback(parts[-1].stop)
            parts[-1].start()
        click.echo("drmap is starting; the first start compiles its kernels, for about a minute")
        if not is_loopback(host):
            click.echo("calls need the API key, which `drmap key` prints")
        _supervise(
            parts, httpx.URL(scheme="http", host=_LOOPBACK.get(host, host), port=port), stopping
        )


def _supervise(parts: list[ManagedProcess], url: httpx.URL, stopping: threading.Event) -> None:
    """A part that dies is started again, unless the service never worked or it keeps dying."""
    ready = False
    deaths = {part.name: deque[float](maxlen=_MOST_DEATHS) for part in parts}
    with httpx.Client(base_url=url, trust_env=False) as http:
        while not stopping.wait(_POLL_SECONDS):
            for part in (part for part in parts if not part.running):
                part.stop()
                (own := deaths[part.name]).append(time.monotonic())
                if not ready or (len(own) == _MOST_DEATHS and own[-1] - own[0] < _DYING_SECONDS):
                    raise DrmapError(part.exit_message())
                click.echo(f"{part.exit_message()}; it is being started again", err=True)
                part.start()
            if not ready and (ready := _is_ready(http)):
                click.echo(f"drmap is ready at {url}")


def _is_ready(http: httpx.Client) -> bool:
    try:
        return http.get("/ready").is_success
    except httpx.TransportError:
        return False


def _check_port(host: str, port: int) -> None:
    try:
        family = socket.AF_INET6 if ":" in host else socket.AF_INET
        socket.create_server((host, port), family=family).close()
    except OSError as error:
        raise DrmapError(f"cannot listen on {host}, port {port}: {error.strerror}") from None
