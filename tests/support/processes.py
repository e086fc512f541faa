"""Real processes on loopback."""

import os
import signal
import socket
import subprocess
import sys
import time
from contextlib import suppress
from pathlib import Path
from tempfile import NamedTemporaryFile

import httpx
import psutil
from redis import Redis

BIN = Path(sys.executable).parent
_given_ports = set()
# To load the trusted certificates costs more than a call does, and `httpx.get` would each time.
_TLS = httpx.create_ssl_context(trust_env=False)


def free_port():
    """Never the same twice, since an earlier one may not have been bound yet."""
    while True:
        with socket.create_server(("127.0.0.1", 0)) as probe:
            if (port := probe.getsockname()[1]) not in _given_ports:
                _given_ports.add(port)
                return port


def wait_for(condition, seconds=120, pause=0.05):
    deadline = time.monotonic() + seconds
    while not (outcome := condition()):
        assert time.monotonic() < deadline, f"waited {seconds} s in vain"
        time.sleep(pause)
    return outcome


def wait_until_started(condition):
    """A start takes seconds, and frequent questions would take the processor from it."""
    wait_for(condition, 240, pause=0.2)


def environment(**variables):
    inherited = {k: v for k, v in os.environ.items() if not k.startswith("DRMAP_")}
    return inherited | {"PATH": f"{BIN}{os.pathsep}{os.environ['PATH']}"} | variables


def run_drmap(*arguments, status=0, within=(), **variables):
    """Run a command to its end. `within` is a command that runs it."""
    command = list(map(str, [*within, "drmap", *arguments]))
    ended = subprocess.run(command, env=environment(**variables), capture_output=True, text=True)
    assert ended.returncode == status, ended.stderr
    assert "Traceback" not in ended.stderr
    return ended


def refusal(*arguments, **options):
    return run_drmap(*arguments, status=1, **options).stderr


def command_of(process):
    """Its arguments, or none if it has just ended."""
    with suppress(psutil.NoSuchProcess):
        return process.cmdline()
    return []


def all_gone(processes):
    def gone(process):
        with suppress(psutil.NoSuchProcess):
            return process.status() == psutil.STATUS_ZOMBIE
        return True

    return all(map(gone, processes))


class Process:
    def __init__(self, *command, cwd=None, log=None, stdout=None, **variables):
        self.popen = subprocess.Popen(
            list(map(str, command)),
            env=environment(**variables),
            cwd=cwd,
            stdout=stdout,
            stderr=log and log.open("a"),
        )

    def __enter__(self):
        return self

    def __exit__(self, *_):
        self.stop()

    def family(self):
        return psutil.Process(self.popen.pid).children(recursive=True)

    def stop(self, number=signal.SIGTERM):
        self.popen.send_signal(number)
        return self.popen.wait(60)


class Server(Process):
    """A `drmap` command that listens on a port."""

    def __init__(self, *arguments, port=None, probe="/ready", within=(), **variables):
        self.probe = probe
        self.port = port or free_port()
        self.url = f"http://127.0.0.1:{self.port}"
        super().__init__(*within, "drmap", *arguments, "--port", self.port, **variables)

    def answers(self, path):
        assert self.popen.poll() is None, "the server has stopped"
        with suppress(httpx.TransportError):
            return httpx.get(self.url + path, verify=_TLS, trust_env=False).is_success

    def is_up(self):
        return self.answers(self.probe)

    def __enter__(self):
        try:
            wait_until_started(self.is_up)
        except BaseException:
            self.stop()
            raise
        return self


class Service(Server):
    def __init__(self, data_dir, workers=2, **variables):
        self.data_dir = data_dir
        self.printed = NamedTemporaryFile("a")  # noqa: SIM115  It lasts as long as this object.
        arguments = "serve", "--data-dir", data_dir, "--workers", workers
        super().__init__(*arguments, stdout=self.printed, **variables)

    def is_up(self):
        """Until the launcher has seen the service ready, it takes a part's death for fatal."""
        return super().is_up() and "is ready" in Path(self.printed.name).read_text()

    @property
    def redis_url(self):
        urls = (part.environ().get("DRMAP_REDIS_URL") for part in self.family())
        return next(filter(None, urls))

    def connect(self):
        return Redis.from_url(self.redis_url)
