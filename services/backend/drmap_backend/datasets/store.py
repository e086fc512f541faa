"""Uploaded tables. They stay until they are deleted, or go unused for too long."""

from collections.abc import Container, Mapping, Sequence
from contextlib import suppress
from datetime import UTC, datetime
from functools import partial
from typing import Any

from redis import Redis

from drcore.preprocessing.preview import Preview, preview
from drcore.tables.table import Table
from drmap_backend.common.problems import NotFoundError
from drmap_backend.datasets.schemas import Dataset
from drmap_backend.storage import keys
from drmap_backend.storage.blobs import Blobs, StoredTable
from drmap_backend.storage.catalog import Catalog, Staged
from drmap_backend.storage.transaction import Transaction, now


class Datasets(Catalog[Dataset]):
    def __init__(self, redis: Redis) -> None:
        super().__init__(redis, "dataset", Dataset)

    def stage(self, table: Table, blobs: Blobs, known: Preview | None = None) -> Staged[Dataset]:
        info = Dataset(
            id=keys.new_id(),
            n_rows=len(table),
            n_columns=len(table.columns),
            columns=table.columns,
            units=table.origin.units,
            created=datetime.now(UTC),
            **(known or preview(table))._asdict(),
        )
        stored = blobs.stage_table(table)
        return Staged(info.id, info, stored.blob, {"table": stored})

    def add(self, table: Table, known: Preview | None = None) -> Dataset:
        return self._add(partial(self.stage, table, known=known))

    def commit(self, entries: Sequence[Staged[Dataset]], transaction: Transaction) -> None:
        super().commit(entries, transaction)
        for entry in entries:
            transaction.add("ZADD", keys.DATASET_USES, now(self._redis), entry.id)

    def locate(self, dataset_id: str) -> StoredTable:
        """Counts as a use."""
        transaction = Transaction(self._redis)
        transaction.add("ZADD", keys.DATASET_USES, "XX", now(self._redis), dataset_id)
        transaction.run()
        return self.describe(dataset_id)

    def describe(self, dataset_id: str) -> StoredTable:
        return StoredTable.model_validate_json(self._field(dataset_id, "table"))

    def load(self, dataset_id: str) -> Table:
        return self._blobs.read_table(self.locate(dataset_id))

    def delete(self, dataset_id: str) -> None:
        self._removal(dataset_id).run()

    def unused(self, seconds: int) -> dict[str, int]:
        """The datasets that have not been used for this long, and when each last was."""
        before = now(self._redis) - seconds - 1
        found: Any = self._redis.zrangebyscore(keys.DATASET_USES, "-inf", before, withscores=True)
        return {dataset_id.decode(): int(time) for dataset_id, time in found}

    def expire(self, unused: Mapping[str, int], needed_blobs: Container[str]) -> None:
        for dataset_id, last_use in unused.items():
            with suppress(NotFoundError):
                if self._blob(dataset_id).id not in needed_blobs:
                    transaction = self._removal(dataset_id)
                    transaction.require(last_use, "ZSCORE", keys.DATASET_USES, dataset_id)
                    transaction.run()

    def _removal(self, entry_id: str) -> Transaction:
        transaction = super()._removal(entry_id)
        transaction.add("ZREM", keys.DATASET_USES, entry_id)
        return transaction
