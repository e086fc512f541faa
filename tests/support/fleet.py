"""A made-up machine for monitors to watch."""

from tests.support.streams import COLUMNS, fit, machine

NORMAL = machine(600)


def local_basemap():
    return fit(NORMAL, columns=COLUMNS)


def with_fault(n_rows=200, start=50, stop=100, seed=1, column=2, size=16):
    rows = machine(n_rows, seed=seed)
    rows[start:stop, column] += size
    return rows
