"""A dice game to 18."""
