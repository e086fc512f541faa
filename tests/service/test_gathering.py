"""Single points that a gateway reads in one turn of its event loop."""

import asyncio

import pytest

from drcore.errors import InputError
from drmap_api.gathering import Gatherer, lone_point
from drmap_backend.common.settings import StoreSettings
from drmap_backend.common.sources import read_request
from drmap_backend.points.schemas import AddplotRequest
from drmap_backend.store import Store
from tests.support.fleet import NORMAL, local_basemap, with_fault
from tests.support.streams import COLUMNS

ROWS = with_fault(30, 10, 15).tolist()


@pytest.fixture
def at_once(service, pump_id):
    """Gives each point's reply or error."""

    async def send(points):
        store = Store(StoreSettings(redis_url=service.redis_url))
        gatherer = Gatherer(store)
        fields = ({"basemap_id": pump_id, "points": [point]} for point in points)
        requests = [read_request(AddplotRequest, one) for one in fields]
        calls = (gatherer.answer(request, lone_point(request)) for request in requests)
        try:
            return await asyncio.gather(*calls, return_exceptions=True)
        finally:
            await store.async_redis.aclose()

    return lambda points: asyncio.run(send(points))


def test_each_gets_its_own_answer_and_one_record(at_once, client, pump_id):
    records = [dict(zip(COLUMNS[::-1], row[::-1], strict=True)) for row in ROWS]
    points = [pair[n % 2] for n, pair in enumerate(zip(ROWS, records, strict=True))]
    alone = local_basemap().addplot(ROWS)
    assert [reply.results for reply in at_once(points)] == [[result] for result in alone]
    recorded = sorted(record.result.score for record in client.history(pump_id))
    assert recorded == sorted(result.score for result in alone)


def test_a_point_that_is_refused_takes_no_other_with_it(at_once, client, pump_id):
    *good, wild, short = at_once([*ROWS[:5], [1e99, 0, 0, 0], [1, 2]])
    assert [reply.results[0] for reply in good] == local_basemap().addplot(ROWS[:5])
    assert [type(wild), type(short)] == [InputError, InputError]
    assert "row 0" in str(wild)
    assert len(list(client.history(pump_id))) == 5


@pytest.mark.parametrize(
    "fields",
    [{"stream": "s"}, {"ids": ["1"]}, {"record": False}, {"points": NORMAL[:2].tolist()}],
)
def test_a_call_with_options_or_several_points_goes_alone(fields):
    plain = {"basemap_id": "x", "points": ROWS[:1]}
    assert lone_point(read_request(AddplotRequest, plain))
    assert lone_point(read_request(AddplotRequest, plain | fields)) is None
