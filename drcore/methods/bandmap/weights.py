"""How much each term of the loss counts. docs/bandmap.md explains the terms.

All the numbers here are tuned.
"""

from dataclasses import dataclass, replace

# At `balance` 1 these two terms count so many times more, and at 0 so many times less.
_NEAR_SPEARMAN_RANGE = 3
_KL_DIVERGENCE_RANGE = 50


@dataclass(frozen=True)
class LossWeights:
    full_spearman: float = 0.75
    """log(1 − ρ) over all pairs, where ρ is Spearman's correlation of d and e."""
    near_spearman: float = 0.96
    """1 − ρ inside the near band."""
    cubic_pearson: float = 0.8
    """1 − Pearson(d³, e) over all pairs, which pushes the outlying parts out."""
    remote_pearson: float = 7.0
    """1 − Pearson(d, e) over the pairs of a remote and an ordinary row."""
    remote_floor: float = 10.0
    """Relative stress over those pairs, where they are drawn closer than they are."""
    reaction: float = 0.13
    """Not a term: the share of the last two terms' gradient that moves the ordinary row. It is
    below 1 so that a few remote rows do not distort the rest."""
    remote_stress: float = 0.19
    """Relative stress between remote rows, which keeps those of one kind together."""
    kl_divergence: float = 0.06
    """t-SNE's Kullback-Leibler divergence."""
    close_spring: float = 0.19
    """Relative stress between neighbours that are drawn much too close."""
    far_spring: float = 1.4
    """Relative stress between neighbours that are drawn too far apart."""
    size_ratio: float = 3.0
    """Holds the near band's mean distance, over that of all pairs, close to that in the data."""
    scale: float = 0.5
    """Holds the map's scale, which ranks and correlations leave free."""

    def balanced(self, balance: float) -> LossWeights:
        """Shifted toward far distances (0) or toward neighbours (1). At 0.5 nothing changes."""
        exponent = 2 * balance - 1
        return replace(
            self,
            near_spearman=self.near_spearman * _NEAR_SPEARMAN_RANGE**exponent,
            kl_divergence=self.kl_divergence * _KL_DIVERGENCE_RANGE**exponent,
        )
