"""Uploaded tables. They stay until they are deleted."""

from datetime import UTC, datetime

from redis import Redis

from drcore.tables.table import Table
from drmap_schemas.datasets import Dataset
from drmap_store import keys
from drmap_store.blobs import StoredTable
from drmap_store.catalog import Catalog


class Datasets(Catalog[Dataset]):
    def __init__(self, redis: Redis) -> None:
        super().__init__(redis, "dataset", Dataset)

    def add(self, table: Table) -> Dataset:
        info = Dataset(
            id=keys.new_id(),
            n_rows=len(table),
            n_columns=len(table.columns),
            columns=table.columns,
            created=datetime.now(UTC),
        )
        stored, transaction = self._blobs.stage_table(table), self._redis.pipeline()
        self._insert(transaction, info.id, stored.blob, info=info, table=stored)
        transaction.execute()
        return info

    def locate(self, dataset_id: str) -> StoredTable:
        return StoredTable.model_validate_json(self._field(dataset_id, "table"))

    def load(self, matrix: Table | StoredTable) -> Table:
        return matrix if isinstance(matrix, Table) else self._blobs.read_table(matrix)

    def delete(self, dataset_id: str) -> None:
        self._remove(dataset_id)
