"""Trends: a monitor's values over any range of time, from summaries that outlive its rows."""
