"""bandmap's pictures of real data, beside its peers'.

python benchmarks/pictures.py FOLDER [real] [others] [added], where FOLDER holds maps/, embeddings/
and monitoring/. `real` also draws the gallery.
"""

import sys
import warnings
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np
from harness import TABLES, heading, row, standardised
from maps import FIVE_REAL, opentsne_map, pacmap_map, real_set, scorer, shown, umap_map
from matplotlib import colormaps
from matplotlib.figure import Figure
from sklearn.datasets import load_digits
from sklearn.model_selection import train_test_split
from sklearn.neighbors import KNeighborsClassifier

import drcore

METHODS = {
    "bandmap": drcore.embed,
    "`balance` 0.25": partial(drcore.embed, params={"balance": 0.25}),
    "`balance` 1": partial(drcore.embed, params={"balance": 1}),
    "PCA": partial(drcore.embed, method="pca"),
    "UMAP": partial(umap_map, seed=0),
    "PaCMAP": partial(pacmap_map, seed=0),
    "openTSNE": partial(opentsne_map, seed=0),
    "DREAMS": partial(drcore.embed, method="dreams"),
}
GALLERY = ["bandmap", "UMAP", "openTSNE"]


def real(folder: Path) -> None:
    names = [*FIVE_REAL, "intents"]
    maps, figures, labels = {}, {}, {}
    for name in names:
        rows, labels[name] = real_set(folder, name)
        score = scorer(rows, labels[name])
        for method, draw in METHODS.items():
            maps[method, name] = draw(rows)
            figures[method, name] = score(maps[method, name])
    heading("Map", *names, "Mean ρ of the five")
    for method in METHODS:
        means = np.mean([figures[method, name][:2] for name in FIVE_REAL], axis=0)
        row(method, *(shown(figures[method, name]) for name in names), shown(means))
    draw_gallery(maps, labels)


def draw_gallery(maps: dict[tuple[str, str], Any], labels: dict[str, Any]) -> None:
    """The first row shows bandmap without colours."""
    palette = np.r_[colormaps["tab20"].colors[::2], colormaps["tab20b"].colors]
    figure = Figure(figsize=(15, 12), layout="constrained")
    for column, name in zip(figure.subplots(4, 5).T, FIVE_REAL, strict=True):
        colours = palette[np.unique(labels[name], return_inverse=True)[1]]
        for axes, method in zip(column, ["bandmap", *GALLERY], strict=True):
            xy = maps[method, name]
            ink = "black" if axes is column[0] else colours
            axes.scatter(*xy.T, color=ink, s=min(5, 8000 / len(xy)), linewidths=0)
            axes.set(title=f"{name}: {method}", xticks=[], yticks=[])
            axes.set_aspect("equal", "datalim")
    figure.savefig(Path(__file__).parents[1] / "docs/bandmap-gallery.png", dpi=100)


def others(folder: Path) -> None:
    sets = {"digits": load_digits(return_X_y=True), "mammoth": real_set(folder, "mammoth")}
    for table in TABLES:
        sets[table] = standardised(np.load(folder / f"monitoring/{table}.npz")["train"]), None
    methods = ["bandmap", "PCA", "UMAP"]
    heading("Set", *methods)
    for name, (rows, labels) in sets.items():
        score = scorer(rows, labels)
        row(name, *(shown(score(METHODS[method](rows))) for method in methods))


def added(folder: Path) -> None:
    """A fifth of the rows is held out, and each is judged by its ten nearest fitted rows."""
    heading("Label accuracy", "Fitted rows", "`BandMap.transform`", "`Basemap.addplot`")
    for name in [*FIVE_REAL, "intents"]:
        old, new, old_labels, new_labels = train_test_split(
            *real_set(folder, name), test_size=0.2, random_state=0
        )
        model = drcore.BandMap().fit(old)
        voters = KNeighborsClassifier(10).fit(model.embedding_, old_labels)
        results = drcore.Basemap.fit(old, embedding=model.embedding_).addplot(new)
        normal = np.array([not result.anomaly for result in results])
        placed = np.array([[result.x, result.y] for result in results])
        row(
            name,
            float(np.mean(voters.predict(None) == old_labels)),
            voters.score(model.transform(new), new_labels),
            voters.score(placed[normal], new_labels[normal]),
        )


if __name__ == "__main__":
    warnings.simplefilter("ignore")  # The peers warn of future defaults.
    for part in real, others, added:
        if not sys.argv[2:] or part.__name__ in sys.argv[2:]:
            part(Path(sys.argv[1]))
