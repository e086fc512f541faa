import secrets

import pytest

import drcore
from drmap import ServiceError
from tests.support.sounds import RATE, content, hum, worn, write


@pytest.fixture
def normal(tmp_path):
    return write(tmp_path / "normal.wav", hum(8))


@pytest.fixture
def basemap_id(client, normal):
    return client.fit_basemap(normal, method="pca", window=0.25).id


def test_recordings_are_judged_as_by_the_library(client, http, normal, basemap_id, tmp_path):
    paths = [write(tmp_path / "a.wav", hum(2, 1)), write(tmp_path / "b.flac", worn(2, 2))]
    local = drcore.Basemap.fit(drcore.read_waveform(normal, window=0.25), method="pca")
    reply = client.addplot_with_notes(basemap_id, paths)
    assert reply.results == local.addplot(paths)
    assert reply.recordings == local.judge_recordings(paths)
    assert [one.verdict for one in reply.recordings] == ["normal", "anomaly"]
    assert [record.result for record in client.history(basemap_id)] == reply.results
    assert client.addplot(basemap_id, drcore.read_waveform(paths)) == reply.results
    samples = client.addplot_with_notes(basemap_id, worn(2, 2), sample_rate=RATE)
    assert samples.recordings[0].verdict == "anomaly"
    assert client.drift(basemap_id, paths[1]).drifted
    files = {"points": ("pump.wav", paths[0].read_bytes())}
    answer = http.post("/addplot", data={"basemap_id": basemap_id}, files=files).json()
    assert answer["recordings"][0]["file"] == "pump.wav"
    with pytest.raises(ServiceError, match="cut short"):
        client.addplot(basemap_id, content(hum(2))[:9000])


def test_a_monitor_listens_and_learns(client, basemap_id, request):
    name = secrets.token_hex(4)
    client.put_monitor(name, basemap_id)
    request.addfinalizer(lambda: client.delete_monitor(name))
    results = client.send(name, content(hum(2, 1))) + client.send(name, content(worn(4, 2)))
    assert [record.result for record in client.monitor_history(name)] == results
    incident = next(client.incidents(monitor=name))
    assert "kHz" in incident.contributions[0].column
    client.teach(name, [incident.id])
    assert client.send_with_notes(name, content(worn(2, 3))).recordings[0].verdict == "normal"
    client.send(name, content(0 * hum(2)))
    assert client.monitor(name).state == "sensor_fault"
