"""Solutions, traces and comparisons as tables of text."""
