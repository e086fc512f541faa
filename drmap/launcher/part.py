"""One process of the service, tied to the life of this one."""

import os
import signal
import subprocess
import sys
from collections.abc import Mapping, Sequence
from contextlib import suppress
from functools import partial

# -P keeps files in the current folder from being imported in place of ours.
PYTHON = (sys.executable, "-P")
# glibc would hand a call's buffers back to the system, and the next call would fault them in again.
_KEPT_MEMORY = {"MALLOC_MMAP_THRESHOLD_": str(32 << 20), "MALLOC_TRIM_THRESHOLD_": str(64 << 20)}


class Part:
    def __init__(
        self,
        name: str,
        command: Sequence[str],
        *,
        env: Mapping[str, str] = os.environ,
        stop_signal: signal.Signals = signal.SIGTERM,
        grace_seconds: float = 10,
        hold: Sequence[int] = (),
    ) -> None:
        """`hold` lists file descriptors, such as a lock's, that stay open until the part ends."""
        self.name = name
        terms = [str(stop_signal.value), str(grace_seconds)]
        self._start = partial(
            subprocess.Popen[bytes],
            [*PYTHON, "-m", "drmap.launcher.tether", *terms, *command],
            stdin=subprocess.PIPE,
            stdout=subprocess.DEVNULL,  # Only Celery's banners; all parts log to stderr.
            env={**_KEPT_MEMORY, **env},
            pass_fds=hold,
            start_new_session=True,  # Ctrl-C reaches only the launcher, which stops parts in order.
        )
        self._tether = self._start()

    @property
    def running(self) -> bool:
        return self._tether.poll() is None

    def stop(self) -> None:
        self._tether.communicate()
        with suppress(ProcessLookupError, PermissionError):  # The tether may have been killed.
            os.killpg(self._tether.pid, signal.SIGKILL)

    def restart(self) -> None:
        self.stop()
        self._tether = self._start()
