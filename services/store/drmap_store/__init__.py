"""Everything that is kept in Redis, and the only package that knows its keys."""

from drmap_store.settings import StoreSettings
from drmap_store.store import Store

__all__ = ["Store", "StoreSettings"]
