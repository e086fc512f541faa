import os
import subprocess
import sys

from tests.support.data import ROOT

PROGRAM = """
import gc, typing
import numba, numpy as np, pandas as pd, scipy.sparse
import drcore
from drcore import synthetic, warmup
from drcore.metrics.options import Group
from drcore.synthetic.pump import pump
from drmap_api.toorpia.profiles import batch_profile

def compiled():
    kernels = [k for k in gc.get_objects() if type(k) is numba.core.registry.CPUDispatcher]
    return {(k.__name__, str(s)) for k in kernels for s in k.signatures}

warmup.warm_up()
before = compiled()
for n_rows in 100, 2100:
    parts = synthetic.outliers(n_rows=n_rows, n_columns=20).parts()
    parts["data"].flags.writeable = False
    basemap = drcore.Basemap.fit(parts["data"], params={"steps": 20})
    for points in parts["data"][:1], parts["data"][::9].astype("f4"), pd.DataFrame(parts["data"]):
        basemap.addplot(points)
    drcore.score(
        **parts, embedding=basemap.coordinates, population=parts["labels"] == 0, bands=[5],
        series=parts["labels"], groups=typing.get_args(Group), memory_gb=0, plots=True,
        per_row=True,
    )
    sparse = scipy.sparse.coo_array(parts["data"].astype("f4"))
    drcore.score(sparse, basemap.coordinates, groups="findings", memory_gb=0, per_row=True)
frame = pd.DataFrame(pump()[0][:200])
frame.iloc[::3, 4] = np.nan
for preprocess, table in ("table", frame), ("cosine", frame.iloc[:, 5:]):
    basemap = drcore.Basemap.fit(table, preprocess=preprocess, params={"steps": 20})
    basemap.addplot(pump()[1])
    batch_profile(basemap, basemap.table)
from tests.support import sounds, texts
basemap = drcore.Basemap.fit(texts.NORMAL, params={"steps": 20})
basemap.addplot(texts.USUAL, stream=drcore.Stream())
drcore.Basemap.fit(drcore.read_table(sounds.content(sounds.hum(2))), method="pca")
print(compiled() - before)
"""


def test_nothing_is_compiled_after_the_warm_up():
    printed = subprocess.check_output([sys.executable, "-c", PROGRAM], cwd=ROOT, text=True)
    assert printed.strip() == "set()"


JUDGING = """
import numpy as np
import drcore

rows = np.random.default_rng(0).normal(size=(300, 90))
print(list(drcore.Basemap.fit(rows, embedding=rows[:, :2]).addplot(1.1 * rows[:20])))
"""


def test_kernels_round_alike_when_just_compiled_and_when_loaded(tmp_path):
    variables = os.environ | {"NUMBA_CACHE_DIR": str(tmp_path)}
    compiled, loaded = (
        subprocess.check_output([sys.executable, "-c", JUDGING], cwd=ROOT, env=variables)
        for _ in range(2)
    )
    assert b"AddplotResult" in compiled
    assert compiled == loaded
