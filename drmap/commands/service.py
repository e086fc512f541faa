"""Commands that run and look after the service."""

import os
import signal
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import TYPE_CHECKING

import click
from platformdirs import user_data_path

if TYPE_CHECKING:
    from drmap_store import Store


def _export_redis_url(context: click.Context, option: click.Parameter, url: str | None) -> None:
    # Every part, and each of a worker's children, reads its settings from the environment.
    if url is not None:
        if not url.startswith(("redis://", "rediss://", "unix://")):
            raise click.BadParameter("expected redis://, rediss:// or unix://")
        os.environ["DRMAP_REDIS_URL"] = url


_host = click.option(
    "--host",
    default="127.0.0.1",
    envvar="DRMAP_HOST",
    help="The address to listen on. Any but loopback turns the API key on.",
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
_data_dir = click.option(
    "--data-dir",
    type=click.Path(file_okay=False, path_type=Path),
    default=user_data_path("drmap"),
    envvar="DRMAP_DATA_DIR",
    help="Where the embedded Redis keeps its data.",
)


@click.command()
@_host
@_port
@_data_dir
@_redis_url
@_workers
def serve(host: str, port: int, data_dir: Path, workers: int) -> None:
    """Run the whole service: Redis, a worker and the gateway."""
    from drmap.launcher.serve import run

    run(host, port, data_dir, workers)


@click.command()
@_host
@_port
@_redis_url
def api(host: str, port: int) -> None:
    """Run one gateway."""
    from drmap_api.app import run

    run(host, port)


@click.command()
@_redis_url
@_workers
@click.option("--check", is_flag=True, help="Only ask whether this machine's worker is ready.")
def worker(workers: int, check: bool) -> None:
    """Run one worker."""
    # Until Celery takes the signal over there is nothing to hand back, and no reason to dump core.
    signal.signal(signal.SIGQUIT, lambda *_: os._exit(0))
    from drmap_worker import app

    if check:
        app.check()
    else:
        app.run(workers)


@click.command()
@_data_dir
@_redis_url
def key(data_dir: Path) -> None:
    """Print the API key."""
    if not (given := os.environ.get("DRMAP_API_KEY")):
        with _store(data_dir) as store:
            given = store.api_key()
    click.echo(given)


@click.command()
@click.argument("file", type=click.Path(dir_okay=False, path_type=Path))
@_data_dir
@_redis_url
def backup(file: Path, data_dir: Path) -> None:
    """Save every basemap and its history to FILE, even while the service runs."""
    from drcore.saving import replacing
    from drmap_store.backup import back_up

    if not os.environ.get("DRMAP_REDIS_URL") and not (data_dir / "appendonlydir").is_dir():
        raise click.ClickException(f"{data_dir} holds no drmap data")
    with _store(data_dir) as store, replacing(file) as draft:
        count = back_up(store, draft)
    click.echo(f"saved {count} basemap(s) to {file}")


@click.command()
@click.argument("file", type=click.Path(exists=True, dir_okay=False, path_type=Path))
@_data_dir
@_redis_url
def restore(file: Path, data_dir: Path) -> None:
    """Add the basemaps of a backup, under their old ids."""
    from drmap_store.backup import restore

    with _store(data_dir) as store, file.open("rb") as opened:
        click.echo(f"restored {restore(store, opened)} basemap(s)")


@contextmanager
def _store(data_dir: Path) -> Iterator["Store"]:
    """The given Redis, or that of the data folder, which is started if it is not running."""
    from contextlib import ExitStack

    from redis import RedisError

    from drmap.launcher.embedded_redis import embedded_redis, running_url
    from drmap_schemas.problems import UnavailableError
    from drmap_store import Store, StoreSettings

    with ExitStack() as stack:
        url, patience = os.environ.get("DRMAP_REDIS_URL") or running_url(data_dir), 3
        if not url:
            url, patience = stack.enter_context(embedded_redis(data_dir))[1], 600
        (store := Store(StoreSettings(redis_url=url))).open(patience)
        try:
            yield store
        except RedisError as error:
            raise UnavailableError(f"Redis failed: {error}") from error


COMMANDS = serve, api, worker, key, backup, restore
