"""The page and the API's docs: static files that need no internet, and call only the public API."""

import os
from importlib.resources import files
from pathlib import Path
from typing import override

from fastapi import FastAPI
from fastapi.openapi.docs import get_swagger_ui_html
from fastapi.responses import FileResponse, HTMLResponse, Response
from fastapi.staticfiles import StaticFiles
from starlette.types import Scope

_STATIC = Path(__file__).with_name("static")
# plotly.js compiles its WebGL programs with `Function`, and styles its elements inline.
_POLICY = (
    "default-src 'self'; script-src 'self' 'unsafe-eval'; style-src 'self' 'unsafe-inline'; "
    "img-src 'self' data: blob:; frame-ancestors 'none'"
)
# The libraries' files, by the packages that carry them.
_LIBRARIES = {
    "plotly.min.js": ("plotly", "package_data"),
    "swagger-ui-bundle.js": ("fastapi_offline", "static"),
    "swagger-ui.css": ("fastapi_offline", "static"),
}
_ALWAYS_CHECKED = {"Cache-Control": "no-cache"}


class _Modules(StaticFiles):
    """A browser asks each time if one has changed, so that it never mixes two releases'."""

    @override
    def file_response(
        self,
        full_path: str | os.PathLike[str],
        stat_result: os.stat_result,
        scope: Scope,
        status_code: int = 200,
    ) -> Response:
        response = super().file_response(full_path, stat_result, scope, status_code)
        response.headers.update(_ALWAYS_CHECKED)
        return response


def serve_page(app: FastAPI) -> None:
    @app.get("/", include_in_schema=False)
    def page() -> FileResponse:
        headers = {"Content-Security-Policy": _POLICY, **_ALWAYS_CHECKED}
        return FileResponse(_STATIC / "index.html", headers=headers)

    @app.get("/docs", include_in_schema=False)
    def docs() -> HTMLResponse:
        return get_swagger_ui_html(
            openapi_url="openapi.json",
            title="drmap's API",
            swagger_js_url="static/swagger-ui-bundle.js",
            swagger_css_url="static/swagger-ui.css",
            swagger_favicon_url="data:,",
            # Swagger UI would otherwise have its maker's server check the document.
            swagger_ui_parameters={"validatorUrl": None},
        )

    for name, (package, folder) in _LIBRARIES.items():
        _serve_library(app, name, package, folder)
    app.mount("/static", _Modules(directory=_STATIC))


def _serve_library(app: FastAPI, name: str, package: str, folder: str) -> None:
    @app.get(f"/static/{name}", include_in_schema=False)
    def library() -> FileResponse:
        path = str(files(package) / folder / name)
        return FileResponse(path, headers={"Cache-Control": "max-age=86400"})
