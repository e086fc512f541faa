"""The real toorpia client, against drmap. It prints an error and returns None."""

import gzip
from datetime import datetime

import httpx
import numpy as np
import pandas as pd
import pytest

from tests.support.data import blobs, published_arrays
from tests.support.jobs import start_long_fit
from tests.support.processes import Server
from tests.support.sounds import RATE, hum, worn, write

vendor = pytest.importorskip("toorpia.client", reason="needs the toorpia extra")

ROWS = blobs(150, 4)[0].round(4)
FRAME = pd.DataFrame(ROWS, columns=list("abcd")).assign(
    when=pd.date_range("2026-01-01", periods=150), kind=pd.Categorical(50 * list("xyz")), note="n"
)
FAR = FRAME[:6].assign(d=40.0)


@pytest.fixture
def connect(monkeypatch):
    def connect(url, key=None):
        monkeypatch.setenv("NO_PROXY", "127.0.0.1")
        monkeypatch.setattr(vendor, "API_URL", f"{url}/toorpia/")  # Gives paths with two slashes.
        return vendor.toorPIA(key)

    return connect


@pytest.fixture
def toorpia(connect, service):
    return connect(service.url)


def native(client, toorpia):
    return client.basemap(toorpia.shareUrl.rpartition("/")[2])


def saved(path, frame, **options):
    frame.to_csv(path, index=False, **options)
    return str(path)


def test_a_data_frames_map_is_an_ordinary_basemap(toorpia, client, service):
    xy = toorpia.fit_transform(
        FRAME,
        label="L",
        tag="T",
        description="D",
        random_seed=7,
        identna_resolution=50,
        vector_normalization=False,
    )
    basemap = native(client, toorpia)
    assert toorpia.shareUrl == service.url + basemap.url
    assert list(basemap.roles.values()) == [*4 * ["number"], "time", "ignored", "ignored"]
    assert basemap.seed == 7
    assert basemap.name == "L"
    assert xy == pytest.approx(np.array(basemap.coordinates), abs=1e-12)
    assert xy.mean(axis=0) == pytest.approx(0, abs=1e-9)
    listed, fetched = toorpia.list_map()[-1], toorpia.get_map_xy()
    wanted = {
        "mapNo": toorpia.mapNo,
        "nRecord": 150,
        "nDimension": 4,
        "label": "L",
        "tag": "T",
        "description": "D",
    }
    assert wanted.items() <= listed.items()
    assert fetched["processMethod"] == "dataframe"
    assert fetched["xyData"].tolist() == xy.tolist()


def test_scores_keep_their_shapes_and_directions(toorpia):
    toorpia.fit_transform(FRAME)
    calm, odd = toorpia.addplot(FRAME[:6]), toorpia.addplot(FAR, identna_effective_radius="auto")
    assert [(r["addPlotNo"], r["abnormalityStatus"]) for r in (calm, odd)] == [
        (1, "normal"),
        (2, "abnormal"),
    ]
    assert calm["abnormalityScore"] > 0.5 > odd["abnormalityScore"]
    detabn, distance = odd["diagnosticScore"]["detabn"], odd["diagnosticScore"]["distance"]
    assert (
        detabn["normalityScore"]
        == odd["abnormalityScore"]
        == pytest.approx(1 - detabn["abnormalityScore"])
    )
    assert distance["distancesPerPoint"] == pytest.approx(
        np.linalg.norm(odd["xyData"], axis=1), abs=1e-6
    )
    assert distance["threshold"] == 2 * distance["radiusOfGyration"]
    assert [r["diagnosticScore"]["compositeStatus"] for r in (calm, odd)] == ["normal", "danger"]
    assert odd["diagnosticScore"]["points"][0]["contributions"][0]["column"] == "d"


@pytest.mark.parametrize(
    ("options", "status"),
    [
        ({}, "normal"),
        ({"detabn_max_window": 1}, "abnormal"),
        ({"detabn_max_window": 2, "detabn_threshold": 0}, "abnormal"),
        ({"detabn_rate_threshold": 0.4}, "abnormal"),
        ({"detabn_rate_threshold": 0.5, "detabn_print_score": False}, "normal"),
    ],
)
def test_the_window_and_rate_aggregate_the_verdicts(toorpia, tmp_path, options, status):
    batch = pd.concat([FRAME[:4], FAR[:2], FRAME[:4]])
    toorpia.fit_transform(FRAME)
    assert toorpia.addplot(batch, **options)["abnormalityStatus"] == status
    assert (
        toorpia.addplot_csvform(saved(tmp_path / "b.csv", batch), **options)["abnormalityStatus"]
        == status
    )


def test_addplots_and_their_features_are_kept(toorpia):
    toorpia.fit_transform(FRAME)
    toorpia.addplot(FRAME[:2])
    added = toorpia.addplot(FAR)
    records = toorpia.list_addplots(toorpia.mapNo)
    assert [(r["addPlotNo"], r["nRecord"], r["status"]) for r in records] == [
        (1, 2, "normal"),
        (2, 6, "abnormal"),
    ]
    fetched = toorpia.get_addplot(toorpia.mapNo, 2)
    assert fetched["addPlot"] == records[1]
    assert fetched["xyData"].tolist() == added["xyData"].tolist()
    z = (40 - ROWS[:, 3].mean()) / ROWS[:, 3].std()
    for use_tscore, score in [(False, z), (True, 50 + 10 * z)]:
        table = toorpia.to_dataframe(toorpia.get_addplot_features(use_tscore=use_tscore))
        assert table.iloc[0].tolist() == ["d", 40, pytest.approx(score)]


def test_an_addplot_trusts_the_stored_schema_and_takes_nulls_and_numbered_columns(toorpia):
    toorpia.fit_transform(FRAME)
    assert toorpia.addplot(FRAME[:5].assign(note=np.nan))["abnormalityStatus"] == "normal"
    assert toorpia.fit_transform(pd.DataFrame(np.where(ROWS > 14, np.nan, ROWS))).shape == (150, 2)
    assert toorpia.addplot(pd.DataFrame(ROWS[:1]), toorpia.mapNo)["xyData"].shape == (1, 2)


@pytest.mark.filterwarnings("ignore::DeprecationWarning")
def test_csv_files_are_merged_with_weights_types_and_dropped_columns(toorpia, client, tmp_path):
    (tmp_path / "2").mkdir()
    files = [
        saved(tmp_path / "a.csv", FRAME[:70]),
        saved(tmp_path / "2/a.csv", FRAME.iloc[70:, ::-1]),
    ]
    options = {
        "weight_option_str": "1:2,2:0,3:1,6:1",
        "type_option_str": "3:float,6:enum",
        "drop_columns": ["c", "note"],
    }
    fitted = toorpia.basemap_csvform(files, **options, identna_knn_k=3)
    basemap = native(client, toorpia)
    assert list(basemap.roles.values()) == [
        "number",
        "ignored",
        "ignored",
        "number",
        "time",
        "category",
        "ignored",
    ]
    assert basemap.weights["a"] == 2
    assert basemap.name is None
    assert fitted["mapNo"] == toorpia.mapNo
    assert [row.values[0] for row in client.rows(basemap.id)] == ROWS[:, 0].tolist()
    assert np.array_equal(toorpia.fit_transform_csvform(files, **options), fitted["xyData"])
    assert toorpia.addplot_csvform(files, identna_resolution=9)["xyData"].shape == (150, 2)


def test_embeddings_in_every_form(toorpia, client, tmp_path):
    expected = toorpia.basemap_embedding(ROWS)["xyData"]
    assert native(client, toorpia).preprocess == "cosine"
    assert toorpia.addplot_embedding(9 * ROWS[:5])["xyData"] == pytest.approx(
        expected[:5], abs=1e-4
    )
    named = pd.DataFrame(ROWS).add_prefix("e")
    named.insert(0, "name", 75 * ["p", "q"])
    numbered = saved(tmp_path / "n.csv", named.assign(name=75 * [5, 9]))
    (tmp_path / "z.csv.gz").write_bytes(
        gzip.compress(named.to_csv(index=False, header=False).encode())
    )
    for data, options in [
        (pd.DataFrame(ROWS), {}),
        (named, {}),
        (numbered, {"id_columns": 1}),
        (str(tmp_path / "z.csv.gz"), {}),
    ]:
        assert np.array_equal(toorpia.basemap_embedding(data, **options)["xyData"], expected)
    whole = pd.DataFrame(ROWS.round().astype(int))  # Its header, 0,1,2,3, looks like a row.
    assert len(toorpia.basemap_embedding(whole, l2_normalization=False)["xyData"]) == 150
    assert len(toorpia.addplot_embedding(blobs(1500, 4)[0])["xyData"]) == 1500  # On a worker.


def test_a_map_survives_export_and_import(toorpia, tmp_path, capsys):
    toorpia.fit_transform(FRAME, label="L", tag="T")
    first, expected = toorpia.mapNo, toorpia.addplot(FAR)["xyData"]
    assert toorpia.export_map(first, str(tmp_path / "map"))
    second = toorpia.import_map(str(tmp_path / "map"))
    assert second > first
    assert toorpia.list_addplots(second) == []
    assert toorpia.list_map()[-1]["tag"] == "T"
    for target in second, str(tmp_path / "map"):
        assert np.array_equal(toorpia.addplot(FAR, target)["xyData"], expected)
    (tmp_path / "xy.dat").write_text("0 0")
    assert toorpia.import_map(str(tmp_path)) is None
    assert "Only maps that drmap exported" in capsys.readouterr().out


def test_async_mode(toorpia, capsys):
    job = toorpia.basemap_embedding(ROWS, async_mode=True)
    assert np.array_equal(
        job.wait(poll_interval=0.1)["xyData"], toorpia.basemap_embedding(ROWS)["xyData"]
    )
    state = toorpia.get_job(job.job_id)
    assert state["status"] == "done"
    assert state["httpStatus"] == 200
    assert state["type"] == "basemap_embedding"
    assert (
        toorpia.addplot_embedding(ROWS[:2], async_mode=True).wait(poll_interval=0.1)["addPlotNo"]
        == 1
    )
    for failing in (
        toorpia.fit_transform(FRAME[:2], async_mode=True),
        toorpia.addplot(FAR, 10**6, async_mode=True),
    ):
        assert failing.wait(poll_interval=0.1) is None
    printed = capsys.readouterr().out
    assert "at least 3 rows" in printed
    assert "no map with" in printed


def test_errors_reach_the_user_as_a_message(toorpia, client, tmp_path, capsys):
    toorpia.fit_transform(FRAME)
    file, basemap = saved(tmp_path / "a.csv", FRAME), native(client, toorpia)
    for call, message in [
        (lambda: toorpia.addplot(FRAME.drop(columns="b")), "columns 'b' are absent"),
        (lambda: toorpia.addplot(FRAME[:2].assign(a=[1, "oops"])), "row 1, column 'a' is 'oops'"),
        (lambda: toorpia.addplot(FAR, detabn_rate_threshold=2), "rateThreshold"),
        (lambda: toorpia.addplot_csvform(file, mapNo=10**6), "no map with"),
        (lambda: toorpia.addplot_embedding(np.ones((2, 9))), "expected 7 columns"),
        (lambda: toorpia.basemap_csvform(file, weight_option_str="9:1"), "column 9"),
        (lambda: toorpia.basemap_waveform([file]), "shorter than a window"),
        (lambda: toorpia.addplot_waveform([file]), "go on a map of waveforms"),
        (lambda: toorpia.get_addplot(toorpia.mapNo, 99), "no addplot with"),
        (lambda: toorpia.export_map(10**6, str(tmp_path)), "no map with"),
        (lambda: toorpia.get_job("nope"), "no job with"),
    ]:
        assert call() is None
        assert message in capsys.readouterr().out
    assert list(client.history(basemap.id)) == []


def test_the_key_logs_in_and_its_session_holds_on_another_gateway(connect, guarded, service):
    assert connect(guarded.url, "wrong").list_map() is None
    toorpia = connect(guarded.url, guarded.key)
    assert toorpia.list_map() is not None
    with guarded.replica() as other:
        connect(other.url)
        assert toorpia.list_map() is not None


def test_the_published_addplot_test(toorpia, client):
    arrays = published_arrays("addplot")
    xy = toorpia.basemap_embedding(arrays["data"], l2_normalization=False)["xyData"]
    replies = [toorpia.addplot_embedding(point[None]) for point in arrays["added"]]
    abnormal = [reply["abnormalityStatus"] == "abnormal" for reply in replies]
    assert sum(abnormal[:10]) == 10
    assert sum(abnormal[10:]) <= 3
    as_sent = {name: np.char.mod("%.7g", arrays[name]).astype(float) for name in ("data", "added")}
    basemap = client.fit_basemap(as_sent["data"], preprocess="none")
    assert xy == pytest.approx(np.array(basemap.coordinates), abs=1e-9)
    placed = [[result.x, result.y] for result in client.addplot(basemap.id, as_sent["added"])]
    assert np.concatenate([reply["xyData"] for reply in replies]) == pytest.approx(
        np.array(placed), abs=1e-9
    )
    exact = np.array(client.fit_basemap(arrays["data"]).coordinates)
    assert np.median(np.abs(exact - xy)) < 0.01 * np.ptp(xy)


def test_options_count_the_index_that_pandas_saved(toorpia, client, tmp_path):
    FRAME[list("abcd")].to_csv(file := str(tmp_path / "indexed.csv"))
    toorpia.basemap_embedding(file, id_columns=1)
    assert native(client, toorpia).roles == dict.fromkeys("abcd", "number")
    toorpia.basemap_csvform(file, weight_option_str="1:0, 3 : 0,4:2")
    basemap = native(client, toorpia)
    assert list(basemap.roles.values()) == ["number", "ignored", "number", "number"]
    assert basemap.weights["c"] == 2


def test_a_job_says_when_it_started_ended_and_expires(toorpia):
    job = toorpia.basemap_embedding(ROWS, async_mode=True)
    job.wait(poll_interval=0.1)
    state = toorpia.get_job(job.job_id)
    names = "createdAt", "startedAt", "finishedAt", "expiresAt"
    times = [datetime.fromisoformat(state[name]) for name in names]
    assert times == sorted(times)


def test_a_full_queue_says_when_to_try_again(service, client):
    with Server("api", DRMAP_REDIS_URL=service.redis_url, DRMAP_MAX_OPEN_JOBS="1") as gateway:
        start_long_fit(service.url)
        reply = httpx.post(
            f"{gateway.url}/toorpia/data/basemap_csvform",
            files={"files": FRAME.to_csv()},
            trust_env=False,
        )
    assert reply.status_code == 429
    assert int(reply.headers["Retry-After"]) > 0


def test_a_file_too_wide_for_the_gateway_is_read_by_a_worker(toorpia, client, tmp_path):
    rows = np.random.default_rng(0).integers(0, 9, (12, 12_000))
    before = list(client.datasets())
    toorpia.basemap_csvform(saved(tmp_path / "wide.csv", pd.DataFrame(rows)))
    assert [row.values for row in client.rows(native(client, toorpia).id)] == rows.tolist()
    assert list(client.datasets()) == before


@pytest.mark.parametrize("suffix", ["wav", "csv"])
def test_waveforms_are_cut_as_the_options_say_and_added_alike(toorpia, client, tmp_path, suffix):
    def recorded(name, samples):
        if suffix == "wav":
            return str(write(tmp_path / f"{name}.wav", samples))
        frame = pd.DataFrame({"t": np.arange(len(samples)) / RATE, "signal": samples, "other": 0.5})
        return saved(tmp_path / f"{name}.csv", frame)

    normal = recorded("normal", hum(6))
    options = {
        "mkfftseg_wl": 2048,
        "mkfftseg_lp": 4000,
        "mkfftseg_wf": "hamming",
        "mkfftseg_nm": 20,
    }
    options |= {"mkfftseg_sr": RATE, "mkfftseg_di": 2, "mkfftseg_hp": 100}
    n_windows = (6 * RATE - 2048) // 1024 + 1
    assert toorpia.fit_transform_waveform([normal], **options).shape == (n_windows, 2)
    assert toorpia.basemap_waveform([normal], **options)["xyData"].shape == (n_windows, 2)
    bands = [name for name in native(client, toorpia).columns if name[0].isdigit()]
    assert (len(bands), bands[0][:2], bands[-1][-8:]) == (33, "97", "4.00 kHz")
    assert toorpia.addplot_waveform([recorded("sound", hum(2, 1))])["abnormalityStatus"] == "normal"
    reply = toorpia.addplot_waveform([recorded("worn", worn(2, 2))])
    assert reply["abnormalityStatus"] == "abnormal"
    assert reply["diagnosticScore"]["recordings"][0]["file"] == f"worn.{suffix}"
