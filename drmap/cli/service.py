"""Commands that run and look after the service."""

import os
import signal
from collections.abc import Iterator
from contextlib import AbstractContextManager, contextmanager
from pathlib import Path
from typing import TYPE_CHECKING

import click
from platformdirs import user_data_path

if TYPE_CHECKING:
    from drmap_backend.operations.backup import BackupReport
    from drmap_backend.store import Store


def _export_redis_url(context: click.Context, option: click.Parameter, url: str | None) -> None:
    # Every part, and each of a worker's children, reads its settings from the environment.
    if url is not None:
        if not url.lower().startswith(("redis://", "rediss://", "unix://")):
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
    given = os.environ.get("DRMAP_API_KEY")
    with _store(data_dir) as store:
        source = store.key_source
        if not source.is_known():
            click.echo(
                "Warning: no gateway has started on this data yet. For a running service, give its "
                "--data-dir or --redis-url",
                err=True,
            )
            click.echo(given or store.api_key())
        elif source.is_generated():
            if given:
                click.echo("Warning: the service was last started without DRMAP_API_KEY", err=True)
            click.echo(store.api_key())
        elif given and source.is_given(given):
            click.echo(given)
        else:
            raise click.ClickException(
                "the service's key is the DRMAP_API_KEY that it was last started with, which is "
                f"not stored; here that variable {'differs' if given else 'is not set'}"
            )


@click.command()
@click.argument("file", type=click.Path(dir_okay=False, path_type=Path))
@_data_dir
@_redis_url
def backup(file: Path, data_dir: Path) -> None:
    """Save every basemap and its history to FILE, even while the service runs."""
    from drcore.support.saving import atomic_write, writing_to
    from drmap_api.toorpia.store import ToorpiaStore
    from drmap_backend.operations.backup import back_up

    if not os.environ.get("DRMAP_REDIS_URL"):
        _require_data(data_dir)
    with (
        _store(data_dir) as store,
        writing_to(str(file)),
        atomic_write(file, private=True) as draft,
    ):
        report = back_up(store, draft, [ToorpiaStore(store)])
    click.echo(f"saved {report.contents} to {file}")
    _fail_for_faults(report)


@click.command()
@click.argument("file", type=click.Path(exists=True, dir_okay=False, path_type=Path))
@_data_dir
@_redis_url
def restore(file: Path, data_dir: Path) -> None:
    """Add the basemaps and monitors of a backup, under their old ids."""
    from drmap_api.toorpia.store import ToorpiaStore
    from drmap_backend.operations.backup import restore

    with _store(data_dir) as store, file.open("rb") as opened:
        report = restore(store, opened, [ToorpiaStore(store)])
    click.echo(f"restored {report.contents}")
    for note in report.notes:
        click.echo(note)
    _fail_for_faults(report)


@click.command()
@_data_dir
def recover(data_dir: Path) -> None:
    """Recover what can be from a damaged data folder, keeping a copy."""
    from drmap_backend.operations.backup import verify

    _require_data(data_dir)
    with _embedded_store(data_dir, salvage=True) as store:
        report = verify(store)
    click.echo(f"{data_dir} can be served, and holds {report.count} whole basemap(s)")
    _name_faults(report)
    if report.faults:
        click.echo("delete these, and then restore them from a backup or fit them again", err=True)


def _name_faults(report: BackupReport) -> None:
    for name, fault in report.faults.items():
        click.echo(f"{name if name.startswith('monitor') else f'basemap {name}'} {fault}", err=True)


def _fail_for_faults(report: BackupReport) -> None:
    _name_faults(report)
    if report.faults:
        raise click.ClickException(f"{len(report.faults)} of them failed; see above")


def _require_data(data_dir: Path) -> None:
    from drmap.launcher import aof

    if not (data_dir / aof.FOLDER).is_dir():
        raise click.ClickException(f"{data_dir} holds no drmap data")


def _store(data_dir: Path) -> AbstractContextManager[Store]:
    """The given Redis, or that of the data folder, which is started if it is not running."""
    from drmap.launcher.embedded_redis import running_url
    from drmap_backend.storage.outages import REDIS_FOLDER_VARIABLE

    if url := os.environ.get("DRMAP_REDIS_URL"):
        return _store_at(url)
    os.environ[REDIS_FOLDER_VARIABLE] = str(data_dir)
    url = running_url(data_dir)
    return _store_at(url) if url else _embedded_store(data_dir)


@contextmanager
def _embedded_store(data_dir: Path, salvage: bool = False) -> Iterator[Store]:
    from drmap.launcher.embedded_redis import embedded_redis
    from drmap_backend.common.problems import UnavailableError

    with embedded_redis(data_dir, salvage=salvage) as (redis, url):
        try:
            with _store_at(url) as store:
                yield store
        except UnavailableError as error:
            redis.stop()
            if redis.stopped_cleanly():
                raise
            raise UnavailableError(redis.exit_message()) from error


@contextmanager
def _store_at(url: str) -> Iterator[Store]:
    from redis import RedisError

    from drmap_backend.common.settings import StoreSettings
    from drmap_backend.storage.outages import unavailable
    from drmap_backend.store import Store

    (store := Store(StoreSettings(redis_url=url))).open(patience_seconds=3)
    try:
        yield store
    except RedisError as error:
        raise unavailable(error) from error


COMMANDS = serve, api, worker, key, backup, restore, recover
