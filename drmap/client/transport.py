"""The client's HTTP: problems become errors, and what is safe to repeat is repeated."""

import os
from collections.abc import Iterator
from typing import Any

import httpx
from tenacity import Retrying, retry_if_exception, stop_after_delay, wait_random_exponential

from drcore.errors import DrmapError, InputError
from drmap_backend.common.addresses import is_loopback
from drmap_backend.common.problems import BusyError, Problem, UnavailableError


class ServiceError(DrmapError):
    """The service refused a call, could not be reached, or its job failed.

    Args:
        problem: What went wrong, with the HTTP `status` and a stable `code`. Kept as `problem`.
    """

    def __init__(self, problem: Problem) -> None:
        super().__init__(problem.detail)
        self.problem = problem
        self.code = problem.code


class Transport:
    def __init__(
        self, url: str | None, api_key: str | None, timeout: httpx.Timeout | float, patience: float
    ) -> None:
        self.url = (url or os.environ.get("DRMAP_URL") or "http://127.0.0.1:8000").rstrip("/")
        try:
            if not httpx.URL(self.url).host or not self.url.startswith(("http://", "https://")):
                raise httpx.InvalidURL("expected http:// or https:// and a host")
        except httpx.InvalidURL as error:
            raise InputError(f"url: {self.url!r}: {error}") from None
        key = (api_key or os.environ.get("DRMAP_API_KEY", "")).strip()
        if not key.isascii() or not key.isprintable():
            raise InputError("api_key: expected printable ASCII")
        self._patience = patience
        self._reached = False
        self._http = httpx.Client(
            base_url=self.url,
            timeout=timeout,
            headers={"Authorization": f"Bearer {key}"} if key else {},
            # Data meant for this machine must not leave it through a proxy from the environment.
            trust_env=not is_loopback(httpx.URL(self.url).host),
        )

    def close(self) -> None:
        self._http.close()

    def call(self, method: str, path: str, *, stream: bool = False, **parts: Any) -> httpx.Response:
        repeatable = method in ("GET", "PUT", "PATCH") or "Idempotency-Key" in parts.get(
            "headers", {}
        )

        def is_transient(error: BaseException) -> bool:
            if isinstance(error.__cause__, httpx.ConnectError):
                return self._reached  # Nothing was sent, but a service never seen is not running.
            codes = UnavailableError.code, BusyError.code
            return repeatable and isinstance(error, ServiceError) and error.code in codes

        retrying = Retrying(
            retry=retry_if_exception(is_transient),
            stop=stop_after_delay(self._patience),
            wait=wait_random_exponential(0.1, max=2),
            reraise=True,
        )
        return retrying(self._send, method, path, stream, parts)

    def _send(self, method: str, path: str, stream: bool, parts: dict[str, Any]) -> httpx.Response:
        try:
            request = self._http.build_request(method, path, **parts)
            response = self._http.send(request, stream=stream)
            self._reached = True
            if response.is_success:
                return response
            response.read()
        except httpx.TransportError as error:
            cause = UnavailableError(f"no answer from the service at {self.url}: {error}")
            raise ServiceError(Problem.of(cause)) from error
        if response.headers.get("content-type") == "application/problem+json":
            raise ServiceError(Problem.model_validate_json(response.content))
        kind = UnavailableError if response.status_code in (502, 503, 504) else DrmapError
        raise ServiceError(Problem.of(kind(f"{self.url} answered {response.status_code}")))


def server_sent_events(response: httpx.Response) -> Iterator[dict[str, str]]:
    """The fields of each event. The service writes each field on one line."""
    fields: dict[str, str] = {}
    for line in response.iter_lines():
        name, _, value = line.partition(": ")
        if line:
            fields[name] = value
        else:
            yield fields
            fields = {}
