from http import HTTPStatus

from fastapi import APIRouter, Request
from fastapi.concurrency import run_in_threadpool

from drcore.tables.table import as_table
from drmap_api.bodies import Body, parse, receive
from drmap_api.context import PAGE_SIZE, After, Context, Limit
from drmap_api.openapi import Id, body_of
from drmap_schemas.base import Page
from drmap_schemas.datasets import Dataset, DatasetRequest
from drmap_store import Store

router = APIRouter(prefix="/datasets", tags=["datasets"])


@router.post("", status_code=HTTPStatus.CREATED, openapi_extra=body_of(DatasetRequest, job=False))
async def upload_dataset(http: Request, gateway: Context) -> Dataset:
    """Store a table, to use its id in later calls."""
    return await run_in_threadpool(_store, await receive(http), gateway.store)


@router.get("")
def list_datasets(gateway: Context, after: After = None, limit: Limit = PAGE_SIZE) -> Page[Dataset]:
    """List the datasets, newest first."""
    return gateway.store.datasets.page(after, limit)


@router.get("/{id}")
def get_dataset(id: Id, gateway: Context) -> Dataset:
    """Describe a dataset."""
    return gateway.store.datasets.info(id)


@router.delete("/{id}", status_code=HTTPStatus.NO_CONTENT)
def delete_dataset(id: Id, gateway: Context) -> None:
    """Delete a dataset. Basemaps fitted on it keep their own copy of the rows."""
    gateway.store.datasets.delete(id)


def _store(body: Body, store: Store) -> Dataset:
    request = parse(body, DatasetRequest, store)
    return store.datasets.add(as_table(store.datasets.load(request.file), "file", request.columns))
