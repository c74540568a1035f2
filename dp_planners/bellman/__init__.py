"""Backups, greedy choice, bounds and graph analysis: the only home of numba."""
