"""Vectors of floats as a numba type, which LLVM lowers to whatever the CPU has.

Inside a kernel, `+`, `-`, `*` and `**` work lane by lane, a number beside a vector stands for a
vector of that number, and a comparison gives an integer with one bit a lane.
"""

import operator
from collections.abc import Callable
from typing import Any, cast

from llvmlite import ir
from numba import types
from numba.core import cgutils
from numba.extending import intrinsic, lower_builtin, models, register_model, type_callable

Vector = Any
_INT64 = ir.IntType(64)


class _VectorType(types.Type):  # type: ignore[misc]
    def __init__(self, dtype: Any, width: int) -> None:
        self.dtype, self.width = dtype, width
        super().__init__(f"Vector({dtype}, {width})")


@register_model(_VectorType)
class _VectorModel(models.PrimitiveModel):  # type: ignore[misc]
    def __init__(self, manager: Any, vector: _VectorType) -> None:
        element = manager.lookup(vector.dtype).get_value_type()
        super().__init__(manager, vector, ir.VectorType(element, vector.width))


def _instruction(define: Callable[..., Any]) -> Callable[..., Any]:
    return cast(Callable[..., Any], intrinsic(prefer_literal=True)(define))


def _call(builder: Any, name: str, result: Any, *values: Any) -> Any:
    """Call one of LLVM's own functions, overloaded on the type of its first argument."""
    first = values[0].type
    bits = 64 if getattr(first, "element", None) == ir.DoubleType() else 32
    suffix = f"v{first.count}f{bits}" if isinstance(first, ir.VectorType) else str(first)
    signature = ir.FunctionType(result, [value.type for value in values])
    function = cgutils.get_or_insert_function(builder.module, signature, f"llvm.{name}.{suffix}")
    return builder.call(function, values)


def _spread(context: Any, builder: Any, value: Any, given: Any, vector: _VectorType) -> Any:
    if isinstance(given, _VectorType):
        return value
    empty = context.get_value_type(vector)(ir.Undefined)
    number = context.cast(builder, value, given, vector.dtype)
    first = builder.insert_element(empty, number, _INT64(0))
    return builder.shuffle_vector(first, empty, ir.VectorType(ir.IntType(32), vector.width)(None))


def _address(context: Any, builder: Any, signature: Any, values: Any, vector: _VectorType) -> Any:
    data = context.make_array(signature.args[0])(context, builder, values[0]).data
    return builder.bitcast(
        builder.gep(data, [values[1]]), context.get_value_type(vector).as_pointer()
    )


def _lanes(context: Any, builder: Any, relation: str, number: Any, vector: _VectorType) -> Any:
    """Flag the lanes whose place stands in a relation, such as "<", to a number."""
    kind = _VectorType(types.int32, vector.width)
    places = context.get_value_type(kind)(list(range(vector.width)))
    return builder.icmp_signed(
        relation, places, _spread(context, builder, number, types.int64, kind)
    )


@_instruction
def load(_: Any, array: Any, position: Any, width: Any) -> Any:
    """Read `width` values from a position in a contiguous array, counted as if it were flat."""
    vector = _VectorType(array.dtype, width.literal_value)

    def emit(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        return builder.load(_address(context, builder, signature, values, vector), align=1)

    return vector(array, types.int64, width), emit


@_instruction
def load_some(_: Any, array: Any, position: Any, count: Any, width: Any) -> Any:
    """Read as `load` does, but no more than `count` floats. The other lanes are 0."""
    vector = _VectorType(array.dtype, width.literal_value)

    def emit(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        zeros = context.get_value_type(vector)(None)
        address = _address(context, builder, signature, values, vector)
        given = address, cgutils.int32_t(1), _lanes(context, builder, "<", values[2], vector), zeros
        kind = ir.FunctionType(zeros.type, [value.type for value in given])
        name = f"llvm.masked.load.v{vector.width}f64.p0"
        return builder.call(cgutils.get_or_insert_function(builder.module, kind, name), given)

    return vector(array, types.int64, types.int64, width), emit


@_instruction
def item(_: Any, array: Any, position: Any) -> Any:
    """Read one value as `load` does, which spares the test for a negative index."""

    def emit(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        data = context.make_array(array)(context, builder, values[0]).data
        return builder.load(builder.gep(data, [values[1]]))

    return array.dtype(array, types.int64), emit


@_instruction
def put(_: Any, array: Any, position: Any, value: Any) -> Any:
    """Write one value where `item` would read it."""

    def emit(context: Any, builder: Any, signature: Any, values: Any) -> None:
        data = context.make_array(array)(context, builder, values[0]).data
        builder.store(values[2], builder.gep(data, [values[1]]))

    return types.void(array, types.int64, array.dtype), emit


@_instruction
def store(_: Any, array: Any, position: Any, vector: Any) -> Any:
    """Write a vector where `load` would read it."""

    def emit(context: Any, builder: Any, signature: Any, values: Any) -> None:
        builder.store(values[2], _address(context, builder, signature, values, vector), align=1)

    return types.void(array, types.int64, vector), emit


@_instruction
def prefetch(_: Any, array: Any, position: Any) -> Any:
    """Start loading the cache line at a position, without waiting for it."""

    def emit(context: Any, builder: Any, signature: Any, values: Any) -> None:
        data = context.make_array(array)(context, builder, values[0]).data
        address = builder.bitcast(builder.gep(data, [values[1]]), cgutils.voidptr_t)
        settings = [cgutils.int32_t(number) for number in (0, 3, 1)]  # To read, to keep, data.
        kind = ir.FunctionType(ir.VoidType(), [value.type for value in (address, *settings)])
        function = cgutils.get_or_insert_function(builder.module, kind, "llvm.prefetch.p0")
        builder.call(function, [address, *settings])

    return types.void(array, types.int64), emit


@_instruction
def splat(_: Any, value: Any, width: Any) -> Any:
    """Make a vector of one value."""
    vector = _VectorType(value, width.literal_value)

    def emit(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        return _spread(context, builder, values[0], value, vector)

    return vector(value, width), emit


@_instruction
def padded(_: Any, vector: Any, count: Any, filler: Any) -> Any:
    """Keep the first `count` lanes, and put `filler` in the others."""

    def emit(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        rest = _spread(context, builder, values[2], filler, vector)
        return builder.select(_lanes(context, builder, "<", values[1], vector), values[0], rest)

    return vector(vector, types.int64, filler), emit


@_instruction
def replaced(_: Any, vector: Any, lane: Any, value: Any) -> Any:
    """Put a value in one lane."""

    def emit(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        given = _spread(context, builder, values[2], value, vector)
        return builder.select(_lanes(context, builder, "==", values[1], vector), given, values[0])

    return vector(vector, types.int64, value), emit


@_instruction
def lowest_bit(_: Any, mask: Any) -> Any:
    """Give the first lane that is set in the result of a comparison."""

    def emit(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        return builder.cttz(values[0], cgutils.true_bit)

    return types.int64(types.int64), emit


@_instruction
def smallest(_: Any, vector: Any) -> Any:
    """Give the least value of a vector that holds no NaN."""

    def emit(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        least = _call(builder, "vector.reduce.fmin", values[0].type.element, values[0])
        least.fastmath.add("nnan")
        return least

    return vector.dtype(vector), emit


@_instruction
def magnitude(_: Any, vector: Any) -> Any:
    """Give the absolute value of each lane."""

    def emit(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        return _call(builder, "fabs", values[0].type, values[0])

    return vector(vector), emit


@_instruction
def shifted(_: Any, vector: Any) -> Any:
    """Move each value up one lane, with 0 in the first."""

    def emit(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        order = ir.VectorType(ir.IntType(32), vector.width)(
            [vector.width, *range(vector.width - 1)]
        )
        return builder.shuffle_vector(values[0], values[0].type(None), order)

    return vector(vector), emit


def _emitter(build: Callable[..., Any]) -> Callable[..., Any]:
    """Wrap an operation on vectors so that a number may stand for one."""

    def emit(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        vector = _vector_among(*signature.args)
        pairs = zip(values, signature.args, strict=True)
        return build(builder, *(_spread(context, builder, *pair, vector) for pair in pairs))

    return emit


@_instruction
def multiply_add(_: Any, left: Any, right: Any, addend: Any) -> Any:
    """Give `left * right + addend`, fused where the CPU can: for bounds, never for distances."""
    return left(left, right, addend), _emitter(
        lambda ops, *of: _call(ops, "fmuladd", of[0].type, *of)
    )


def _vector_among(*given: Any) -> Any:
    return next((one for one in given if isinstance(one, _VectorType)), None)


def _function(build: Callable[..., Any]) -> Callable[..., Any]:
    def lanewise(_: Any, left: Any, right: Any) -> Any:
        return _vector_among(left, right)(left, right), _emitter(build)

    return _instruction(lanewise)


def _operator(symbol: Any, build: Callable[..., Any], result: Any = None) -> None:
    def typer(left: Any, right: Any) -> Any:
        vector = _vector_among(left, right)
        return vector and (result or vector)

    type_callable(symbol)(lambda _: typer)
    for pair in (_VectorType, _VectorType), (_VectorType, types.Float), (types.Float, _VectorType):
        lower_builtin(symbol, *pair)(_emitter(build))


def _bits(builder: Any, flags: Any) -> Any:
    return builder.zext(builder.bitcast(flags, ir.IntType(flags.type.count)), _INT64)


# When a lane is NaN, these two give their second argument.
larger = _function(lambda ops, a, b: ops.select(ops.fcmp_ordered(">", a, b), a, b))
smaller = _function(lambda ops, a, b: ops.select(ops.fcmp_ordered("<", a, b), a, b))
one_if_less = _function(
    lambda ops, a, b: ops.select(ops.fcmp_ordered("<", a, b), a.type(1.0), a.type(-0.0))
)  # Adding -0.0 changes nothing, which lets LLVM use one masked addition.

_operator(operator.add, lambda ops, a, b: ops.fadd(a, b))
_operator(operator.sub, lambda ops, a, b: ops.fsub(a, b))
_operator(operator.mul, lambda ops, a, b: ops.fmul(a, b))
_operator(operator.pow, lambda ops, a, b: _call(ops, "pow", a.type, a, b))
_operator(operator.le, lambda ops, a, b: _bits(ops, ops.fcmp_ordered("<=", a, b)), types.int64)
_operator(operator.ne, lambda ops, a, b: _bits(ops, ops.fcmp_unordered("!=", a, b)), types.int64)
