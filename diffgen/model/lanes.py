"""Eight single-precision numbers as one value, for compiled kernels: a SIMD vector.

The model's loops run over a column's blocks, which are too few for the compiler to vectorize by
itself. So lines of blocks are padded to whole vectors. LLVM maps those to any processor's own.
"""

import operator
from collections.abc import Callable
from typing import Any

from llvmlite import ir
from numba import types
from numba.core.cgutils import get_or_insert_function
from numba.extending import intrinsic, models, overload, register_model

LANES = 8
_FLOAT, _INDEX = ir.FloatType(), ir.IntType(32)
_VECTOR = ir.VectorType(_FLOAT, LANES)


class LanesType(types.Type):  # type: ignore[misc]
    """Numba's name for the vector."""


@register_model(LanesType)
class _LanesModel(models.PrimitiveModel):  # type: ignore[misc]
    def __init__(self, manager: Any, numba_type: Any) -> None:
        super().__init__(manager, numba_type, _VECTOR)


_LANES = LanesType("Lanes")


def _instruction(signature: Callable[..., Any], emit: Callable[..., Any]) -> Any:
    """A function of two arguments. `emit` gets LLVM's builder, and both."""

    def typed(_: Any, first: Any, second: Any) -> Any:
        return signature(first, second), lambda _, builder, __, values: emit(builder, *values)

    return intrinsic(typed)


def _address(context: Any, builder: Any, signature: Any, values: Any) -> Any:
    data = context.make_array(signature.args[0])(context, builder, values[0]).data
    return builder.bitcast(builder.gep(data, [values[1]]), _VECTOR.as_pointer())


def _is_flat(array: Any) -> bool:
    return bool(array.dtype == types.float32 and array.layout == "C")


def _load(_: Any, array: Any, start: Any) -> Any:
    """`array.flat[start : start + LANES]`."""

    def emit(context: Any, builder: Any, *call: Any) -> Any:
        return builder.load(_address(context, builder, *call), align=4)

    return (_LANES(array, types.intp), emit) if _is_flat(array) else None


def _store(_: Any, array: Any, start: Any, lanes: Any) -> Any:
    """`array.flat[start : start + LANES] = lanes`."""

    def emit(context: Any, builder: Any, signature: Any, values: Any) -> None:
        builder.store(values[2], _address(context, builder, signature, values), align=4)

    return (types.void(array, types.intp, _LANES), emit) if _is_flat(array) else None


def _repeated(_: Any, number: Any) -> Any:
    """One number in every lane."""

    def emit(_: Any, builder: Any, __: Any, values: Any) -> Any:
        first = builder.insert_element(_VECTOR(None), values[0], _INDEX(0))
        return builder.shuffle_vector(first, first, ir.VectorType(_INDEX, LANES)(None))

    return _LANES(types.float32), emit


def _reduction(name: str, *start: Any) -> Any:
    def emit(_: Any, builder: Any, __: Any, values: Any) -> Any:
        shape = ir.FunctionType(_FLOAT, [*(value.type for value in start), _VECTOR])
        reduce = get_or_insert_function(builder.module, shape, f"llvm.vector.reduce.{name}.v8f32")
        return builder.call(reduce, [*start, values[0]], fastmath=("reassoc", "nnan", "nsz"))

    return intrinsic(lambda _, lanes: (types.float32(_LANES), emit))


def _by_lane(emit: Callable[[Any, Any, Any], Any]) -> Any:
    return _instruction(lambda *_: _LANES(_LANES, _LANES), emit)


def _define(sign: Callable[[Any, Any], Any], name: str) -> None:
    instruction = _by_lane(lambda builder, a, b: getattr(builder, name)(a, b, flags=["contract"]))
    overload(sign)(lambda a, b: (lambda a, b: instruction(a, b)) if a == b == _LANES else None)


load, store, repeated = intrinsic(_load), intrinsic(_store), intrinsic(_repeated)
total, largest = _reduction("fadd", _FLOAT(0)), _reduction("fmax")
larger = _by_lane(lambda builder, a, b: builder.select(builder.fcmp_ordered(">", a, b), a, b))
for _sign, _name in ((operator.add, "fadd"), (operator.sub, "fsub"), (operator.mul, "fmul")):
    _define(_sign, _name)
