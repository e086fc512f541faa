"""Celery's settings, which the sending and the working side must share."""

import ssl
import time
from collections.abc import Collection

from celery import Celery
from redis import Redis

from drmap_store.settings import StoreSettings

TASK = "drmap.run_job"
DEFAULT_QUEUE = "drmap:queue"
_UNACKED_INDEX = "drmap:unacked_index"


def method_queue(method: str) -> str:
    """A fit waits in its method's queue, which only the workers that have the method read."""
    return f"{DEFAULT_QUEUE}:{method}"


def create_celery(settings: StoreSettings) -> Celery:
    url = settings.redis_url
    if url.startswith("unix://"):
        url = url.replace("unix://", "redis+socket://", 1).replace("?db=", "?virtual_host=")
    celery = Celery("drmap", broker=url, set_as_current=False)
    celery.conf.update(
        accept_content=["json"],
        broker_connection_max_retries=None,
        broker_use_ssl=url.startswith("rediss://") and {"ssl_cert_reqs": ssl.CERT_REQUIRED},
        broker_transport_options={
            "unacked_key": "drmap:unacked",
            "unacked_index_key": _UNACKED_INDEX,
            "unacked_mutex_key": "drmap:unacked_mutex",
            "unacked_mutex_expire": 10,
            "unacked_restore_interval": 1,
            "unacked_restore_throttle": 1,
            "visibility_timeout": settings.redelivery_seconds,
        },
        task_acks_late=True,
        task_default_queue=DEFAULT_QUEUE,
        task_ignore_result=True,
        task_publish_retry=False,
        # A lost job comes back without end; the job's own record counts its attempts.
        task_reject_on_worker_lost=True,
        worker_disable_prefetch=True,
        worker_enable_remote_control=False,
        worker_prefetch_multiplier=1,
        # OpenMP, which scikit-learn and torch use, does not survive a fork.
        worker_pool_start_method="spawn",
    )
    return celery


def postpone_redelivery(redis: Redis, delivery_tags: Collection[str]) -> None:
    """kombu hands a message to another worker once its time in this index is too long ago."""
    if delivery_tags:
        redis.zadd(_UNACKED_INDEX, dict.fromkeys(delivery_tags, time.time()), xx=True)
