"""How much each term of the loss counts. docs/bandmap.md explains the terms.

All the numbers here are tuned.
"""

from dataclasses import astuple, dataclass, replace

_LEAST_NEAR_SPEARMAN = 0.3
_MANY_REMOTE_ROWS = 120
_LARGEST_REMOTE_SHIFT = 40


@dataclass(frozen=True)
class LossWeights:
    """The defaults keep distances, and give neighbours only a little say."""

    full_spearman: float = 0.75
    """log(1 − ρ) over all pairs, where ρ is Spearman's correlation of d and e."""
    near_spearman: float = 0.84
    """1 − ρ inside the near band."""
    cubic_pearson: float = 0.8
    """1 − Pearson(d³, e) over all pairs, which pushes the outlying parts out."""
    remote_pearson: float = 7.0
    """1 − Pearson(d, e) over the pairs of a remote and an ordinary row."""
    reaction: float = 0.15
    """Not a term: the share of that term's gradient that moves the ordinary row. It is below 1 so
    that a few remote rows do not distort the rest."""
    remote_floor: float = 300.0
    """Relative stress over those pairs, where they are drawn closer than they are."""
    remote_stress: float = 0.08
    """Relative stress between remote rows, which keeps those of one kind together."""
    remote_reach: float = 1.0
    """Not a term: the share of their distances that those two terms ask for. It is lower where the
    other rows are drawn compactly, so that remote ones do not take up most of the picture."""
    size_ratio: float = 3.0
    """Holds the near band's mean distance, over that of all pairs, close to that in the data."""
    scale: float = 1.0
    """Holds the map's scale, which ranks and correlations leave free."""
    spring: float = 4.0
    """Relative stress between neighbours that are drawn much too close, or too far apart."""
    kl_divergence: float = 0.1
    """t-SNE's Kullback-Leibler divergence."""
    exaggeration: float = 1.0
    """Not a term: the factor on t-SNE's attraction. Above 1 it opens gaps between groups."""
    kernel_widths: float = 9.0
    """Not a term: the mean distance over the width of t-SNE's kernel, for 1,000 rows."""
    gathering: float = 1.0
    """Not a term: how many times wider that kernel starts, so that it draws a group together before
    it sorts out the rows within it."""
    densest: float = 1000.0
    """Not a term: how many times denser than evenly spread the rows may lie before t-SNE's
    repulsion stops giving way. Exaggeration would otherwise crush a group with no inner parts."""
    min_distance: float = 0.0
    """Not a term: within so many widths of the kernel, attraction turns into repulsion."""
    boost: float = 1.0
    """Not a term: each ρ counts up to so many times more while it is below that of PCA."""

    def toward(self, other: LossWeights, share: float) -> LossWeights:
        """Part of the way to `other`: by equal ratios, or by equal steps to a weight of 0."""
        return LossWeights(
            *(
                own ** (1 - share) * far**share if own and far else own + share * (far - own)
                for own, far in zip(astuple(self), astuple(other), strict=True)
            )
        )


DISTANCES = LossWeights()
GROUPS = replace(
    DISTANCES,
    full_spearman=1.3,
    near_spearman=4.0,
    cubic_pearson=0.0,
    remote_pearson=0.0,
    remote_reach=0.7,
    spring=0.0,
    kl_divergence=2.5,
    exaggeration=2.8,
    kernel_widths=10.0,
    gathering=3.0,
    densest=4.5,
    min_distance=0.12,
    boost=8.0,
)
NEIGHBOURS = replace(
    GROUPS,
    full_spearman=1.15,
    near_spearman=1.0,
    kl_divergence=12.0,
    exaggeration=1.1,
    kernel_widths=21.0,
    gathering=6.0,
    densest=DISTANCES.densest,
    min_distance=0.0,
    boost=1.0,
)


def for_distances(n_remote_rows: float) -> LossWeights:
    """A few remote rows are read by how far out each is, and many by their own structure, which the
    Pearson term would stretch toward the rest. So with their number weight moves to the stress."""
    many = 1 - 1 / (1 + (n_remote_rows / _MANY_REMOTE_ROWS) ** 4)
    shift = _LARGEST_REMOTE_SHIFT**many
    return replace(
        DISTANCES,
        remote_pearson=DISTANCES.remote_pearson / shift,
        remote_stress=DISTANCES.remote_stress * shift,
    )


def balanced(distances: LossWeights, balance: float, crowding: float) -> LossWeights:
    """The weights at a `balance`. At 0.25 they are `distances`, and at 0.5 they favour groups as
    far as the data is crowded."""
    groups, neighbours = (
        replace(weights, remote_stress=distances.remote_stress) for weights in (GROUPS, NEIGHBOURS)
    )
    default = distances.toward(groups, crowding)
    if balance < 0.25:
        far = replace(distances, near_spearman=_LEAST_NEAR_SPEARMAN)
        return far.toward(distances, 4 * balance)
    if balance < 0.5:
        return distances.toward(default, 4 * balance - 1)
    return default.toward(neighbours, 2 * balance - 1)
