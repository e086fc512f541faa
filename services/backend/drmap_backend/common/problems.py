"""Errors as RFC 9457 problem documents."""

from http import HTTPStatus

from drcore.errors import DrmapError, InputError, LimitError, MethodError
from drmap_backend.common.schemas import Reply


class NotFoundError(DrmapError):
    code = "not_found"

    def __init__(self, kind: str, unknown_id: str, by: str = "id") -> None:
        super().__init__(f"there is no {kind} with the {by} {unknown_id!r:.80}")


class ConflictError(DrmapError):
    code = "conflict"


class HistoryGapError(DrmapError):
    code = "history_gap"

    def __init__(self, after: str, resume_after: str) -> None:
        super().__init__(
            f"after: records that followed {after} have been trimmed from the history; "
            f"after={resume_after} goes on with the oldest that is kept"
        )
        self.resume_after = resume_after


class UnavailableError(DrmapError):
    code = "unavailable"


class BusyError(DrmapError):
    code = "queue_full"


class UnauthorizedError(DrmapError):
    code = "unauthorized"


class ForbiddenError(DrmapError):
    code = "forbidden"


_STATUSES: dict[type, HTTPStatus] = {
    InputError: HTTPStatus.UNPROCESSABLE_ENTITY,
    LimitError: HTTPStatus.REQUEST_ENTITY_TOO_LARGE,
    NotFoundError: HTTPStatus.NOT_FOUND,
    ConflictError: HTTPStatus.CONFLICT,
    HistoryGapError: HTTPStatus.GONE,
    UnavailableError: HTTPStatus.SERVICE_UNAVAILABLE,
    BusyError: HTTPStatus.TOO_MANY_REQUESTS,
    UnauthorizedError: HTTPStatus.UNAUTHORIZED,
    ForbiddenError: HTTPStatus.FORBIDDEN,
    MethodError: HTTPStatus.FAILED_DEPENDENCY,
    DrmapError: HTTPStatus.INTERNAL_SERVER_ERROR,
}


class Problem(Reply):
    """What went wrong (RFC 9457)."""

    type: str = "about:blank"
    """Always `about:blank`; `code` tells problems apart."""
    title: str
    """The phrase of the HTTP status."""
    status: int
    """The HTTP status."""
    code: str
    """A stable name for programs, such as `invalid_input` or `not_found`."""
    detail: str
    """The field, row or column at fault, and what was expected."""

    @classmethod
    def of(cls, error: DrmapError) -> Problem:
        status = next(_STATUSES[kind] for kind in type(error).__mro__ if kind in _STATUSES)
        return cls(title=status.phrase, status=status, code=error.code, detail=str(error))
