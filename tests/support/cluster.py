"""A deployment of separate parts, any of which can be killed, and a run that kills them all."""

import signal
import sys
import time
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack, suppress
from itertools import count

import psutil
from redis import Redis, RedisError

import drcore
from drmap import Client, ServiceError
from drmap.launcher.embedded_redis import find_server
from tests.support.data import blobs
from tests.support.jobs import start_long_fit
from tests.support.processes import Process, Server, free_port, wait_for, wait_until_started


class Cluster(ExitStack):
    def __init__(self, folder, gateways=1, workers=1, **variables):
        super().__init__()
        self.folder, self.redis_port, self.parts = folder, free_port(), {}
        url = f"redis://127.0.0.1:{self.redis_port}/0"
        self.variables = {"DRMAP_REDIS_URL": url, "DRMAP_LEASE_SECONDS": "4"} | variables
        self.redis = Redis.from_url(url)
        self.ports = {f"gateway {n}": free_port() for n in range(gateways)}
        self.urls = [f"http://127.0.0.1:{port}" for port in self.ports.values()]
        self.names = ["redis", *self.ports, *(f"worker {n}" for n in range(workers))]

    def __enter__(self):
        self.callback(lambda: list(map(self.kill, list(self.parts))))
        for name in self.names:
            self.start(name)
        try:
            self.await_ready()
        except BaseException:
            self.close()
            raise
        return self

    def start(self, name):
        if name == "redis":
            options = {"port": self.redis_port, "bind": "127.0.0.1", "dir": self.folder}
            options |= {"appendonly": "yes", "appendfsync": "always", "logfile": "redis.log"}
            flags = [part for name, value in options.items() for part in (f"--{name}", value)]
            self.parts[name] = Process(find_server(), *flags)
        elif name in self.ports:
            self.parts[name] = Server("api", port=self.ports[name], **self.variables)
        else:
            command = sys.executable, "-m", "drmap", "worker", "--workers=1"
            self.parts[name] = Process(*command, **self.variables)

    def kill(self, name):
        part = self.parts.pop(name)
        family = part.family()
        part.stop(signal.SIGKILL)
        for process in family:
            with suppress(psutil.NoSuchProcess):
                process.kill()

    def await_ready(self):
        def ready():
            with suppress(RedisError):
                workers = self.redis.zcount("drmap:workers", time.time() + 7, "+inf")
                gateways = (self.parts[name].answers("/ready") for name in self.ports)
                return workers >= len(self.names) - len(self.ports) - 1 and all(gateways)

        wait_until_started(ready)

    def running(self, job_id):
        """The name of the worker that runs a job, and its child that does."""
        pid = int(wait_for(lambda: self.redis.hget(f"drmap:job:{job_id}", "holder")).split()[-1])
        return next((n, c) for n, part in self.parts.items() for c in part.family() if c.pid == pid)


def fault_run(cluster, n_points, n_streams=4, pause=0.0):
    """Stream points with ids and run fits while each part is killed in turn. Gives the counts."""
    rows, points = blobs(300)[0], 1.1 * blobs(n_points, seed=1)[0]
    clients = [Client(url, patience=120) for url in cluster.urls]
    basemap_id = clients[0].fit_basemap(rows, method="pca").id
    n_basemaps = len(list(clients[0].basemaps()))
    sent, retries, jobs, killed = [0], count(), [], [0]

    def send(stream):
        answers = {}
        with ExitStack() as stack:
            own = [stack.enter_context(Client(url, patience=0)) for url in cluster.urls]
            for number in range(stream, n_points, n_streams):
                # The stream keeps to the pace of the kills, so that each one falls within it.
                wait_for(
                    lambda n=number: n < n_points * (killed[0] + 2) / (len(cluster.names) + 2), 600
                )
                for turn in count(number // n_streams):
                    try:
                        (answers[str(number)],) = own[turn % len(own)].addplot(
                            basemap_id, points[[number]], stream=f"s{stream}", ids=[number]
                        )
                        break
                    except ServiceError as error:
                        if error.code != "unavailable":
                            raise
                        next(retries)
                        time.sleep(0.05)
                sent[0] += 1
                time.sleep(pause)
        return answers

    with ThreadPoolExecutor(n_streams) as pool:
        streams = [pool.submit(send, stream) for stream in range(n_streams)]
        try:
            for name in cluster.names:
                mark = n_points * (killed[0] + 1.2) / (len(cluster.names) + 2)
                wait_for(lambda mark=mark: sent[0] >= mark or any(s.done() for s in streams), 600)
                jobs += [start_long_fit(url, steps=600, n_rows=1200) for url in cluster.urls]
                wait_for(lambda last=jobs[-1]: clients[0].job(last).status != "queued")
                cluster.kill(name)
                killed[0] += 1
                cluster.start(name)
                cluster.await_ready()
        finally:
            killed[0] = len(cluster.names)
        acknowledged = {name: r for stream in streams for name, r in stream.result().items()}
    history = list(clients[0].history(basemap_id))
    recorded = {record.id: record.result for record in history}
    wait_for(lambda: all(clients[0].job(job_id).ended for job_id in jobs), 300)
    local = drcore.Basemap.fit(rows, method="pca")
    in_order = [r.result for n in range(n_streams) for r in history if r.stream == f"s{n}"]
    alone = [local.addplot(points[n::n_streams], stream=drcore.Stream()) for n in range(n_streams)]
    return {
        "acknowledged": len(acknowledged),
        "retried": next(retries),
        "lost or changed": sum(recorded.get(name) != r for name, r in acknowledged.items()),
        "recorded twice": len(history) - len(recorded),
        "drift as in the library": in_order == [result for part in alone for result in part],
        "jobs": len(jobs),
        "jobs done": sum(clients[0].job(job_id).status == "done" for job_id in jobs),
        "basemaps made": len(list(clients[0].basemaps())) - n_basemaps,
    }
