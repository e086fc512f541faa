"""bandmap, our own method: it keeps the order of near and far distances at once."""

from pydantic import Field

from drcore.arrays import Floats
from drcore.methods.base import Drawing, Method
from drcore.progress import Progress


class Bandmap(Method):
    """Keeps near and far distances at once. The default."""

    name = "bandmap"

    steps: int = Field(300, ge=10, le=10_000)
    """Optimisation steps."""

    def draw(self, rows: Floats, seed: int, progress: Progress) -> Drawing:
        from drcore.methods.bandmap.layout import lay_out

        return Drawing(lay_out(rows, self.steps, seed, progress))
