"""Incidents become messages, through a real gateway, Redis and two workers."""

import json
import re
from contextlib import ExitStack
from itertools import count

import httpx
import pytest

from drmap import Client
from drmap_backend.common.settings import StoreSettings
from drmap_backend.notifications.destinations import Webhook
from drmap_backend.notifications.service import Notifier
from drmap_backend.store import Store
from tests.support.cluster import Cluster
from tests.support.data import ROOT
from tests.support.processes import wait_for
from tests.support.receivers import Mailbox, Receiver
from tests.support.scraping import gauges
from tests.support.streams import COLUMNS, machine

OPENED, ENDED = "incident.opened", "incident.ended"


class Plant(ExitStack):
    """A service with the destinations `hook`, `other` and `mail`."""

    def __init__(self, folder):
        super().__init__()
        self.folder, self.seeds = folder, count(1)

    def start(self):
        self.hook, self.other, self.box = map(
            self.enter_context, [Receiver(), Receiver(), Mailbox()]
        )
        named = {"hook": self.hook, "other": self.other, "mail": self.box}
        self.cluster = Cluster(
            self.folder,
            workers=2,
            DRMAP_DESTINATIONS=json.dumps({name: to.destination for name, to in named.items()}),
            DRMAP_PUBLIC_URL="https://drmap.example.com",
        )
        (url,) = self.enter_context(self.cluster).urls
        self.http = self.enter_context(httpx.Client(base_url=url, timeout=60, trust_env=False))
        with Client(url) as client:
            self.basemap_id = client.fit_basemap(self.records(machine(600)), method="pca").id
        return self

    def records(self, rows):
        return [dict(zip(COLUMNS, row, strict=True)) for row in rows.tolist()]

    def call(self, method, path, **body):
        reply = self.http.request(method, path, json=body or None)
        assert reply.is_success, reply.text
        return reply.json() if reply.content else None

    def add(self, name, notify=("hook",)):
        options = {"basemap_id": self.basemap_id, "interval": "1h", "merge": 5, "notify": notify}
        self.call("PUT", f"/monitors/{name}", **options)

    def send(self, name, n_rows, offset):
        rows = machine(n_rows, seed=next(self.seeds), memory=0)
        rows = (rows + machine(600).mean(axis=0)) / 2 + [0, offset, 0, 0]
        self.call("POST", "/addplot", monitor=name, points=self.records(rows))
        return self.call("GET", f"/monitors/{name}")["open_incidents"]

    def fault(self, name):
        (incident,) = self.send(name, 5, 2.0)
        return incident["id"]

    def mend(self, name):
        assert self.send(name, 60, 0.0) == []

    def shelve(self, name, duration="1h"):
        self.call("POST", f"/monitors/{name}/shelve", duration=duration)

    def waiting(self, destination):
        return gauges(self.http, "drmap_destination_waiting")[destination,]

    def settle(self):
        """Wait until `hook` has dealt with everything so far."""
        self.add(name := f"marker-{next(self.seeds)}")
        self.fault(name)
        wait_for(lambda: self.hook.about(name) and not self.waiting("hook"))


@pytest.fixture(scope="module")
def running(tmp_path_factory):
    with Plant(tmp_path_factory.mktemp("plant")) as plant:
        yield plant.start()


@pytest.fixture
def plant(running):
    yield running
    for receiver in running.hook, running.other:
        receiver.stop()
        receiver.status = 200
        receiver.answering.set()
        receiver.start()
    for monitor in running.call("GET", "/monitors")["items"]:
        running.call("DELETE", f"/monitors/{monitor['name']}")


def test_each_destination_hears_once_of_the_opening_and_the_ending(plant):
    plant.add("pump", notify=None)
    plant.add("fan", notify=[])
    plant.fault("fan")
    incident_id = plant.fault("pump")
    plant.call("PATCH", f"/incidents/{incident_id}", note="seen")
    plant.mend("pump")
    wait_for(lambda: len(plant.other.about("pump")) == len(plant.box.about("pump")) == 2)
    plant.settle()
    assert plant.hook.types("pump") == plant.other.types("pump") == [OPENED, ENDED]
    assert plant.hook.types("fan") == []
    opened, ended = plant.hook.about("pump")
    assert (opened.id, ended.id) == (f"{incident_id}-opened", f"{incident_id}-ended")
    assert opened.body["data"]["end"] is None
    assert ended.body["data"] == plant.call("GET", f"/incidents/{incident_id}")
    subjects = [mail["subject"] for mail in plant.box.about("pump")]
    assert subjects == ["Monitor pump: fault opened", "Monitor pump: fault ended"]
    text = plant.box.about("pump")[0].get_content()
    value, expected = re.search(r"Column pressure: (\S+), expected (\S+)", text).groups()
    assert float(value) - float(expected) == pytest.approx(2, abs=0.3)
    assert f"https://drmap.example.com/incidents/{incident_id}" in text


def test_a_receiver_that_is_down_shows_and_gets_its_messages_later(plant):
    plant.hook.stop()
    plant.add("mill")
    plant.fault("mill")
    plant.mend("mill")
    wait_for(lambda: plant.waiting("hook") == 2 and plant.call("GET", "/monitors/mill")["failing"])
    assert plant.call("GET", "/monitors/mill")["failing"] == {"hook": "the connection failed"}
    assert gauges(plant.http, "drmap_destination_failing")["hook",] == 1
    plant.hook.start()
    plant.settle()
    assert plant.hook.types("mill") == [OPENED, ENDED]
    assert plant.call("GET", "/monitors/mill")["failing"] == {}
    assert gauges(plant.http, "drmap_destination_failing")["hook",] == 0


def test_a_refused_opening_holds_up_only_its_own_ending(plant):
    plant.hook.status = lambda body: 400 if body["data"]["monitor"] == "kiln" else 200
    plant.add("kiln")
    plant.add("belt")
    incident_id = plant.fault("kiln")
    plant.mend("kiln")
    plant.fault("belt")

    def tried():
        return [attempt.id for attempt in plant.hook.attempts if incident_id in attempt.id]

    wait_for(lambda: plant.hook.about("belt") and len(tried()) >= 3)
    assert set(tried()) == {f"{incident_id}-opened"}
    plant.hook.status = 200
    plant.settle()
    assert plant.hook.types("kiln") == [OPENED, ENDED]


def test_a_hanging_receiver_holds_up_no_other_and_outlives_its_sender(plant):
    plant.other.answering.clear()
    plant.add("press", notify=["hook", "other"])
    message_id = f"{plant.fault('press')}-opened"
    wait_for(lambda: message_id in dict(plant.other.attempts))
    plant.mend("press")
    wait_for(lambda: plant.hook.types("press") == [OPENED, ENDED])
    assert plant.other.about("press") == []
    holder = plant.cluster.redis.get(lease := "drmap:outbox_lease:other")
    plant.cluster.kill("worker 0")
    plant.cluster.kill("worker 1")
    plant.other.answering.set()
    plant.cluster.start("worker 0")
    plant.cluster.start("worker 1")
    wait_for(lambda: plant.other.types("press") == [OPENED, ENDED])
    assert plant.other.about("press")[0].id == message_id
    assert plant.cluster.redis.get(lease) != holder


def test_a_shelf_holds_messages_back_and_drops_what_came_and_went(plant):
    for name in (names := ["lasting", "passing", "earlier"]):
        plant.add(name)
    plant.fault("earlier")
    plant.settle()
    for name in names:
        plant.shelve(name)
    plant.fault("lasting")
    plant.fault("passing")
    plant.mend("passing")
    plant.mend("earlier")
    plant.settle()
    assert [plant.hook.types(name) for name in names] == [[], [], [OPENED]]
    plant.call("DELETE", "/monitors/passing/shelve")
    plant.call("DELETE", "/monitors/earlier/shelve")
    plant.shelve("lasting", "1s")
    wait_for(lambda: plant.hook.about("lasting") and len(plant.hook.about("earlier")) == 2)
    plant.settle()
    assert [plant.hook.types(name) for name in names] == [[OPENED], [], [OPENED, ENDED]]


def test_a_deleted_monitors_messages_are_dropped_even_if_its_name_returns(plant):
    plant.hook.status = 503
    plant.add("dryer")
    plant.fault("dryer")
    wait_for(lambda: plant.call("GET", "/monitors/dryer")["failing"] and plant.waiting("hook"))
    plant.call("DELETE", "/monitors/dryer")
    plant.add("dryer")
    wait_for(lambda: not plant.waiting("hook"))
    plant.hook.status = 200
    plant.settle()
    assert plant.hook.about("dryer") == []


def test_a_new_destination_hears_only_of_later_events_and_is_unlisted_once_gone(plant):
    """Its worker is a user with only the documented rights."""
    (rules,) = re.findall("^ACL SETUSER .*", (ROOT / "docs/operations.md").read_text(), re.M)
    plant.cluster.redis.execute_command(*rules.split())
    url = plant.cluster.variables["DRMAP_REDIS_URL"].replace("//", "//drmap:PASSWORD@")
    plant.add("saw", notify=None)
    plant.fault("saw")
    plant.mend("saw")
    with Receiver() as late:
        store = Store(StoreSettings(redis_url=url, lease_seconds=3))
        notifier = Notifier(store, {"late": Webhook(**late.destination)}, "a third worker")
        notifier.start()
        try:
            incident_id = plant.fault("saw")
            wait_for(lambda: late.accepted)
        finally:
            notifier.stop()
    assert [delivery.id for delivery in late.accepted] == [f"{incident_id}-opened"]
    assert plant.cluster.redis.acl_log() == []
    wait_for(lambda: ("late",) not in gauges(plant.http, "drmap_destination_waiting"))
    assert plant.http.put("/monitors/saw", json={"notify": ["late"]}).status_code == 422
