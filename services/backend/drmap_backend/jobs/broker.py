"""Celery, set up alike on the sending and the working side. A message is a job's id.

Beside each queue is a list of the ids that were sent to it. Messages leave in the order in which
they came, so a queue of length n holds the last n of that list. Where the two disagree, as after
a crash between their writes, a job is sent once more, which `Leases.start` makes harmless, or
a loss is noticed only when the job's turn has passed.
"""

import os
import ssl
from typing import Any
from urllib.parse import quote

from celery import Celery
from kombu.exceptions import OperationalError
from redis import Redis, RedisError, SSLConnection

from drcore.methods.registry import METHODS
from drmap_backend.common.settings import StoreSettings
from drmap_backend.jobs.schemas import DEFAULT_QUEUE, method_queue
from drmap_backend.storage.connections import connection_options
from drmap_backend.storage.outages import unavailable
from drmap_backend.storage.transaction import EVEN_WHEN_FULL

TASK = "drmap.run_job"
# The options of a Redis URL that kombu takes too. Its reads block on purpose, so no timeout.
_SHARED_OPTIONS = {"client_name", "health_check_interval", "socket_keepalive"}

_NOTE_SENT = f"""
local queue, sent = unpack(KEYS)
local length = redis.call('LLEN', queue)
if length == 0 then return redis.call('UNLINK', sent) end
{EVEN_WHEN_FULL}
redis.call('LPUSH', sent, ARGV[1])
redis.call('LTRIM', sent, 0, length - 1)
"""
_WAITING = """
local queue, sent = unpack(KEYS)
local length = redis.call('LLEN', queue)
if length == 0 then return {} end
return redis.call('LRANGE', sent, 0, length - 1)
"""


class Broker:
    def __init__(self, redis: Redis, settings: StoreSettings) -> None:
        self.celery = _create_celery(settings)
        self._note_sent = redis.register_script(_NOTE_SENT)
        self._waiting = redis.register_script(_WAITING)

    def send(self, job_id: str, queue: str) -> None:
        try:
            self.celery.send_task(TASK, [job_id], queue=queue)
            self._note_sent(_lists_of(queue), [job_id])
        except OperationalError as error:
            raise unavailable(error.__cause__ or error) from error
        except RedisError as error:
            raise unavailable(error) from error

    def waiting(self) -> set[str]:
        """The ids of the jobs that have a message in some queue."""
        queues = DEFAULT_QUEUE, *map(method_queue, METHODS)
        found: list[Any] = [self._waiting(_lists_of(queue)) for queue in queues]
        return {job_id.decode() for job_ids in found for job_id in job_ids}


def _lists_of(queue: str) -> list[str]:
    return [queue, f"drmap:sent:{queue.removeprefix('drmap:')}"]


def _create_celery(settings: StoreSettings) -> Celery:
    # These are meant for some other program. Celery reads them at each use, and ranks them above
    # every setting, so the only way to overrule them is to take them away.
    for name in list(os.environ):
        if name.startswith("CELERY_") or name == "DJANGO_SETTINGS_MODULE":
            del os.environ[name]
    options = connection_options(settings.redis_url)
    celery = Celery("drmap", broker=_broker_url(options), set_as_current=False)
    celery.conf.update(
        accept_content=["json"],
        broker_connection_max_retries=None,
        broker_transport_options={
            **{name: options[name] for name in _SHARED_OPTIONS & options.keys()},
            "max_retries": 0,
            "unacked_key": "drmap:unacked",
            "unacked_index_key": "drmap:unacked_index",
            "unacked_mutex_key": "drmap:unacked_mutex",
        },
        broker_use_ssl=_tls_options(options),
        task_default_queue=DEFAULT_QUEUE,
        task_ignore_result=True,
        task_publish_retry=False,
        worker_disable_prefetch=True,
        worker_enable_remote_control=False,
        worker_prefetch_multiplier=1,
        # OpenMP, which scikit-learn and torch use, does not survive a fork.
        worker_pool_start_method="spawn",
    )
    return celery


def _broker_url(options: dict[str, Any]) -> str:
    """kombu reads a URL in a way of its own, so it gets one that is written for it."""
    user, password = (quote(options.get(name, ""), safe="") for name in ("username", "password"))
    login = f"{user}:{password}@" if user or password else ""
    database = options.get("db", 0)
    if "path" in options:
        return f"redis+socket://{login}{quote(options['path'])}?virtual_host={database}"
    host = options.get("host", "localhost")
    if ":" in host:
        host = f"[{host}]"
    return f"redis://{login}{host}:{options.get('port', 6379)}/{database}"


def _tls_options(options: dict[str, Any]) -> dict[str, Any] | None:
    if options["connection_class"] is not SSLConnection:
        return None
    given = {name: value for name, value in options.items() if name.startswith("ssl_")}
    return {"ssl_cert_reqs": ssl.CERT_REQUIRED} | given
