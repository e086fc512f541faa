from anyio import to_thread
from fastapi import APIRouter, Request, Response

from drcore.errors import InputError
from drmap_api.bodies import Body, parse, receive
from drmap_api.context import Context
from drmap_api.dispatch import json_response, prefers_async, run_on_worker
from drmap_api.openapi import ACCEPTED, body_of
from drmap_schemas.addplot import AddplotReply, AddplotRequest
from drmap_store import Store
from drmap_store.recorder import PIECE

# Multiplications that the gateway does itself for one call: about 50 ms of work.
_INLINE_COST = 200_000_000
_SMALL_BODY = 100_000

router = APIRouter(tags=["monitoring"])


@router.post(
    "/addplot",
    response_model=AddplotReply,
    responses=ACCEPTED,
    openapi_extra=body_of(AddplotRequest),
)
async def addplot(http: Request, gateway: Context) -> Response:
    """Place new points on a basemap, judge each, and name its source and the columns at fault."""
    body = await receive(http)
    lane = gateway.point_lane if isinstance(body, bytes) and len(body) <= _SMALL_BODY else None
    arguments = body, gateway.store, prefers_async(http)
    outcome = await to_thread.run_sync(_answer_if_small, *arguments, limiter=lane)
    if isinstance(outcome, Response):
        return outcome
    return await run_on_worker(gateway, http, "addplot", outcome)


def _answer_if_small(body: Body, store: Store, as_job: bool) -> Response | AddplotRequest:
    request = parse(body, AddplotRequest, store)
    for field, values in [("ids", request.ids), ("timestamps", request.timestamps)]:
        if values is not None and len(values) != len(request.points):
            raise InputError(f"{field} has {len(values)} values, for {len(request.points)} points")
    cost = store.basemaps.load(request.basemap_id).cost_per_point
    if as_job or len(request.points) > max(1, min(PIECE, _INLINE_COST // cost)):
        return request
    return json_response(store.addplot(request))
