"""toorPIA, a hosted service of toor Inc. The only method that sends data off the machine.

The vendor's client reads its address once at import, has no timeout, and reports most failures
by printing. So it runs in a process of its own, whose output becomes the error message.
"""

import os
import subprocess
import sys
import time
from contextlib import suppress
from pathlib import Path
from tempfile import TemporaryDirectory

import numpy as np
from pydantic import Field

from drcore.errors import MethodError
from drcore.methods.base import Drawing, Method
from drcore.numerics.arrays import Floats, Numbers
from drcore.support.progress import Progress, no_progress

_URL = "TOORPIA_API_URL"
_KEY = "TOORPIA_API_KEY"
# An error quotes so many of the last characters that the client printed.
_QUOTED_CHARACTERS = 500
# `progress` is called this often, so that it can cancel the call.
_POLL_SECONDS = 0.25


class Toorpia(Method):
    """The hosted toorPIA service. It sends your rows to the address that the operator has set."""

    name = "toorpia"
    seeded = False
    max_rows = 100_000
    merges_duplicates = False
    extra = "toorpia"
    modules = ("toorpia",)
    variables = (_URL, _KEY)

    timeout_seconds: float = Field(900, gt=0, le=24 * 3600)
    """How long the service may take."""

    def draw(self, rows: Floats, seed: int, progress: Progress) -> Drawing:
        coordinates, map_number = self._call(rows, None, progress)
        return Drawing(coordinates, lambda points: self._call(points, map_number, no_progress)[0])

    def _call(self, rows: Floats, map_number: int | None, progress: Progress) -> tuple[Floats, int]:
        with TemporaryDirectory() as folder:
            np.save(Path(folder, "rows.npy"), rows)
            printed = self._run(Path(folder), map_number, progress)
            if not (reply := Path(folder, "reply.npz")).exists():
                said = " ".join(printed.replace(os.environ[_KEY], "<key>").split())
                said = said[-_QUOTED_CHARACTERS:]
                raise MethodError(f"toorpia failed: {said or 'its client gave no reason'}")
            with np.load(reply) as arrays:
                coordinates: Numbers = arrays["coordinates"]
                return coordinates, int(arrays["map_number"])

    def _run(self, folder: Path, map_number: int | None, progress: Progress) -> str:
        command = [sys.executable, "-P", str(Path(__file__).with_name("call.py"))]
        command += [str(self.timeout_seconds), *([] if map_number is None else [str(map_number)])]
        # The client appends paths to the URL as it is, and leaves its files in TMPDIR.
        env = os.environ | {_URL: os.environ[_URL].rstrip("/"), "TMPDIR": str(folder)}
        deadline = time.monotonic() + self.timeout_seconds
        with subprocess.Popen(
            command, cwd=folder, env=env, stdout=subprocess.PIPE, stderr=subprocess.STDOUT
        ) as process:
            try:
                while time.monotonic() < deadline:
                    with suppress(subprocess.TimeoutExpired):
                        printed, _ = process.communicate(timeout=_POLL_SECONDS)
                        return printed.decode(errors="replace")
                    progress(0.0)
            finally:
                process.kill()
        raise MethodError(f"toorpia did not answer within {self.timeout_seconds:g} s")
