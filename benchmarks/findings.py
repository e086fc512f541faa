"""Whether rows' fidelity and the findings catch damage to real maps, and spare the sound ones.

python -m benchmarks.findings FOLDER, where FOLDER holds maps/.
"""

import sys
from itertools import combinations
from pathlib import Path
from typing import Any

import numpy as np
from sklearn.metrics import roc_auc_score

import drcore
from tests.support import damage

sys.path.insert(0, str(Path(__file__).parent))
from harness import heading, row
from maps import real_set, umap_map

SETS = ["pbmc700", "mnist5k", "pen"]
SEEDS = 20
MOST_PAIRS = 15
# A label takes part if it has so many rows.
LARGE = 60
OF_CLUSTERS = "cluster_split", "clusters_merged", "clusters_swapped", "clusters_too"


def maps_of(folder: Path, name: str, rows: Any) -> dict[str, Any]:
    given = np.load(folder / f"maps/{name}.npz").get("umap")
    return {"UMAP": umap_map(rows, 0) if given is None else given, "bandmap": drcore.embed(rows)}


def moved_rows(scorer: drcore.Scorer, xy: Any, labels: Any) -> list[str]:
    aurocs, caught = [], []
    for seed in range(SEEDS):
        spoiled, moved = damage.moved(xy, labels, np.random.default_rng(seed))
        rows = scorer.score(spoiled, per_row=True).rows
        aurocs.append(roc_auc_score(np.isin(np.arange(len(xy)), moved), -rows.fidelity))
        caught.append(rows.dubious[moved].mean())
    dubious = scorer.score(xy, per_row=True).rows.dubious.mean()
    return [
        f"{np.mean(aurocs):.3f}",
        f"{min(aurocs):.3f}",
        f"{np.mean(caught):.0%}",
        f"{dubious:.1%}",
    ]


def damaged_clusters(scorer: drcore.Scorer, xy: Any, labels: Any) -> list[str]:
    """A finding counts if it has a fifth of the damaged rows, and the sound map's had not."""
    rng = np.random.default_rng(0)
    large = np.flatnonzero(np.bincount(labels) >= LARGE)
    pairs = rng.permutation(list(combinations(large, 2)))[:MOST_PAIRS]
    sound = scorer.score(xy).findings

    def naming(findings: Any, rows: Any, codes: tuple[str, ...]) -> set[str]:
        own = (finding for finding in findings if finding.code.startswith(codes))
        return {finding.code for finding in own if np.isin(rows, finding.rows).mean() >= 0.2}

    def caught(cases: Any, *codes: str) -> str:
        hits = [
            bool(naming(scorer.score(m).findings, rows, codes) - naming(sound, rows, codes))
            for m, rows in cases
        ]
        return f"{sum(hits)} of {len(hits)}"

    return [
        caught((damage.torn(xy, labels, label, rng) for label in large), "cluster_split"),
        caught((damage.merged(xy, labels, *pair) for pair in pairs), *OF_CLUSTERS),
        caught((damage.swapped(xy, labels, *pair) for pair in pairs), *OF_CLUSTERS),
        caught((damage.shuffled(xy, rng) for _ in range(3)), "rows_misplaced"),
        ", ".join(
            f"`{finding.code}` ({finding.severity})"
            for finding in sound
            if finding.code.startswith((*OF_CLUSTERS, "rows_"))
        )
        or "none",
    ]


def main(folder: Path) -> None:
    of_rows, of_clusters = [], []
    for name in SETS:
        rows, labels = real_set(folder, name)
        maps = maps_of(folder, name, rows)
        for given in labels, None:
            scorer = drcore.Scorer(rows, labels=given, groups="findings", bands=[], k=15)
            for method, xy in maps.items():
                case = f"{name}, {method}", "no" if given is None else "yes"
                of_clusters.append([*case, *damaged_clusters(scorer, xy.astype(float), labels)])
        scorer = drcore.Scorer(rows, groups=[], bands=[], k=15)
        for method, xy in maps.items():
            of_rows.append([f"{name}, {method}", *moved_rows(scorer, xy.astype(float), labels)])
    heading("Map", "AUROC", "Lowest", "Moved rows that are dubious", "Dubious on the sound map")
    for cells in of_rows:
        row(*cells)
    heading("Map", "Labels", "Torn", "Merged", "Swapped", "Shuffled", "On the sound map")
    for cells in of_clusters:
        row(*cells)


if __name__ == "__main__":
    main(Path(sys.argv[1]))
