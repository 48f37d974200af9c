"""Judging labels."""
