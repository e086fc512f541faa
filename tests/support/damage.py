"""Ways to spoil a map. Each returns the new map, and the rows that it concerns."""

import numpy as np


def _centre(xy, labels, label):
    return np.median(xy[labels == label], axis=0)


def torn(xy, labels, label, rng):
    """Half of a cluster's rows, chosen by lot, move out beside the map."""
    rows = np.flatnonzero(labels == label)
    spoiled = xy.copy()
    beside = [xy[:, 0].max() + np.ptp(xy[:, 0]) / 2, xy[:, 1].mean()]
    spoiled[rng.permutation(rows)[::2]] += beside - _centre(xy, labels, label)
    return spoiled, rows


def merged(xy, labels, label, onto):
    spoiled = xy.copy()
    spoiled[labels == label] += _centre(xy, labels, onto) - _centre(xy, labels, label)
    return spoiled, np.flatnonzero(np.isin(labels, (label, onto)))


def swapped(xy, labels, label, other):
    spoiled, rows = merged(xy, labels, label, other)
    spoiled[labels == other] += _centre(xy, labels, label) - _centre(xy, labels, other)
    return spoiled, rows


def shuffled(xy, rng, share=0.2):
    rows = rng.choice(len(xy), int(share * len(xy)), replace=False)
    spoiled = xy.copy()
    spoiled[rows] = xy[rng.permutation(rows)]
    return spoiled, rows


def moved(xy, labels, rng, share=0.05):
    """Some rows each move next to a row of another cluster."""
    rows = rng.choice(len(xy), int(share * len(xy)), replace=False)
    spoiled = xy.copy()
    spoiled[rows] = xy[[rng.choice(np.flatnonzero(labels != labels[row])) for row in rows]]
    spoiled[rows] += rng.normal(size=(len(rows), 2)) * xy.std() / 100
    return spoiled, rows
