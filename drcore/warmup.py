"""Compile the kernels, or load them from numba's cache, before anyone waits for an answer."""

import numpy as np

import drcore


def warm_up_addplot() -> None:
    rows = np.random.default_rng(0).normal(size=(15, 4))
    drcore.Basemap.fit(rows, embedding=rows[:, :2]).addplot(rows)


def warm_up() -> None:
    warm_up_addplot()
    rows = np.random.default_rng(0).normal(size=(40, 4))
    drcore.score(rows, drcore.Basemap.fit(rows).coordinates)
