"""Run a command for as long as standard input stays open.

The launcher holds the other end of that pipe, which the system closes however the launcher ends.
So no part outlives it, even after kill -9, on macOS as on Linux.

Arguments: the signal that asks the command to stop, the seconds it gets, and the command.
"""

import os
import select
import signal
import subprocess
import sys
from contextlib import suppress


def main(stop_signal: int, grace_seconds: float, command: list[str]) -> None:
    child = subprocess.Popen(command, stdin=subprocess.DEVNULL, close_fds=False)
    signal.signal(signal.SIGTERM, signal.default_int_handler)
    try:
        with suppress(KeyboardInterrupt):
            while child.poll() is None and not select.select([sys.stdin], [], [], 0.2)[0]:
                pass
        child.send_signal(stop_signal)
        with suppress(subprocess.TimeoutExpired):
            child.wait(grace_seconds)
    finally:
        os.killpg(0, signal.SIGKILL)  # Its own group: the command, what that started, and itself.


if __name__ == "__main__":
    os.setsid()  # So that Ctrl-C reaches only the launcher, which stops the parts in order.
    main(int(sys.argv[1]), float(sys.argv[2]), sys.argv[3:])
