"""The table, and how every form of input becomes one.

`table.Table` is the one form in which rows travel, from a reader to the preprocessing. `readers`
makes one from a file, and `matrices` from an array, rows, records or a data frame. Nothing here
computes statistics or decides what a column is for: `drcore.preprocessing` does.
"""
