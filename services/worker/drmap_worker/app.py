"""The Celery app. Each child process imports this module and reads the same settings."""

import logging
import os
import secrets
import signal
import socket
from contextlib import suppress
from pathlib import Path

from billiard.common import reset_signals
from billiard.util import get_logger
from celery import Task, signals
from redis import RedisError

from drcore.methods.registry import METHODS
from drcore.warmup import warm_up
from drmap_backend.common.problems import UnavailableError
from drmap_backend.common.settings import StoreSettings
from drmap_backend.jobs.broker import TASK
from drmap_backend.jobs.schemas import DEFAULT_QUEUE, method_queue
from drmap_backend.operations.logs import configure_logs
from drmap_backend.operations.maintenance import Maintenance
from drmap_backend.operations.migration import upgrade
from drmap_backend.store import Store
from drmap_backend.workers.store import Worker
from drmap_worker.heartbeat import Heartbeat, holder_of
from drmap_worker.tasks import run_job

_WARM_UP_SECONDS = 600
_NICENESS = 10

settings = StoreSettings()
store = Store(settings)
celery = store.broker.celery
celery.conf.update(
    imports=[__name__], worker_proc_alive_timeout=_WARM_UP_SECONDS, worker_redirect_stdouts=False
)
worker = Worker(
    # The children inherit the name through the environment.
    name=os.environ.setdefault("_DRMAP_WORKER", f"{secrets.token_hex(4)}@{socket.gethostname()}"),
    methods=[name for name, method in METHODS.items() if method.available()],
)


def _run_job(task: Task, job_id: str) -> None:
    # The pool's handlers raise SystemExit, which a method's library can turn into an error that
    # fails the job. The pool installs them after `_prepare_child`, so they are removed here.
    reset_signals(signal.SIG_DFL, full=True)
    run_job(store, job_id, holder=holder_of(worker, task.request.id, os.getpid()))


def _set_up_logs(**_: object) -> None:
    configure_logs(settings.log_level)
    pool_log = get_logger()
    pool_log.handlers = []
    pool_log.propagate = True


def _prepare_child(**_: object) -> None:
    configure_logs(settings.log_level)
    warm_up()
    store.open(patience_seconds=_WARM_UP_SECONDS)
    store.workers.announce(worker)


celery.task(name=TASK, bind=True)(_run_job)
signals.setup_logging.connect(_set_up_logs)
signals.worker_process_init.connect(_prepare_child)


def run(concurrency: int) -> None:
    """Work until a signal says stop."""
    # Only the main process sends, so its children and `check` need not load Apprise.
    from drmap_backend.notifications.service import Notifier
    from drmap_backend.notifications.settings import NotificationSettings

    configure_logs(settings.log_level)
    notifier = Notifier(store, NotificationSettings().read_destinations(), worker.name)
    # A child that dies is routine here, and the jobs' own lines tell what became of its work.
    logging.getLogger("celery.worker.request").setLevel(logging.CRITICAL)
    _lower_priority()
    store.open()
    upgrade(store)
    queues = [DEFAULT_QUEUE, *map(method_queue, worker.methods)]
    heartbeat = Heartbeat(store, worker)
    maintenance = Maintenance(store, heartbeat.beat)
    # Before any child says that the worker is ready, so that monitors can name its destinations.
    notifier.start()
    maintenance.start()
    try:
        # Celery's command line would obey variables with such common names as APP and BROKER_URL.
        celery.Worker(
            concurrency=concurrency,
            hostname=worker.name,
            queues=queues,
            loglevel=logging.WARNING,
            quiet=True,
            without_gossip=True,
            without_heartbeat=True,
            without_mingle=True,
        ).start()
    finally:
        maintenance.stop()
        with suppress(RedisError):
            heartbeat.hand_back()
        notifier.stop()


def _lower_priority() -> None:
    """On a shared machine, single points come before fits."""
    os.nice(_NICENESS)
    # Linux weighs sessions against each other, and a process's own value only within one.
    if os.environ.get("_DRMAP_OWN_SESSION"):
        with suppress(OSError):
            Path("/proc/self/autogroup").write_text(str(_NICENESS))


def check() -> None:
    """Raise unless a worker on this machine is ready."""
    store.open(patience_seconds=0)
    machine = socket.gethostname()
    if not any(other.name.endswith(f"@{machine}") for other in store.workers.alive()):
        raise UnavailableError(f"no worker on {machine} is ready")
