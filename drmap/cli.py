"""The `drmap` command. Each subcommand imports what it needs, so that `--help` is quick."""

import os
from pathlib import Path

import click
from platformdirs import user_data_path

from drcore.errors import DrmapError, explaining


class _Commands(click.Group):
    def invoke(self, ctx: click.Context) -> object:
        try:
            with explaining("DRMAP setting"):
                return super().invoke(ctx)
        except DrmapError as error:
            raise click.ClickException(str(error)) from error


def _export_redis_url(context: click.Context, option: click.Parameter, url: str | None) -> None:
    # Every part, and each of a worker's children, reads its settings from the environment.
    if url is not None:
        if not url.startswith(("redis://", "rediss://", "unix://")):
            raise click.BadParameter("expected redis://, rediss:// or unix://")
        os.environ["DRMAP_REDIS_URL"] = url


_host = click.option(
    "--host", default="127.0.0.1", envvar="DRMAP_HOST", help="The address to listen on."
)
_port = click.option(
    "--port", type=click.IntRange(1, 65535), default=8000, envvar="DRMAP_PORT", help="The port."
)
_workers = click.option(
    "--workers",
    type=click.IntRange(1),
    default=2,
    envvar="DRMAP_WORKERS",
    help="How many jobs run at once.",
)
_redis_url = click.option(
    "--redis-url",
    envvar="DRMAP_REDIS_URL",
    callback=_export_redis_url,
    expose_value=False,
    help="The Redis to use, as in redis://host:6379/0.",
)


@click.group(cls=_Commands, context_settings={"show_default": True})
@click.version_option(package_name="drmap")
def main() -> None:
    """Score 2-D embeddings, fit basemaps on normal data, and judge new points."""


@main.command()
@_host
@_port
@click.option(
    "--data-dir",
    type=click.Path(file_okay=False, path_type=Path),
    default=user_data_path("drmap"),
    envvar="DRMAP_DATA_DIR",
    help="Where the embedded Redis keeps its data.",
)
@_redis_url
@_workers
def serve(host: str, port: int, data_dir: Path, workers: int) -> None:
    """Run the whole service: Redis (unless a URL is given), a worker and the gateway."""
    from drmap.launcher.serve import run

    run(host, port, data_dir, workers)


@main.command()
@_host
@_port
@_redis_url
def api(host: str, port: int) -> None:
    """Run one gateway."""
    from drmap_api.app import run

    run(host, port)


@main.command()
@_redis_url
@_workers
@click.option("--check", is_flag=True, help="Only ask whether this machine's worker is ready.")
def worker(workers: int, check: bool) -> None:
    """Run one worker."""
    from drmap_worker import app

    if check:
        app.check()
    else:
        app.run(workers)
