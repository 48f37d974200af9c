"""Judging, correcting and exchanging a segmentation."""
