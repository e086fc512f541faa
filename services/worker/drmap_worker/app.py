"""The Celery app. Each child process imports this module and reads the same settings."""

import os
import secrets
import socket

from celery import signals
from redis import RedisError

from drcore.methods.registry import METHODS
from drcore.warmup import warm_up
from drmap_schemas.jobs import Kind
from drmap_schemas.problems import UnavailableError
from drmap_store import Store, StoreSettings
from drmap_store.broker import DEFAULT_QUEUE, TASK, create_celery, method_queue
from drmap_store.workers import Worker
from drmap_worker.heartbeat import Heartbeat
from drmap_worker.tasks import run_job

_WARM_UP_SECONDS = 600

settings = StoreSettings()
store = Store(settings)
celery = create_celery(settings)
celery.conf.update(
    imports=[__name__], worker_proc_alive_timeout=_WARM_UP_SECONDS, worker_redirect_stdouts=False
)
worker = Worker(
    # The children inherit the name through the environment.
    name=os.environ.setdefault("_DRMAP_WORKER", f"{secrets.token_hex(4)}@{socket.gethostname()}"),
    methods=[name for name, method in METHODS.items() if method.available()],
)


def _run_job(job_id: str, kind: Kind) -> None:
    run_job(store, job_id, kind)


def _prepare_child(**_: object) -> None:
    warm_up()
    store.workers.announce(worker)


celery.task(name=TASK, autoretry_for=(RedisError,), max_retries=None, retry_backoff=True)(_run_job)
signals.worker_process_init.connect(_prepare_child)


def run(concurrency: int) -> None:
    """Work until a signal says stop."""
    store.open()
    queues = [DEFAULT_QUEUE, *map(method_queue, worker.methods)]
    heartbeat = Heartbeat(store, worker)
    heartbeat.start()
    try:
        celery.worker_main(
            [
                "--quiet",
                "worker",
                f"--concurrency={concurrency}",
                f"--hostname={worker.name}",
                f"--queues={','.join(queues)}",
                "--loglevel=WARNING",
                "--without-gossip",
                "--without-heartbeat",
                "--without-mingle",
            ]
        )
    finally:
        heartbeat.stop()


def check() -> None:
    """Raise unless a worker on this machine is ready."""
    store.open(patience_seconds=0)
    machine = socket.gethostname()
    if not any(other.name.endswith(f"@{machine}") for other in store.workers.alive()):
        raise UnavailableError(f"no worker on {machine} is ready")
