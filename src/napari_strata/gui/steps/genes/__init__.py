"""Markers and spatial genes."""
