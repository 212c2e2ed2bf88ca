"""One direction of an MDLSTM on a CPU, forward and backward.

Cells on a diagonal do not depend on each other, so they are taken in tiles: gather each cell's input and neighbours,
multiply the tile by the weights, and update the cells, all within the cache.

A map is a matrix with a row for each place, image by image and row by row. The gates that are kept for the backward
pass are in the order of the scan, with LANES rows to spare.
"""

# mypy: allow-untyped-defs, disable-error-code="call-arg,call-overload"
import numba
import numpy as np

from recognizer.models.mdlstm.vectors import (
    BLOCK_ROWS,
    LANES,
    add_block,
    add_double_block,
    if_less,
    load,
    prefetch,
    store,
)
from synthgen.common.code import compiled

kernel = compiled(nogil=True, error_model="numpy")
# These allocate nothing, and counting references to their arrays would cost more than their work.
inlined = numba.njit(error_model="numpy", forceinline=True, _nrt=False, no_cpython_wrapper=True, no_cfunc_wrapper=True)

TILE = 4 * BLOCK_ROWS  # cells
PLACE, LEFT, ABOVE, IMAGE, SLOT = range(5)  # what is listed of each cell; a missing neighbour is -1
LOOKAHEAD = 8  # places; a diagonal walks along more rows at once than a CPU can follow by itself
TANH_RANGE = 7.5  # the approximation stays below 1 up to here
NEGLIGIBLE_GRADIENT = 1e-15  # anything smaller would soon be subnormal, which is a hundred times slower


@kernel
def scan(inputs, weights, bias, sizes, height, width, direction, hidden, cell, kept):
    """Fill in `hidden` and `cell` within each image's size, and `kept` with the gates, unless it has no rows."""
    units = hidden.shape[1]
    cells, starts = _order(sizes, height, width, direction)
    halved, offsets = _halve_gates(weights), _halve_gates(bias)
    joined, sums = _scratch(TILE, len(weights)), _scratch(TILE, 5 * units)
    ahead = -LOOKAHEAD if direction >> 1 else LOOKAHEAD
    for number in range(len(starts) - 1):
        tile = cells[starts[number] : starts[number + 1]]
        gates = kept[starts[number] :] if len(kept) else sums
        _gather(tile, inputs, hidden, joined)
        for i in range(len(tile)):
            for gate in range(0, 5 * units, LANES):
                store(sums, i, gate, LANES, load(offsets, tile[i, IMAGE], gate, LANES))
        _add_product(sums, joined, halved, len(tile), 5 * units, len(weights), False)
        for i in range(len(tile)):
            prefetch(inputs, tile[i, PLACE] + ahead, 0)
            for gate in range(0, 5 * units, LANES):
                prefetch(gates, i + TILE, gate)
                store(gates, i, gate, LANES, _tanh(load(sums, i, gate, LANES)))
        _update_cells(tile, ahead, gates, hidden, cell)


@inlined
def _update_cells(tile, ahead, gates, hidden, cell):
    units = cell.shape[1]
    for i in range(len(tile)):
        place = tile[i, PLACE]
        for unit in range(0, units, LANES):
            prefetch(cell, place + ahead, unit)
            prefetch(hidden, place + ahead, unit)
            candidate, admit, forget, mix, emit = _read_gates(gates, i, unit, units)
            left, above = _fetch(cell, tile[i, LEFT], unit), _fetch(cell, tile[i, ABOVE], unit)
            state = admit * candidate + forget * (left + mix * (above - left))
            store(cell, place, unit, units - unit, state)
            store(hidden, place, unit, units - unit, emit * _tanh(state))


@kernel
def scan_back(inputs, weights, sizes, height, width, direction, hidden, cell, kept, d_hidden, limit, d_inputs):
    """Fill in `d_inputs`, unless it has no columns, and return the gradients of the weights and the bias."""
    units, depth, channels = hidden.shape[1], len(weights), d_inputs.shape[1]
    cells, starts = _order(sizes, height, width, direction)
    wanted = channels + 2 * units  # the last of what a cell sees
    transposed = _scratch(5 * units, wanted)
    for k in range(wanted):
        for gate in range(5 * units):
            transposed[gate, k] = weights[depth - wanted + k, gate]
    joined, d_joined, d_gates = _scratch(TILE, depth), _scratch(TILE, wanted), _scratch(TILE, 5 * units)
    d_weights, d_bias = _scratch(depth + BLOCK_ROWS, 5 * units), _scratch(len(sizes), 5 * units)
    # What later cells owe to earlier ones. Only two diagonals are open at a time, so each row has two slots.
    owed_hidden, owed_cell = _scratch(2 * len(sizes) * height, units), _scratch(2 * len(sizes) * height, units)
    ahead = LOOKAHEAD if direction >> 1 else -LOOKAHEAD
    for number in range(len(starts) - 2, -1, -1):
        tile = cells[starts[number] : starts[number + 1]]
        gates = kept[starts[number] :]
        _cells_back(tile, ahead, gates, hidden, cell, d_hidden, owed_hidden, owed_cell, limit, d_gates)
        _gather(tile, inputs, hidden, joined)
        d_joined.fill(0)
        _add_product(d_joined, d_gates, transposed, len(tile), wanted, 5 * units, False)
        _add_product(d_weights, joined, d_gates, depth, 5 * units, len(tile), True)
        for i in range(len(tile)):
            prefetch(inputs, tile[i, PLACE] + ahead, 0)
            prefetch(d_inputs, tile[i, PLACE] + ahead, 0)
            for gate in range(0, 5 * units, LANES):
                prefetch(gates, i - TILE, gate)
            _add_row(d_bias, tile[i, IMAGE], d_gates, i, 0, 5 * units)
            _copy_row(d_inputs, tile[i, PLACE], 0, d_joined, i, channels)
            if tile[i, LEFT] >= 0:
                _add_row(owed_hidden, tile[i, SLOT] ^ 1, d_joined, i, channels, units)
            if tile[i, ABOVE] >= 0:
                _add_row(owed_hidden, (tile[i, SLOT] ^ 1) - 2, d_joined, i, channels + units, units)
    return d_weights[:depth, : 5 * units], d_bias[:, : 5 * units]


@inlined
def _cells_back(tile, ahead, gates, hidden, cell, d_hidden, owed_hidden, owed_cell, limit, d_gates):
    units = cell.shape[1]
    for i in range(len(tile)):
        place, slot = tile[i, PLACE], tile[i, SLOT]
        for unit in range(0, units, LANES):
            prefetch(cell, place + ahead, unit)
            prefetch(hidden, place + ahead, unit)
            prefetch(d_hidden, place + ahead, unit)
            count = units - unit
            candidate, admit, forget, mix, emit = _read_gates(gates, i, unit, units)
            left, above = _fetch(cell, tile[i, LEFT], unit), _fetch(cell, tile[i, ABOVE], unit)
            squashed = _tanh(_fetch(cell, place, unit))
            d_output = _flush(_clamp(_fetch(d_hidden, place, unit) + load(owed_hidden, slot, unit, LANES), limit))
            d_state = _flush(load(owed_cell, slot, unit, LANES) + d_output * emit * (1.0 - squashed * squashed))
            store(owed_hidden, slot, unit, LANES, 0.0)
            store(owed_cell, slot, unit, LANES, 0.0)
            d_admitted, d_kept = d_state * admit, d_state * forget
            d_above = d_kept * mix
            gradients = (
                d_admitted * (1.0 - candidate * candidate),
                d_admitted * candidate * (1.0 - admit),
                d_kept * (left + mix * (above - left)) * (1.0 - forget),
                d_above * (above - left) * (1.0 - mix),
                d_output * squashed * emit * (1.0 - emit),
            )
            for gate in range(5):
                store(d_gates, i, gate * units + unit, count, gradients[gate])
            if tile[i, LEFT] >= 0:
                store(owed_cell, slot ^ 1, unit, LANES, load(owed_cell, slot ^ 1, unit, LANES) + d_kept - d_above)
            if tile[i, ABOVE] >= 0:
                store(owed_cell, (slot ^ 1) - 2, unit, LANES, load(owed_cell, (slot ^ 1) - 2, unit, LANES) + d_above)


@kernel
def _order(sizes, height, width, direction):
    """List the cells diagonal by diagonal, from the direction's corner, and the position at which each tile starts."""
    total = 0
    for image in range(len(sizes)):
        total += sizes[image, 0] * sizes[image, 1]
    cells, starts = np.empty((total, 5), np.int32), np.empty(total + 1, np.int32)
    upward, leftward = direction & 1, direction >> 1
    down, right = width * (1 - 2 * upward), 1 - 2 * leftward
    together = max(1, TILE // min(height, width))  # images that fill a tile; more would only crowd the cache
    listed = tiles = 0
    for first in range(0, len(sizes), together):
        for diagonal in range(height + width - 1):
            start = listed
            for image in range(first, min(first + together, len(sizes))):
                rows, columns = sizes[image, 0], sizes[image, 1]
                corner = (image * height + upward * (rows - 1)) * width + leftward * (columns - 1)
                for row in range(max(0, diagonal - columns + 1), min(rows, diagonal + 1)):
                    place = corner + row * down + (diagonal - row) * right
                    cells[listed, PLACE], cells[listed, IMAGE] = place, image
                    cells[listed, LEFT] = place - right if row < diagonal else -1
                    cells[listed, ABOVE] = place - down if row else -1
                    cells[listed, SLOT] = 2 * (image * height + row) + (diagonal & 1)
                    listed += 1
            for position in range(start, listed, TILE):
                starts[tiles] = position
                tiles += 1
    starts[tiles] = listed
    return cells, starts[: tiles + 1]


@inlined
def _gather(tile, inputs, hidden, joined):
    channels, units = inputs.shape[1], hidden.shape[1]
    for i in range(len(tile)):
        _copy_row(joined, i, 0, inputs, tile[i, PLACE], channels)
        _copy_row(joined, i, channels, hidden, tile[i, LEFT], units)
        _copy_row(joined, i, channels + units, hidden, tile[i, ABOVE], units)


@kernel
def _halve_gates(matrix):
    """sigmoid(x) = (1 + tanh(x / 2)) / 2, so with these weights one function serves the candidate and the gates."""
    halved = _scratch(len(matrix), matrix.shape[1])
    for row in range(len(matrix)):
        for column in range(0, matrix.shape[1], LANES):
            store(halved, row, column, LANES, 0.5 * _fetch(matrix, row, column))
        _copy_row(halved, row, 0, matrix, row, matrix.shape[1] // 5)
    return halved


@inlined
def _read_gates(gates, row, unit, units):
    return (
        load(gates, row, unit, LANES),
        0.5 + 0.5 * load(gates, row, units + unit, LANES),
        0.5 + 0.5 * load(gates, row, 2 * units + unit, LANES),
        0.5 + 0.5 * load(gates, row, 3 * units + unit, LANES),
        0.5 + 0.5 * load(gates, row, 4 * units + unit, LANES),
    )


@inlined
def _add_product(out, left, right, rows, columns, depth, transposed):
    """Add left @ right, or left.T @ right, to `out`. Whole blocks are written, so `out` needs room for them."""
    for column in range(0, columns, 2 * LANES):
        for row in range(0, rows, BLOCK_ROWS):
            if columns - column > LANES:
                add_double_block(out, left, right, row, column, depth, transposed)
            else:
                add_block(out, left, right, row, column, depth, transposed)


@kernel
def _scratch(rows, columns):
    """Return zeros whose rows start on cache lines and have a vector to spare."""
    columns = LANES * ((columns + 2 * LANES - 1) // LANES | 1)  # odd, or a column would fall in few of the cache's sets
    numbers = np.zeros(rows * columns + LANES, np.float32)
    start = -(np.int64(numbers.ctypes.data) // 4) % LANES
    return numbers[start : start + rows * columns].reshape(rows, columns)


@inlined
def _fetch(matrix, row, column):
    """Return a vector from a row, which is zero beyond the row's end and in row -1."""
    return load(matrix, row, column, (matrix.shape[1] - column) * (row >= 0))


@inlined
def _copy_row(target, row, start, source, source_row, count):
    for column in range(0, count, LANES):
        store(target, row, start + column, count - column, _fetch(source, source_row, column))


@inlined
def _add_row(target, row, source, source_row, start, count):
    for column in range(0, count, LANES):
        term = load(source, source_row, start + column, count - column)
        store(target, row, column, LANES, load(target, row, column, LANES) + term)


@inlined
def _clamp(x, limit):
    x = if_less(limit, x, limit, x)
    return if_less(x, -limit, -limit, x)


@inlined
def _flush(x):
    return if_less(if_less(x, 0.0, 0.0 - x, x), NEGLIGIBLE_GRADIENT, 0.0, x)


@inlined
def _tanh(x):
    """Lambert's continued fraction, cut after eleven terms, is right to 1e-6."""
    x = _clamp(x, TANH_RANGE)
    s = x * x
    numerator = 13749310575.0 + s * (1964187225.0 + s * (64324260.0 + s * (675675.0 + s * (2145.0 + s))))
    denominator = 13749310575.0 + s * (6547290750.0 + s * (413513100.0 + s * (7567560.0 + s * (45045.0 + s * 66.0))))
    return x * numerator / denominator
