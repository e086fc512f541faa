"""How much each term of the loss counts. docs/bandmap.md explains the terms."""

from dataclasses import dataclass, replace


@dataclass(frozen=True)
class Weights:
    full: float = 0.75
    """The logarithm of 1 − ρ over all pairs."""
    near: float = 0.96
    """1 − ρ inside the near band."""
    reach: float = 0.8
    """Correlation with the cube of the data's distance, which pushes remote rows out."""
    remote: float = 7.0
    """Correlation over the pairs of a remote and an ordinary row."""
    clearance: float = 10.0
    """Relative stress over those pairs, where they are drawn closer than they are."""
    reaction: float = 0.13
    """The share of those two forces which the ordinary row feels."""
    twins: float = 0.19
    """Relative stress between remote rows, which keeps those of one kind together."""
    neighbours: float = 0.06
    """t-SNE's Kullback-Leibler divergence."""
    spacing: float = 0.19
    """Relative stress between neighbours that are drawn much too close."""
    binding: float = 1.4
    """Relative stress between neighbours that are drawn too far apart."""
    proportion: float = 3.0
    """Holds the near band's size, relative to the whole, close to that in the data."""
    size: float = 0.5
    """Holds the map's scale, which ranks leave free."""

    def balanced(self, balance: float) -> "Weights":
        """Shifted toward far distances (0) or toward neighbours (1). At 0.5 nothing changes."""
        lean = 2 * balance - 1
        return replace(self, near=self.near * 3**lean, neighbours=self.neighbours * 50**lean)
