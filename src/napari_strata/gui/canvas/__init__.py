"""The workspace as napari's layers."""
