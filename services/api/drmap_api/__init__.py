"""The FastAPI gateway. It keeps no state of its own beyond a cache of basemaps."""
