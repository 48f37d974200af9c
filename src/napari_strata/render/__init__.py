"""Colours, rasters and figures, made without a window."""
