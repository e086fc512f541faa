"""The vendor's real client, against a server on loopback."""

import threading

import pytest

import drcore
from drcore.errors import MethodError, MethodUnavailableError
from tests.support.data import blobs
from tests.support.methods import require
from tests.support.processes import free_port

ROWS, _ = blobs(20)


@pytest.fixture
def server(toorpia_configured):
    require("toorpia")
    toorpia_configured.requests.clear()
    yield toorpia_configured
    toorpia_configured.override = None


@pytest.mark.parametrize("variable", ["TOORPIA_API_URL", "TOORPIA_API_KEY"])
def test_nothing_is_sent_unless_both_variables_are_set(server, monkeypatch, variable):
    monkeypatch.delenv(variable)
    with pytest.raises(MethodUnavailableError, match=variable):
        drcore.embed(ROWS, "toorpia")
    assert server.requests == []


def test_a_refused_key_is_reported_but_not_shown(server, monkeypatch):
    monkeypatch.setenv("TOORPIA_API_KEY", "wrong-secret")
    with pytest.raises(MethodError, match="Authentication failed") as caught:
        drcore.embed(ROWS, "toorpia")
    assert "wrong-secret" not in str(caught.value)


@pytest.mark.parametrize(
    ("reply", "message"),
    [
        ((429, {"message": "hourly quota used up"}), "hourly quota used up"),
        ((502, "Bad gateway"), "HTTP 502"),
        ((200, {}), "resdata"),
        ((200, {"resdata": {"baseXyData": [[0, 0]], "mapNo": 1}}), "for each row"),
    ],
)
def test_silent_failures_become_errors(server, reply, message):
    server.override = reply
    with pytest.raises(MethodError, match=message):
        drcore.embed(ROWS, "toorpia")


def test_an_absent_service_is_reported(server, monkeypatch):
    monkeypatch.setenv("TOORPIA_API_URL", f"http://127.0.0.1:{free_port()}")
    with pytest.raises(MethodError, match="Connection refused"):
        drcore.embed(ROWS, "toorpia")


def test_a_service_that_hangs_meets_the_time_limit(server):
    server.override = threading.Event()
    with pytest.raises(MethodError, match="within 2 s"):
        drcore.embed(ROWS, "toorpia", params={"timeout_seconds": 2})
    server.override.set()
