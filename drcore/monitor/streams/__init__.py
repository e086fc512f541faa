"""Streams: judging a row by the rows before it, and gathering alarms into incidents.

A row passes `clock` and `sensors`, which decide whether and how it counts. `forecast` and `rhythms`
say what was expected of it, `charts` average the misses, and `alarm` acts on those. `stream` holds
their state and keeps the `incidents`; `model` fits them all. docs/streams.md explains the method.

State lies in NumPy records, which kernels can change and which are saved as they are.
"""
