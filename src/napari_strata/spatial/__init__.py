"""Neighbour graphs on the tissue, and spatial autocorrelation."""
