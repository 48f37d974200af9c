"""Slots, the labelling, the log, errors and progress: what every other package speaks of."""
