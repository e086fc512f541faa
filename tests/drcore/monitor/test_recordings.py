import io
import re
import struct

import numpy as np
import pandas as pd
import pytest
from scipy import signal

from drcore import Basemap, InputError, Stream, read_table, read_waveform
from drcore.tables.writing import zip_bytes
from tests.support.sounds import RATE, RESONANCE, content, hum, worn, write

NORMAL = hum(10)
HEALTHY = hum(3, seed=1)


@pytest.fixture(scope="module")
def basemap():
    return Basemap.fit(read_waveform(content(NORMAL)), method="pca")


def levels(table):
    return table.values[:, 3:]


def verdict(basemap, samples, **options):
    (found,) = basemap.judge_recordings(content(samples, **options))
    return found


def hertz_in(name):
    low, high, kilo = re.match(r"([\d.]+) to ([\d.]+) (k?)Hz", name).groups()
    return [float(edge) * (1000 if kilo else 1) for edge in (low, high)]


def test_bands_hold_the_power_that_scipy_finds():
    table = read_waveform(NORMAL, sample_rate=RATE, window=2048 / RATE, overlap=0.5, n_bands=20)
    _, times, density = signal.spectrogram(NORMAL, RATE, "hann", 2048, 1024)
    assert table.numbers(1) == pytest.approx(times - times[0])
    total = (10 ** (levels(table)[:, :20] / 10)).sum(axis=1)
    assert total == pytest.approx(density[2:819].sum(axis=0) * RATE / 2048, rel=1e-4)


@pytest.mark.parametrize("seed", range(12))
def test_any_rate_and_length_give_distinct_named_bands(seed):
    rng = np.random.default_rng(seed)
    rate, count = 10 ** rng.uniform(1, 5.5), int(10 ** rng.uniform(2.7, 5.5))
    table = read_waveform(rng.normal(size=count), sample_rate=rate)
    assert len(set(table.columns)) == len(table.columns)
    assert len(table) >= 12
    assert np.isfinite(levels(table)).all()


def npy(samples):
    np.save(file := io.BytesIO(), samples)
    return file.getvalue()


def test_every_form_gives_the_same_levels(tmp_path):
    whole = np.rint(HEALTHY * 2**15).astype(np.int16)
    floats = whole / np.float32(2**15)
    expected = pytest.approx(levels(read_waveform(content(whole))), abs=1e-2)
    timed = pd.DataFrame({"t": np.arange(len(floats)) / RATE, "acc": floats})
    for sound in (
        content(floats, subtype="FLOAT"),
        content(whole, kind="FLAC"),
        content(whole, kind="RF64"),
        write(tmp_path / "a.wav", whole, subtype="PCM_24"),
        io.BytesIO(content(whole)),
        zip_bytes([("a.wav", content(whole))]),
    ):
        assert levels(read_table(sound)) == expected
    for samples in whole, floats + 9.81, npy(floats), timed, timed.to_csv(sep=";").encode():
        assert levels(read_waveform(samples, sample_rate=RATE)) == expected


def test_a_fault_is_named_in_hertz_and_decibels(basemap):
    assert np.mean([result.anomaly for result in basemap.addplot(content(HEALTHY))]) <= 0.05
    assert verdict(basemap, HEALTHY).verdict == "normal"
    result = basemap.addplot(content(worn(1, 2)))[3]
    low, high = hertz_in(result.window.reason)
    assert result.anomaly
    assert low < RESONANCE < high
    assert re.search(r"is \d+ dB above normal", result.window.reason)
    assert result.window.start == pytest.approx(3 * 512 / RATE)
    assert len(result.window.levels) == 32


def test_impacts_show_in_the_envelope_at_their_rate():
    quiet, knocking = (read_waveform(content(x)) for x in (HEALTHY, worn(3, 1, size=0.1)))
    rises = dict(
        zip(quiet.columns[3:], (levels(knocking) - levels(quiet)).mean(axis=0), strict=True)
    )
    envelope = [name for name in rises if name.startswith("envelope")]
    low, high = hertz_in(max(envelope, key=rises.get).partition(" at ")[2])
    assert low < 107 < high
    assert rises["impulsiveness of 2.4 to 4.8 kHz"] > 1


def test_a_whole_recording_shows_what_no_window_does(basemap):
    faint = verdict(basemap, worn(3, 2, size=0.011))
    assert (faint.verdict, faint.reason[:10]) == ("anomaly", "on average")
    assert faint.anomalies < faint.n_windows / 10
    assert {verdict(basemap, 1.03 * hum(2, seed)).verdict for seed in range(3, 13)} == {"normal"}


def test_added_recordings_inherit_the_settings_in_any_form(tmp_path):
    fitted = Basemap.fit(
        read_waveform(NORMAL, sample_rate=RATE, window=0.1, n_bands=12), method="pca"
    )
    fitted.save(tmp_path / "saved.drmap")
    loaded = Basemap.load(tmp_path / "saved.drmap")
    path = write(tmp_path / "new.wav", HEALTHY, subtype="FLOAT")
    expected = [result.score for result in fitted.addplot(path)]
    assert len(expected) == 59
    as_csv = pd.Series(HEALTHY, name="acc").to_csv(index=False).encode()
    for points in read_waveform(path), HEALTHY, npy(HEALTHY), as_csv, read_table(as_csv):
        assert [result.score for result in loaded.addplot(points)] == pytest.approx(expected, 1e-3)
    both = loaded.judge_recordings(read_table([as_csv, as_csv]))
    assert [(one.file, one.n_windows) for one in both] == [("file 1", 59), ("file 2", 59)]
    with pytest.raises(InputError, match="other settings"):
        loaded.addplot(read_waveform(path).take(np.arange(5)))
    with pytest.raises(InputError, match="window: added recordings"):
        loaded.read_table(path, window=1)


@pytest.mark.parametrize("rate", [11_025, 44_100, 48_000])
def test_another_rate_gets_the_same_verdicts(basemap, rate):
    for samples, expected in (HEALTHY, "normal"), (worn(2, 2), "anomaly"):
        assert (
            verdict(basemap, signal.resample_poly(samples, rate, RATE), rate=rate).verdict
            == expected
        )


def test_silence_and_clipping_are_sensor_faults(basemap):
    gap = np.r_[HEALTHY[:RATE], np.zeros(RATE // 2), HEALTHY[RATE:]]
    hiss = 1e-6 * np.random.default_rng(0).normal(size=RATE)
    cases = [(gap, "silence"), (hiss, "silence"), ((9 * HEALTHY).clip(-1, 1), "clipping")]
    for samples, fault in [*cases, (HEALTHY.clip(-0.1, 1), "clipping")]:
        found = verdict(basemap, samples, subtype="FLOAT")
        assert (found.verdict, found.reason.split()[0]) == ("sensor_fault", fault)
    (first, *_) = basemap.addplot(content(0 * HEALTHY), stream=(stream := Stream()))
    assert (first.anomaly, first.contributions[0].value) == (True, "silence")
    assert "dropout" in [incident.kind for incident in stream.incidents]


def test_tones_and_quiet_sound_are_not_clipped():
    times = np.arange(RATE) / RATE
    for samples in np.sin(2 * np.pi * 1000 * times), 0.03 * np.sin(100 * times), HEALTHY / 100:
        assert set(read_waveform(content(samples)).cells(2)) == {"ok"}


def test_a_sensors_faults_are_not_fitted():
    fitted = Basemap.fit(read_waveform(content(np.r_[np.zeros(RATE), NORMAL])), method="pca")
    assert "windows are silent or clipped" in fitted.notes[0]
    assert verdict(fitted, 0 * HEALTHY).verdict == "sensor_fault"
    with pytest.raises(InputError, match=r"fault \(channel 2: silence\)"):
        Basemap.fit(read_waveform(content(np.c_[NORMAL, 0 * NORMAL])))


def test_channels_are_kept_apart():
    fitted = Basemap.fit(read_waveform(content(np.c_[NORMAL, hum(10, 5)])), method="pca")
    assert "channel 2: 3." in verdict(fitted, np.c_[HEALTHY, worn(3, 6)]).reason
    assert verdict(fitted, np.c_[0 * HEALTHY, HEALTHY]).reason.startswith("channel 1: silence")
    with pytest.raises(InputError, match="has one channel, but the basemap has 'channel 1'"):
        verdict(fitted, HEALTHY)
    second = read_waveform(content(np.c_[NORMAL, hum(10, 5)]), channels=2)
    assert (levels(second) == levels(read_waveform(content(hum(10, 5))))).all()


def test_a_loggers_columns_are_counted_as_they_stand_and_its_clock_is_checked():
    rows = np.arange(len(HEALTHY))
    frame = pd.DataFrame({"t": rows / RATE, "x": HEALTHY, "y": worn(3), "n": rows % 256})
    file = frame.to_csv().encode()
    assert read_waveform(file, sample_rate=RATE).recordings[0].channels == ("x", "y")
    chosen = levels(read_waveform(file, sample_rate=RATE, channels=3))
    assert chosen == pytest.approx(levels(read_waveform(HEALTHY, sample_rate=RATE)), abs=1e-2)
    with pytest.raises(InputError, match="does not suit a sample rate of 24,000 Hz"):
        read_waveform(file, sample_rate=2 * RATE)


def test_a_tone_may_cross_a_bands_edge_and_a_gain_is_named(basemap):
    def with_tone(hertz, seed):
        return hum(6, seed) + 0.02 * np.sin(2 * np.pi * hertz * np.arange(6 * RATE) / RATE)

    edge = hertz_in(basemap.columns[22])[0]
    fitted = Basemap.fit(read_waveform(content(with_tone(0.994 * edge, 0))), method="pca")
    assert verdict(fitted, with_tone(1.004 * edge, 1)).verdict == "normal"
    assert verdict(basemap, 2 * HEALTHY).reason.endswith("all bands are about 6 dB above normal")


def test_files_have_labels():
    table = read_waveform([content(hum(4)), content(worn(4))])
    fitted = Basemap.fit(table, method="pca", labels=["light", "loaded"])
    assert fitted.addplot(content(worn(1, 3)))[0].source.label == "loaded"


def test_a_recording_is_taught_and_retrained(basemap):
    assert verdict(basemap.teach(content(worn(4, 2))), worn(2, 3)).verdict == "normal"
    with pytest.raises(InputError, match="without silence or clipping"):
        basemap.teach(content(0 * HEALTHY))
    assert verdict(basemap.retrain(content(worn(8, 2))), worn(2, 3)).verdict == "normal"


WAV = content(HEALTHY)
FLAC = content(HEALTHY, kind="FLAC")


@pytest.mark.parametrize(
    ("file", "message"),
    [
        (WAV[:30_000], "less than its header claims, and ends after 1.25 s"),
        (WAV[:40] + struct.pack("<I", 2**31) + WAV[44:], "cut short"),
        (content(HEALTHY, kind="RF64")[:30_000], "cut short"),
        (WAV[:20], "not a whole sound file"),
        (FLAC[:20_000], "not a whole sound file|cut short"),
        (FLAC[:9000] + 200 * b"x" + FLAC[9200:], "not a whole sound file|cut short"),
        (FLAC[:21] + b"\xff\xff" + FLAC[23:], "too many for"),
        (content(HEALTHY[:1000]), "shorter than a window of 0.171 s"),
        (content(HEALTHY[:0]), "shorter than a window"),
        (content(HEALTHY, 8000), "8,000 Hz cannot cover the bands, which go up to 4,800 Hz"),
        (content(np.r_[HEALTHY, np.nan, HEALTHY], subtype="FLOAT"), "a sample is NaN"),
        (npy(HEALTHY), "with their `sample_rate`"),
    ],
    ids=range(12),
)
def test_a_bad_recording_gets_a_message(basemap, file, message):
    with pytest.raises(InputError, match=message):
        basemap.addplot(file)
