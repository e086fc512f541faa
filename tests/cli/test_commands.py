import io
import json
import re
import shlex
import subprocess

import numpy as np
import pandas as pd
import pytest
from click.testing import CliRunner

import drcore
from drcore.synthetic.pump import pump
from drmap.cli import main
from tests.support import sounds, texts
from tests.support.cells import cells
from tests.support.data import blobs
from tests.support.processes import Process, all_gone, command_of, environment, wait_for

NORMAL, POINTS = (pd.DataFrame(records) for records in pump())
NORMAL = NORMAL[::5].reset_index(drop=True)


@pytest.fixture(autouse=True)
def files(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    NORMAL.to_csv("normal.csv", sep=";", decimal=",", index=False)
    POINTS[:20].to_csv("calm.csv", index=False)
    POINTS[24:28].to_excel("knock.xlsx", index=False)


@pytest.fixture(params=["local", "remote"])
def drmap(request):
    where = ["--url", request.getfixturevalue("service").url] if request.param == "remote" else []
    return lambda line, **more: CliRunner().invoke(
        main, shlex.split(line) + where, catch_exceptions=False, **more
    )


def fitted(drmap):
    reply = json.loads(
        drmap("basemap normal.csv -o pump.drmap --labels mode --json --plot map.png").stdout
    )
    return reply["id"] or "pump.drmap"


def test_basemap_then_addplot(drmap, tmp_path):
    name = fitted(drmap)
    assert drmap(f"addplot {name} calm.csv --false-alarm-rate 0.001").exit_code == 0
    knock = drmap(f"addplot {name} knock.xlsx --only-anomalies --plot knock.svg")
    assert knock.exit_code == 3
    assert knock.stderr == "1 normal, 3 anomalous\n"
    assert re.search(r"1 +ANOMALY .* load +vibration mm/s is [\d.]+, expected", knock.stdout)
    lines = drmap(f"addplot {name} knock.xlsx --json --stream s").stdout.splitlines()
    expected = drcore.Basemap.load("pump.drmap").addplot(POINTS[24:28], stream=drcore.Stream())
    assert [json.loads(line)["drift"]["score"] for line in lines] == [
        r.drift.score for r in expected
    ]
    assert (tmp_path / "map.png").read_bytes().startswith(b"\x89PNG")
    assert "<svg" in (tmp_path / "knock.svg").read_text()


def test_embed_then_score(drmap, tmp_path):
    NORMAL.assign(id=[f"s{n}" for n in range(len(NORMAL))]).to_parquet("normal.parquet")
    options = "--preprocess table --labels mode --weight 'inlet °C=2'"
    printed = drmap(f"embed normal.parquet {options} --method pca --plot map.png").stdout
    xy = pd.read_csv(io.StringIO(printed))
    assert list(xy) == ["id", "x", "y"]
    xy[::-1].to_csv("xy.csv", index=False)
    report = json.loads(
        drmap(f"score normal.parquet xy.csv {options} --json --plot score.png").stdout
    )
    assert report["metrics"]["shepard_full"] > 0.95
    assert report["metrics"]["label_accuracy"] > 0.95
    np.save("noise.npy", np.random.default_rng(0).random((len(NORMAL), 2)))
    poor = drmap(f"score normal.parquet noise.npy {options} --strict")
    assert poor.exit_code == 3
    assert "near_band_scrambled" in poor.stdout
    assert (tmp_path / "score.png").exists()


def test_compare(drmap, tmp_path):
    np.save("mine.npy", NORMAL.iloc[:, 2:4].to_numpy())
    line = "compare normal.csv --preprocess table --methods pca,bandmap --seeds 1 --processes 1"
    ended = drmap(f"{line} --embedding mine.npy --report report.html --plot maps.png")
    assert re.findall(r"^\d +(\w+)", ended.stdout, re.MULTILINE) == ["bandmap", "pca", "mine"]
    assert "Use bandmap" in (tmp_path / "report.html").read_text()


def test_the_demo_finds_its_faults(drmap, client):
    printed = drmap("demo").stdout
    for monitor in list(client.monitors()):
        if monitor.name.startswith("demo "):  # They would fall silent in other tests.
            client.delete_monitor(monitor.name)
    for row, column in [
        (26, "vibration"),
        (95, "pressure"),
        (171, "outlet °C is empty"),
        (399, "bearing"),
    ]:
        assert re.search(rf"^ *{row} +ANOMALY.* load +{column}", printed, re.MULTILINE)


@pytest.mark.parametrize(
    ("line", "code", "message"),
    [
        ("embed normal.csv", 1, "preprocess=table"),
        ("embed normal.csv --method magic", 1, "got 'magic'"),
        ("embed nowhere.csv", 2, "does not exist"),
        ("embed normal.csv -o no/where.csv", 2, "there is no folder"),
        ("score normal.csv calm.csv --preprocess table", 1, "20 rows"),
        ("basemap normal.csv -o x --role nope=id", 1, "no column is called 'nope'"),
        ("addplot nothing calm.csv", 1, "nothing"),
    ],
)
def test_an_error_is_one_line(drmap, line, code, message):
    ended = drmap(line)
    assert ended.exit_code == code
    assert message in ended.stderr.splitlines()[-1]


def test_a_service_that_is_not_there_is_one_line():
    ended = CliRunner().invoke(main, ["embed", "normal.csv", "--url", "http://127.0.0.1:9"])
    assert ended.exit_code == 1
    assert ended.stderr.count("\n") == 1


@pytest.mark.parametrize("form", ["csv", "no header", "json"])
def test_piped_rows_are_answered_as_they_come(form):
    drcore.Basemap.fit(NORMAL, method="pca").save("pump.drmap")
    rows = POINTS[:3].astype({"flow m³/h": object})
    rows.loc[1, "flow m³/h"] = "oops"
    text = (
        rows.to_json(orient="records", lines=True)
        if form == "json"
        else rows.to_csv(index=False, header=form == "csv", sep=";")
    )
    *header, first, bad, last = text.splitlines(keepends=True)
    command, pipe = (
        ["drmap", "addplot", "pump.drmap", "--json", "--false-alarm-rate=0.001"],
        subprocess.PIPE,
    )
    with subprocess.Popen(
        command, stdin=pipe, stdout=pipe, env=environment(), text=True, bufsize=1
    ) as process:
        answers = []
        for lines in [*header, first], [bad], [last]:
            process.stdin.writelines(lines)
            answers.append(json.loads(process.stdout.readline()))
        process.stdin.close()
    assert [answer.get("anomaly") for answer in answers] == [False, None, False]
    assert "is 'oops'" in answers[1]["error"]
    assert process.returncode == 4


@pytest.mark.parametrize(
    ("text", "options", "code", "message"),
    [
        ("A,B,C,D,E,F,G\n1,2,3,4,5,6,7\n", [], 1, "are absent"),
        ("Pump 7\n\n" + POINTS[:2].to_csv(index=False), ["--header=3"], 0, "too few"),
    ],
)
def test_a_piped_header_is_checked_once(text, options, code, message):
    drcore.Basemap.fit(NORMAL, method="pca").save("pump.drmap")
    command = ["drmap", "addplot", "pump.drmap", "--false-alarm-rate=0.0001", *options]
    ended = subprocess.run(command, input=text, env=environment(), capture_output=True, text=True)
    assert ended.returncode == code
    assert message in ended.stderr


def test_a_backup_of_the_wrong_folder_leaves_the_last_one_alone(tmp_path):
    (tmp_path / "all.zip").write_text("good")
    ended = CliRunner().invoke(main, ["backup", "all.zip", "--data-dir", "typo"])
    assert ended.exit_code == 1
    assert (tmp_path / "all.zip").read_text() == "good"


def test_sigterm_leaves_no_process_of_a_comparison_behind():
    line = "drmap compare normal.csv --preprocess table --methods tsne --seeds 20 --processes 2"
    with Process(*line.split()) as command:
        wait_for(
            lambda: sum("LokyProcess" in " ".join(command_of(p)) for p in command.family()) == 2
        )
        family = command.family()
        assert command.stop() == 143
    wait_for(lambda: all_gone(family), 30)


def run(line):
    return CliRunner().invoke(main, shlex.split(line), catch_exceptions=False)


def test_a_stream_is_resumed_from_its_state_file():
    run("basemap normal.csv -o pump.drmap --method pca")
    POINTS[:172].to_csv("first.csv", index=False)
    POINTS[172:200].to_csv("second.csv", index=False)
    assert "dropout" not in run("addplot pump.drmap first.csv --state pump.stream").stdout
    printed = run("addplot pump.drmap second.csv --state pump.stream").stdout
    assert re.search(r"^dropout +170 .* 173 .* outlet °C", printed, re.MULTILINE)
    assert drcore.Stream.load("pump.stream").position == 200


def test_a_backtest_lists_incidents_and_saves_its_page_and_basemap(tmp_path):
    pd.concat(map(pd.DataFrame, pump())).to_csv("history.csv", sep=";", decimal=",", index=False)
    ended = run(
        "backtest history.csv --train ..2026-03-10 --exclude 0..100 --labels mode --method pca "
        "--running 'flow m³/h > 5' -o report.html --basemap pump.drmap"
    )
    assert ended.exit_code == 3
    assert re.search(
        r"^fault +1465 \(2026-03-10 00:25:00\).* vibration", ended.stdout, re.MULTILINE
    )
    assert "4 incidents in 400 rows" in (tmp_path / "report.html").read_text()
    assert len(drcore.Basemap.load("pump.drmap").table) == 1340
    found = json.loads(run("backtest history.csv --train 1440 --method pca --json").stdout)
    assert list(found["columns"]) == ["vibration mm/s", "pressure bar", "outlet °C", "bearing °C"]
    assert run("backtest history.csv --train soon").exit_code == 2


def test_score_takes_an_h5ad_and_fails_a_map_by_its_limits(drmap, tmp_path):
    rows, labels = blobs(150, 6)
    cells(rows, labels).write_h5ad("cells.h5ad")
    score = "score cells.h5ad X_umap --labels type --matrix X_pca"
    passed = drmap(f"{score} --strict --min shepard_full=0.5 --rows rows.csv --report map.html")
    assert passed.exit_code == 0
    assert "Distances across the map can be read" in passed.stdout
    assert list(pd.read_csv("rows.csv").iloc[1][["id", "dubious"]]) == ["Cell-1", False]
    assert "cells.h5ad: 150 rows and 4 columns" in (tmp_path / "map.html").read_text()
    failed = drmap(f"{score} --min recall_k15=0.99 --max stress_full=0.001 --max shepard_full=1")
    assert failed.exit_code == 3
    assert re.search(
        r"recall_k15 is .*, below 0.99; stress_full is .*, above 0.001.$", failed.stderr
    )
    for mistake in "--min recal=1", "--min recall_k15=high", "--fail-on crushed", "--groups stress":
        assert drmap(f"{score} --strict {mistake}").exit_code == 2


def test_a_caution_fails_a_map_only_if_it_is_named(drmap):
    rows, labels = blobs(150, 3)
    centres = 12 * np.eye(3)[labels]
    np.savez("both.npz", X=rows, small=centres + (rows - centres) / 10)
    assert drmap("score both.npz small --strict").exit_code == 0
    assert drmap("score both.npz small --fail-on cluster_crushed").exit_code == 3


def test_compare_takes_a_grid_and_a_file_that_is_named_as_a_method(drmap):
    rows = blobs(60)[0]
    np.save("rows.npy", rows)
    np.savetxt("bandmap.csv", rows[:, :2], delimiter=",")
    line = "compare rows.npy --methods bandmap --grid steps=10,20 --embedding bandmap.csv"
    report = json.loads(drmap(f"{line} --seeds 1 --processes 1 --json").stdout)
    names = {standing["method"] for standing in report["ranking"]}
    assert names == {"bandmap steps=10", "bandmap steps=20", "your bandmap"}


def test_drift_passes_a_clean_batch_that_has_an_anomaly_by_chance(drmap):
    rows = blobs(1500)[0]
    np.save("rows.npy", rows[:900])
    np.save("clean.npy", rows[900:])
    np.save("one_kind.npy", rows[900::3])
    name = json.loads(drmap("basemap rows.npy -o b.drmap --method pca --json").stdout)["id"]
    name = name or "b.drmap"
    assert drmap(f"addplot {name} clean.npy").exit_code == 3
    assert drmap(f"drift {name} clean.npy").exit_code == 0
    changed = drmap(f"drift {name} one_kind.npy")
    assert changed.exit_code == 3
    assert "grew from 33% to 100%" in changed.stdout


def test_texts_are_quoted_beside_their_verdicts(drmap):
    texts.NORMAL.to_parquet("texts.parquet")
    pd.concat([texts.USUAL, texts.STRANGE]).to_json("new.jsonl", orient="records", lines=True)
    reply = json.loads(drmap("basemap texts.parquet -o texts.drmap --method pca --json").stdout)
    name = reply["id"] or "texts.drmap"
    printed = drmap(f"addplot {name} new.jsonl --only-anomalies").stdout
    assert re.search(
        r'\[q2-0\]  "about my volcano, case 2 0"\n +nearest:  \[q0-\d+\]  "ab', printed
    )
    assert '  "about my volcano' in drmap(f"drift {name} new.jsonl").stdout


def test_each_recording_gets_a_verdict_that_decides_the_exit_code(drmap, tmp_path):
    for name, samples in ("a", sounds.hum(8)), ("b", sounds.hum(2, 1)), ("c", sounds.worn(2, 2)):
        sounds.write(tmp_path / f"{name}.wav", samples)
    reply = json.loads(drmap("basemap a.wav -o a.drmap --method pca --window 0.25s --json").stdout)
    name = reply["id"] or "a.drmap"
    healthy = drmap(f"addplot {name} b.wav")
    assert (healthy.exit_code, healthy.stdout.splitlines()[-1]) == (0, "b.wav: normal")
    both = drmap(f"addplot {name} b.wav c.wav --only-anomalies")
    assert both.exit_code == 3
    assert re.search(r"kHz is \d+ dB above normal.*\[c.wav at 0.00 s\]", both.stdout)
    assert both.stdout.splitlines()[-1].startswith("c.wav: anomaly: in 29 of 29 windows")
