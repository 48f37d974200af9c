"""The ``napari-strata`` command."""
