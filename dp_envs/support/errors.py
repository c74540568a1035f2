"""The error that every layer raises for a problem that cannot be read."""


class InvalidModelError(ValueError):
    """The input is no Markov decision process. The message names the place and the cause."""
