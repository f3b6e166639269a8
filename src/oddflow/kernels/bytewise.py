"""Look at many bytes of a text at once, inside a kernel.

Each step may read up to `PADDING` bytes past the place that it is given.
"""

from typing import Any

import numpy as np
from llvmlite import ir
from numba import types
from numba.core import cgutils

from oddflow.kernels.arrays import Array
from oddflow.kernels.jit import inlined, instruction

LANES = 64
PADDING = 2 * LANES

_BYTE, _WORD = ir.IntType(8), ir.IntType(64)
_MULTIPLIER = np.uint64(0x9E3779B97F4A7C15)


def _pointer(context: Any, builder: Any, signature: Any, values: Any, to: Any) -> Any:
    data = context.make_array(signature.args[0])(context, builder, values[0]).data
    return builder.bitcast(builder.gep(data, [values[1]]), to.as_pointer())


@instruction
def word_at(_: Any, data: Any, at: Any) -> Any:
    """Read eight bytes, the first as the lowest."""

    def emit(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        return builder.load(_pointer(context, builder, signature, values, _WORD), align=1)

    return types.uint64(data, types.int64), emit


@instruction
def put_word(_: Any, data: Any, at: Any, word: Any) -> Any:
    """Write eight bytes where `word_at` would read them."""

    def emit(context: Any, builder: Any, signature: Any, values: Any) -> None:
        builder.store(values[2], _pointer(context, builder, signature, values, _WORD), align=1)

    return types.void(data, types.int64, types.uint64), emit


@instruction
def between(_: Any, data: Any, at: Any, low: Any, high: Any) -> Any:
    """Give a bit for each of the next `LANES` bytes, set where it is from `low` to `high`."""

    def emit(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        vector = ir.VectorType(_BYTE, LANES)
        everywhere = ir.VectorType(ir.IntType(32), LANES)(None)
        firsts = (builder.insert_element(vector(None), each, _WORD(0)) for each in values[2:])
        lows, highs = (builder.shuffle_vector(first, first, everywhere) for first in firsts)
        found = builder.load(_pointer(context, builder, signature, values, vector), align=1)
        flags = builder.icmp_unsigned("<=", builder.sub(found, lows), builder.sub(highs, lows))
        return builder.bitcast(flags, _WORD)

    return types.uint64(data, types.int64, types.uint8, types.uint8), emit


@instruction
def first_set(_: Any, bits: Any) -> Any:
    """Give the place of the lowest bit that is set, or `LANES` if none is."""

    def emit(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        return builder.cttz(values[0], cgutils.false_bit)

    return types.int64(types.uint64), emit


@inlined
def equal(data: Array, at: int, byte: int) -> Any:
    """Give a bit for each of the next `LANES` bytes, set where it is this one."""
    return between(data, at, byte, byte)


@inlined
def byte_at(data: Array, at: int) -> Any:
    """An index that cannot be negative spares a test."""
    return data[np.uint64(at)]


@inlined
def lowest(bits: Any, count: int) -> Any:
    """Keep some of the lowest bits: one or more."""
    return bits & ~np.uint64(0) >> np.uint64(64 - min(count, 64))


@inlined
def hash_of(data: Array, at: int, stop: int, ignored: Any) -> Any:
    """Mix some bytes into a number, without the `ignored` bits of each word."""
    number = np.uint64(0)
    while at < stop:
        number = (number ^ lowest(word_at(data, at) | ignored, 8 * (stop - at))) * _MULTIPLIER
        number ^= number >> np.uint64(32)
        at += 8
    return number
