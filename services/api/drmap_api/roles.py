"""The role that each call needs. Nothing else decides it."""

import re

from drmap_backend.access.schemas import Role

# The first rule that matches "METHOD path" holds. A `*` is one part of a path, and `**` is all the
# rest. A call that matches none needs `admin`, so a new route that writes is closed until listed.
_RULES: list[tuple[Role | None, str]] = [
    ("send", "POST /addplot(|/file)"),
    # These hold no data.
    (None, "* /(|health|ready|docs|openapi[.]json|static/**|toorpia/auth/login)"),
    ("read", "GET /keys/self"),
    ("admin", "* /keys**"),
    ("read", "(GET|HEAD) /**"),
    ("read", "POST /basemap/*/(contrast|rows[.]csv)"),
    ("send", "POST /toorpia/data/addplot(|_csvform|_embedding|_waveform)"),
    ("operate", "POST /(score|compare|drift|backtest|backtest/overview)"),
    ("operate", "POST /datasets(|/synthetic|/sheets)"),
    ("operate", "POST /(basemap|basemap/import|basemap/*/refit)"),
    ("operate", "POST /toorpia/(data/*|maps/import)"),
    ("operate", "DELETE /(datasets|jobs)/*"),
    ("operate", "(PUT|PATCH) /monitors/*"),
    ("operate", "POST /monitors/*/(teach|accept|retrain|rollback|shelve)"),
    ("operate", "DELETE /monitors/*/shelve"),
    ("operate", "PATCH /incidents/*"),
]
_WILDCARDS = {"*": "[^/]+", "**": ".*"}
_PATTERNS = [
    (role, re.compile(re.sub(r"\*+", lambda stars: _WILDCARDS[stars[0]], rule), re.DOTALL))
    for role, rule in _RULES
]


def role_needed(method: str, path: str) -> Role | None:
    """None if anyone may call. `path` is a call's, or a route's with its placeholders."""
    call = f"{method} {path}"
    for role, pattern in _PATTERNS:
        if pattern.fullmatch(call):
            return role
    return "admin"
