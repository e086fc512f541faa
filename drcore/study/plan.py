"""The studies of the DR Fidelity Benchmark (Yoshio Takaeda, toor Inc.), as cases to run."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any, Literal

from drcore.comparison.grid import MethodGrid, MethodSpec
from drcore.methods.registry import METHODS
from drcore.preprocessing.options import Preprocess

Study = Literal["sets", "walks", "addplot", "noise", "outliers", "minority", "settings"]

MAIN_SETS = ("density", "clusters", "transition", "outliers", "populations")
OPEN_METHODS = tuple(name for name in METHODS if name != "toorpia")
# UMAP and the torch methods take longer to load than the quick form takes to run.
QUICK_METHODS = ("bandmap", "pca", "isomap", "tsne")
# The values that the sweeps go through. A method's sweep varies its main parameter.
_SETTINGS: dict[str, tuple[str, tuple[float, ...]]] = {
    "bandmap": ("balance", (0, 0.25, 0.5, 0.75, 1)),
    "tsne": ("perplexity", (5, 15, 30, 50, 100)),
    "umap": ("n_neighbors", (5, 15, 30, 50, 100)),
    "dreams": ("regularization", (0.05, 0.1, 0.15, 0.3, 0.5)),
}
_NOISE_COLUMNS = (6, 40, 80, 200, 300, 400, 500, 768, 2000, 6000)
_QUICK_NOISE_COLUMNS = (40, 200, 2000)
_OUTLIER_DISTANCES = (1.5, 2, 3, 5, 8)
_MINORITY_SHARES = (0.5, 0.25, 0.1, 0.05)
# The sizes of the published sets.
_ROWS = 1000
_WALKS = 8
_WALK_ROWS = 4000
_QUICK_WALK_ROWS = 800
# PCC gets every row as a reference point, up to this limit.
_MOST_REFERENCES = 2000


@dataclass(frozen=True)
class Case:
    """One data set, and who draws it."""

    study: Study
    recipe: str
    params: dict[str, Any]
    grid: MethodGrid
    parameter: str = ""
    """The parameter that a sweep varies, of the recipe or of the method."""
    value: float = 0
    """Its value in this case."""
    preprocess: Preprocess = "none"

    @property
    def name(self) -> str:
        """The name under which external maps are filed: `clusters`, or `noise_dims_200`."""
        return f"{self.recipe}_{self.value:g}" if self.parameter in self.params else self.recipe


@dataclass(frozen=True)
class Plan:
    """Which methods run, how often, and at what size."""

    methods: Sequence[str] = OPEN_METHODS
    seeds: int = 3
    sweep_seeds: int = 1
    """The number of seeds for the sweeps and the random walks, which take most of the time."""
    quick: bool = False
    """Only the ends of each sweep, and short walks."""
    size: Mapping[str, int] = field(default_factory=dict)
    """`n_rows` and `n_columns`, in place of the published ones."""

    def cases(self) -> Iterator[Case]:
        size = dict(self.size)
        for name in MAIN_SETS:
            yield Case("sets", name, size, self._grid(self.seeds))
        steps = size.get("n_rows", _QUICK_WALK_ROWS if self.quick else _WALK_ROWS) // _WALKS
        walk_grid = self._grid(self.sweep_seeds, _WALKS * steps)
        yield Case("walks", "random_walk", {"n_steps": steps}, walk_grid)
        yield Case("addplot", "addplot", size, self._grid(self.seeds))
        grid = self._grid(self.sweep_seeds)
        yield from self._noise(grid)
        for distance in self._swept(_OUTLIER_DISTANCES):
            params = size | {"distance": distance}
            yield Case("outliers", "outliers", params, grid, "distance", distance)
        for share in self._swept(_MINORITY_SHARES):
            params = size | {"minority_share": share}
            yield Case("minority", "populations", params, grid, "minority_share", share)
        yield from self._settings(size)

    def _noise(self, grid: MethodGrid) -> Iterator[Case]:
        """Every method on the raw columns, and bandmap also on weighted ones."""
        rows = {"n_rows": self.size["n_rows"]} if self.size else {}
        weighted = MethodGrid(
            methods=[MethodSpec(method="bandmap", name="bandmap, table")], seeds=grid.seeds
        )
        for width in _QUICK_NOISE_COLUMNS if self.quick else _NOISE_COLUMNS:
            params = rows | {"n_columns": width}
            yield Case("noise", "noise_dims", params, grid, "n_columns", width)
            if "bandmap" in self.methods:
                yield Case("noise", "noise_dims", params, weighted, "n_columns", width, "table")

    def _settings(self, size: dict[str, int]) -> Iterator[Case]:
        for name in MAIN_SETS[: 1 if self.quick else 2]:
            for method, (parameter, values) in _SETTINGS.items():
                for value in self._swept(values) if method in self.methods else ():
                    spec = _published(method, **{parameter: value})
                    grid = MethodGrid(methods=[spec], seeds=self.sweep_seeds)
                    yield Case("settings", name, size, grid, parameter, value)

    def _grid(self, seeds: int, n_rows: int = _ROWS) -> MethodGrid:
        extra = {"pcc": {"reference_points": min(n_rows, _MOST_REFERENCES)}}
        return MethodGrid(
            methods=[_published(m, **extra.get(m, {})) for m in self.methods], seeds=seeds
        )

    def _swept(self, values: Sequence[float]) -> Sequence[float]:
        return (values[0], values[-1]) if self.quick else values


def _published(method: str, **params: object) -> MethodSpec:
    """The method as the published benchmark ran it."""
    library = {"library": "sklearn"} if method == "tsne" else {}
    return MethodSpec(method=method, params=library | params, name=method)
