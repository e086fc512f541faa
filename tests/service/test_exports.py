"""Historians' exports through HTTP, the client and the command line."""

import json
import shlex

import pytest
from click.testing import CliRunner

import drcore
from drcore.errors import InputError
from drmap.cli import main
from tests.support.data import published_file
from tests.support.exports import csv, long, wide

BOTH = wide(400).rename(columns={"flow": "流量"})
NORMAL, LATER = BOTH[:300], BOTH[300:]
EXPECTED = [r.score for r in drcore.Basemap.fit(NORMAL, method="pca").addplot(LATER)]
STEP = {"pivot": "tag", "every": "1min"}


def japanese(frame):
    return csv(frame).decode().encode("cp932")


@pytest.fixture
def days(tmp_path, monkeypatch):
    """Long files in Shift-JIS: two of normal rows, and two of later ones."""
    monkeypatch.chdir(tmp_path)
    paths = [tmp_path / f"day {n}.csv" for n in range(4)]
    for path, rows in zip(paths, (NORMAL[:99], NORMAL[99:], LATER[:7], LATER[7:]), strict=True):
        path.write_bytes(japanese(long(rows)))
    return paths


def test_what_a_form_said_at_the_fit_holds_for_points(http, days):
    form = STEP | {"encoding": "cp932", "method": "pca", "missing": "Stuck"}
    files = [("data", (path.name, path.read_bytes())) for path in days[:2]]
    basemap_id = http.post("/basemap", files=files, data=form).json()["id"]
    files = [("points", (path.name, path.read_bytes())) for path in days[2:]]
    records = json.loads(long(LATER).to_json(orient="records", date_format="iso"))
    for body in (
        {"files": files, "data": {"basemap_id": basemap_id}},
        {"json": {"basemap_id": basemap_id, "points": records}},
    ):
        assert [r["score"] for r in http.post("/addplot", **body).json()["results"]] == EXPECTED
    for word, more in ("stuck", {}), ("E42", {"missing": ["E42"]}):
        point = {"流量": word, "pressure": 5, "vibration": 0.2}
        reply = http.post("/addplot", json={"basemap_id": basemap_id, "points": [point], **more})
        assert reply.json()["results"][0]["empty"] == ["流量"]


def test_the_client_takes_paths_frames_tables_and_datasets(client, days):
    table = drcore.read_table(days[:2], encoding="cp932", **STEP)
    for data, options in [
        (days[:2], STEP | {"encoding": "cp932"}),
        (long(NORMAL), STEP),
        (table, {}),
        (client.upload(long(NORMAL)).id, STEP),
    ]:
        basemap = client.fit_basemap(data, method="pca", **options)
        for points in long(LATER), client.upload(long(LATER)).id:
            assert [result.score for result in client.addplot(basemap.id, points)] == EXPECTED


@pytest.mark.parametrize("remote", [False, True])
def test_the_commands_take_several_long_files(service, days, remote):
    def drmap(line):
        where = ["--url", service.url] if remote else []
        return CliRunner().invoke(main, shlex.split(line) + where).stdout.splitlines()

    options = "--pivot tag --every 1min --encoding cp932 --method pca -o map --json"
    name = json.loads(drmap(f"basemap 'day 0.csv' 'day 1.csv' {options}")[0])["id"] or "map"
    lines = drmap(f"addplot {name} 'day 2.csv' 'day 3.csv' --json")
    assert [json.loads(line)["score"] for line in lines] == EXPECTED


def test_a_list_of_texts_is_never_taken_for_paths(http, days):
    reply = http.post("/basemap", json={"data": [str(days[0])], "encoding": "cp932"})
    assert "expected rows" in reply.json()["detail"]


def test_ids_and_empty_rows_reach_the_results_and_the_history(http, client):
    basemap = client.fit_basemap(NORMAL, method="pca")
    points = LATER[:3].assign(sample_id=["=a", "b", "c"]).astype(object)
    points.iloc[1] = None
    for form in csv(points), drcore.read_table(csv(points)):
        assert [result.id for result in client.addplot(basemap.id, form)] == ["=a", None, "c"]
    assert [record.id for record in client.history(basemap.id)] == 2 * ["=a", None, "c"]
    assert ",'=a," in http.get(f"/basemap/{basemap.id}/addplots.csv").text


def test_a_stream_takes_a_file_from_its_oldest_row(client):
    basemap = client.fit_basemap(NORMAL, method="pca")
    in_turn = client.addplot(basemap.id, csv(LATER), stream="a")
    assert client.addplot(basemap.id, csv(LATER[::-1]), stream="b")[::-1] == in_turn


def test_roles_units_and_an_empty_label_come_through(client):
    rows = NORMAL.assign(kwh=NORMAL.index * 0.5, vane=NORMAL.index * 77 % 360, mode="run")
    rows = rows.assign(pressure=rows["pressure"].astype(str) + " bar")
    rows.loc[5, "mode"] = None
    options = {"method": "pca", "roles": {"vane": "angle"}}
    basemap = client.fit_basemap(rows, labels="mode", **options)
    assert [basemap.roles[name] for name in ("kwh", "vane", "mode")] == ["trend", "angle", "label"]
    assert (basemap.units, basemap.labels) == ({"pressure": "bar"}, ["run", None])
    assert client.fit_basemap(rows, labels=rows["mode"], **options).labels == ["run", None]
    points = rows[:2].assign(kwh=[9000, 1], mode=["run", "jam"])
    assert [r.contributions[0].column for r in client.addplot(basemap.id, points)] == [
        "kwh",
        "mode",
    ]


SAMPLES = {
    "delta-text.parquet": {},
    "grafana-long.csv": {"pivot": "Series"},
    "grafana-sep.csv": {},
    "grafana-units.csv": {},
    "historian-status.csv": {},
    "home-assistant.csv": {"pivot": "entity_id", "every": "1min"},
    "labview.lvm": {},
    "last-row-max.csv": {},
    "logger-toa5.dat": {},
    "nested.jsonl": {},
    "newest-first.csv": {},
    "pandas-index.json": {},
    "shift-jis.csv": {"encoding": "cp932"},
}


@pytest.mark.parametrize("name", SAMPLES)
def test_each_sample_export_gives_the_clean_values_everywhere(client, tmp_path, name):
    path = published_file(f"../exports/{name}")
    options = SAMPLES[name]
    flags = [f"--{option}={value}" for option, value in options.items()]
    CliRunner().invoke(main, ["basemap", str(path), "-o", str(tmp_path / "map"), *flags])
    clean = drcore.read_table(path.with_name("clean.csv"))
    expected = [clean.row(row)[1:] for row in range(40 if "max" in name else 120)]
    n_empty = {"historian-status.csv": 3, "home-assistant.csv": 1}.get(name, 0)
    tables = drcore.read_table(path, **options), drcore.Basemap.load(tmp_path / "map").table
    served = [row.values for row in client.rows(client.fit_basemap(path, **options).id)]
    for rows in served, *(list(map(table.row, range(len(table)))) for table in tables):
        pairs = zip(rows[::-1] if "newest" in name else rows, expected, strict=True)
        odd = [a for row, want in pairs for a, b in zip(row[-3:], want, strict=True) if a != b]
        assert odd == n_empty * [None]
    if options:
        with pytest.raises(InputError, match=next(iter(options))):
            drcore.Basemap.fit(drcore.read_table(path))
