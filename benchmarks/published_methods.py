"""Do the open methods, with the published settings, give the published figures?

python benchmarks/published_methods.py FOLDER, where FOLDER holds the benchmark's published.json.
"""

import json
import sys
from pathlib import Path

import numpy as np

import drcore
from drcore import synthetic

SETS = ["density", "clusters", "transition", "outliers", "populations"]
METRICS = ["shepard_full", "shepard_near"]
METHODS: dict[str, tuple[str, dict[str, object], int]] = {
    "PCA": ("pca", {}, 1),
    "Isomap": ("isomap", {}, 1),
    "DREAMS": ("dreams", {}, 3),
    "t-SNE": ("tsne", {"library": "sklearn"}, 3),
    "UMAP": ("umap", {}, 3),
    "PCC": ("pcc", {}, 3),
    "PyMDE": ("pymde", {}, 3),
}


def main(folder: Path) -> None:
    published = json.loads((folder / "published.json").read_text())
    print("Median over seeds minus the published median: full ρ / near ρ\n")
    print("| Method |", " | ".join(SETS), "|\n|---|" + "---|" * len(SETS))
    for title, (method, params, n_seeds) in METHODS.items():
        cells = []
        for name in SETS:
            data = synthetic.generate(name).data
            maps = [drcore.embed(data, method, params=params, seed=s) for s in range(n_seeds)]
            scores = [[drcore.score(data, xy).metrics[m] for m in METRICS] for xy in maps]
            gaps = np.median(scores, axis=0) - [published[name][title][m] for m in METRICS]
            cells.append(" / ".join(f"{gap:+.3f}" for gap in gaps))
        print(f"| `{method}` |", " | ".join(cells), "|", flush=True)


if __name__ == "__main__":
    main(Path(sys.argv[1]))
