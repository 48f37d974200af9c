"""Colouring the spots."""
