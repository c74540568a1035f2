"""A chain whose large reward lies upstream."""
