"""Uploading, generating and deleting datasets."""

from http import HTTPStatus

from fastapi import APIRouter, Request, Response
from fastapi.concurrency import run_in_threadpool

from drcore.synthetic import check_recipe
from drmap_api.bodies import decoded, receive, request_of
from drmap_api.context import After, Context
from drmap_api.decoding import decode_dataset, decode_sheets
from drmap_api.dispatch import json_response, run_on_worker
from drmap_api.openapi import ACCEPTED, Id, body_of, upload_of
from drmap_backend.common.schemas import PAGE_SIZE, Limit, Page
from drmap_backend.datasets import service
from drmap_backend.datasets.schemas import (
    Dataset,
    DatasetRequest,
    RecipeInfo,
    SheetsRequest,
    SyntheticDatasets,
    SyntheticRequest,
)

router = APIRouter(prefix="/datasets", tags=["datasets"])


@router.post(
    "",
    status_code=HTTPStatus.CREATED,
    response_model=Dataset,
    responses=ACCEPTED,
    openapi_extra=body_of(DatasetRequest, job=False),
)
async def upload_dataset(http: Request, gateway: Context) -> Response:
    """Store a table, to use its id in later calls. A file that is costly to read becomes a job."""
    outcome = await decoded(await receive(http), decode_dataset)
    if isinstance(outcome, DatasetRequest):
        await run_in_threadpool(service.check_sources, gateway.store, outcome)
        return await run_on_worker(http, "dataset", outcome, success=HTTPStatus.CREATED)
    dataset = await run_in_threadpool(gateway.store.datasets.add, *outcome)
    return json_response(dataset, HTTPStatus.CREATED)


@router.post("/sheets", openapi_extra=upload_of(SheetsRequest))
async def list_sheets(http: Request) -> list[str]:
    """List the sheets of a workbook, to choose one for `sheet`. Nothing is stored."""
    return await decoded(await receive(http), decode_sheets)


@router.get("/synthetic")
def list_recipes() -> list[RecipeInfo]:
    """List the recipes for synthetic data."""
    return service.recipes()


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
    check_recipe(request.name, request.params)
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
