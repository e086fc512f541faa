from http import HTTPStatus
from inspect import getdoc
from typing import Any

from fastapi import APIRouter, Request, Response
from fastapi.concurrency import run_in_threadpool
from pydantic import TypeAdapter

from drcore.synthetic import GENERATORS
from drcore.tables.matrices import as_table
from drmap_api.bodies import request_of
from drmap_api.context import After, Context
from drmap_api.dispatch import run_on_worker
from drmap_api.openapi import ACCEPTED, Id, body_of
from drmap_schemas.base import PAGE_SIZE, Limit, Page
from drmap_schemas.datasets import (
    Dataset,
    DatasetRequest,
    RecipeInfo,
    SyntheticDatasets,
    SyntheticRequest,
)
from drmap_store import Store

router = APIRouter(prefix="/datasets", tags=["datasets"])


@router.post("", status_code=HTTPStatus.CREATED, openapi_extra=body_of(DatasetRequest, job=False))
async def upload_dataset(http: Request, gateway: Context) -> Dataset:
    """Store a table, to use its id in later calls."""
    return await run_in_threadpool(_store, await request_of(http, DatasetRequest), gateway.store)


@router.get("/synthetic")
def list_recipes() -> list[RecipeInfo]:
    """List the recipes for synthetic data."""
    return [
        RecipeInfo(name=name, summary=getdoc(recipe), params=_parameters(recipe))
        for name, recipe in GENERATORS.items()
    ]


@router.post(
    "/synthetic",
    status_code=HTTPStatus.CREATED,
    response_model=SyntheticDatasets,
    responses=ACCEPTED,
    openapi_extra=body_of(SyntheticRequest),
)
async def generate_datasets(http: Request) -> Response:
    """Make data with a known geometry, to try things out on."""
    request = await request_of(http, SyntheticRequest)
    return await run_on_worker(http, "synthetic", request, success=HTTPStatus.CREATED)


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


def _store(request: DatasetRequest, store: Store) -> Dataset:
    table = as_table(store.datasets.load(request.file), "file", request.columns)
    table.check_unbroken("file")
    return store.datasets.add(table)


def _parameters(recipe: Any) -> object:
    return TypeAdapter(recipe).json_schema()["properties"]
