import os
import secrets
import subprocess
from contextlib import suppress
from functools import partial

import httpx
import hypothesis
import pytest

from drmap import Client, ServiceError
from tests.support.fleet import NORMAL
from tests.support.jobs import end_open_jobs
from tests.support.processes import Server, Service, environment
from tests.support.scheduling import Scheduler, place_in_queue
from tests.support.streams import COLUMNS
from tests.support.toorpia_server import ToorpiaServer

# The vendor's client reads this once, at import, and would otherwise call its hosted service.
os.environ["TOORPIA_API_URL"] = "http://127.0.0.1:9"
os.environ.pop("TOORPIA_API_KEY", None)

hypothesis.settings.register_profile("seeded", derandomize=True, deadline=None, database=None)
hypothesis.settings.load_profile("seeded")


def pytest_addoption(parser):
    parser.addoption("--no-skips", action="store_true", help="fail for a missing tool or extra")


def pytest_xdist_make_scheduler(config, log):
    return Scheduler(config, log) if config.getoption("dist") == "loadfile" else None


@pytest.hookimpl(trylast=True)
def pytest_collection_modifyitems(config, items):
    if hasattr(config, "workerinput"):  # A single process keeps the order that it was given.
        items.sort(key=place_in_queue)


@pytest.hookimpl(wrapper=True)
def pytest_runtest_makereport(item):
    report = yield
    strict = item.config.getoption("--no-skips")
    # The published data is not part of the project, so it cannot be installed.
    if strict and report.skipped and "published data" not in str(report.longrepr):
        report.outcome = "failed"
    return report


@pytest.fixture(scope="session")
def service(tmp_path_factory):
    """`drmap serve`, shared by all tests that leave it running."""
    with Service(tmp_path_factory.mktemp("service")) as running:
        yield running


@pytest.fixture(scope="session")
def http(service):
    with httpx.Client(base_url=service.url, timeout=120, trust_env=False) as session:
        yield session


@pytest.fixture(scope="session")
def client(service):
    with Client(service.url) as session:
        yield session


@pytest.fixture(scope="session")
def redis(service):
    with service.connect() as connection:
        yield connection


@pytest.fixture(scope="session")
def guarded(service, tmp_path_factory):
    """A second gateway of that service, which takes itself for published and so wants the key."""
    settings = {"DRMAP_REDIS_URL": service.redis_url, "DRMAP_PUBLISHED_HOST": "0.0.0.0"}
    log, command = (
        tmp_path_factory.mktemp("guarded") / "log",
        ["drmap", "key", "--data-dir", service.data_dir],
    )
    with Server("api", log=log, **settings) as gateway:
        gateway.key = subprocess.check_output(command, env=environment(), text=True).strip()
        gateway.log, gateway.replica = log, partial(Server, "api", **settings)
        yield gateway


@pytest.fixture
def pump_id(client):
    return client.fit_basemap(NORMAL, method="pca", columns=COLUMNS).id


@pytest.fixture
def new_monitor(client, pump_id):
    """Makes monitors, and deletes them afterwards, since they would fall silent in other tests."""
    names = []

    def make(prefix="pump", basemap_id=pump_id, **options):
        names.append(f"{prefix} {secrets.token_hex(4)}")
        return client.put_monitor(names[-1], basemap_id, **options).name

    yield make
    for name in names:
        with suppress(ServiceError):
            client.delete_monitor(name)


@pytest.fixture
def make_key(client):
    """Keys are made through the loopback gateway, so `guarded` has to learn of them."""
    made = []

    def make(role, name=None):
        made.append(client.create_key(name or f"{role}-{secrets.token_hex(4)}", role))
        return made[-1]

    yield make
    for key in made:
        with suppress(ServiceError):
            client.revoke_key(key.name)


@pytest.fixture(scope="session")
def toorpia_server():
    with ToorpiaServer() as server:
        yield server


@pytest.fixture
def toorpia_configured(toorpia_server, monkeypatch):
    for name, value in toorpia_server.variables.items():
        monkeypatch.setenv(name, value)
    return toorpia_server


@pytest.fixture(autouse=True)
def no_job_outlives_its_test(request):
    """Tests share one service, so what one leaves running must not reach into the next."""
    service = request.getfixturevalue("service") if "service" in request.fixturenames else None
    yield
    if service:
        end_open_jobs(service)
