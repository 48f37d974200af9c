"""Mapping cells."""
