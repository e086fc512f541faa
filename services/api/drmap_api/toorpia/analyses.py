"""The calls that fit maps and add points, and the jobs of `async_mode`."""

from datetime import UTC, datetime, timedelta
from functools import partial
from http import HTTPStatus
from typing import Any

from anyio import from_thread
from fastapi import APIRouter, HTTPException, Request, Response
from fastapi.concurrency import run_in_threadpool
from pydantic import TypeAdapter
from pydantic_core import from_json, to_json

from drcore.errors import InputError
from drcore.monitor.results import AddplotResult
from drcore.tables.table import Table
from drcore.tables.writing import zip_bytes
from drmap_api.bodies import decoded, receive
from drmap_api.budget import Body
from drmap_api.context import Context, Gateway
from drmap_api.dispatch import call_of, json_response
from drmap_api.lanes import Lane, lane_for
from drmap_api.toorpia.errors import error_body
from drmap_api.toorpia.maps import info_of, share_url
from drmap_api.toorpia.profiles import BatchProfile, batch_profile
from drmap_api.toorpia.replies import centred, verdict
from drmap_api.toorpia.uploads import Family, Recordings, Upload, read_upload, upload_of
from drmap_api.toorpia.waiting import job_end, problem_of
from drmap_backend.basemaps.service import fit_queue
from drmap_backend.common.problems import NotFoundError, Problem
from drmap_backend.datasets.schemas import DatasetRequest
from drmap_backend.jobs.schemas import Job
from drmap_backend.jobs.store import Call
from drmap_backend.points.batches import Caller
from drmap_backend.points.schemas import AddplotReply, AddplotRequest
from drmap_backend.points.service import judge, record
from drmap_backend.storage.blobs import Blob

_FITS: dict[str, Family] = {
    "fit_transform": "dataframe",
    "basemap_csvform": "csvform",
    "fit_transform_csvform": "csvform",
    "basemap_embedding": "embedding",
    "basemap_waveform": "waveform",
    "fit_transform_waveform": "waveform",
}
_ADDPLOTS = ("addplot", "addplot_csvform", "addplot_embedding", "addplot_waveform")
_GZIP_MAGIC = b"\x1f\x8b"
_REPLY = TypeAdapter(AddplotReply)

StatusAndBody = tuple[int, dict[str, Any]]
"""The status and the body of a synchronous reply."""

router = APIRouter()


@router.post("/data/{name}")
async def analyse(name: str, http: Request, gateway: Context) -> Response:
    """In `async_mode` a fit is a job. Points are judged at once, and their job is already done."""
    body = await receive(http, by_position=["files"])
    as_job = http.query_params.get("async") == "true"
    if name not in (*_FITS, *_ADDPLOTS):
        raise NotFoundError("call", name)
    ticket: dict[str, Any] = {"type": name, "createdAt": datetime.now(UTC)}
    basemap_id = None
    try:
        upload = Recordings.of(body) if "waveform" in name else await _upload_of(gateway, body)
        if name in _FITS:
            ticket["job"] = await run_in_threadpool(_submit_fit, http, gateway, upload, _FITS[name])
        else:
            basemap_id, ticket["outcome"] = await _addplot(http, gateway, upload)
    except (InputError, NotFoundError) as error:
        ticket["outcome"] = _failure(Problem.of(error))
    if as_job:
        ticket["keptAt"] = datetime.now(UTC)
        keep = gateway.toorpia.keep_ticket
        job_id = await run_in_threadpool(keep, to_json(ticket), basemap_id)
        return json_response({"jobId": job_id, "status": "queued"}, HTTPStatus.ACCEPTED)
    if "job" in ticket:
        ticket["outcome"] = await _fitted(http, gateway, *await job_end(gateway, ticket["job"]))
    return json_response(ticket["outcome"][1], ticket["outcome"][0])


@router.get("/jobs/{job_id}")
async def get_job(job_id: str, http: Request, gateway: Context) -> Response:
    ticket = from_json(await run_in_threadpool(gateway.toorpia.ticket, job_id))
    kept = datetime.fromisoformat(ticket.get("keptAt", ticket["createdAt"]))
    about = {
        "jobId": job_id,
        "type": ticket["type"],
        "createdAt": ticket["createdAt"],
        "startedAt": ticket["createdAt"],
        "finishedAt": kept,
        "expiresAt": kept + timedelta(seconds=gateway.settings.job_retention_seconds),
    }
    if "job" in ticket:
        job, result = await run_in_threadpool(gateway.store.jobs.get, ticket["job"])
        times = await run_in_threadpool(gateway.store.jobs.times, ticket["job"])
        # Redis notes whole seconds, which must not put a start before its creation.
        about["startedAt"], about["finishedAt"] = (time and max(time, kept) for time in times)
        if not job.ended:
            return json_response(about | {"status": job.status, "finishedAt": None})
        ticket["outcome"] = await _fitted(http, gateway, job, result)
    status, body = ticket["outcome"]
    ending = (
        {"status": "done", "result": body}
        if status == HTTPStatus.OK
        else {"status": "failed", "error": body}
    )
    return json_response(about | ending | {"httpStatus": status})


async def _upload_of(gateway: Gateway, body: Body) -> Upload:
    if upload := await decoded(body, read_upload):
        return upload
    if isinstance(body, dict) and any(part[:2] == _GZIP_MAGIC for part in body.values()):
        # After this status the client sends the file again, unpacked.
        raise HTTPException(
            HTTPStatus.UNSUPPORTED_MEDIA_TYPE, "the file is too costly to unpack; send plain CSV"
        )
    return await run_in_threadpool(upload_of, body, partial(_read_on_worker, gateway))


def _read_on_worker(gateway: Gateway, content: object, field: str, header: int | None) -> Table:
    """By way of a dataset, which is removed at once."""
    store = gateway.store
    file = content if isinstance(content, bytes) else to_json(content)
    job_id = store.jobs.submit("dataset", DatasetRequest(file=file, header=header), Call())
    job, result = from_thread.run(job_end, gateway, job_id)
    if result is None:
        raise InputError(f"{field}: {problem_of(job).detail.removeprefix('file: ')}")
    dataset_id = from_json(store.jobs.read(result))["id"]
    try:
        return store.datasets.load(dataset_id)
    finally:
        store.datasets.delete(dataset_id)
        store.jobs.forget(job_id)


def _submit_fit(
    http: Request, gateway: Gateway, upload: Upload | Recordings, family: Family
) -> str:
    request = upload.fit_request(family)
    store = gateway.store
    return store.jobs.submit("basemap", request, call_of(http), fit_queue(store, request))


async def _fitted(http: Request, gateway: Gateway, job: Job, result: Blob | None) -> StatusAndBody:
    def translate(result: Blob) -> StatusAndBody:
        store = gateway.store
        basemap_id = from_json(store.jobs.read(result))["id"]
        info = store.basemaps.info(basemap_id)
        basemap = store.basemaps.load(basemap_id)
        xy = centred(basemap, basemap.coordinates)
        number = gateway.toorpia.number_of(basemap_id)
        return HTTPStatus.OK, {
            "resdata": {"baseXyData": xy, "mapNo": number},
            "shareUrl": share_url(http, info),
        }

    return _ended_badly(job) if result is None else await run_in_threadpool(translate, result)


async def _addplot(
    http: Request, gateway: Gateway, upload: Upload | Recordings
) -> tuple[str, StatusAndBody]:
    """The basemap's id, and the reply."""
    store = gateway.store
    options = upload.options
    if options.mapNo is None:
        raise InputError("mapNo: expected the number of a map")
    info = await run_in_threadpool(info_of, options.mapNo, gateway)
    basemap = await run_in_threadpool(store.basemaps.load, info.id)
    if isinstance(upload, Recordings) != bool(basemap.table.origin.options.window):
        raise InputError("mapNo: recordings go on a map of waveforms, and nothing else does")
    points = (
        upload.table
        if isinstance(upload, Upload)
        else await run_in_threadpool(zip_bytes, upload.files)
    )
    rate = basemap.table.origin.options.sample_rate
    request = AddplotRequest(basemap_id=info.id, points=points, sample_rate=rate)
    # The reply has no place for one row's error, so the profile refuses such a batch unrecorded.
    if lane_for(points, basemap) is not Lane.WORKER:
        judged = await run_in_threadpool(judge, store, request, Caller())
        features = judged.batches[0].judgement.features
        profile = await run_in_threadpool(batch_profile, basemap, features)
        reply = await record(store, judged)
        gateway.telemetry.count_points(reply.results)
    else:
        profile = BatchProfile([], [])
        if isinstance(points, Table):
            profile = await run_in_threadpool(batch_profile, basemap, points)
        job_id = await run_in_threadpool(store.jobs.submit, "addplot", request, call_of(http))
        job, result = await job_end(gateway, job_id)
        if result is None:
            return info.id, _ended_badly(job)
        reply = await run_in_threadpool(lambda: _REPLY.validate_json(store.jobs.read(result)))
    results = [result for result in reply.results if isinstance(result, AddplotResult)]
    body = await run_in_threadpool(
        verdict, basemap, results, options.detabn_options, reply.recordings
    )
    batch = {"xy": body["resdata"], "status": body["abnormalityStatus"], "time": datetime.now(UTC)}
    batch |= {"means": profile.means, "deviations": profile.deviations}
    number = await run_in_threadpool(gateway.toorpia.add_batch, info.id, to_json(batch))
    return info.id, (HTTPStatus.OK, body | {"addPlotNo": number, "shareUrl": share_url(http, info)})


def _ended_badly(job: Job) -> StatusAndBody:
    return _failure(problem_of(job))


def _failure(problem: Problem) -> StatusAndBody:
    return problem.status, error_body(problem)
