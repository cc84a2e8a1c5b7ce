"""Sets of small numbers held in the bits of an int64."""

from typing import Any

import numpy as np
from llvmlite import ir
from numba import types
from numba.core import cgutils
from numba.extending import intrinsic

from bluke_env.engine.jit import compiled, cpu_has, cpu_name, native

# AMD's processors before Zen 3 have `pdep` and `pext`, but take up to 290 cycles over each.
_SLOW_AT_BMI2 = ("bdver", "znver1", "znver2", "c86-4g")
_USES_BMI2 = cpu_has("bmi2") and not cpu_name().startswith(_SLOW_AT_BMI2)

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


@intrinsic
def _select(_context: Any, _condition: Any, _if_so: Any, _if_not: Any) -> Any:
    def generate(_context: Any, builder: Any, _signature: Any, args: Any) -> Any:
        chosen = builder.select(*args)
        chosen.set_metadata("unpredictable", builder.module.add_metadata([]))
        return chosen

    return types.int64(types.boolean, types.int64, types.int64), generate


def _bmi2(instruction: str) -> Any:
    def generate(_context: Any, builder: Any, _signature: Any, args: Any) -> Any:
        kind = ir.FunctionType(args[0].type, [each.type for each in args])
        name = f"llvm.x86.bmi.{instruction}.64"
        return builder.call(cgutils.get_or_insert_function(builder.module, kind, name), args)

    return intrinsic(lambda _context, _value, _bits: (types.int64(types.int64, types.int64), generate))


_pdep, _pext = _bmi2("pdep"), _bmi2("pext")
_ones = native(_ctpop, lambda bits: (bits % 2**64).bit_count())
_leading_zeros = native(_ctlz, lambda bits: 64 - (bits % 2**64).bit_length())
_choose = native(_select, lambda condition, if_so, if_not: if_so if condition else if_not)


@compiled
def either(condition: Any, if_so: int, if_not: int) -> int:
    """`if_so if condition else if_not` without a jump, for conditions that the processor cannot guess."""
    return _choose(condition != 0, if_so, if_not)


@compiled
def widened(field: int) -> Any:
    """A narrow field as an int64, so that what takes it is compiled only once."""
    return np.int64(field)


@compiled
def unsigned(index: int) -> Any:
    """For an index alone, to spare Numba's test for one that counts from the end."""
    return np.uint64(index)


@compiled
def within(index: int, limit: int) -> Any:
    """For an index under a power of 2. The compiler then knows which fields a store cannot touch."""
    return np.uint64(index & limit - 1)


@compiled
def count(bits: int) -> int:
    """How many members a set has."""
    return _ones(bits)


@compiled
def lowest(bits: int) -> int:
    """The lowest member of a set."""
    return count(~bits & (bits - 1))


@compiled
def highest(bits: int) -> int:
    """The highest member of a set."""
    return 63 - _leading_zeros(bits)


@compiled
def below(limit: int) -> int:
    """The set of 0 ... limit - 1."""
    return (1 << limit) - 1


@compiled
def _nth_by_deposit(bits: int, index: int) -> int:
    return lowest(_pdep(1 << index, bits))


@compiled
def _nth_by_halving(bits: int, index: int) -> int:
    start = 0
    for width in (32, 16, 8):
        in_lower_half = count((bits >> start) & below(width))
        in_upper_half = index >= in_lower_half
        index -= in_lower_half * in_upper_half
        start += width * in_upper_half
    return start + _NTH_IN_BYTE[(bits >> start) & 255, index]


# `nth(bits, index)` is the member with `index` members below it.
nth = _nth_by_deposit if _USES_BMI2 else _nth_by_halving


@compiled
def _extract_at_once(bits: int, among: int) -> int:
    return _pext(bits, among)


@compiled
def _extract_in_turn(bits: int, among: int) -> int:
    extracted = 0
    for index in range(count(among)):
        extracted |= (bits & among & -among != 0) << index
        among &= among - 1
    return extracted


# `extract(bits, among)` has member i if `bits` has `nth(among, i)`.
extract = _extract_at_once if _USES_BMI2 else _extract_in_turn


def members(bits: int) -> tuple[int, ...]:
    """The set in ascending order, for Python callers."""
    found = []
    while bits:
        found.append((bits & -bits).bit_length() - 1)
        bits &= bits - 1
    return tuple(found)
