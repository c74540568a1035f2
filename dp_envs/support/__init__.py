"""Plumbing that every layer shares: array types, checks of parameters, files and threads."""
