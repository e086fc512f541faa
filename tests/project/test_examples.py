import re
import subprocess
import sys

import pandas as pd
import pytest

from drcore.synthetic.pump import pump
from tests.support.data import ROOT
from tests.support.processes import environment

PAGES = [ROOT / "README.md", *sorted(ROOT.glob("docs/*.md"))]


def run_example(name, service):
    command = [sys.executable, ROOT / "examples" / name]
    return subprocess.check_output(command, env=environment(DRMAP_URL=service.url), text=True)


def test_scoring_digits(service):
    full, near = map(float, re.findall(r"pairs: +(\S+)", run_example("score_digits.py", service)))
    assert 0.2 < full < 0.7
    assert 0.2 < near < 0.8


def test_monitoring_breast_cancer(service):
    printed = run_example("monitor_breast_cancer.py", service)
    malignant, benign = (int(a) / int(b) for a, b in re.findall(r"(\d+) of (\d+)", printed))
    assert malignant > 0.6
    assert benign < 0.15


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_the_python_in_the_docs_runs_and_the_links_lead_somewhere(page, service, tmp_path):
    text = page.read_text()
    links = re.findall(r"\]\((?!http)([^)#]+)", text)
    assert [link for link in links if not (page.parent / link).exists()] == []
    program = "\n".join(re.findall(r"```python\n(.*?)```", text, re.DOTALL))
    variables = environment(DRMAP_URL=service.url)
    subprocess.run([sys.executable, "-c", program], env=variables, cwd=tmp_path, check=True)


def test_the_commands_in_the_docs_run(service, tmp_path):
    normal, points = map(pd.DataFrame, pump())
    normal[::6].to_csv(tmp_path / "normal.csv", index=False)
    points[:30].to_csv(tmp_path / "new.csv", index=False)
    text = "".join(page.read_text() for page in PAGES)
    lines = dict.fromkeys(re.findall(r"^\$ (.*)", text, re.MULTILINE))
    script = "\n".join(f"{line} || test $? = 3" for line in lines).replace(
        "localhost:8000", service.url
    )
    variables = environment(NO_PROXY="127.0.0.1", CURL_HOME=str(tmp_path))
    (tmp_path / ".curlrc").write_text("fail\nsilent")
    subprocess.run(["bash", "-ec", script], env=variables, cwd=tmp_path, check=True)
    assert len(lines) > 8


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_each_table_in_the_docs_has_a_heading_and_rows(page):
    for table in re.findall(r"(?:^\|.*\n)+", page.read_text(), re.MULTILINE):
        assert re.match(r".+\n[|:-]+\n.", table), table


def test_watching_a_text_classifier(service, monkeypatch):
    monkeypatch.setenv("OMP_NUM_THREADS", "1")  # On a busy machine, torch's threads only wait.
    pytest.importorskip("torch")
    printed = run_example("watch_text_classifier.py", service)
    usual, strange = map(float, re.findall(r"Score (\d+\.\d+)", printed))
    assert usual < strange > 1
    assert re.search(r"A usual day: .* has not drifted", printed)
    assert re.search(r"After an outage: .* has drifted .* 12 strange points", printed)
