"""The studies of the DR Fidelity Benchmark (Yoshio Takaeda, toor Inc.), as cases to run."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any, Literal

from drcore.comparison.grid import MethodGrid, MethodSpec
from drcore.methods.registry import METHODS
from drcore.preprocessing.geometry import Preprocess

Study = Literal["sets", "walks", "addplot", "noise", "outliers", "minority", "settings"]

MAIN_SETS = ("density", "clusters", "transition", "outliers", "populations")
OPEN_METHODS = tuple(name for name in METHODS if name != "toorpia")
# UMAP and the torch methods take longer to load than the quick form takes to run.
QUICK_METHODS = ("bandmap", "pca", "isomap", "tsne")
_SETTINGS: dict[str, tuple[str, tuple[float, ...]]] = {
    "bandmap": ("balance", (0, 0.25, 0.5, 0.75, 1)),
    "tsne": ("perplexity", (5, 15, 30, 50, 100)),
    "umap": ("n_neighbors", (5, 15, 30, 50, 100)),
    "dreams": ("regularization", (0.05, 0.1, 0.15, 0.3, 0.5)),
}
_NOISE_COLUMNS = (6, 40, 80, 200, 300, 400, 500, 768, 2000, 6000)
_MOST_REFERENCES = 2000
_DISTANCES, _SHARES = (1.5, 2, 3, 5, 8), (0.5, 0.25, 0.1, 0.05)


@dataclass(frozen=True)
class Case:
    """One data set, and who draws it."""

    study: Study
    recipe: str
    params: dict[str, Any]
    grid: MethodGrid
    knob: str = ""
    """What a sweep varies."""
    value: float = 0
    preprocess: Preprocess = "none"

    @property
    def name(self) -> str:
        """As outside maps are filed: `clusters`, or `noise_dims_200` within a sweep."""
        return f"{self.recipe}_{self.value:g}" if self.knob in self.params else self.recipe


@dataclass(frozen=True)
class Plan:
    methods: Sequence[str] = OPEN_METHODS
    seeds: int = 3
    sweep_seeds: int = 1
    """For the sweeps and the random walks, which take most of the time."""
    quick: bool = False
    """Only the ends of each sweep, and short walks."""
    size: Mapping[str, int] = field(default_factory=dict)
    """`n_rows` and `n_columns`, in place of the published ones."""

    def cases(self) -> Iterator[Case]:
        size, rows = dict(self.size), {"n_rows": self.size["n_rows"]} if self.size else {}
        for name in MAIN_SETS:
            yield Case("sets", name, size, self._grid(self.seeds))
        steps = rows.get("n_rows", 800 if self.quick else 4000) // 8
        yield Case(
            "walks", "random_walk", {"n_steps": steps}, self._grid(self.sweep_seeds, 8 * steps)
        )
        yield Case("addplot", "addplot", size, self._grid(self.seeds))
        grid = self._grid(self.sweep_seeds)
        ours = MethodGrid(
            methods=[MethodSpec(method="bandmap", name="bandmap, table")], seeds=grid.seeds
        )
        for width in (40, 200, 2000) if self.quick else _NOISE_COLUMNS:
            params = rows | {"n_columns": width}
            yield Case("noise", "noise_dims", params, grid, "n_columns", width)
            if "bandmap" in self.methods:
                yield Case("noise", "noise_dims", params, ours, "n_columns", width, "table")
        for far in self._swept(_DISTANCES):
            yield Case("outliers", "outliers", size | {"distance": far}, grid, "distance", far)
        for share in self._swept(_SHARES):
            shared = size | {"minority_share": share}
            yield Case("minority", "populations", shared, grid, "minority_share", share)
        yield from self._settings(size)

    def _settings(self, size: dict[str, int]) -> Iterator[Case]:
        for name in MAIN_SETS[: 1 if self.quick else 2]:
            for method, (knob, values) in _SETTINGS.items():
                for value in self._swept(values) if method in self.methods else ():
                    spec = _published(method, **{knob: value})
                    grid = MethodGrid(methods=[spec], seeds=self.sweep_seeds)
                    yield Case("settings", name, size, grid, knob, value)

    def _grid(self, seeds: int, n_rows: int = 1000) -> MethodGrid:
        extra = {"pcc": {"reference_points": min(n_rows, _MOST_REFERENCES)}}
        return MethodGrid(
            methods=[_published(m, **extra.get(m, {})) for m in self.methods], seeds=seeds
        )

    def _swept(self, values: Sequence[float]) -> Sequence[float]:
        return (values[0], values[-1]) if self.quick else values


def _published(method: str, **params: object) -> MethodSpec:
    library = {"library": "sklearn"} if method == "tsne" else {}
    return MethodSpec(method=method, params=library | params, name=method)
