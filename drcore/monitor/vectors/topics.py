"""The clusters among vectors, and their names.

Topics shade into each other, with no gap for HDBSCAN to find, so they are the communities of the
graph of nearest neighbours.
"""

import re
from collections import Counter
from collections.abc import Iterable
from math import log

import numpy as np

from drcore.numerics.arrays import Floats, Ints, sample_rows
from drcore.numerics.communities import find_communities
from drcore.numerics.distances import RowIndex
from drcore.tables.limits import MAX_CHARACTERS
from drcore.tables.table import Table

_GRAPH_ROWS = 4000
_N_NEIGHBOURS = 15
# A name comes from so many of a cluster's texts.
_NAMING_ROWS = 300
_N_WORDS = 3
# A word such as "for" names a cluster only if it has little else.
_STOP_WORD_WEIGHT = 0.2
_WORD = re.compile(r"[^\W\d_][\w']{1,29}")


def find_topics(components: Floats) -> Ints:
    """A cluster number for every row; 0 is the largest."""
    sample = components[sample_rows(len(components), _GRAPH_ROWS)]
    index = RowIndex(sample)
    topics = find_communities(index.nearest(sample, _N_NEIGHBOURS + 1)[0])
    if len(sample) < len(components):
        topics = topics[index.nearest(components, 1)[0][:, 0]]
    return np.argsort(np.argsort(-np.bincount(topics), stable=True))[topics]


def name_clusters(table: Table, column: int, clusters: Ints) -> tuple[str, ...]:
    """Each cluster's most telling words in a column of text. No two names are the same."""
    groups = [np.flatnonzero(clusters == number) for number in range(clusters.max() + 1)]
    shares = [word_shares(texts_in(table, column, rows)) for rows in groups]
    overall: dict[str, float] = {}
    for own, rows in zip(shares, groups, strict=True):
        for word, share in own.items():
            overall[word] = overall.get(word, 0) + share * len(rows) / len(clusters)
    names: dict[str, None] = {}
    for number, own in enumerate(shares):
        name = ", ".join(telling_words(own, overall)) or f"cluster {number}"
        names[f"{name} ({number})" if name in names else name] = None
    return tuple(names)


def texts_in(table: Table, column: int, rows: Ints) -> list[str]:
    """Of a sample of these rows."""
    cells = (table.cell(row, column) for row in rows[sample_rows(len(rows), _NAMING_ROWS)].tolist())
    return [cell for cell in cells if isinstance(cell, str)]


def word_shares(texts: Iterable[str]) -> dict[str, float]:
    """For each word, the share of the texts that have it."""
    words = [dict.fromkeys(_WORD.findall(text[:MAX_CHARACTERS].lower())) for text in texts]
    counts = Counter(word for own in words for word in own)
    return {word: count / len(words) for word, count in counts.items()}


def telling_words(shares: dict[str, float], usual: dict[str, float]) -> list[str]:
    """Those that add most to the divergence of these shares from the usual ones."""
    from sklearn.feature_extraction.text import ENGLISH_STOP_WORDS

    rarest = min(usual.values(), default=1)

    def weight(word: str) -> float:
        divergence = shares[word] * log(shares[word] / usual.get(word, rarest)) ** 2
        return divergence * (_STOP_WORD_WEIGHT if word in ENGLISH_STOP_WORDS else 1)

    commoner = (word for word, share in shares.items() if share >= usual.get(word, 0))
    return sorted(commoner, key=lambda word: (-weight(word), -shares[word]))[:_N_WORDS]
