import re
import subprocess
import sys

import pytest

from tests.support.data import ROOT
from tests.support.processes import environment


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


@pytest.mark.parametrize(
    "page", [ROOT / "README.md", *sorted(ROOT.glob("docs/*.md"))], ids=lambda page: page.name
)
def test_the_python_in_the_docs_runs_and_the_links_lead_somewhere(page, service, tmp_path):
    text = page.read_text()
    links = re.findall(r"\]\((?!http)([^)#]+)", text)
    assert [link for link in links if not (page.parent / link).exists()] == []
    program = "\n".join(re.findall(r"```python\n(.*?)```", text, re.DOTALL))
    variables = environment(DRMAP_URL=service.url)
    subprocess.run([sys.executable, "-c", program], env=variables, cwd=tmp_path, check=True)
