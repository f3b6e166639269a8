"""The error that tells a foreign file from a damaged log."""

from oddflow.errors import OddflowError


class UnknownContentError(OddflowError):
    """A file of a kind that is not read. In a folder of logs it is passed over."""


class NoFlowsError(OddflowError):
    """Files that are sound, and hold no flows."""
