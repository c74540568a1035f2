"""Models in files: lists of transitions, and our own archive. pandas is loaded on first use."""
