"""Tell which of the wanted columns a key names, for syntaxes whose rows name their own cells."""

from collections.abc import Sequence
from functools import lru_cache
from typing import NamedTuple

import numpy as np

from oddflow.kernels.arrays import Array, Ints
from oddflow.kernels.bytewise import PADDING, hash_of
from oddflow.kernels.jit import inlined, kernel

_CASE_BITS = np.uint64(0x2020202020202020)


class Keys(NamedTuple):
    """An open-addressing table. The key of column `n` has the place `2 * n` among the edges."""

    hashes: Array
    places: Ints  # Negative in an empty slot.
    ignored: np.uint64


@lru_cache(maxsize=256)
def keys_of(names: Sequence[str], *, any_case: bool) -> Keys:
    size = 16 << len(names).bit_length()
    keys = Keys(np.zeros(size, np.uint64), np.full(size, -1), _CASE_BITS * np.uint64(any_case))
    for column, name in enumerate(map(str.encode, names)):
        _add(keys, np.frombuffer(name + bytes(PADDING), np.uint8), len(name), 2 * column)
    return keys


@inlined
def note_cell(
    keys: Keys, data: Array, key: tuple[int, int], cell: tuple[int, int], edges: Array
) -> None:
    """Put a cell among a row's edges, if its key is wanted and has not come before."""
    place = keys.places[_slot(keys, data, key[0], key[1])[0]]
    if place >= 0 and edges[place + 1] == 0:
        edges[place], edges[place + 1] = cell[0] - 1, cell[1]


@kernel
def _add(keys: Keys, data: Array, size: int, place: int) -> None:
    slot, number = _slot(keys, data, 0, size)
    if keys.places[slot] < 0:
        keys.hashes[slot], keys.places[slot] = number, place


@inlined
def _slot(keys: Keys, data: Array, at: int, stop: int) -> tuple[np.uint64, np.uint64]:
    number, mask = (
        hash_of(data, at, stop, keys.ignored),
        np.uint64(len(keys.places) - 1),
    )
    slot = number & mask
    while keys.hashes[slot] != number and keys.places[slot] >= 0:
        slot = (slot + np.uint64(1)) & mask
    return slot, number
