"""The state file. What it has is safe, and each move from one table to the next is atomic."""

import json
import secrets
import sqlite3
import threading
import zlib
from collections.abc import Iterable, Iterator, Sequence
from contextlib import contextmanager
from datetime import datetime
from pathlib import Path
from typing import Any, NamedTuple

from drcore.errors import InputError
from drmap.bridge.assembler import Assembler
from drmap.bridge.payloads import Record

_FORMAT = 1
# More than a broker has in flight, and far fewer than the 65,535 after which packet ids repeat.
_RECEIPTS = 10_000
_BATCH = 500
_BATCH_BYTES = 1 << 20
_SCHEMA = f"""
BEGIN;
CREATE TABLE notes (name TEXT PRIMARY KEY, value TEXT);
CREATE TABLE receipts (number INTEGER PRIMARY KEY, packet INTEGER UNIQUE, checksum INTEGER);
CREATE TABLE inbox (
    number INTEGER PRIMARY KEY AUTOINCREMENT, monitor TEXT, tag TEXT, payload BLOB, arrived REAL,
    retained INTEGER
);
CREATE INDEX inbox_by_monitor ON inbox (monitor);
CREATE TABLE assemblers (monitor TEXT PRIMARY KEY, heard REAL, wait REAL, state TEXT);
CREATE TABLE outbox (
    number INTEGER PRIMARY KEY, monitor TEXT, id TEXT, time TEXT, record TEXT, UNIQUE (monitor, id)
);
CREATE INDEX outbox_by_monitor ON outbox (monitor);
PRAGMA user_version = {_FORMAT};
COMMIT;
"""


class Message(NamedTuple):
    monitor: str
    tag: str | None
    payload: bytes
    arrived: float
    retained: bool


class Delivery(NamedTuple):
    message: Message
    packet: int
    """Its packet id; 0 at QoS 0."""
    is_retry: bool
    """Whether the broker may have sent it before."""


class Point(NamedTuple):
    id: str
    time: datetime | None
    """None if the service is to read it from the record."""
    record: Record


class Spool:
    """Messages wait in the inbox, readings in their assemblers, and rows in the outbox."""

    def __init__(self, path: Path) -> None:
        self._lock = threading.RLock()
        path.parent.mkdir(parents=True, exist_ok=True)
        try:
            self._db = sqlite3.connect(path, timeout=1, check_same_thread=False)
            # The exclusive lock keeps a second bridge out.
            for pragma in ("locking_mode = EXCLUSIVE", "journal_mode = WAL", "synchronous = FULL"):
                self._db.execute(f"PRAGMA {pragma}")
            if not self._rows("SELECT 1 FROM sqlite_master"):
                self._db.executescript(_SCHEMA)
        except sqlite3.Error as error:
            is_busy = error.sqlite_errorcode == sqlite3.SQLITE_BUSY
            raise InputError(f"{path}: {'another bridge uses it' if is_busy else error}") from None
        if self._rows("PRAGMA user_version") != [(_FORMAT,)]:
            raise InputError(f"{path} is not a state file that this release can read")
        self.id = self.setdefault("id", secrets.token_hex(6))
        """Tells this file's message numbers from another's."""

    def close(self) -> None:
        with self._lock:
            self._db.close()

    def size(self) -> int:
        """The bytes in use."""
        query = (
            "SELECT (page_count - freelist_count) * page_size "
            "FROM pragma_page_count, pragma_freelist_count, pragma_page_size"
        )
        return int(self._rows(query)[0][0])

    def note(self, name: str) -> str | None:
        found = self._rows("SELECT value FROM notes WHERE name = ?", name)
        return found[0][0] if found else None

    def set_note(self, name: str, value: str) -> None:
        with self._transaction() as db:
            db.execute("REPLACE INTO notes VALUES (?, ?)", (name, value))

    def setdefault(self, name: str, value: str) -> str:
        """A note, which gets this value if it has none."""
        self.set_note(name, value := self.note(name) or value)
        return value

    def receive(self, deliveries: Iterable[Delivery]) -> None:
        """Store messages, but for those whose acknowledgement did not reach the broker before."""
        with self._transaction() as db:
            for message, packet, is_retry in deliveries:
                receipt = packet, zlib.crc32(message.payload, zlib.crc32(b"%a" % (message[:2],)))
                query = "SELECT 1 FROM receipts WHERE packet = ? AND checksum = ?"
                if is_retry and self._rows(query, *receipt):
                    continue
                db.execute("INSERT INTO inbox VALUES (NULL, ?, ?, ?, ?, ?)", message)
                db.execute("REPLACE INTO receipts VALUES (NULL, ?, ?)", receipt)
            newest = "SELECT max(number) FROM receipts"
            db.execute(f"DELETE FROM receipts WHERE number <= ({newest}) - {_RECEIPTS}")

    def forget_receipts(self) -> None:
        """For a new session, whose packet ids have nothing to do with the last one's."""
        with self._transaction() as db:
            db.execute("DELETE FROM receipts")

    def monitors_with_work(self, since: float, until: float) -> list[str]:
        """Those with messages or rows, or whose silence between these times closes a step."""
        query = (
            "SELECT DISTINCT monitor FROM inbox UNION SELECT DISTINCT monitor FROM outbox "
            "UNION SELECT monitor FROM assemblers WHERE max(heard, ?) + wait <= ?"
        )
        return [monitor for (monitor,) in self._rows(query, since, until)]

    def messages(self, monitor: str) -> dict[int, Message]:
        """A monitor's oldest messages, by their numbers."""
        found = self._batch("number, payload, tag, arrived, retained", "inbox", monitor)
        return {n: Message(monitor, tag, payload, *rest) for n, payload, tag, *rest in found}

    def assembler(self, monitor: str) -> Assembler | None:
        found = self._rows("SELECT state FROM assemblers WHERE monitor = ?", monitor)
        return Assembler.model_validate_json(found[0][0]) if found else None

    def advance(
        self, monitor: str, last: int, assembler: Assembler | None, points: Iterable[Point]
    ) -> None:
        """Replace the messages up to the number `last` by what has become of them."""
        rows = [
            (monitor, p.id, p.time and p.time.isoformat(), json.dumps(p.record)) for p in points
        ]
        with self._transaction() as db:
            db.execute("DELETE FROM inbox WHERE monitor = ? AND number <= ?", (monitor, last))
            db.executemany("INSERT OR IGNORE INTO outbox VALUES (NULL, ?, ?, ?, ?)", rows)
            if assembler:
                state = monitor, assembler.heard, assembler.wait(), assembler.model_dump_json()
                db.execute("REPLACE INTO assemblers VALUES (?, ?, ?, ?)", state)

    def points(self, monitor: str) -> list[Point]:
        """A monitor's oldest rows that the service has yet to confirm."""
        return [
            Point(point_id, time and datetime.fromisoformat(time), json.loads(record))
            for point_id, record, time in self._batch("id, record, time", "outbox", monitor)
        ]

    def remove(self, monitor: str, points: Sequence[Point]) -> None:
        with self._transaction() as db:
            keys = [(monitor, point.id) for point in points]
            db.executemany("DELETE FROM outbox WHERE monitor = ? AND id = ?", keys)

    def forget(self, monitor: str, until: float) -> None:
        """Drop all of a monitor that does not exist, but for messages that came after `until`."""
        with self._transaction() as db:
            db.execute("DELETE FROM inbox WHERE monitor = ? AND arrived <= ?", (monitor, until))
            db.execute("DELETE FROM assemblers WHERE monitor = ?", (monitor,))
            db.execute("DELETE FROM outbox WHERE monitor = ?", (monitor,))

    def _batch(self, columns: str, table: str, monitor: str) -> list[Any]:
        """The second column is the one whose size counts."""
        query = f"SELECT {columns} FROM {table} WHERE monitor = ? ORDER BY number LIMIT {_BATCH}"
        rows, size = [], 0
        with self._lock:
            for row in self._db.execute(query, (monitor,)):
                rows.append(row)
                if (size := size + len(row[1])) > _BATCH_BYTES:
                    break
        return rows

    def _rows(self, query: str, *parameters: object) -> list[Any]:
        with self._lock:
            return self._db.execute(query, parameters).fetchall()

    @contextmanager
    def _transaction(self) -> Iterator[sqlite3.Connection]:
        with self._lock, self._db:
            yield self._db
