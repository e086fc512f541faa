"""Monitors that are fed, by HTTP and by MQTT, and reviewed while a cluster's parts are killed."""

import threading
import time
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack
from itertools import count
from operator import ne

import numpy as np

import drcore
from drmap import Client, ServiceError
from tests.support.broker import Bridge, Broker
from tests.support.fleet import NORMAL, local_basemap, with_fault
from tests.support.processes import wait_for
from tests.support.streams import COLUMNS, minutes

NAMES = "by HTTP", "by MQTT"
ROWS = np.concatenate([with_fault(80, 10, 25, seed) for seed in range(1, 500)])
TIMES = minutes(len(ROWS))
_KILL_EVERY = 300


class FleetUnderFaults(ExitStack):
    """Runs in the background from its start until `finish`. The receiver is down meanwhile."""

    def __init__(self, cluster, receiver, folder):
        super().__init__()
        self.cluster, self.receiver, self.folder = cluster, receiver, folder
        self.done = threading.Event()

    def __enter__(self):
        self.clients = [self.enter_context(Client(url, patience=0)) for url in self.cluster.urls]
        basemap_id = self.clients[0].fit_basemap(NORMAL, method="pca", columns=COLUMNS).id
        for name in NAMES:
            self.clients[0].put_monitor(name, basemap_id, interval="1d")
            self.callback(self.clients[0].delete_monitor, name)
        self.broker = self.enter_context(Broker(self.folder))
        self.bridge = self.enter_context(Bridge(self.folder, self.broker.url, self.cluster.urls[0]))
        pool = self.enter_context(ThreadPoolExecutor(3))
        self.callback(self.done.set)
        self.tasks = [pool.submit(task) for task in (self.send, self.publish, self.acknowledge)]
        return self

    def insisting(self, call):
        turns = count()
        while True:
            try:
                return call(self.clients[next(turns) % len(self.clients)])
            except ServiceError as error:
                if error.code != "unavailable":
                    raise
                time.sleep(0.05)

    def send(self):
        for n in range(len(ROWS)):
            row = {"points": ROWS[[n]], "ids": [n], "timestamps": [TIMES[n]]}
            self.insisting(lambda client, row=row: client.send(NAMES[0], **row))
            if self.done.wait(0.03):
                break
        return n + 1

    def publish(self):
        for n in range(0, len(ROWS), 20):
            rows = zip(TIMES[n : n + 20], ROWS[n : n + 20].tolist(), strict=True)
            records = [{"time": f"{t}Z", **dict(zip(COLUMNS, row, strict=True))} for t, row in rows]
            self.broker.publish(f"plant/{NAMES[1]}", *records)
            if n % _KILL_EVERY == 100:
                self.bridge.kill()
                self.bridge.start()
            if self.done.wait(0.5) and n > 100:
                break
        return n + 20

    def acknowledge(self):
        seen = set()
        while not self.done.wait(0.5):
            for new in self.insisting(lambda client: list(client.incidents(acknowledged=False))):
                self.insisting(lambda client, new=new: client.review(new.id, acknowledged=True))
                seen.add(new.id)
        return seen

    def finish(self):
        """Stop sending, bring the receiver up, and count."""
        self.done.set()
        *n_sent, acknowledged = (task.result() for task in self.tasks)
        client = self.clients[0]
        wait_for(lambda: client.monitor(NAMES[1]).last_point.position + 1 >= n_sent[1])
        wrong_rows = wrong_incidents = 0
        incidents = []
        for name, n_rows in zip(NAMES, n_sent, strict=True):
            stream = drcore.Stream()
            expected = local_basemap().addplot(
                ROWS[:n_rows], stream=stream, timestamps=TIMES[:n_rows]
            )
            results = [record.result for record in client.monitor_history(name)]
            wrong_rows += abs(len(results) - n_rows) + sum(map(ne, results, expected, strict=False))
            incidents += (own := list(client.incidents(name))[::-1])
            spans = [[(i.kind, i.start, i.end) for i in found] for found in (own, stream.incidents)]
            wrong_incidents += sorted(spans[0], key=str) != sorted(spans[1], key=str)
        due = {(i.id, "incident.opened") for i in incidents}
        due |= {(i.id, "incident.ended") for i in incidents if i.end is not None}
        self.receiver.start()

        def arrived():
            return {(m.body["data"]["id"], m.body["type"], m.id) for m in self.receiver.accepted}

        wait_for(lambda: due <= {message[:2] for message in arrived()}, 400)
        return {
            "rows": sum(n_sent),
            "rows lost, changed or doubled": wrong_rows,
            "incidents": len(incidents),
            "monitors with other incidents than the library's": wrong_incidents,
            "acknowledgements": len(acknowledged),
            "acknowledgements lost": len(
                acknowledged - {i.id for i in incidents if i.acknowledged}
            ),
            "messages due": len(due),
            "distinct messages received": len(arrived()),
        }
