"""Sutton and Barto's example 4.1."""
