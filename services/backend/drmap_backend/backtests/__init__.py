"""Backtests as jobs."""
