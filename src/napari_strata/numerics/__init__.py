"""Kernels, threads, PCA, clustering, neighbours and message passing, on plain arrays."""
