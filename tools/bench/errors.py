"""The error that is shown to the user in place of a stack trace."""


class BenchError(Exception):
    """A failure whose message says all that the user needs."""
