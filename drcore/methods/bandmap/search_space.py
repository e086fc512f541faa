"""How much each column counts in the search for neighbours.

Among very many columns of noise, a row's nearest neighbour is hardly nearer than any other row, and
a graph of such neighbours shows nothing. Then the columns that have structure count more.
"""

import numpy as np

from drcore.numerics.arrays import Floats
from drcore.preprocessing.relevance import measure_relevance
from drcore.preprocessing.weighting import noise_variance

# Neighbours mean little from this share of the median distance on. In real tables, pictures and
# text embeddings the share is under 0.6; in 100 columns of noise it is 0.8.
_MEANINGLESS = 0.7


def column_scales(landmarks: Floats, nearest_distance: float) -> Floats:
    """Factors that keep the total variance. `nearest_distance` is over the median distance."""
    n_columns = landmarks.shape[1]
    if nearest_distance < _MEANINGLESS:
        return np.ones(n_columns)
    strengths = measure_relevance(landmarks, np.arange(n_columns), n_columns).strengths
    floor = noise_variance(float(strengths.sum()), noise=float(np.sum(1 - strengths)))
    squares = floor + (1 - floor) * strengths
    return np.asarray(np.sqrt(squares / np.average(squares, weights=landmarks.var(axis=0))))
