"""A job's request, stored as its options, its tables, and any files that are still unread."""

from hashlib import sha256

from pydantic import BaseModel
from pydantic_core import from_json, to_json

from drcore.tables.table import Table
from drmap_backend.common.schemas import FieldKind, Request
from drmap_backend.common.sources import keys_of, nested, read_request, tables_of, vectors_of
from drmap_backend.datasets.store import Datasets
from drmap_backend.storage.blobs import Blob, Blobs, StoredTable


class Inputs(BaseModel):
    options: Blob
    digest: str
    """Of the options alone."""
    tables: dict[str, StoredTable]
    """By place, as in `tables_of`."""
    files: dict[str, Blob] = {}
    """By place, those that were too costly for the gateway to read."""
    keys: dict[str, str] = {}
    """By place, the names of parts of the first file."""
    owned: list[Blob]
    """What goes when the job ends. A dataset's blob is only borrowed."""

    @classmethod
    def stage(cls, request: Request, blobs: Blobs, datasets: Datasets) -> Inputs:
        text = options_of(request)
        options = blobs.stage(text)
        inputs = cls(options=options, digest=sha256(text).hexdigest(), tables={}, owned=[options])
        inputs.keys = keys_of(request)
        for place, source in (tables_of(request) | files_of(request)).items():
            if isinstance(source, bytes):
                inputs.files[place] = blobs.stage(source)
                inputs.owned.append(inputs.files[place])
            elif isinstance(source, Table):
                inputs.tables[place] = blobs.stage_table(source)
                inputs.owned.append(inputs.tables[place].blob)
            elif place not in inputs.keys:
                inputs.tables[place] = datasets.locate(source)
        for name, source in vectors_of(request).items():
            if isinstance(source, str) and source in datasets:  # Any other text names a column.
                inputs.tables[name] = datasets.locate(source)
        return inputs

    def request[SomeRequest: Request](
        self, request_type: type[SomeRequest], blobs: Blobs
    ) -> SomeRequest:
        """With every table read, and no dataset's id left."""
        tables = {place: blobs.read_table(stored) for place, stored in self.tables.items()}
        files = {place: bytes(blobs.read(file)) for place, file in self.files.items()}
        options = from_json(blobs.read(self.options))
        return read_request(request_type, options | nested({**tables, **files, **self.keys}))


def options_of(request: Request) -> bytes:
    """The JSON of all but the tables and files."""
    apart = {*request.fields_of(FieldKind.TABLE), *request.fields_of(FieldKind.TABLES)}
    apart.update(files_of(request))
    options = {name: value for name, value in request if name not in apart}
    return to_json(options, fallback=lambda array: array.tolist())


def files_of(request: Request) -> dict[str, bytes | Table]:
    """The fields that are still files, or are tables, as labels with ids are."""
    return {name: value for name, value in request if isinstance(value, bytes | Table)}
