"""The `drmap` command, and the client of the service. The library is `drcore`."""

from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from drmap.client.client import Client
    from drmap.client.transport import ServiceError

__all__ = ["Client", "ServiceError"]


def __getattr__(name: str) -> object:
    # Imported on first use, so that the command starts quickly.
    if name not in __all__:
        raise AttributeError(f"module 'drmap' has no attribute {name!r}")
    from drmap.client import client, transport

    return getattr(client if name == "Client" else transport, name)
