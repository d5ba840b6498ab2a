"""A vector of LANES floats that kernels can keep in SIMD registers.

numba vectorises only whole loops over memory. With such loops in place of this type, a round of
60 to 1,000 tasks with 20 to 32 features took a quarter longer, in paired runs on AVX2. LLVM maps
the type onto whatever registers the processor has.
"""

import operator
from collections.abc import Callable
from typing import TYPE_CHECKING, Any

import numpy as np
from llvmlite import ir
from numba import types
from numba.core import cgutils
from numba.extending import intrinsic, lower_builtin, models, register_model, type_callable

from kinlearn.inputs import Floats
from kinlearn.kernels.jit import formula

# LLVM keeps a vector in registers only if its length is a power of two, so there are three.
_PARTS, _WIDTH = 3, 8
LANES = _PARTS * _WIDTH

_PART = ir.VectorType(ir.DoubleType(), _WIDTH)
_VECTOR = ir.ArrayType(_PART, _PARTS)


@formula
def scratch(size: int) -> Floats:
    """Zeros that start on a cache line, so that no vector straddles two."""
    spare = np.zeros(size + _WIDTH)
    return spare[-np.int64(spare.ctypes.data) // 8 % _WIDTH :]


class _LanesType(types.Type):  # type: ignore[misc]
    def __init__(self) -> None:
        super().__init__(name="Lanes")


_lanes = _LanesType()
register_model(_LanesType)(lambda manager, kind: models.PrimitiveModel(manager, kind, _VECTOR))


def _address(context: Any, builder: Any, kind: Any, array: Any, start: Any) -> Any:
    return builder.gep(context.make_array(kind)(context, builder, array).data, [start])


def _pointer(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
    address = _address(context, builder, signature.args[0], *arguments[:2])
    return builder.bitcast(address, _VECTOR.as_pointer())


def _repeated(builder: Any, value: Any) -> Any:
    first = builder.insert_element(
        ir.VectorType(value.type, _WIDTH)(None), value, ir.IntType(32)(0)
    )
    return builder.shuffle_vector(first, first, ir.VectorType(ir.IntType(32), _WIDTH)(None))


def _load(_: Any, array: Any, start: Any) -> Any:
    """array[start : start + LANES] of a contiguous array, unchecked."""

    def emit(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        return builder.load(_pointer(context, builder, signature, arguments), align=8)

    return _lanes(array, types.intp), emit


def _store(_: Any, array: Any, start: Any, values: Any) -> Any:
    """array[start : start + LANES] = values, unchecked."""

    def emit(context: Any, builder: Any, signature: Any, arguments: Any) -> None:
        builder.store(arguments[2], _pointer(context, builder, signature, arguments), align=8)

    return types.void(array, types.intp, _lanes), emit


def _spread(_: Any, value: Any) -> Any:
    """One float in every lane."""

    def emit(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        return cgutils.pack_array(builder, [_repeated(builder, arguments[0])] * _PARTS)

    return _lanes(types.float64), emit


def _rotate(
    _: Any, kept: Any, start: Any, incoming: Any, first: Any, count: Any, cosine: Any, sine: Any
) -> Any:
    """Rotate the pairs (kept[start + k], incoming[first + k]) for k < count, unchecked.

    A mask stands in for the scalar end of a loop, which at these lengths is most of its time.
    """

    def emit(context: Any, builder: Any, signature: Any, arguments: Any) -> None:
        index, word = arguments[4].type, ir.IntType(32)
        offsets = ir.VectorType(index, _WIDTH)(list(range(_WIDTH)))
        cosines, sines = (_repeated(builder, value) for value in arguments[5:])
        heads = [
            _address(context, builder, signature.args[at], *arguments[at : at + 2]) for at in (0, 2)
        ]

        def call(name: str, result: Any, *values: Any) -> Any:
            kind = ir.FunctionType(result, [value.type for value in values])
            name = f"llvm.masked.{name}.v{_WIDTH}f64.p0"
            return builder.call(cgutils.get_or_insert_function(builder.module, kind, name), values)

        def product(left: Any, right: Any) -> Any:
            return builder.fmul(left, right, flags=["contract"])

        with cgutils.for_range_slice(builder, index(0), arguments[4], index(_WIDTH)) as (k, _):
            left = _repeated(builder, builder.sub(arguments[4], k))
            mask = builder.icmp_signed("<", offsets, left)
            places = [builder.bitcast(builder.gep(at, [k]), _PART.as_pointer()) for at in heads]
            a, b = (call("load", _PART, at, word(8), mask, _PART(None)) for at in places)
            turned = (
                builder.fadd(product(cosines, a), product(sines, b), flags=["contract"]),
                builder.fsub(product(cosines, b), product(sines, a), flags=["contract"]),
            )
            for values, at in zip(turned, places, strict=True):
                call("store", ir.VoidType(), values, at, word(8), mask)

    whole, real = types.intp, types.float64
    return types.void(kept, whole, incoming, whole, whole, real, real), emit


def _define(operation: Callable[[Any, Any], Any], instruction: str) -> None:
    def emit(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        pairs = zip(*(cgutils.unpack_tuple(builder, side) for side in arguments), strict=True)
        parts = [getattr(builder, instruction)(*pair, flags=["contract"]) for pair in pairs]
        return cgutils.pack_array(builder, parts)

    type_callable(operation)(lambda _: lambda a, b: _lanes if a == b == _lanes else None)
    lower_builtin(operation, _lanes, _lanes)(emit)


_define(operator.add, "fadd")
_define(operator.sub, "fsub")
_define(operator.mul, "fmul")

if TYPE_CHECKING:
    load: Callable[..., Any]
    store: Callable[..., None]
    spread: Callable[[float], Any]
    rotate: Callable[..., None]
load, store, spread, rotate = map(intrinsic, (_load, _store, _spread, _rotate))
