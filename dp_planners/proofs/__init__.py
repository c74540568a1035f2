"""Proven bounds on the error of any values, rounding included."""
