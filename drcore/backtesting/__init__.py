"""Backtests: fit on a part of a machine's history, replay the rest, and report what was found."""
