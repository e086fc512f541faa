"""Run a command for as long as standard input stays open.

The launcher holds the other end of that pipe, which the system closes however the launcher ends.
So no part outlives it, even after kill -9, on macOS as on Linux.

systemd sends SIGTERM to all of a service's processes at once. This one ignores it, and so does a
command that is stopped by SIGINT: it stays until the launcher says that its turn has come.

Arguments: the signal that asks the command to stop, the seconds it gets, and the command.
"""

import os
import select
import signal
import subprocess
import sys
from contextlib import suppress


def main(stop_signal: int, grace_seconds: float, command: list[str]) -> None:
    signal.signal(stop_signal, signal.SIG_DFL)  # A shell's background job inherits some as ignored.
    if stop_signal == signal.SIGINT:
        signal.pthread_sigmask(signal.SIG_BLOCK, [signal.SIGTERM])
    # SIGXFSZ stays ignored, so a file that may not grow gives an error that the command can log.
    child = subprocess.Popen(
        command, stdin=subprocess.DEVNULL, close_fds=False, restore_signals=False
    )
    signal.signal(signal.SIGTERM, signal.SIG_IGN)
    try:
        while child.poll() is None and not select.select([sys.stdin], [], [], 0.2)[0]:
            pass
        child.send_signal(stop_signal)
        with suppress(subprocess.TimeoutExpired):
            child.wait(grace_seconds)
    finally:
        os.killpg(os.getpid(), signal.SIGKILL)  # The command, what that started, and itself.


if __name__ == "__main__":
    main(int(sys.argv[1]), float(sys.argv[2]), sys.argv[3:])
