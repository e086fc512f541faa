"""From a file's bytes to a table.

`files` recognises the format and calls its reader: `npy`, `parquet`, `workbooks`, `json_text` or
`delimited`. A new format gets a module like those, and a row in `files._FORMATS`.

Delimited text passes through these modules in turn. A workbook joins it at `layout`.

    decoding     bytes to UTF-8
    delimiters   which character separates the cells
    layout       which lines are titles, header, units and data
    delimited    lines to columns of cells
    conversion   cells to numbers or text
"""
