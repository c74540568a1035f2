"""The model: its storage, its validation, its readers and the `P` view."""
