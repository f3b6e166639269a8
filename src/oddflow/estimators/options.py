"""Checks of parameters that are flags, shares or one of a few words."""

from collections.abc import Sequence
from numbers import Real

import numpy as np

from oddflow.errors import OddflowError


def check_flag(name: str, value: object) -> None:
    if not isinstance(value, bool | np.bool_):
        raise OddflowError(f"{name} is {value!r}; use True or False.")


def check_share(name: str, value: object) -> None:
    if not isinstance(value, Real) or not 0 < float(value) <= 1:
        raise OddflowError(f"{name} is {value!r}; use a share above 0 and at most 1.")


def check_choice(name: str, value: object, choices: Sequence[str]) -> None:
    if not isinstance(value, str) or value not in choices:
        raise OddflowError(f"{name} is {value!r}; choose from {', '.join(map(repr, choices))}.")
