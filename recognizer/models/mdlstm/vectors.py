"""A register of floats as one numba value, for kernels whose loops are too short for the compiler to vectorise.

LLVM maps them to the registers that the machine has. Nothing here checks a bound, and every array is a C-ordered
float32 matrix.
"""

# mypy: allow-untyped-defs
import operator

from llvmlite import ir
from numba import types
from numba.core import cgutils
from numba.core.registry import cpu_target
from numba.extending import intrinsic, models, overload, register_model

HAS_AVX512 = "+avx512f" in cpu_target.target_context.codegen().magic_tuple()[2]  # of the CPU that numba compiles for
# A block of a matrix product keeps two vectors of sums for each row in registers, of which AVX2 has 16 and AVX-512 32.
LANES, BLOCK_ROWS = (16, 8) if HAS_AVX512 else (8, 6)

_FLOATS, _INTEGERS, _MASK = (ir.VectorType(kind, LANES) for kind in (ir.FloatType(), ir.IntType(32), ir.IntType(1)))
_ALIGNMENT = ir.IntType(32)(4)
_FUSED = ("contract",)  # a product and a sum may round once, but nothing is reordered


class Vector(types.Type):
    def __init__(self):
        super().__init__("Vector")


@register_model(Vector)
class _Model(models.PrimitiveModel):
    def __init__(self, manager, kind):
        super().__init__(manager, kind, _FLOATS)


_vector = Vector()


def _spread(builder, scalar):
    single = builder.insert_element(ir.VectorType(scalar.type, LANES)(None), scalar, ir.IntType(32)(0))
    return builder.shuffle_vector(single, single, _INTEGERS(None))


def _as_vectors(context, builder, signature, values):
    return [
        value if kind == _vector else _spread(builder, context.cast(builder, value, kind, types.float32))
        for kind, value in zip(signature.args, values, strict=True)
    ]


def _address(context, builder, kind, matrix, row, column):
    array = context.make_array(kind)(context, builder, matrix)
    return builder.gep(array.data, [builder.add(builder.mul(row, builder.extract_value(array.shape, 1)), column)])


def _vector_address(context, builder, kind, matrix, row, column):
    return builder.bitcast(_address(context, builder, kind, matrix, row, column), _FLOATS.as_pointer())


def _first_lanes(builder, count):
    return builder.icmp_signed(
        "<", _INTEGERS(list(range(LANES))), _spread(builder, builder.trunc(count, ir.IntType(32)))
    )


def _call(builder, name, result, *arguments):
    kind = ir.FunctionType(result, [argument.type for argument in arguments])
    return builder.call(cgutils.get_or_insert_function(builder.module, kind, name), arguments)


@intrinsic
def load(_, matrix, row, column, count):
    """Return up to `count` numbers from this place on, then zeros. Memory beyond them is not touched."""

    def generate(context, builder, signature, values):
        address, mask = _vector_address(context, builder, matrix, *values[:3]), _first_lanes(builder, values[3])
        return _call(builder, f"llvm.masked.load.v{LANES}f32.p0", _FLOATS, address, _ALIGNMENT, mask, _FLOATS(None))

    return _vector(matrix, types.intp, types.intp, types.intp), generate


@intrinsic
def store(_, matrix, row, column, count, value):
    """Write up to `count` of a vector's numbers, or copies of a scalar."""

    def generate(context, builder, signature, values):
        address, mask = _vector_address(context, builder, matrix, *values[:3]), _first_lanes(builder, values[3])
        (numbers,) = _as_vectors(context, builder, types.void(value), values[4:])
        # Only AVX-512 stores as quickly with a mask as without.
        is_whole = cgutils.false_bit if HAS_AVX512 else builder.icmp_signed(">=", values[3], values[3].type(LANES))
        with builder.if_else(is_whole) as (whole, partial):
            with whole:
                builder.store(numbers, address, align=4)
            with partial:
                _call(builder, f"llvm.masked.store.v{LANES}f32.p0", ir.VoidType(), numbers, address, _ALIGNMENT, mask)

    return types.void(matrix, types.intp, types.intp, types.intp, value), generate


@intrinsic
def prefetch(_, matrix, row, column):
    """Ask for this place to be brought into the cache. It may lie outside the matrix."""

    def generate(context, builder, signature, values):
        address = builder.bitcast(_address(context, builder, matrix, *values), cgutils.voidptr_t)
        for_reading, second_level, as_data = map(ir.IntType(32), (0, 2, 1))
        _call(builder, "llvm.prefetch.p0", ir.VoidType(), address, for_reading, second_level, as_data)

    return types.void(matrix, types.intp, types.intp), generate


@intrinsic
def if_less(_, left, right, then, otherwise):
    def generate(context, builder, signature, values):
        left, right, then, otherwise = _as_vectors(context, builder, signature, values)
        return builder.select(builder.fcmp_ordered("<", left, right), then, otherwise)

    return _vector(left, right, then, otherwise), generate


def _define(operation, instruction):
    @intrinsic
    def apply(_, left, right):
        def generate(context, builder, signature, values):
            return getattr(builder, instruction)(*_as_vectors(context, builder, signature, values), flags=_FUSED)

        return _vector(left, right), generate

    @overload(operation)
    def choose(left, right):
        return (lambda left, right: apply(left, right)) if _vector in (left, right) else None


_define(operator.add, "fadd")
_define(operator.sub, "fsub")
_define(operator.mul, "fmul")
_define(operator.truediv, "fdiv")


def _block_product(vectors):
    """Make the innermost loop of a matrix product, which keeps BLOCK_ROWS by `vectors` sums in registers."""

    @intrinsic
    def add_block(_, out, left, right, row, column, depth, transposed):
        """Add a block of left @ right, or of left.T @ right, to its place in `out`."""

        def generate(context, builder, signature, values):
            sums, factors, others, row, column, depth, transposed = values
            rows = [builder.add(row, row.type(i)) for i in range(BLOCK_ROWS)]
            columns = [builder.add(column, column.type(LANES * j)) for j in range(vectors)]
            places = [[_vector_address(context, builder, out, sums, i, j) for j in columns] for i in rows]
            totals = [[cgutils.alloca_once_value(builder, builder.load(p, align=4)) for p in line] for line in places]
            with cgutils.for_range(builder, depth) as loop:
                k = loop.index
                terms = [builder.load(_vector_address(context, builder, right, others, k, j), align=4) for j in columns]
                for i, line in zip(rows, totals, strict=True):
                    place = builder.select(transposed, k, i), builder.select(transposed, i, k)
                    factor = _spread(builder, builder.load(_address(context, builder, left, factors, *place)))
                    for term, total in zip(terms, line, strict=True):
                        product = builder.fmul(factor, term, flags=_FUSED)
                        builder.store(builder.fadd(builder.load(total), product, flags=_FUSED), total)
            for line, line_places in zip(totals, places, strict=True):
                for total, place in zip(line, line_places, strict=True):
                    builder.store(builder.load(total), place, align=4)

        return types.void(out, left, right, types.intp, types.intp, types.intp, types.boolean), generate

    return add_block


add_block, add_double_block = _block_product(1), _block_product(2)
