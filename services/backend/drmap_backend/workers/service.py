"""What the running workers can do."""

from inspect import getdoc
from typing import TYPE_CHECKING

from drcore.methods.registry import METHODS
from drmap_backend.common.problems import UnavailableError
from drmap_backend.workers.schemas import MethodInfo, Readiness

if TYPE_CHECKING:
    from drmap_backend.store import Store


def methods(store: Store) -> list[MethodInfo]:
    offered = store.workers.methods()
    return [
        MethodInfo(
            name=name,
            available=name in offered,
            summary=getdoc(method),
            setup=method.setup(),
            max_rows=method.max_rows,
            params=method.model_json_schema()["properties"],
        )
        for name, method in METHODS.items()
    ]


def readiness(store: Store) -> Readiness:
    if not (workers := store.workers.alive()):
        raise UnavailableError("no worker is ready")
    return Readiness(workers=len(workers))
