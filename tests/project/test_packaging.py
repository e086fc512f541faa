import subprocess
import sys
import zipfile

import pytest

import drcore
from tests.support.data import ROOT


def test_the_wheel_has_no_package_with_a_generic_name(tmp_path):
    subprocess.run(
        [sys.executable, "-m", "hatchling", "build", "-t", "wheel", "-d", tmp_path],
        cwd=ROOT,
        check=True,
    )
    names = zipfile.ZipFile(next(tmp_path.glob("*.whl"))).namelist()
    assert {"drmap_api/static/index.html", "drcore/reports/page.html"} <= set(names)
    packages = {name.split("/")[0] for name in names if ".dist-info" not in name}
    assert packages == {"drcore", "drmap"} | {
        f"drmap_{part}" for part in ("api", "backend", "worker")
    }


def test_the_constraints_hold_no_addresses():
    assert "://" not in (ROOT / "constraints.txt").read_text()


@pytest.mark.parametrize("name", drcore.__all__)
def test_every_public_name_resolves(name):
    assert getattr(drcore, name).__name__ == name


@pytest.mark.parametrize(
    ("program", "heavy"),
    [
        ("import drmap.cli", {"numba", "sklearn", "numpy"}),
        ("from drmap import Client", {"numba", "sklearn", "pandas"}),
        ("import drmap_api.app as a; a.create_app(); a.warm_up_addplot()", {"torch", "umap"}),
    ],
)
def test_heavy_imports_are_lazy(program, heavy):
    listing = f"{program}; import sys; print(*sys.modules)"
    assert not heavy & set(
        subprocess.check_output([sys.executable, "-c", listing], text=True).split()
    )
