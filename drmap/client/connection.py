"""What each part of the client is built on: calls, pages and jobs."""

from __future__ import annotations

import secrets
from collections.abc import Callable, Hashable, Iterator, Mapping
from contextlib import closing, suppress
from functools import cache
from typing import Any, Self, cast
from urllib.parse import quote

import httpx
from pydantic import TypeAdapter
from pydantic_core import to_json

from drcore.support.progress import Progress
from drmap.client.encoding import encode
from drmap.client.transport import ServiceError, Transport, server_sent_events
from drmap_backend.common.problems import ConflictError, NotFoundError, Problem
from drmap_backend.common.schemas import Page, Request
from drmap_backend.datasets.schemas import (
    DatasetRequest,
)
from drmap_backend.jobs.schemas import Job

# The service holds a call for up to 60 s before it answers with a job; httpx would give up at 5.
TIMEOUT = httpx.Timeout(300, connect=5)
_POLL_SECONDS = 0.5
_adapters = cache(TypeAdapter)


class Connection:
    def __init__(
        self,
        url: str | None = None,
        *,
        api_key: str | None = None,
        timeout: httpx.Timeout | float = TIMEOUT,
        patience: float = 60,
    ) -> None:
        self._transport = Transport(url, api_key, timeout, patience)
        self._call = self._transport.call
        self.url = self._transport.url

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()

    def close(self) -> None:
        """Close the connections. A `with` block does so at its end."""
        self._transport.close()

    def job(self, job_id: str, *, wait: float = 0) -> Job:
        """Get a job's progress, and its result once it is done.

        Args:
            job_id: The job's id.
            wait: Up to this many seconds, at most 60, to wait for its end.
        """
        return self._get(path_of("jobs", job_id), Job, wait=wait)

    def cancel(self, job_id: str, *, forget: bool = False) -> None:
        """Cancel a job. One that has ended, or has begun to record points, is left as it is.

        Args:
            job_id: The job's id.
            forget: Whether to remove it as well, with its result.
        """
        self._call("DELETE", path_of("jobs", job_id), params={"forget": forget})

    def _post[Reply](
        self,
        path: str,
        request_type: type[Request],
        fields: dict[str, Any],
        reply_type: type[Reply],
        progress: Progress | None,
    ) -> Reply:
        arguments = encode(request_type, fields)
        headers = arguments.setdefault("headers", {})
        if request_type is not DatasetRequest:
            headers["Idempotency-Key"] = secrets.token_hex(12)
        if progress:
            headers["Prefer"] = "respond-async"
        return self._reply(self._call("POST", path, **arguments), reply_type, progress)

    def _reply[Reply](
        self, response: httpx.Response, reply_type: type[Reply], progress: Progress | None
    ) -> Reply:
        if response.status_code != httpx.codes.ACCEPTED:
            return adapter(reply_type).validate_json(response.content)
        result = self._follow(Job.model_validate_json(response.content), progress)
        return adapter(reply_type).validate_python(result)

    def _follow(self, job: Job, progress: Progress | None) -> object:
        while not job.ended:
            try:
                job = self.job(job.id, wait=_POLL_SECONDS)
                if progress:
                    progress(job.progress)
            except ServiceError:
                raise
            except BaseException:  # Ctrl-C, or a callback that wants the work stopped.
                with suppress(ServiceError):  # A sender's key may not cancel.
                    self.cancel(job.id)
                raise
        if job.status != "done":
            raise ServiceError(
                job.error or Problem.of(ConflictError(f"job {job.id} was cancelled"))
            )
        return job.result

    def _pages[Reply](
        self, path: str, page_type: type[Page[Reply]], **query: object
    ) -> Iterator[Reply]:
        while True:
            page = self._get(path, page_type, limit=1000, **query)
            yield from page.items
            if page.next is None:
                return
            query["after"] = page.next

    def _feed[Reply](
        self,
        path: str,
        item_type: type[Reply],
        after: str | None,
        on_gap: Callable[[Problem], object] | None,
        **query: str,
    ) -> Iterator[Reply]:
        """It goes on across restarts of the service, and ends when what it follows is deleted."""
        connected = False
        while True:
            try:
                params = query | ({"after": after} if after else {})
                feed = self._call("GET", path, stream=True, params=params)
            except ServiceError as error:
                if connected and error.code == NotFoundError.code:
                    return
                raise
            connected = True
            with closing(feed), suppress(httpx.TransportError):
                for event in server_sent_events(feed):
                    after = event.get("id", after)
                    if event.get("event") == "gap":
                        problem = Problem.model_validate_json(event["data"])
                        if on_gap is None:
                            raise ServiceError(problem)
                        on_gap(problem)
                    elif "data" in event:
                        yield adapter(item_type).validate_json(event["data"])

    def _send[Reply](
        self, method: str, path: str, fields: Mapping[str, object], reply_type: type[Reply]
    ) -> Reply:
        """For a small JSON body, whose nulls count. A job is followed to its end."""
        headers = {"Content-Type": "application/json"}
        response = self._call(method, path, content=to_json(fields), headers=headers)
        return self._reply(response, reply_type, None)

    def _get[Reply](self, path: str, reply_type: type[Reply], **query: object) -> Reply:
        return adapter(reply_type).validate_json(self._call("GET", path, params=query).content)


def path_of(*parts: str) -> str:
    return "".join("/" + quote(part, safe="") for part in parts)


def adapter[Reply](reply_type: type[Reply]) -> TypeAdapter[Reply]:
    return cast(TypeAdapter[Reply], _adapters(cast(Hashable, reply_type)))
