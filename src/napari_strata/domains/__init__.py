"""Tissue domains and spatially variable genes."""
