"""A Redis that the operator provides, among other programs' settings."""

import re
import subprocess
import sys
from contextlib import contextmanager, suppress
from urllib.parse import quote

import pytest
from redis import Redis, RedisError

from drmap import Client
from drmap.launcher.embedded_redis import find_server
from drmap_backend.common.settings import StoreSettings
from drmap_backend.jobs.schemas import DEFAULT_QUEUE
from drmap_backend.store import Store
from tests.support.data import ROOT, blobs
from tests.support.jobs import start_long_fit, wait_until_running
from tests.support.processes import Process, Server, free_port, refusal, run_drmap, wait_for

ROWS = blobs(80)[0]
PASSWORD = "p@ss/w:rd?#%"
ENCODED = quote(PASSWORD, safe="")


class OwnRedis(Process):
    """It has a password, and listens on a port, a TLS port and a socket."""

    def __init__(self, folder):
        self.places = {
            "port": free_port(),
            "tls_port": free_port(),
            "socket": folder / "socket",
            "certificate": folder / "certificate",
            "password": ENCODED,
        }
        request = "openssl req -x509 -newkey rsa:2048 -nodes -keyout key -out certificate"
        names = ["-subj", "/CN=localhost", "-addext", "subjectAltName=DNS:localhost,IP:127.0.0.1"]
        subprocess.run([*request.split(), *names], cwd=folder, check=True, capture_output=True)
        options = {
            "bind": "127.0.0.1",
            "port": self.places["port"],
            "unixsocket": "socket",
            "tls-port": self.places["tls_port"],
            "tls-cert-file": "certificate",
            "tls-key-file": "key",
            "tls-auth-clients": "no",
            "requirepass": PASSWORD,
            "logfile": "log",
        }
        flags = [part for name, value in options.items() for part in (f"--{name}", value)]
        super().__init__(find_server(), *flags, cwd=folder)
        self.admin = Redis("127.0.0.1", self.places["port"], password=PASSWORD)

    def answers(self):
        with suppress(RedisError):
            return self.admin.ping()

    def url(self, pattern="redis://:{password}@127.0.0.1:{port}"):
        return pattern.format(**self.places)


@pytest.fixture
def own(tmp_path_factory):
    with OwnRedis(tmp_path_factory.mktemp("own")) as redis:
        wait_for(redis.answers)
        yield redis


@contextmanager
def service_on(url, **variables):
    worker = sys.executable, "-m", "drmap", "worker", "--workers=1"
    with (
        Process(*worker, DRMAP_REDIS_URL=url, **variables),
        Server("api", DRMAP_REDIS_URL=url, **variables) as gateway,
        Client(gateway.url, patience=0) as client,
    ):
        yield gateway, client


def fits_and_judges(client):
    return client.addplot(client.fit_basemap(ROWS, method="pca").id, ROWS[:1])


URLS = [
    "redis://127.0.0.1:{port}?db=3&password={password}&health_check_interval=10",
    "redis://default:{password}@127.0.0.1:{port}/3?decode_responses=true&socket_timeout=9",
    "rediss://:{password}@127.0.0.1:{tls_port}/3?ssl_ca_certs={certificate}",
    "unix://{socket}?password={password}&db=3&health_check_interval=10&client_name=maps",
]


@pytest.mark.parametrize("pattern", URLS)
def test_the_queue_is_in_the_database_that_the_url_names(own, pattern):
    store = Store(StoreSettings(redis_url=own.url(pattern)))
    store.broker.send("a job", DEFAULT_QUEUE)
    assert store.redis.llen(DEFAULT_QUEUE) == 1
    assert list(own.admin.info("keyspace")) == ["db3"]


def test_a_service_obeys_its_url_and_no_variable_that_is_meant_for_celery(own):
    elsewhere = own.url() + "/5"
    urls = "BROKER_URL", "BROKER_READ_URL", "BROKER_WRITE_URL", "RESULT_BACKEND"
    variables = {f"CELERY_{name}": elsewhere for name in urls}
    variables |= {f"CELERY_{name}": "absent" for name in ("CONFIG_MODULE", "LOADER", "APP")}
    variables |= {"BROKER_URL": elsewhere, "CELERY_WORKER_POOL": "absent"}
    with service_on(own.url(URLS[0]), **variables) as (_, client):
        assert fits_and_judges(client)
        assert {connection["db"] for connection in own.admin.client_list()} == {"0", "3"}
    assert list(own.admin.info("keyspace")) == ["db3"]


@pytest.mark.parametrize(
    ("pattern", "cause"),
    [
        ("redis://:{password}@127.0.0.1:{port}?colour=red", "option 'colour'"),
        ("redis://:{password}@127.0.0.1:{port}?db=three", "option 'db'"),
        ("redis://:{password}x@127.0.0.1:{port}", "refused the login"),
        ("rediss://:{password}@127.0.0.1:{tls_port}", "certificate verify failed"),
    ],
)
def test_a_wrong_url_is_explained_without_its_password(own, pattern, cause):
    message = refusal("key", "--redis-url", own.url(pattern))
    assert cause in message
    assert ENCODED not in message
    assert PASSWORD not in message


def test_the_documented_acl_rules_are_enough(own, tmp_path):
    (rules,) = re.findall("^ACL SETUSER .*", (ROOT / "docs/operations.md").read_text(), re.M)
    own.admin.execute_command(*rules.split())
    url = own.url("redis://drmap:PASSWORD@127.0.0.1:{port}/3?client_name=maps")
    with service_on(url, DRMAP_LEASE_SECONDS="3") as (gateway, client):
        basemap = client.fit_basemap(client.upload(ROWS).id, method="pca")
        client.addplot(basemap.id, ROWS[:2], stream="s", ids=["a", "b"])
        assert next(client.events(basemap.id, after="0-0")).id == "a"
        assert len(list(client.history(basemap.id))) == 2
        assert client.score(ROWS, ROWS[:, :2]).metrics
        running = start_long_fit(gateway.url)
        wait_until_running(client, running)
        client.cancel(running)
        assert fits_and_judges(client)
        assert gateway.answers("/metrics")
        run_drmap("backup", tmp_path / "all.zip", "--redis-url", url)
        client.delete_basemap(basemap.id)
        run_drmap("restore", tmp_path / "all.zip", "--redis-url", url)
        run_drmap("key", "--redis-url", url)
    assert own.admin.acl_log() == []


def test_the_jobs_that_wait_are_known_as_messages_come_and_go(own):
    store = Store(StoreSettings(redis_url=own.url()))
    for job_id in "abc":
        store.broker.send(job_id, DEFAULT_QUEUE)
    assert store.broker.waiting() == {"a", "b", "c"}
    store.redis.rpop(DEFAULT_QUEUE)
    assert store.broker.waiting() == {"b", "c"}
    store.redis.delete(DEFAULT_QUEUE)
    store.broker.send("d", DEFAULT_QUEUE)
    assert store.broker.waiting() == {"d"}


def test_the_key_that_is_printed_is_one_that_the_service_accepts(own):
    url = own.url()

    def accepted(gateway, **variables):
        key = run_drmap("key", "--redis-url", url, **variables).stdout.strip()
        with Client(gateway.url, api_key=key) as client:
            return list(client.basemaps()) == []

    def gateway_with(**variables):
        variables |= {"DRMAP_REDIS_URL": url, "DRMAP_PUBLISHED_HOST": "0.0.0.0"}
        return Server("api", probe="/health", **variables)

    assert "no gateway has started" in run_drmap("key", "--redis-url", url).stderr
    with gateway_with(DRMAP_API_KEY="chosen") as gateway:
        assert accepted(gateway, DRMAP_API_KEY="chosen")
        assert "DRMAP_API_KEY" in refusal("key", "--redis-url", url)
        assert "differs" in refusal("key", "--redis-url", url, DRMAP_API_KEY="stale")
        assert b"chosen" not in own.admin.get("drmap:api_key_source")
    with gateway_with() as gateway:
        assert accepted(gateway)
        assert accepted(gateway, DRMAP_API_KEY="stale")
