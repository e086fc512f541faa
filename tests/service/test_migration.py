"""What release 0.1.0 stored, in format version 1. It wrote the fixtures: never write them again."""

import base64
import io
import json
import shutil
import subprocess

import httpx
import numpy as np

from drcore.monitor.archive import is_current
from drmap import Client
from tests.support.data import ROOT
from tests.support.processes import Service, environment, wait_for

FIXTURES = ROOT / "tests/fixtures"
POINT = {"mode": "full load", "flow m³/h": 110, "pressure bar": 4.2, "motor current A": 36.2}
POINT |= {"inlet °C": 18, "outlet °C": 21.3, "bearing °C": 65.3, "vibration mm/s": None}


def stored(field):
    """An array of the version 1 file, read without drmap."""
    with np.load(FIXTURES / "version-1.drmap") as archive:
        fields = json.loads(archive["document"].tobytes())["fields"]
        return archive[fields[field]["$array"]].tolist()


def exported(url, basemap_id):
    return io.BytesIO(httpx.get(f"{url}/basemap/{basemap_id}/export", trust_env=False).content)


def check_whole(client, basemap_id):
    basemap = client.basemap(basemap_id)
    assert basemap.name == "pump"
    assert basemap.coordinates == stored("coordinates")
    assert basemap.clusters == stored("clusters")
    (record,) = client.history(basemap_id)
    assert client.addplot(basemap_id, [POINT], stream="s", ids=["1"]) == [record.result]
    assert list(client.history(basemap_id)) == [record]
    (again,) = client.addplot(basemap_id, [POINT], record=False)
    # The detector is derived again, so only what a user acts on must be as it was.
    assert again.anomaly == record.result.anomaly
    assert again.source == record.result.source
    assert again.empty == record.result.empty


def test_a_data_folder_opens_whole_and_its_basemaps_are_rewritten(tmp_path):
    shutil.copytree(FIXTURES / "version-1-data", tmp_path / "data")
    with Service(tmp_path / "data", workers=1) as service, Client(service.url) as client:
        (info,) = client.basemaps()
        rows = list(client.rows(info.id))
        wait_for(lambda: is_current(exported(service.url, info.id)))
        check_whole(client, info.id)
        assert list(client.basemaps()) == [info]
        assert list(client.rows(info.id)) == rows
        (listed,) = httpx.get(f"{service.url}/toorpia/maps", trust_env=False).json()
        assert listed["mapNo"] == 1
        (dataset,) = client.datasets()
        refitted = client.fit_basemap(dataset.id, method="pca")
        assert [row.values for row in client.rows(refitted.id)] == [row.values for row in rows]
        with service.connect() as redis:
            assert redis.get("drmap:format_version") == b"3"


def test_a_backup_is_restored_whole(service, client):
    before = {info.id for info in client.basemaps()}
    command = [
        "drmap",
        "restore",
        FIXTURES / "version-1-backup.zip",
        "--data-dir",
        service.data_dir,
    ]
    subprocess.run(command, env=environment(), check=True)
    (basemap_id,) = {info.id for info in client.basemaps()} - before
    check_whole(client, basemap_id)
    assert is_current(exported(service.url, basemap_id))


def test_a_file_is_imported_by_way_of_a_worker(service, client, http):
    imported = client.import_basemap(FIXTURES / "version-1.drmap", name="old")
    assert imported.name == "old"
    assert imported.coordinates == stored("coordinates")
    assert is_current(exported(service.url, imported.id))
    content = base64.b64encode((FIXTURES / "version-1.drmap").read_bytes()).decode()
    reply = http.post("/toorpia/maps/import", json={"mapData": {"basemap.drmap": content}})
    assert reply.status_code == 201
    assert (
        http.get(f"/toorpia/maps/{reply.json()['mapNo']}/xy").json()["nRecord"] == imported.n_rows
    )
