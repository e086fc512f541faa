"""From a file's bytes to a table. `files` picks the reader for each format."""
