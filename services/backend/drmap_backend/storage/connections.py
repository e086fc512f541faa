"""The one reading of the Redis URL, so that all clients reach one database as one user."""

from typing import Any
from urllib.parse import urlsplit

import redis
import redis.asyncio
from redis.asyncio.retry import Retry as AsyncRetry
from redis.backoff import NoBackoff
from redis.connection import URL_QUERY_ARGUMENT_PARSERS, parse_url
from redis.retry import Retry

from drcore.errors import InputError
from drmap_backend.common.settings import PATIENCE_SECONDS

_DEFAULTS: dict[str, Any] = {
    "connection_class": redis.Connection,
    "socket_connect_timeout": PATIENCE_SECONDS,
    "socket_timeout": PATIENCE_SECONDS,
    "socket_read_size": 1 << 18,
}
# A URL that is shared with another program may hold these, which drmap has to decide for itself.
_IGNORED = {
    # Replies are bytes, in the shapes that the collections expect.
    "decode_responses",
    "encoding",
    "encoding_errors",
    "legacy_responses",
    # No silent retries: a write whose reply was lost may have happened.
    "retry_on_error",
    "retry_on_timeout",
    # Each client sizes its own pool, and never waits for a place in it.
    "max_connections",
    "timeout",
}
_ASYNC_CLASSES = {
    redis.Connection: redis.asyncio.Connection,
    redis.SSLConnection: redis.asyncio.SSLConnection,
    redis.UnixDomainSocketConnection: redis.asyncio.UnixDomainSocketConnection,
}


def connect(url: str, **overrides: Any) -> redis.Redis:
    options = connection_options(url) | overrides
    return redis.Redis.from_pool(redis.ConnectionPool(retry=Retry(NoBackoff(), 0), **options))


def connect_async(url: str, **overrides: Any) -> redis.asyncio.Redis:
    options = connection_options(url) | overrides
    options["connection_class"] = _ASYNC_CLASSES[options["connection_class"]]
    pool = redis.asyncio.ConnectionPool(retry=AsyncRetry(NoBackoff(), 0), **options)
    return redis.asyncio.Redis.from_pool(pool)


def connection_options(url: str) -> dict[str, Any]:
    """The arguments of a redis-py pool. No error quotes the URL, which may hold a password."""
    options = _DEFAULTS | {name: v for name, v in _parse(url).items() if name not in _IGNORED}
    kind = options["connection_class"]
    for name in options.keys() - {"connection_class"}:
        try:
            for connection_class in kind, _ASYNC_CLASSES[kind]:
                connection_class(**{name: options[name]})  # This does not connect.
        except TypeError, ValueError, AttributeError, redis.RedisError:
            raise InputError(f"the Redis URL's option {name!r:.40} is unknown or wrong") from None
    return options


def _parse(url: str) -> dict[str, Any]:
    try:
        options: dict[str, Any] = parse_url(url)  # type: ignore[no-untyped-call]
        parts = urlsplit(url)
        # Otherwise a password with a bare / or # in it would be taken for the host and the port.
        if parts.scheme == "unix" or "@" not in parts.path + parts.fragment:
            return options
    except ValueError as error:
        for name in URL_QUERY_ARGUMENT_PARSERS:
            if f"for '{name}'" in str(error):
                raise InputError(f"the Redis URL's option {name!r} has a wrong value") from None
    raise InputError(
        "the Redis URL cannot be read; expected redis://[USER:PASSWORD@]HOST[:PORT][/DB], the "
        "same with rediss://, or unix://PATH, with any / ? # [ ] in the password percent-encoded"
    )
