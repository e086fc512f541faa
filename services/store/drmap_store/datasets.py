"""Uploaded tables. They stay until they are deleted."""

from datetime import UTC, datetime

from redis import Redis

from drcore.tables.schema import preview
from drcore.tables.table import Table
from drmap_schemas.datasets import Dataset
from drmap_store import keys
from drmap_store.blobs import StoredTable
from drmap_store.catalog import Catalog, Staged


class Datasets(Catalog[Dataset]):
    def __init__(self, redis: Redis) -> None:
        super().__init__(redis, "dataset", Dataset)

    def stage(self, table: Table) -> Staged[Dataset]:
        roles, notes = preview(table)
        info = Dataset(
            id=keys.new_id(),
            n_rows=len(table),
            n_columns=len(table.columns),
            columns=table.columns,
            roles=roles,
            notes=notes,
            created=datetime.now(UTC),
        )
        stored = self._blobs.stage_table(table)
        return Staged(info.id, info, stored.blob, {"table": stored})

    def locate(self, dataset_id: str) -> StoredTable:
        return StoredTable.model_validate_json(self._field(dataset_id, "table"))

    def load(self, matrix: Table | StoredTable) -> Table:
        return matrix if isinstance(matrix, Table) else self._blobs.read_table(matrix)

    def delete(self, dataset_id: str) -> None:
        self._remove(dataset_id)
