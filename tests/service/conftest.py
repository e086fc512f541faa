import secrets
from contextlib import suppress

import pytest

from drmap import ServiceError
from tests.support.fleet import NORMAL
from tests.support.streams import COLUMNS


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
