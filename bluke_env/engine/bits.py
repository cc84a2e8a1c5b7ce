"""Sets of small numbers held in the bits of an int64."""

from typing import Any

import numpy as np
from numba import types
from numba.extending import intrinsic

from bluke_env.engine.jit import compiled

_NTH_IN_BYTE = np.array(
    [sorted(range(8), key=lambda bit: not byte >> bit & 1) for byte in range(256)], np.int8
)


@intrinsic
def _ctpop(_context: Any, _bits: Any) -> Any:
    return types.int64(types.int64), lambda _, builder, __, args: builder.ctpop(args[0])


@intrinsic
def _ctlz(_context: Any, _bits: Any) -> Any:
    def generate(context: Any, builder: Any, _signature: Any, args: Any) -> Any:
        return builder.ctlz(args[0], context.get_constant(types.boolean, False))

    return types.int64(types.int64), generate


@compiled
def count(bits: int) -> int:
    return _ctpop(bits)  # type: ignore[call-arg]


@compiled
def lowest(bits: int) -> int:
    return count(~bits & (bits - 1))


@compiled
def highest(bits: int) -> int:
    return 63 - _ctlz(bits)  # type: ignore[call-arg]


@compiled
def below(limit: int) -> int:
    """The set of 0 ... limit - 1."""
    return (1 << limit) - 1


@compiled
def nth(bits: int, index: int) -> int:
    """The member with `index` members below it, found by halving, which needs no branch."""
    start = 0
    for width in (32, 16, 8):
        in_lower_half = count((bits >> start) & below(width))
        in_upper_half = index >= in_lower_half
        index -= in_lower_half * in_upper_half
        start += width * in_upper_half
    return start + _NTH_IN_BYTE[(bits >> start) & 255, index]


def members(bits: int) -> tuple[int, ...]:
    """The set in ascending order, for Python callers."""
    found = []
    while bits:
        found.append((bits & -bits).bit_length() - 1)
        bits &= bits - 1
    return tuple(found)
