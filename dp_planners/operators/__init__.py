"""Bellman backups over each storage, and their kernels."""
