"""Teaching a basemap that rows were normal, and retraining one."""

import io
from datetime import datetime, timedelta

import numpy as np
import pytest
from scipy.signal import lfilter

from drcore import Basemap, Stream, read_table
from drcore.errors import FormatError, InputError
from tests.drcore.monitor.test_archive import file_of, members_of, saved, without_derived

MIXING = np.eye(6) + 0.3 * np.random.default_rng(99).normal(size=(6, 6))
STEPS = np.arange(200)
START = datetime(2026, 3, 14)


def machine(n_rows, seed):
    shocks = np.random.default_rng(seed).normal(size=(n_rows, 6))
    return lfilter([0.8], [1, -0.6], shocks, axis=0) @ MIXING


def with_fault(seed, shape=8.0):
    """The fault is in the first column, in rows 100 to 299 of 400."""
    rows = machine(400, seed)
    rows[100:300, 0] += shape(seed) if callable(shape) else shape
    return rows


def followed(basemap, rows):
    """Whether the alarm is on at each row, and the incidents."""
    results = basemap.addplot(rows, stream=(stream := Stream()))
    return np.array([result.alarm.on for result in results]), stream.incidents


def places(results):
    return np.array([(result.x, result.y) for result in results])


def log(first, n_rows, form="%Y-%m-%dT%H:%M:%S", **changes):
    """Records of every role, one a minute. A change of None takes a column away."""
    records = []
    for n, row in enumerate(machine(n_rows, first), first):
        busy = n // 50 % 2
        record = {
            "time": (START + timedelta(minutes=n)).strftime(form),
            "id": f"r{n}",
            "flow": 20 + row[0] + 10 * busy,
            "heat": 60 + row[1],
            "wind": 45 + 20 * np.tanh(row[2]),
            "meter": 5000.0 + 2 * n,
            "recipe": ["plain", "rich"][busy],
            "crew": ["day", "night"][busy],
            "speed": 900,
        }
        for name, change in changes.items():
            if change is None:
                del record[name]
            else:
                record[name] = change(record[name])
        records.append(record)
    return records


@pytest.fixture(scope="module")
def basemap():
    return Basemap.fit(machine(1500, 0), method="pca")


@pytest.fixture(scope="module")
def taught(basemap):
    return basemap.teach(with_fault(1)[95:310])


@pytest.fixture(scope="module")
def plant():
    roles = {"wind": "angle", "meter": "trend", "id": "id", "speed": "ignored"}
    rows = log(0, 600, "%d/%m/%Y %H:%M")
    return Basemap.fit(rows, method="pca", roles=roles, labels="crew", running="speed > 100")


@pytest.mark.parametrize(
    "shape",
    [
        8.0,
        500.0,
        12 * np.minimum(np.minimum(STEPS, STEPS[::-1]) / 20, 1),
        lambda seed: 7 * np.sin(STEPS / 3 + seed),
        lambda seed: 5 * np.random.default_rng(seed + 50).normal(size=200),
        10.0 * (STEPS < 6),
    ],
    ids=["step", "huge step", "ramps", "oscillation", "noise", "blip"],
)
def test_taught_behaviour_is_quiet_when_it_recurs_and_other_faults_are_not(basemap, shape):
    taught = basemap.teach(with_fault(1, shape)[95:310])
    again = with_fault(2, shape)
    assert followed(basemap, again)[1]
    on, incidents = followed(taught, again)
    assert (on.sum(), incidents) == (0, [])
    for rows in machine(400, 3), again:
        rows[200:, 3] += 6
        on, incidents = followed(taught, rows)
        assert 200 <= on.argmax() <= 205
        assert incidents[0].contributions[0].column == "3"


def test_the_old_normal_stays_quiet(basemap, taught):
    rows = machine(3000, 4)
    assert followed(taught, rows)[0].sum() <= followed(basemap, rows)[0].sum()


@pytest.mark.parametrize("size", [-8, 4, 16])
def test_another_level_of_the_taught_column_is_caught(taught, size):
    assert 100 <= followed(taught, with_fault(5, size))[0].argmax() <= 105


def test_an_accepted_shift_is_watched_as_closely_as_the_old_level(basemap):
    shift = np.array([9, 0, -5, 0, 0, 0])
    taught = basemap.teach(machine(800, 6) + shift)
    assert len(followed(taught, machine(3000, 4) + shift)[1]) <= 1
    rows = machine(400, 7)
    rows[200:, 4] += 3
    before, after = followed(basemap, rows)[0], followed(taught, rows + shift)[0]
    assert 200 <= after.argmax() <= before.argmax() + 2


def test_old_rows_and_the_old_basemap_are_unchanged(basemap):
    content = saved(basemap)
    taught = basemap.teach(with_fault(1)[95:310])
    assert saved(basemap) == content
    np.testing.assert_array_equal(taught.table.values[:1500], basemap.table.values)
    np.testing.assert_array_equal(taught.coordinates[:1500], basemap.coordinates)
    np.testing.assert_array_equal(taught.clusters[:1500], basemap.clusters)
    assert taught.taught.tolist() == list(range(1500, 1715))
    assert "the last 215 rows were taught, and count as normal" in taught.notes


def test_points_land_on_the_taught_rows_and_anomalies_beyond_them(basemap, taught):
    island = taught.coordinates[1505:1705]
    results = taught.addplot(with_fault(2)[100:300])
    normal = [result for result in results if not result.anomaly]
    assert len(normal) >= 194
    assert {result.source.cluster for result in normal} == {basemap.clusters.max() + 1}
    gap = np.linalg.norm(places(normal).mean(axis=0) - island.mean(axis=0))
    assert gap < 0.1 * np.linalg.norm(island.mean(axis=0))
    (anomaly,) = taught.addplot([[0, 0, 0, 9, 0, 0]])
    assert np.hypot(anomaly.x, anomaly.y) > np.hypot(*taught.coordinates.T).max()


def test_a_few_wild_rows_stay_normal_through_saving_deriving_and_teaching(basemap):
    wild = machine(5, 8) + np.array([0, 1e5, 0, 0, 0, 0])
    twice = basemap.teach(wild).teach(with_fault(1)[95:310])
    content = saved(twice)
    for file in io.BytesIO(content), file_of(without_derived(members_of(content))):
        loaded = Basemap.load(file)
        assert saved(loaded) == content
        assert not np.isin(loaded.taught, loaded.left_out).any()
        assert not any(result.anomaly for result in loaded.addplot(wild))


def test_damaged_lessons_are_refused(taught):
    members = members_of(saved(taught))
    damaged = [members | {"document": members["document"] | {"lessons": [1715]}}]
    for name in members:
        if "lessons" in name or name == "taught_times":
            damaged.append(members | {name: members[name].astype(np.float16)})
    for file in map(file_of, damaged):
        with pytest.raises(FormatError):
            Basemap.load(file)


def test_how_points_are_cut_into_calls_changes_nothing(taught):
    rows = with_fault(2)[80:130]
    rows[30, 1] = np.nan
    stream = Stream()
    singly = []
    for row in rows:
        stream = Stream.from_bytes(stream.to_bytes())
        singly += taught.addplot(row[None], stream=stream)
    assert singly == taught.addplot(rows, stream=Stream())


def test_a_stream_starts_afresh_with_the_taught_basemap(basemap, taught):
    rows = with_fault(2)
    basemap.addplot(rows[:200], stream=(stream := Stream()))
    taught.addplot(rows[200:], stream=stream)
    assert [(incident.start, incident.end) for incident in stream.incidents] == [(100, 199)]


@pytest.mark.parametrize(
    "change",
    [
        {"recipe": lambda _: "trial"},
        {"meter": lambda reading: reading - 6000},
        {"heat": lambda _: None, "wind": lambda _: None},
        {"heat": lambda _: 60.0},
        {"crew": lambda _: "weekend"},
        {"wind": lambda degrees: degrees + 180},
    ],
    ids=["new level", "meter reset", "empty cells", "frozen", "new label", "angle"],
)
def test_special_cells_can_be_taught(plant, change):
    taught = plant.teach(log(700, 100, id=None, speed=None, **change))
    for name in "columns", "roles", "units", "running", "preprocess", "weights":
        assert getattr(taught, name) == getattr(plant, name)
    assert taught.labels[:2] == plant.labels
    assert taught.table.row(599) == plant.table.row(599)
    again = log(900, 100, "%d/%m/%Y %H:%M", **change)
    assert followed(plant, again)[1]
    assert followed(taught, again)[1] == []
    assert sum(result.anomaly for result in taught.addplot(again)) <= 5
    assert followed(taught, log(1000, 200))[1] == []
    assert taught.addplot(log(900, 1, recipe=lambda _: "other"))[0].anomaly
    content = saved(taught)
    assert saved(Basemap.load(file_of(without_derived(members_of(content))))) == content


@pytest.mark.parametrize("preprocess", ["none", "cosine"])
def test_rows_may_have_gaps_though_the_fitted_ones_could_not(preprocess):
    basemap = Basemap.fit(machine(300, 0) + 9, method="pca", preprocess=preprocess)
    rows, again = machine(150, 1) - 9, machine(150, 2) - 9
    rows[::3, 1] = again[::3, 1] = np.nan
    for new in basemap.teach(rows), basemap.retrain(rows):
        assert sum(result.anomaly for result in new.addplot(again[1::3])) <= 3
    assert sum(result.anomaly for result in basemap.teach(rows).addplot(again)) <= 6


def test_a_constant_is_taught_one_new_value_and_not_any():
    def at(setpoint, seed):
        return np.c_[machine(200, seed), np.full(200, setpoint)]

    taught = Basemap.fit(at(50, 0), method="pca").teach(at(60, 1))
    shares = [np.mean([r.anomaly for r in taught.addplot(at(k, 2))]) for k in (50, 60, 70)]
    assert shares == pytest.approx([0, 0, 1], abs=0.05)


def test_rows_taught_without_a_label_or_a_trend_go_with_any(plant):
    hot = {"heat": lambda heat: heat + 15}
    taught = plant.teach(log(700, 100, crew=None, meter=None, **hot))
    assert followed(taught, log(900, 100, **hot))[1] == []


def test_rows_at_which_the_machine_stands_are_not_taught(plant):
    rows = log(700, 20) + log(720, 30, speed=lambda _: 0)
    assert len(plant.teach(rows).taught) == 20


def test_decimal_commas_and_units_in_the_fitted_rows_are_kept():
    lines = [f"{a:.2f} kW;{b:.2f};{1.5 + n % 2}" for n, (a, b, *_) in enumerate(machine(200, 0))]
    table = read_table("\n".join(["power;heat;size", *lines]).replace(".", ",").encode())
    basemap = Basemap.fit(table, method="pca", roles={"size": "category"})
    rows = [{"power": a + 20, "heat": b, "size": "big"} for a, b, *_ in machine(50, 1)]
    taught = basemap.teach(rows)
    assert taught.units == basemap.retrain(rows).units == {"power": "kW"}
    points = [{"power": 0, "heat": 0, "size": 1.5}, {"power": 20, "heat": 0, "size": "big"}]
    assert [result.anomaly for result in taught.addplot(points)] == [False, False]


@pytest.mark.parametrize("call", [Basemap.teach, Basemap.retrain])
def test_bad_rows_are_named(basemap, call):
    with pytest.raises(InputError, match="rows: expected at least 3, but got 2"):
        call(basemap, machine(2, 1))
    with pytest.raises(InputError, match="rows: row 3, column 0 is 'open'"):
        call(basemap, [*machine(3, 1).tolist(), ["open", 0, 0, 0, 0, 0]])


@pytest.mark.parametrize("own_map", [False, True])
def test_retraining_keeps_the_orientation(own_map):
    rows = machine(900, 0) + 8 * np.eye(6)[np.arange(900) // 100 % 3]
    turned = 50 * Basemap.fit(rows[:450], method="pca").coordinates[:, ::-1]
    options = {"embedding": turned} if own_map else {"method": "pca"}
    old = Basemap.fit(rows[:450], labels=np.arange(450) // 100 % 3, **options)
    new = old.retrain(rows[450:])
    assert (new.method, new.labels, len(new.table)) == (old.method, (0, 1, 2), 450)
    for cluster in range(3):
        before, after = (
            one.coordinates[one.clusters == cluster].mean(axis=0) for one in (old, new)
        )
        assert np.linalg.norm(after - before) < 0.15 * np.linalg.norm(before)


def test_retraining_forgets_the_old_rows_and_the_lessons(taught):
    new = taught.retrain(machine(600, 9) + 20)
    assert len(new.taught) == 0
    assert [result.anomaly for result in new.addplot([6 * [20], 6 * [0]])] == [False, True]


def test_retraining_keeps_the_options_without_ids_and_ignored_columns(plant):
    new = plant.retrain(log(700, 400, id=None, speed=None))
    for name in "columns", "roles", "running", "labels", "params", "preprocess":
        assert getattr(new, name) == getattr(plant, name)
    assert followed(new, log(1100, 100, "%d/%m/%Y %H:%M"))[1] == []
    bare = plant.retrain(log(700, 400, crew=None, meter=None))
    assert (bare.roles["meter"], bare.labels) == ("ignored", plant.labels)
    assert followed(bare, log(1100, 100))[1] == []
