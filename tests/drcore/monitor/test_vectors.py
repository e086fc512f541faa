import io
import json

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.parquet as pq
import pytest

import drcore
from drcore import Basemap, InputError
from drcore.monitor.results import RowError
from tests.support.texts import LENGTH, NORMAL, STRANGE, TOPICS, USUAL, traffic

POINTS = pd.concat([USUAL[::20], STRANGE[:3]], ignore_index=True)


def fit(data, **options):
    return Basemap.fit(data, method="pca", **options)


def scores(basemap, points):
    return [result.score for result in basemap.addplot(points)]


def caught(basemap, points):
    return np.mean([result.anomaly for result in basemap.addplot(points)])


def listed(frame, write=lambda vector: vector.tolist()):
    return frame.assign(embedding=frame.embedding.map(write))


def parquet(frame, kind):
    table = pa.Table.from_pandas(listed(frame))
    table = table.set_column(2, "embedding", table["embedding"].cast(kind))
    pq.write_table(table.append_column("image", [len(frame) * [{"w": 1}]]), file := io.BytesIO())
    return drcore.read_table(file.getvalue())


def as_csv(frame, write, **options):
    return drcore.read_table(listed(frame, write).to_csv(index=False, **options).encode())


@pytest.fixture(scope="module")
def basemap():
    return fit(NORMAL)


FORMS = {
    "lists": listed,
    "records": lambda frame: frame.to_dict("records"),
    "columns": lambda frame: listed(frame).to_dict("list"),
    "arrow frame": lambda frame: pa.Table.from_pandas(frame).to_pandas(types_mapper=pd.ArrowDtype),
    "parquet": lambda frame: parquet(frame, pa.list_(pa.float64())),
    "fixed parquet": lambda frame: parquet(frame, pa.list_(pa.float32(), LENGTH)),
    "json lines": lambda frame: drcore.read_table(
        frame.to_json(orient="records", lines=True).encode()
    ),
    "csv of json": lambda frame: as_csv(frame, lambda v: json.dumps(v.tolist())),
    "csv with an index": lambda frame: drcore.read_table(listed(frame).to_csv().encode()),
    "csv of numpy": lambda frame: as_csv(frame, str),
    "csv of numpy's scalars": lambda frame: as_csv(frame, lambda v: str(list(v)), sep=";"),
    "tsv of postgres": lambda frame: as_csv(
        frame, lambda v: f"{{{','.join(map(str, v))}}}", sep="\t"
    ),
    "longer vectors": lambda frame: listed(frame, lambda v: 30 * v),
}


@pytest.mark.parametrize("form", FORMS.values(), ids=FORMS)
def test_each_way_of_storing_vectors_gives_the_same_scores(basemap, form):
    other = fit(form(NORMAL))
    assert other.roles == {"id": "id", "text": "text", "embedding": "vector"}
    assert scores(other, form(POINTS)) == pytest.approx(scores(basemap, POINTS), rel=1e-3)


def spread(frame):
    return (
        pd.DataFrame(np.stack(frame.embedding)).add_prefix("e").assign(text=frame.text.to_numpy())
    )


def test_a_series_an_array_and_spread_columns_are_one_vector_too(basemap):
    expected = pytest.approx(scores(basemap, POINTS), rel=1e-4)
    matrix = np.stack(POINTS.embedding)
    for data in NORMAL.embedding, NORMAL.embedding.to_numpy(), np.stack(NORMAL.embedding):
        assert scores(fit(data), POINTS.embedding) == expected
        assert scores(fit(data), matrix) == expected
    gathered = fit(spread(NORMAL))
    assert gathered.roles == {"e0 to e95": "vector", "text": "text"}
    assert scores(gathered, spread(POINTS).iloc[:, ::-1]) == expected
    assert len(fit(spread(NORMAL), preprocess="none").columns) == LENGTH + 1
    spectra = np.abs(np.stack(NORMAL.embedding))
    assert len(fit(spectra).columns) == LENGTH


@pytest.mark.parametrize(
    "topics", [range(6), [0], 30 * [0] + [1, 2]], ids=["even", "one", "uneven"]
)
def test_new_topics_are_caught_whatever_the_mix_and_the_order(topics):
    normal = traffic(400, topics)
    for rows in normal, normal.sample(frac=1, random_state=0):
        basemap = fit(rows)
        assert caught(basemap, STRANGE) == 1
        assert caught(basemap, traffic(400, topics, seed=1)) < 0.03
        assert caught(basemap, normal) == 0


def test_heaps_of_copies_make_no_other_query_strange():
    basemap = fit(pd.concat([NORMAL, *100 * [NORMAL[::90]]]).drop(columns="id"))
    assert caught(basemap, USUAL) < 0.04
    assert caught(basemap, STRANGE) == 1


@pytest.mark.parametrize("noise", [0, 1e-5])
@pytest.mark.parametrize("copies", [2, 15])
def test_a_log_that_repeats_its_queries_keeps_the_rate(copies, noise):
    rows = np.tile(np.stack(NORMAL.embedding), (copies, 1))
    basemap = fit(rows + noise * np.random.default_rng(0).normal(size=rows.shape))
    assert caught(basemap, USUAL) < 0.03
    assert caught(basemap, STRANGE) == 1


def test_a_few_rows_keep_the_rate_that_they_promise():
    rates = [caught(fit(NORMAL.sample(10, random_state=seed)), USUAL) for seed in range(8)]
    assert np.mean(rates) < 0.2
    assert caught(fit(pd.concat(5 * [NORMAL[:1]])), pd.concat([NORMAL[:1], STRANGE[:1]])) == 0.5


def test_reasons_quote_texts_and_clusters_are_named(basemap):
    usual, strange = basemap.addplot(pd.concat([USUAL[:1], STRANGE[:1]]))
    assert (strange.id, strange.text) == ("q2-0", "about my volcano, case 2 0")
    assert [part.column for part in strange.contributions] == ["embedding"]
    assert strange.contributions[0].value > strange.contributions[0].high
    assert [(n.id, n.text) for n in usual.neighbours] == [
        (NORMAL.id[row], NORMAL.text[row]) for row in usual.nearest
    ]
    assert all("refund" in neighbour.text for neighbour in usual.neighbours)
    assert sorted(name.split(",")[0] for name in basemap.labels) == sorted(TOPICS[:6])
    assert usual.source.label.startswith("refund")


def test_a_vector_stands_beside_other_columns():
    rng = np.random.default_rng(0)

    def mixed(frame, latency=50):
        count = len(frame)
        return frame.assign(
            latency=rng.normal(latency, 5, count), app=rng.choice(["a", "b"], count)
        )

    basemap = fit(mixed(NORMAL))
    assert caught(basemap, mixed(USUAL)) < 0.04
    for points, column in (mixed(STRANGE), "embedding"), (mixed(USUAL[:20], 95), "latency"):
        results = basemap.addplot(points)
        assert {(r.anomaly, r.contributions[0].column) for r in results} == {(True, column)}
    assert [part.column for part in basemap.drift(mixed(USUAL, 55)).columns] == ["latency"]


def test_a_bad_vector_spoils_only_its_row(basemap):
    good = USUAL.embedding[0].tolist()
    cells = [good[1:], good[1:], good, LENGTH * [0], [np.nan, *good[1:]], None]
    *results, empty = basemap.addplot([{"embedding": cell} for cell in cells])
    assert [isinstance(result, RowError) for result in results] == [True, True, False, True, True]
    assert "expected a list of 96 finite numbers" in results[0].error
    assert (empty.anomaly, empty.empty) == (True, ["embedding"])
    assert (
        "row 1, column 'embedding' is 'oops'"
        in basemap.addplot([{"embedding": good}, {"embedding": "oops"}])[1].error
    )


def test_bad_normal_vectors_are_named_and_empty_ones_are_allowed():
    cells = NORMAL.embedding.tolist()
    with pytest.raises(InputError, match=r"row 3, column 'embedding' .* a list of 96"):
        fit(NORMAL.assign(embedding=[*cells[:3], cells[3][1:], *cells[4:]]))
    with pytest.raises(InputError, match="NumPy cuts long arrays short"):
        fit(as_csv(NORMAL[:20], lambda v: str(np.tile(v, 11))))
    basemap = fit(NORMAL.assign(embedding=[None, *cells[1:]]))
    assert caught(basemap, STRANGE) == 1
    assert "1 empty cell(s) in 'embedding'" in " ".join(basemap.notes)


def test_other_lists_are_no_vectors():
    frame = NORMAL.assign(
        tokens=[list(range(8 + n % 9)) for n in range(360)],
        tags=180 * [["a"], ["a", "b"]],
        band=180 * ["[0, 5]", "[5, 9]"],
    )
    roles = fit(frame).roles
    assert [roles[name] for name in ("tokens", "tags", "band")] == ["ignored", *2 * ["category"]]


def test_it_is_saved_taught_and_retrained(basemap):
    taught = basemap.teach(STRANGE)
    taught.save(file := io.BytesIO())
    file.seek(0)
    loaded = Basemap.load(file)
    assert loaded.addplot(POINTS) == taught.addplot(POINTS)
    assert loaded.addplot(POINTS[-1:]) == loaded.addplot(POINTS)[-1:]
    again = loaded.addplot(traffic(40, [6], seed=3))
    assert np.mean([result.anomaly for result in again]) < 0.2
    assert again[0].source.label.startswith("volcano")
    assert caught(loaded, traffic(20, [7], seed=3)) == 1
    retrained = basemap.retrain(traffic(120, [0, 7], seed=4))
    assert sorted(name.split(",")[0] for name in retrained.labels) == ["guitar", "refund"]


def test_a_score_compares_vectors_by_cosine():
    matrix = np.stack(NORMAL.embedding).astype(np.float64)
    expected = drcore.score(matrix, matrix[:, :2], preprocess="cosine").metrics
    longer = listed(NORMAL, lambda v: v * (1 + abs(v[5]) * 50))
    found = drcore.score(longer, matrix[:, :2]).metrics
    assert found["shepard_full"] == pytest.approx(expected["shepard_full"], abs=1e-4)


def test_a_batch_shows_a_changed_mix_and_a_new_topic(basemap):
    assert not basemap.drift(USUAL).drifted
    assert basemap.drift(NORMAL).effect < 0.05
    gaps = USUAL.assign(embedding=[v if n % 5 else None for n, v in enumerate(USUAL.embedding)])
    assert basemap.drift(gaps).summary.endswith("). 40 more could not be tested.")
    report = basemap.drift(traffic(100, [0, 0, 0, 0, 0, 1, 2, 3, 4, 5], seed=5))
    assert report.drifted
    assert report.clusters[0].label.startswith("refund")
    (group,) = basemap.drift(pd.concat([USUAL, STRANGE])).groups
    assert sorted(group.ids) == sorted(STRANGE.id)
    assert group.name.startswith("volcano")


def test_a_stream_sees_a_changed_mix_however_it_is_cut(basemap):
    usual = traffic(400, seed=6).sample(frac=1, random_state=0)
    changed = traffic(200, [0, 0, 0, 0, 0, 1, 2, 3, 4, 5], seed=7).sample(frac=1, random_state=0)
    points = pd.concat([usual, changed])
    drifts = [result.drift for result in basemap.addplot(points, stream=drcore.Stream())]
    assert np.mean([drift.alarm for drift in drifts[:400]]) < 0.03
    assert np.mean([drift.alarm for drift in drifts[500:]]) > 0.9
    basemap.addplot(points[:450], stream=(stream := drcore.Stream()))
    resumed = basemap.addplot(points[450:], stream=drcore.Stream.from_bytes(stream.to_bytes()))
    assert [result.drift for result in resumed] == drifts[450:]


def test_a_series_that_pandas_saved_keeps_its_name():
    assert as_csv(NORMAL[["embedding"]], str).columns == ("embedding",)
    saved = listed(NORMAL).embedding.sample(frac=1, random_state=0).to_csv().encode()
    assert drcore.read_table(saved).columns == ("embedding",)
    assert drcore.read_table(b",kind\n0,a\n1,b\n2,a\n").columns == ("kind",)
