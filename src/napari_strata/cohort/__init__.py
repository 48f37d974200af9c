"""Many sections at once, on this machine or on a Dask cluster."""
