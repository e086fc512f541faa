"""From what users have (files, arrays, lists, data frames) to checked numbers."""
