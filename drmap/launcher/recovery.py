"""Mending a damaged append-only file. Nothing is changed without a copy and a word to the user.

A power cut tears the last write, which nobody was promised, so that is cut off unasked. Other
damage loses what was acknowledged, and the operator may have a better copy, so it needs consent.
"""

import os
import shlex
import shutil
import time
from pathlib import Path
from typing import NamedTuple

import click
from pydantic import TypeAdapter, ValidationError

from drcore.errors import DrmapError
from drcore.support.saving import atomic_write
from drmap.launcher import aof

# It is kept beside the logs, so that a copy of their folder has the sizes that belong to it.
_SIZES_FILE = "drmap-sizes.json"
_SIZES = TypeAdapter(dict[str, int])


class _Damage(NamedTuple):
    log: Path
    intact_size: int
    description: str
    is_torn_write: bool = False


def note_sizes(data_dir: Path) -> None:
    """After a clean stop. A log only grows, so one that is later found shorter has been cut."""
    folder = data_dir / aof.FOLDER
    sizes = {log.name: log.stat().st_size for log in aof.logs_in(folder)}
    with atomic_write(folder / _SIZES_FILE, private=True) as file:
        file.write(_SIZES.dump_json(sizes))


def mend(data_dir: Path, *, salvage: bool, thorough: bool) -> bool:
    """Cut each log at its first damage. True if there was any.

    Without `salvage`, anything but a torn write is refused. Parsing a log takes longer than Redis
    does to load it, so unless `thorough` is set, only one whose size or end is wrong is parsed.
    """
    folder = data_dir / aof.FOLDER
    logs = aof.logs_in(folder)
    if not logs and any(log.stat().st_size for log in folder.glob("*.aof")):
        # Redis would start empty, and write over the logs.
        raise DrmapError(f"{folder / aof.MANIFEST} is missing or damaged; put back a copy of it")
    noted = _noted_sizes(folder)
    damages = [
        damage
        for log in filter(Path.exists, logs)  # Redis itself names a missing one.
        if (damage := _examine(log, noted.get(log.name, 0), log == logs[-1], thorough))
    ]
    if not damages:
        return False
    found = "; ".join(f"{damage.log} {damage.description}" for damage in damages)
    if not (salvage or all(damage.is_torn_write for damage in damages)):
        raise DrmapError(
            f"{found}. Acknowledged data is lost, so nothing was changed. To keep a copy and go on "
            f"with what is intact, run: drmap recover --data-dir {shlex.quote(str(data_dir))}"
        )
    copies = ", ".join(str(_cut(damage, data_dir)) for damage in damages)
    note_sizes(data_dir)
    click.echo(f"Warning: {found}. drmap kept what is intact, and a copy as {copies}", err=True)
    return True


def _noted_sizes(folder: Path) -> dict[str, int]:
    try:
        return _SIZES.validate_json((folder / _SIZES_FILE).read_bytes())
    except FileNotFoundError, ValidationError:
        return {}


def _examine(log: Path, noted_size: int, is_last: bool, thorough: bool) -> _Damage | None:
    size = log.stat().st_size
    if not thorough and size >= noted_size and aof.ends_like_a_command(log):
        return None
    intact = aof.intact_part(log)
    if size < noted_size:
        description = f"has {size:,} of the {noted_size:,} bytes that it had at the last clean stop"
        return _Damage(log, intact.size, description)
    if intact.size == size:
        return None
    if intact.commands_follow or intact.size < noted_size or not is_last:
        return _Damage(log, intact.size, f"is damaged after byte {intact.size:,} of {size:,}")
    description = (
        f"cannot be read after byte {intact.size:,} of {size:,}. After a power cut that loses "
        "nothing acknowledged, but if the file was cut short, all later writes are lost"
    )
    return _Damage(log, intact.size, description, is_torn_write=True)


def _cut(damage: _Damage, data_dir: Path) -> Path:
    """Gives the copy. The log is cut in place, so the disk needs room for the copy only."""
    copy = data_dir / f"{damage.log.name}.damaged-{time.time_ns()}"
    with damage.log.open("rb") as original, atomic_write(copy, private=True) as file:
        shutil.copyfileobj(original, file)
    os.truncate(damage.log, damage.intact_size)
    return copy
