"""The wire protocol of the `toorpia` client, translated to ordinary basemaps and addplots."""
