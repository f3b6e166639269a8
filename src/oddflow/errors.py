"""The one error that oddflow raises on purpose."""


class OddflowError(ValueError):
    """Input that cannot be used. The message gives the place, the value and the remedy."""
