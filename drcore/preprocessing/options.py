"""The choices of preprocessing. They stand apart so that the client can name them without numba."""

from typing import Literal

GeometryKind = Literal["none", "table", "cosine"]
Preprocess = Literal["auto", GeometryKind]
Role = Literal[
    "number", "angle", "trend", "vector", "category", "label", "text", "time", "id", "ignored"
]
MEASURED_ROLES: tuple[Role, ...] = "number", "angle", "vector", "category"
"""Those of the columns that enter distances, and that every point must have."""
