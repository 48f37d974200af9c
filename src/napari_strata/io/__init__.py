"""Files to and from AnnData. Importing this package is cheap: anndata is imported when counts are read."""
