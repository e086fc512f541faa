"""The calls that read, export and import maps."""

import base64
from http import HTTPStatus
from typing import Annotated, Any

from fastapi import APIRouter, Depends, Request, Response
from fastapi.concurrency import run_in_threadpool
from pydantic import Base64Bytes, BaseModel
from pydantic_core import to_json

from drcore.errors import InputError, as_input_errors
from drmap_api.bodies import receive
from drmap_api.context import Context
from drmap_api.dispatch import call_of, json_response
from drmap_api.toorpia.errors import error_response
from drmap_api.toorpia.replies import centred
from drmap_api.toorpia.waiting import job_end, problem_of
from drmap_backend.basemaps.schemas import BasemapInfo, ImportRequest, NameAndTags
from drmap_backend.basemaps.service import import_at_once

_BASEMAP = "basemap.drmap"
_ABOUT = "about.json"

router = APIRouter(prefix="/maps")


class _Bundle(BaseModel):
    mapData: dict[str, Base64Bytes]


def share_url(http: Request, info: BasemapInfo) -> str:
    return f"{http.url.scheme}://{http.url.netloc}{info.url}"


def info_of(map_no: int, gateway: Context) -> BasemapInfo:
    return gateway.store.basemaps.info(gateway.toorpia.basemap_id(map_no))


Numbered = Annotated[BasemapInfo, Depends(info_of)]


def _summary(http: Request, info: BasemapInfo, map_no: int) -> dict[str, Any]:
    return {
        "mapNo": map_no,
        "createdAt": info.created,
        "nRecord": info.n_rows,
        "nDimension": sum(role in ("number", "angle", "category") for role in info.roles.values()),
        "label": info.name,
        **{name: info.tags.get(name) for name in ("tag", "description", "processMethod")},
        "shareUrl": share_url(http, info),
    }


@router.get("")
def list_maps(http: Request, gateway: Context) -> Response:
    oldest_first = list(gateway.store.basemaps.everything())[::-1]
    number_of = gateway.toorpia.number_of
    return json_response([_summary(http, info, number_of(info.id)) for info in oldest_first])


@router.get("/export/{map_no}")
def export_map(http: Request, info: Numbered, gateway: Context) -> Response:
    about = to_json({"name": info.name, "tags": info.tags})
    files = {_BASEMAP: bytes(gateway.store.basemaps.file(info.id)), _ABOUT: about}
    encoded = {name: base64.b64encode(content).decode() for name, content in files.items()}
    return json_response({"mapData": encoded, "shareUrl": share_url(http, info)})


@router.post("/import")
async def import_map(http: Request, gateway: Context) -> Response:
    store = gateway.store
    request = await run_in_threadpool(_import_request, await receive(http))
    info: BasemapInfo | None = await run_in_threadpool(import_at_once, store, request)
    if info is None:
        job_id = await run_in_threadpool(store.jobs.submit, "import", request, call_of(http))
        job, result = await job_end(gateway, job_id)
        if result is None:
            return error_response(problem_of(job))
        info = BasemapInfo.model_validate_json(await run_in_threadpool(store.jobs.read, result))
    number = await run_in_threadpool(gateway.toorpia.number_of, info.id)
    return json_response({"mapNo": number, "shareUrl": share_url(http, info)}, HTTPStatus.CREATED)


def _import_request(body: Any) -> ImportRequest:
    with as_input_errors():
        files = _Bundle.model_validate_json(body).mapData
        about = NameAndTags.model_validate_json(files.get(_ABOUT, b"{}"))
    if _BASEMAP not in files:
        raise InputError(
            f"the folder has no {_BASEMAP}. Only maps that drmap exported can be imported; "
            "fit one from toorPIA again on its data"
        )
    return ImportRequest(file=files[_BASEMAP], name=about.name, tags=about.tags)


@router.get("/{map_no}/xy")
def get_xy(http: Request, map_no: int, info: Numbered, gateway: Context) -> Response:
    basemap = gateway.store.basemaps.load(info.id)
    return json_response(
        _summary(http, info, map_no) | {"xyData": centred(basemap, basemap.coordinates)}
    )


def _record(http: Request, info: BasemapInfo, number: int, batch: dict[str, Any]) -> dict[str, Any]:
    return {
        "addPlotId": f"{info.id}-{number}",
        "mapId": info.id,
        "addPlotNo": number,
        "nRecord": len(batch["xy"]),
        "status": batch["status"],
        **dict.fromkeys(["createdAt", "updatedAt"], batch["time"]),
        **dict.fromkeys(["label", "segmentFile", "xyFile", "rawDataFile", "deletedAt"]),
        "shareUrl": share_url(http, info),
    }


@router.get("/{map_no}/addplots")
def list_addplots(http: Request, info: Numbered, gateway: Context) -> Response:
    records = [_record(http, info, *entry) for entry in gateway.toorpia.batches(info.id)]
    return json_response(sorted(records, key=lambda record: record["addPlotNo"]))


@router.get("/{map_no}/addplots/{number}")
def get_addplot(http: Request, info: Numbered, number: int, gateway: Context) -> Response:
    batch = gateway.toorpia.batch(info.id, number)
    record = _record(http, info, number, batch)
    return json_response({"addPlot": record, "xyData": batch["xy"], "shareUrl": record["shareUrl"]})


@router.get("/{map_no}/addplots/{number}/features")
def get_features(
    map_no: int, info: Numbered, number: int, gateway: Context, tscore: bool = False
) -> Response:
    batch = gateway.toorpia.batch(info.id, number)
    if info.window:
        raise InputError("a map of waveforms has no features; see `recordings` in the diagnostics")
    kind, zero, unit = ("tscore", 50, 10) if tscore else ("zscore", 0, 1)
    names = [name for name, role in info.roles.items() if role == "number"]
    features = [
        {"item": name, "average": mean, kind: zero + unit * z}
        for name, mean, z in zip(names, batch["means"], batch["deviations"], strict=True)
        if mean is not None
    ]
    features.sort(key=lambda feature: -abs(feature[kind] - zero))
    about = {"mapNo": map_no, "addPlotNo": number, "timestamp": batch["time"]}
    return json_response(
        {"features": features, "scoreType": kind, "numRecords": len(batch["xy"]), **about}
    )
