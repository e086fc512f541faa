"""From a file's bytes to a table.

`files` is the entry point. `formats` recognises each file and calls its reader: `npy`, `parquet`,
`workbooks`, `json_text` or `delimited`. A new format gets a module like those, and a row in
`formats._FORMATS`.

Delimited text passes through these modules in turn. A workbook joins it at `layout`.

    decoding     bytes to UTF-8
    delimiters   which character separates the cells
    layout       which lines are titles, header, units and data
    delimited    lines to columns of cells
    summaries    which last rows are totals
    cells        cells to numbers or text

A long table in any format goes through `long_format`, `long_times` and `pivot` in place of that
last step.
"""
