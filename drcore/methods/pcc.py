"""PCC, which preserves the correlation of distances to reference points, from its own package."""

from pydantic import Field

from drcore.methods.base import Drawing, Method
from drcore.numerics.arrays import Floats
from drcore.support.progress import Progress


class Pcc(Method):
    """Maximises the correlation of distances. Good far distances, but it crushes tight clusters."""

    name = "pcc"
    max_rows = 50_000
    extra = "torch"
    modules = ("pcc", "torch", "tqdm")

    epochs: int = Field(500, ge=1, le=10_000)
    """Optimisation steps."""
    reference_points: int = Field(1000, ge=3, le=2000)
    """The rows that all others are measured against; never more than there are rows."""

    def draw(self, rows: Floats, seed: int, progress: Progress) -> Drawing:
        import pcc

        from drcore.methods.isolation import isolated

        model = pcc.PCC(min(self.reference_points, len(rows)), cluster=False, spearman=False)
        with isolated(seed):
            # Stepped from here, since its own loop prints a bar and cannot be stopped.
            model.initialize_embeddings(rows, [])
            for epoch in range(1, self.epochs + 1):
                coordinates = model.compute_epoch(epoch)
                progress(epoch / self.epochs)
        return Drawing(coordinates)
