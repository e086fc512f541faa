"""Made-up traffic of a text model: topics, each with its own words and its own direction."""

import numpy as np
import pandas as pd

TOPICS = ["refund", "parcel", "invoice", "password", "voucher", "warranty", "volcano", "guitar"]
KNOWN = range(6)
LENGTH = 96
_CENTRES = np.random.default_rng(7).normal(size=(len(TOPICS) + 1, LENGTH))


def traffic(count, topics=KNOWN, seed=0):
    """Sorted by topic. As a real model's do, the vectors all lean one way."""
    rng = np.random.default_rng(seed)
    own = np.sort(np.resize(list(topics), count))
    vectors = 2 * _CENTRES[-1] + _CENTRES[own] + 0.7 * rng.normal(size=(count, LENGTH))
    vectors /= np.linalg.norm(vectors, axis=1, keepdims=True)
    return pd.DataFrame(
        {
            "id": [f"q{seed}-{n}" for n in range(count)],
            "text": [f"about my {TOPICS[k]}, case {seed} {n}" for n, k in enumerate(own)],
            "embedding": list(vectors.astype(np.float32)),
        }
    )


NORMAL = traffic(360)
USUAL = traffic(200, seed=1)
STRANGE = traffic(20, [6], seed=2)
