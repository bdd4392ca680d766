"""One column's ranks in one node, called its keys: gathering, bucketing and sorting them."""

from typing import NamedTuple

from ginigrove.forest.split.settings import SearchPaths
from ginigrove.forest.split.workspace import ColumnRanks, Node, Scratch
from ginigrove.runtime.jit.compile import inline, routine, signed
from ginigrove.runtime.jit.lanes import (
    WIDTH,
    Lanes,
    append_chosen,
    bit_length,
    bits,
    gather_words,
    int32s,
    lane_max,
    lane_min,
    lane_numbers,
    load,
    maximum,
    minimum,
    permute,
    store,
    take,
    where,
)
from ginigrove.runtime.jit.pointers import Buffer

MISSING = 0
HIGHEST_KEY = 2**31 - 1
_DIGIT_BITS = 8
_DIGITS = 1 << _DIGIT_BITS


class Buckets(NamedTuple):
    """A key falls in bucket `(key - low) >> shift`."""

    low: int
    shift: int
    size: int


@inline
def last_keys(start: int, buckets: Buckets) -> Lanes:
    """The highest key of eight buckets, from `start` on."""
    return (lane_numbers() + (start + 1) << buckets.shift) + (buckets.low - 1)


@inline
def gather_lanes(column: ColumnRanks, rows: Buffer, start: int) -> Lanes:
    words = gather_words(column.ranks, rows, start, column.stride_log)
    return words & ((1 << (8 << column.width_log)) - 1)


@inline
def gather_keys(column: ColumnRanks, node: Node, keys: Buffer) -> tuple[int, int]:
    """Fill `keys` and return their range. The last lanes are filled with the lowest key."""
    low, high = int32s(HIGHEST_KEY), int32s(0)
    last = (node.size - 1) & -WIDTH
    for start in range(0, last, WIDTH):
        block = gather_lanes(column, node.places, start)
        store(keys, start, block)
        low, high = minimum(low, block), maximum(high, block)
    block = gather_lanes(column, node.places, last)
    inside = lane_numbers() < node.size - last
    lowest = lane_min(minimum(low, where(inside, block, HIGHEST_KEY)))
    block = where(inside, block, lowest)
    store(keys, last, block)
    return signed(lowest), signed(lane_max(maximum(high, block)))


@inline
def replace_key(keys: Buffer, size: int, old: int, new: int) -> int:
    """Replace every key `old` by `new`, and return the lowest key afterwards."""
    low = int32s(HIGHEST_KEY)
    for start in range(0, size, WIDTH):
        block = load(keys, start)
        block = where(block == old, new, block)
        store(keys, start, block)
        low = minimum(low, block)
    return lane_min(low)


@inline
def choose_buckets(low: int, high: int, node: Node, paths: SearchPaths) -> Buckets:
    """Buckets over the keys: more for more rows, and one per rank if those are not too many."""
    wanted = (bit_length(node.items) + paths.bucket_growth) // 2
    bucket_bits = min(max(wanted, paths.min_bucket_bits), paths.max_bucket_bits)
    affordable = node.items if node.counts else node.items * paths.cells_a_row // node.n_classes
    is_exact = high - low < min(max(2 << bucket_bits, affordable), paths.max_exact_buckets)
    shift = 0 if is_exact else max(bit_length(high - low) - bucket_bits, 0)
    if not node.counts and node.items <= min(paths.max_sort_rows, (high - low) >> shift):
        return Buckets(signed(low), bit_length(high - low), 1)
    return Buckets(low >> shift << shift, shift, (high >> shift) - (low >> shift) + 1)


@routine
def sort_open_buckets(size: int, buckets: Buckets, paths: SearchPaths, scratch: Scratch) -> int:
    """List the rows of open buckets by key, in `order` and `order_keys`. Return their number."""
    # A first sieve has a bit for each of 256 buckets, which fit in lanes. Further ones share them.
    sieve, n_near, count = int32s(0), 0, 0
    for start in range(0, buckets.size, WIDTH):
        sieve = sieve | load(scratch.bucket_is_open, start) << (start >> 3 & 31)
    for start in range(0, size, WIDTH):
        own = (load(scratch.keys, start) - buckets.low) >> buckets.shift
        is_near = permute(sieve, own & WIDTH - 1) >> (own >> 3 & 31) & 1 > 0
        n_near = append_chosen(scratch.order, n_near, lane_numbers() + start, bits(is_near))
    for start in range(0, n_near, WIDTH):
        rows = load(scratch.order, start)
        inside = (lane_numbers() < n_near - start) & (rows < size)
        keys = take(scratch.keys, where(inside, rows, 0))
        is_open = take(scratch.bucket_is_open, (keys - buckets.low) >> buckets.shift) > 0
        append_chosen(scratch.spare, count, rows, bits(inside & is_open))
        count = append_chosen(scratch.spare_keys, count, keys, bits(inside & is_open))
    if count <= paths.max_quadratic_sort:
        _sort_by_counting_smaller(count, scratch)
    else:
        _radix_sort(count, buckets, scratch)
    # A closing key, so that the last row ends a run of equal keys too.
    scratch.order_keys[count] = HIGHEST_KEY
    return count


@inline
def _sort_by_counting_smaller(count: int, scratch: Scratch) -> None:
    """Place each key after the smaller ones: quadratic, but vectorised and free of branches."""
    keys, ties, firsts = scratch.spare_keys, scratch.digit_counts, scratch.right_rows
    store(keys, count, HIGHEST_KEY)
    for start in range(0, count, WIDTH):
        own, smaller = load(keys, start), int32s(0)
        for first in range(0, count, WIDTH):
            for lane in range(WIDTH):
                smaller = smaller + int32s(own > keys[first + lane])
        store(firsts, start, smaller)
        store(ties, start, 0)
    for item in range(count):
        place = firsts[item] + ties[firsts[item]]
        ties[firsts[item]] += 1
        scratch.order[place], scratch.order_keys[place] = scratch.spare[item], keys[item]


@inline
def _radix_sort(count: int, buckets: Buckets, scratch: Scratch) -> None:
    source, source_keys = scratch.spare, scratch.spare_keys
    target, target_keys = scratch.order, scratch.order_keys
    places = scratch.digit_counts
    range_bits = bit_length(buckets.size - 1) + buckets.shift
    passes = (range_bits + _DIGIT_BITS - 1) // _DIGIT_BITS
    digit_bits = (range_bits + passes - 1) // passes
    mask = (1 << digit_bits) - 1
    if passes % 2 == 0:  # The last pass must end in `order`.
        for start in range(0, count, WIDTH):
            store(target, start, load(source, start))
            store(target_keys, start, load(source_keys, start))
        source, source_keys, target, target_keys = target, target_keys, source, source_keys
    for turn in range(passes):
        shift = turn * digit_bits
        for start in range(0, mask + 1, WIDTH):
            store(places, start, 0)
        for item in range(count):
            places[(source_keys[item] - buckets.low) >> shift & mask] += 1
        before = 0
        for digit in range(mask + 1):
            places[digit], before = before, before + places[digit]
        for item in range(count):
            key = source_keys[item]
            digit = (key - buckets.low) >> shift & mask
            place = places[digit]
            places[digit] = place + 1
            target[place], target_keys[place] = source[item], key
        source, source_keys, target, target_keys = target, target_keys, source, source_keys
