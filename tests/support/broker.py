"""A real mosquitto on loopback, its publishers and subscribers, and the bridge."""

import getpass
import json
import os
import shutil
import signal
import socket
from contextlib import contextmanager

import pytest
from paho.mqtt.client import CallbackAPIVersion, Client

from tests.support.processes import Process, free_port, wait_for


def mosquitto():
    path = shutil.which("mosquitto", path=f"{os.environ['PATH']}{os.pathsep}/usr/sbin")
    return path or pytest.skip("mosquitto is not installed")


def is_listening(port):
    with socket.socket() as probe:
        return probe.connect_ex(("127.0.0.1", port)) == 0


@contextmanager
def mqtt_client(port, topic=None):
    """It reconnects by itself. With a topic, its `messages` fill as they come."""
    client = Client(CallbackAPIVersion.VERSION2, f"test-{os.urandom(6).hex()}", clean_session=False)
    client.messages, granted = [], []
    client.on_message = lambda _client, _data, message: client.messages.append(message)
    client.on_subscribe = lambda *_: granted.append(True)
    client.reconnect_delay_set(0.1, 0.1)
    client.connect("127.0.0.1", port)
    client.loop_start()
    try:
        wait_for(client.is_connected)
        if topic:
            client.subscribe(topic, 1)
            wait_for(lambda: granted)
        yield client
    finally:
        client.disconnect()
        client.loop_stop()


def publish(port, messages, retain=False):
    """Publish pairs of a topic and a payload at QoS 1, and wait until the broker has them all.

    A payload that is neither text nor bytes goes as JSON.
    """
    with mqtt_client(port) as client:
        sent = [
            client.publish(topic, x if isinstance(x, str | bytes) else json.dumps(x), 1, retain)
            for topic, x in messages
        ]
        wait_for(lambda: all(info.is_published() for info in sent))


class _Restartable:
    def __enter__(self):
        self.start()
        return self

    def __exit__(self, *_):
        self.stop()

    def stop(self):
        """Its exit status."""
        return self.process.stop()

    def kill(self):
        self.process.stop(signal.SIGKILL)


class Broker(_Restartable):
    """It saves each change, so that after `kill` and `start` it has its sessions still."""

    def __init__(self, folder, *settings):
        self.port = free_port()
        self.url = f"mqtt://127.0.0.1:{self.port}"
        self.log = folder / "mosquitto.log"
        self.config = folder / "mosquitto.conf"
        lines = [
            f"user {getpass.getuser()}",
            f"listener {self.port} 127.0.0.1",
            "max_queued_messages 0",
            "persistence true",
            f"persistence_location {folder}/",
            "autosave_interval 1",
            "autosave_on_changes true",
            *(settings or ["allow_anonymous true"]),
        ]
        self.config.write_text("\n".join(lines) + "\n")

    def start(self):
        self.process = Process(mosquitto(), "-c", self.config, log=self.log)
        wait_for(lambda: self.process.popen.poll() is not None or is_listening(self.port))
        assert self.process.popen.poll() is None, self.log.read_text()

    def publish(self, topic, *payloads, retain=False):
        publish(self.port, [(topic, payload) for payload in payloads], retain)

    def subscriber(self, topic):
        return mqtt_client(self.port, topic)


class Bridge(_Restartable):
    """`drmap mqtt` on `plant/{monitor}` and `plant/{monitor}/{tag}`, with its files in `folder`."""

    def __init__(self, folder, broker_url, service_url, *options, **variables):
        self.log = folder / "bridge.log"
        self.command = ["drmap", "mqtt", "--broker", broker_url, "--url", service_url]
        self.command += ["--state", folder / "bridge.sqlite", *options]
        self.variables = {"DRMAP_MQTT_TOPIC": "plant/{monitor} plant/{monitor}/{tag}"} | variables

    def start(self):
        """Returns once it has subscribed."""
        self.log.touch()
        before = len(self.logged("subscribed"))
        self.process = Process(*self.command, log=self.log, **self.variables)
        wait_for(lambda: len(self.logged("subscribed")) > before or self.has_ended())
        assert not self.has_ended(), self.log.read_text()

    def has_ended(self):
        return self.process.popen.poll() is not None

    def logged(self, event):
        lines = self.log.read_text().splitlines()
        entries = [json.loads(line) for line in lines if line[:1] + line[-1:] == "{}"]
        return [entry for entry in entries if entry["event"] == event]
