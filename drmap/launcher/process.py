"""One process of the service, tied to the life of this one."""

import os
import signal
import subprocess
import sys
from collections.abc import Callable, Mapping, Sequence
from contextlib import suppress
from functools import partial
from typing import IO, Any

# -P keeps files in the current folder from being imported in place of ours.
PYTHON = (sys.executable, "-P")
# glibc would hand a call's buffers back to the system, and the next call would fault them in again.
_KEPT_MEMORY = {"MALLOC_MMAP_THRESHOLD_": str(32 << 20), "MALLOC_TRIM_THRESHOLD_": str(64 << 20)}


class ManagedProcess:
    def __init__(
        self,
        name: str,
        command: Sequence[str],
        *,
        env: Mapping[str, str] = os.environ,
        stop_signal: signal.Signals = signal.SIGTERM,
        grace_seconds: float = 10,
        **process_options: Any,
    ) -> None:
        """`process_options` are those of `subprocess.Popen`."""
        self.name = name
        terms = [str(stop_signal.value), str(grace_seconds)]
        # Only Celery's banners would come there; drmap's own parts log to stderr.
        process_options.setdefault("stdout", subprocess.DEVNULL)
        self._spawn: Callable[[], subprocess.Popen[Any]] = partial(
            subprocess.Popen,
            [*PYTHON, "-m", "drmap.launcher.tether", *terms, *command],
            stdin=subprocess.PIPE,
            env={**_KEPT_MEMORY, **env},
            start_new_session=True,  # Ctrl-C reaches only the launcher, which stops parts in order.
            **process_options,
        )
        self._tether: subprocess.Popen[bytes] | None = None

    @property
    def running(self) -> bool:
        return self._tether is not None and self._tether.poll() is None

    @property
    def output(self) -> IO[bytes]:
        """Of a part that was started with a pipe as its `stdout`."""
        if self._tether is None or self._tether.stdout is None:
            raise RuntimeError(f"{self.name} has no pipe to read")
        return self._tether.stdout

    def start(self) -> None:
        self._tether = self._spawn()

    def stop(self) -> None:
        if self._tether is None:
            return
        if self._tether.stdin:
            self._tether.stdin.close()
        self._tether.wait()
        with suppress(ProcessLookupError, PermissionError):  # The tether may have been killed.
            os.killpg(self._tether.pid, signal.SIGKILL)
        self._tether = None

    def exit_message(self) -> str:
        """What to tell the user once the part has died and `stop` has been called."""
        return f"{self.name} stopped; see above"
