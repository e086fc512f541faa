"""Making, listing and revoking named keys."""

from contextlib import suppress
from http import HTTPStatus
from typing import Annotated, cast

from fastapi import APIRouter, Path, Request, Response
from fastapi.concurrency import run_in_threadpool

from drmap_api.bodies import request_of
from drmap_api.context import Context
from drmap_api.openapi import body_of
from drmap_backend.access import service
from drmap_backend.access.schemas import Caller, Key, KeyRequest, NewKey
from drmap_backend.common.problems import UnavailableError

router = APIRouter(prefix="/keys", tags=["keys"])
_Name = Annotated[str, Path(description="The key's name.", examples=[KeyRequest.example["name"]])]


@router.post("", status_code=HTTPStatus.CREATED, openapi_extra=body_of(KeyRequest, job=False))
async def create_key(http: Request, response: Response, gateway: Context) -> NewKey:
    """Make a key with a name and a role. Only this reply has its secret."""
    request = await request_of(http, KeyRequest)
    response.headers["Cache-Control"] = "no-store"
    return await run_in_threadpool(service.create, gateway.keys, request)


@router.get("")
def list_keys(gateway: Context) -> list[Key]:
    """List the named keys, by name."""
    return [Key(**key.model_dump(exclude={"digest"})) for key in gateway.keys.everything()]


@router.get("/self")
async def get_caller(http: Request) -> Caller:
    """Give the name and the role of the key that this call was made with."""
    return cast(Caller, http.state.caller)


@router.delete("/{name}", status_code=HTTPStatus.NO_CONTENT)
async def revoke_key(name: _Name, gateway: Context) -> None:
    """Revoke a key, and end its feeds: at once on this gateway, and within a second on others."""
    await run_in_threadpool(service.revoke, gateway.keys, name)
    with suppress(UnavailableError):  # It is revoked all the same.
        await gateway.access.keyring.catch_up()
