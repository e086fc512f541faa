"""The table, and reading files, data frames and arrays into one."""
