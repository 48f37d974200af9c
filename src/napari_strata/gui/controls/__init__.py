"""Widgets and jobs that know nothing of any step."""
