"""Reading Redis's append-only file, which is a folder of command logs and a manifest of them."""

import mmap
import os
import re
from pathlib import Path
from typing import NamedTuple

FOLDER = "appendonlydir"
MANIFEST = "appendonly.aof.manifest"

_LISTED_LOG = re.compile(r"^file (\S+\.aof) seq \d+ type [bi]\b", re.MULTILINE)
# A command is a count of strings, each with its length in front. The first is its name.
_COMMAND = re.compile(rb"\*([1-9]\d{0,9})\r\n(?=\$\d\d?\r\n([A-Za-z]+)\r\n)")
_LENGTH = re.compile(rb"\$(\d{1,12})\r\n")
_END_OF_STRING = b"\r\n"


class Intact(NamedTuple):
    size: int
    """The bytes up to the first damage, without a transaction that the damage cuts short."""
    commands_follow: bool
    """Whether there are commands beyond the damage."""


def logs_in(folder: Path) -> list[Path]:
    """In the order in which Redis reads them."""
    try:
        manifest = (folder / MANIFEST).read_text(errors="replace")
    except FileNotFoundError:
        return []
    return [folder / name for name in _LISTED_LOG.findall(manifest)]


def ends_like_a_command(log: Path) -> bool:
    """Redis does not check this, so it would load a last value whose end is zeros."""
    with log.open("rb") as file:
        file.seek(max(file.seek(0, os.SEEK_END) - len(_END_OF_STRING), 0))
        return file.read() in (b"", _END_OF_STRING)


def intact_part(log: Path) -> Intact:
    if not log.stat().st_size:  # An empty file cannot be mapped.
        return Intact(0, commands_follow=False)
    with log.open("rb") as file, mmap.mmap(file.fileno(), 0, access=mmap.ACCESS_READ) as content:
        position = size = 0
        in_transaction = False
        while command := _command_at(content, position):
            name, position = command
            if name in (b"MULTI", b"EXEC"):
                in_transaction = name == b"MULTI"
            if not in_transaction:
                size = position
        return Intact(size, commands_follow=bool(_COMMAND.search(content, position + 1)))


def _command_at(content: mmap.mmap, position: int) -> tuple[bytes, int] | None:
    """Its name and its end, if it is whole."""
    if not (command := _COMMAND.match(content, position)):
        return None
    position = command.end()
    for _ in range(int(command[1])):
        if not (length := _LENGTH.match(content, position)):
            return None
        end = length.end() + int(length[1])
        position = end + len(_END_OF_STRING)
        if content[end:position] != _END_OF_STRING:
            return None
    return command[2].upper(), position
