"""Celery, set up alike on the sending and the working side. A message is a job's id."""

import base64
import json
import ssl
from typing import Any

from celery import Celery
from kombu.exceptions import OperationalError
from redis import Redis, RedisError

from drcore.methods.registry import METHODS
from drmap_schemas.problems import UnavailableError
from drmap_store.settings import StoreSettings

TASK = "drmap.run_job"
DEFAULT_QUEUE = "drmap:queue"


def method_queue(method: str) -> str:
    """A fit waits in its method's queue, which only the workers that have the method read."""
    return f"{DEFAULT_QUEUE}:{method}"


class Broker:
    def __init__(self, redis: Redis, settings: StoreSettings) -> None:
        self._redis, self.celery = redis, _create_celery(settings)

    def send(self, job_id: str, queue: str) -> None:
        try:
            self.celery.send_task(TASK, [job_id], queue=queue)
        except (OperationalError, RedisError) as error:
            raise UnavailableError(f"the job could not be queued: {error}") from error

    def waiting(self) -> set[str]:
        """The ids of the jobs that have a message in some queue."""
        reads = self._redis.pipeline(transaction=False)
        for queue in DEFAULT_QUEUE, *map(method_queue, METHODS):
            reads.lrange(queue, 0, -1)
        messages: list[Any] = [
            json.loads(message) for queue in reads.execute() for message in queue
        ]
        return {json.loads(base64.b64decode(message["body"]))[0][0] for message in messages}


def _create_celery(settings: StoreSettings) -> Celery:
    url = settings.redis_url
    if url.startswith("unix://"):
        url = url.replace("unix://", "redis+socket://", 1).replace("?db=", "?virtual_host=")
    celery = Celery("drmap", broker=url, set_as_current=False)
    celery.conf.update(
        accept_content=["json"],
        broker_connection_max_retries=None,
        broker_use_ssl=url.startswith("rediss://") and {"ssl_cert_reqs": ssl.CERT_REQUIRED},
        broker_transport_options={
            "max_retries": 0,
            "unacked_key": "drmap:unacked",
            "unacked_index_key": "drmap:unacked_index",
            "unacked_mutex_key": "drmap:unacked_mutex",
        },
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
