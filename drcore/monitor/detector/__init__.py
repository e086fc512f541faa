"""The anomaly detector: is one row unlike the normal rows, and in which columns?

`model` scores points, and `training` fits it. docs/monitoring.md explains the method. Constants
that are called tuned were chosen on the data sets named there.
"""
