"""Numerical methods, on which planners and proofs are built."""
